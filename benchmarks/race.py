"""How soon our recipe reaches what the paper's network reaches in 20 minutes.

  python benchmarks/race.py METHOD SOURCE FOLDER [STEPS]

METHOD_small_paper trains for the steps that `pytorch.py` would take in that
time, or for STEPS. METHOD_small then trains for twice as long each time, until
its test figures are as good. Its time is the run's `wall_seconds`, with no
compiled program or frozen feature in the cache. FOLDER keeps the runs.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub.constants import HF_HOME

from equivariance.files import cache_folder

SECONDS, FIRST_STEPS, MOST_STEPS = 20 * 60, 250, 16_000
# The figures that count, each with the sign that makes more better.
FIGURES = {
  'qtae': {'psnr': 1},
  'cyclic': {'label_probe': -1, 'probe/illumination': 1},
  'parts': {'landmark_error': -1},
  'views': {'accuracy': 1},
}


def pytorch_steps(name):
  script = Path(__file__).with_name('pytorch.py')
  timed = json.loads(subprocess.check_output([sys.executable, script, name]))
  return round(SECONDS / timed['pytorch_step_ms'] * 1e3)


def train(name, source, workdir, steps):
  flags = {
    'config': name,
    'workdir': workdir,
    'config.data.source': source,
    'config.train.steps': steps,
    'config.train.validations': 0,
  }
  command = [sys.executable, '-m', 'equivariance.main', 'train']
  with tempfile.TemporaryDirectory() as cache:
    # PyTorch is not charged for rendering either.
    (renders := cache_folder('renders')).mkdir(parents=True, exist_ok=True)
    Path(cache, 'equivariance').mkdir()
    Path(cache, 'equivariance/renders').symlink_to(renders)
    subprocess.run(
      [*command, *(f'--{key}={value}' for key, value in flags.items())],
      env={'HF_HOME': HF_HOME, **os.environ, 'XDG_CACHE_HOME': cache},
      stdout=subprocess.DEVNULL,
    )


def main(method, source, folder, steps=None):
  figures, paper = FIGURES[method], f'{method}_small_paper'

  def run(name, steps):
    results = Path(folder, f'{name}_{steps}', 'results.json')
    if not results.exists():
      train(name, source, results.parent, steps)
    found = json.loads(results.read_text())
    shown = {key: round(found[key], 4) for key in (*figures, 'wall_seconds')}
    print(f'{name}, {steps} steps: {shown}', flush=True)
    return found

  target, steps = run(paper, steps or pytorch_steps(paper)), FIRST_STEPS
  while steps <= MOST_STEPS:
    ours = run(f'{method}_small', steps)
    if all((ours[k] - target[k]) * sign >= 0 for k, sign in figures.items()):
      print(f'{SECONDS / ours["wall_seconds"]:.1f}x sooner')
      return
    steps *= 2
  print('not reached')


if __name__ == '__main__':
  main(*sys.argv[1:])
