"""Fills the page templates. Autoescaping keeps users' names as text."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import numpy as np

from equivariance.data import Dataset
from equivariance.data.columns import class_order
from equivariance.evaluators.verdict import BEATS
from equivariance.figures import Figure, Grid, Lines
from equivariance.report import drawing, summary
from equivariance.report.summary import Table

_SHEET_ROWS, _SHEET_COLUMNS = 40, 10


def run_page(
  *,
  config: Mapping[str, Any],
  dataset: Dataset,
  results: Mapping[str, float],
  verdict: str,
  cautions: Sequence[str],
  failure: str | None,
  plots: Sequence[Figure],
  metrics: Sequence[Mapping[str, float]],
  hardware: Mapping[str, str],
) -> str:
  """The report of a run or an evaluation. `config` has dotted keys."""
  return render(
    'run.html',
    title=f'Report: {config.get("experiment") or config["method"]}',
    headline=summary.headline(dataset),
    verdict=verdict,
    beats=results.get(BEATS),
    cautions=cautions,
    failure=failure,
    results=results,
    plots=plots,
    curves=_curves(metrics),
    data=summary.tables(dataset),
    setup=[
      Table('Hardware', (), list(hardware.items())),
      Table('Config', (), [(k, repr(v)) for k, v in config.items()]),
    ],
  )


def findings_page(
  title: str, headline: str, tables: Sequence[Table], plots: Sequence[Figure]
) -> str:
  """The page of a sweep or an audit."""
  return render(
    'findings.html',
    title=title,
    headline=headline,
    tables=tables,
    plots=plots,
  )


def data_page(dataset: Dataset, verdict: str) -> str:
  """What `inspect` found, with a contact sheet."""
  labels = summary.labels_of(dataset)
  shuffled = np.random.default_rng(0).permutation(len(dataset))
  names = sorted(set(labels), key=class_order)[:_SHEET_ROWS]
  rows = [shuffled[labels[shuffled] == name][:_SHEET_COLUMNS] for name in names]
  if len(names) == 1:
    shown = shuffled[: 6 * _SHEET_COLUMNS]
    rows = np.split(shown, range(_SHEET_COLUMNS, len(shown), _SHEET_COLUMNS))
    names = []
  sheet = Grid(
    'Contact sheet',
    'A random sample, prepared as the method will get it.',
    [dataset.images[row] for row in rows],
    names,
  )
  return render(
    'data.html',
    title='Data',
    headline=f'{summary.headline(dataset)} {verdict}',
    sheet=sheet,
    data=summary.tables(dataset),
  )


def _curves(metrics: Sequence[Mapping[str, float]]) -> list[Lines]:
  """A chart per logged quantity, with training and validation together."""
  points: Any = collections.defaultdict(lambda: collections.defaultdict(list))
  for record in metrics:
    for key in (key for key in record if key != 'step'):
      split, name = key.split('/', 1)
      points[name][split].append((record['step'], record[key]))
  return [
    Lines(
      f'{name} ({", ".join(splits)})',
      '',
      {split: tuple(np.transpose(xy)) for split, xy in splits.items()},
      'step',
      name,
    )
    for name, splits in points.items()
    if max(map(len, splits.values())) > 1  # One point is no curve.
  ]


def render(template: str, **values: Any) -> str:
  environment = jinja2.Environment(
    loader=jinja2.PackageLoader('equivariance.report'),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
  )
  environment.filters |= {
    'picture': drawing.picture_uri,
    'chart': drawing.chart_uri,
  }
  environment.tests['grid'] = lambda figure: isinstance(figure, Grid)
  return environment.get_template(template).render(values)
