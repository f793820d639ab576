"""The notebooks, the example method and the manual's reference."""

import inspect
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import ipywidgets
import matplotlib.pyplot as plt
import pytest
import tiny
from packaging.requirements import Requirement

import equivariance as eq
from equivariance.config import override

ROOT = Path(__file__).parents[1]


def code_cells(name):
  cells = json.loads((ROOT / f'colabs/{name}.ipynb').read_text())['cells']
  return [cell for cell in cells if cell['cell_type'] == 'code']


def takes(function, **sliders):
  """In place of a widget, which would swallow its function's errors."""
  inspect.signature(function).bind(**sliders)


@pytest.mark.parametrize('name', [*tiny.METHODS, 'audit'])
def test_a_notebook_runs_in_a_short_form(name, tmp_path, monkeypatch):
  train, shown = eq.train_and_evaluate, []

  def train_briefly(config, workdir):
    changes = tiny.CHANGES[name] | {'train.steps': 2, 'train.validations': 0}
    changes |= {'data.counts': '20,0,20'} | {
      'qtae': {'warps.rotation.bins': 24},
      'views': {'data.render.views': 4, 'data.render.size': 16},
    }.get(name, {})
    override(config, {key: str(value) for key, value in changes.items()})
    return train(config, workdir)

  monkeypatch.chdir(tmp_path)
  monkeypatch.setattr(eq, 'train_and_evaluate', train_briefly, raising=False)
  monkeypatch.setattr(ipywidgets, 'interact', takes)
  monkeypatch.setattr(plt, 'show', lambda: shown.append(plt.close()))
  namespace = {}
  install, *cells = code_cells(name)
  assert install['source'] == code_cells('scale')[0]['source']
  for cell in cells:
    exec(''.join(cell['source']), namespace)
  assert shown


@pytest.mark.parametrize('extra', ['', 'cuda'])
def test_a_notebook_installs_an_upload_with_its_plugin(
  extra, tmp_path, monkeypatch
):
  """Colab's files.upload() saves to the working folder, and returns a dict."""
  colab, shell, wanted = mock.Mock(), mock.Mock(), []
  colab.files.upload.return_value = {'e 1.whl': b''}

  def pip(command, **_):
    wanted.append(Requirement(command[-2]))
    return subprocess.CompletedProcess(command, 0)

  monkeypatch.chdir(tmp_path)
  with (
    mock.patch.dict(sys.modules, {'google.colab': colab}),
    mock.patch('IPython.get_ipython', lambda: shell),
    mock.patch('equivariance.accelerators.present', lambda: extra),
    mock.patch('subprocess.run', pip),
    mock.patch('importlib.util.find_spec', lambda _: None),
    pytest.raises(SystemExit, match='again'),
  ):
    exec(''.join(code_cells('scale')[0]['source']), {})
  assert wanted[-1].url == (tmp_path / 'e 1.whl').as_uri()
  assert ''.join(wanted[-1].extras) == extra
  shell.kernel.do_shutdown.assert_called_once_with(restart=True)


def test_the_readmes_figures_are_those_of_the_results():
  def numbers(text):
    return set(re.findall(r'(?<![\w.-])\d+(?:\.\d+)?(?!\w)', text))

  section = (ROOT / 'README.md').read_text().split('## Headline figures')[1]
  lines = section.partition('\n## ')[0].splitlines()
  rows = [line for line in lines if line.startswith('| `')]
  assert len(rows) >= len(tiny.METHODS)
  parts = re.split('\n#+ ', (ROOT / 'docs/results.md').read_text())
  for row in rows:
    config = row.split()[1]
    theirs = [numbers(part) for part in parts if config in part]
    assert any(numbers(row) <= found for found in theirs), config
  prose = ' '.join(line for line in lines if not line.startswith('|'))
  speeds = (ROOT / 'docs/speed.md').read_text()
  for ratio in re.findall(r'[\d.]+x', prose):
    assert f'| {ratio} (' in speeds


def test_the_example_method_is_short_and_learns(tmp_path):
  path = ROOT / 'examples/rotation_method.py'
  assert len(path.read_text().splitlines()) < 80
  assert eq.train_and_evaluate(eq.get_config(path), tmp_path)['accuracy'] > 0.9
  assert 'accuracy' in (tmp_path / 'report.html').read_text()


def test_the_reference_is_current():
  written = runpy.run_path(str(ROOT / 'docs/reference.py'))['reference']()
  assert (ROOT / 'docs/reference.md').read_text() == written, (
    'Run docs/reference.py.'
  )


def test_links_in_the_manual_lead_somewhere():
  for page in [ROOT / 'README.md', *ROOT.glob('docs/*.md')]:
    for target in re.findall(r'\]\((?!https?://)([^)#]+)', page.read_text()):
      assert (page.parent / target).exists(), (page.name, target)
