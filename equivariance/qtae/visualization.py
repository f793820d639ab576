"""Sweeps along each factor: beside the truth, and as files."""

import jax
import numpy as np
from etils import epath

from equivariance import data, files, pictures
from equivariance.figures import Figure, Grid, Heatmap
from equivariance.qtae import pairs
from equivariance.qtae.predictor import QtaeModel

SWEEPS = 'sweeps.csv'

_COLUMNS, _EXAMPLES, _FRAMES = 8, 3, 24
_PICTURES_AT_ONCE = 8
# Larger frames would add bytes and no detail.
_LONGEST_SIDE = 256


def sweep_figures(
  model: QtaeModel, dataset: data.Dataset, partners: pairs.Partners
) -> list[Grid]:
  """For each factor, a few test pictures redrawn along it, over the truth."""
  factors = model.network.space.factors
  # Warps start from the picture as it is.
  rest = [-f.first / f.step for f in factors if f.warp]
  render = jax.jit(pairs.render, static_argnums=2)
  starts = np.random.default_rng(0).permutation(partners.rows)[:_EXAMPLES]
  grids = []
  for index, factor in enumerate(factors):
    lines, labels = [], []
    for start in starts:
      rows = (
        np.full(_COLUMNS, start)
        if factor.warp
        else partners.along(start, index, _COLUMNS)
      )
      poses = np.column_stack(
        [partners.poses[rows], np.tile(rest, (len(rows), 1))]
      )
      if factor.warp:
        poses[:, index] += factor.sweep(_COLUMNS)
      change = poses - [*partners.poses[start], *rest]
      image = dataset.floats(start[None])
      truth = render(dataset.floats(rows)[None], poses[None], factors)[0]
      drawn = model.transform_prepared(image.repeat(len(rows), 0), change)
      lines += [[*image, *drawn], [*image, *np.asarray(truth)]]
      labels += ['model', 'truth']
    amounts = [f'{c:.3g}' for c in factor.from_bins(factor.sweep(_COLUMNS))]
    header = ['input', *amounts] if factor.warp else ['input']
    caption = 'The picture on the left, which was never trained on, redrawn.'
    grids.append(Grid(f'Sweep: {factor.name}', caption, lines, labels, header))
  return grids


def pose_figures(
  model: QtaeModel, dataset: data.Dataset, partners: pairs.Partners
) -> list[Figure]:
  """For a first column that goes around, what is read as each object turns."""
  factor = model.network.space.factors[0]
  if factor.warp or factor.kind != 'periodic':
    return []
  figures: list[Figure] = []
  starts = np.random.default_rng(0).permutation(partners.rows)[:_EXAMPLES]
  for start in starts:
    rows = partners.along(start, 0, factor.bins)
    turns = factor.signed(partners.poses[rows, 0] - partners.poses[start, 0])
    rows, turns = rows[turns.argsort()], np.sort(turns)
    found = model.pose_prepared(
      dataset.floats(start[None]), dataset.floats(rows), dataset.sizes[rows]
    )
    changes, chances = found['distribution'][factor.name]
    figures.append(
      Heatmap(
        f'Pose read from picture {dataset.names[start]}',
        'The probabilities for an object of the sweeps. The diagonal is right, '
        'a second line shows two like sides, and a haze a round object.',
        chances,
        f'{factor.name} read',
        'true change',
        [f'{turn:.3g}' for turn in factor.from_bins(turns)],
        [f'{change:.3g}' for change in changes[0]],
      )
    )
  return figures


def write_sweeps(
  model: QtaeModel,
  dataset: data.Dataset,
  form: pictures.PictureFormat,
  output: epath.Path,
) -> None:
  """A strip and a GIF per picture and factor, and a table of their names."""
  table = []
  for first in range(0, len(dataset), _PICTURES_AT_ONCE):
    rows = np.arange(first, min(first + _PICTURES_AT_ONCE, len(dataset)))
    prepared = dataset.floats(rows)
    for name, factor in model.factors.items():
      sweeps = model.sweep_prepared(prepared, name, _FRAMES)
      for row, sweep in zip(rows.tolist(), sweeps, strict=True):
        frames = form.restore_size(sweep, dataset.sizes[row], _LONGEST_SIDE)
        stem = (
          f'{files.numbered_stem(row, dataset.names[row])}_{files.slug(name)}'
        )
        loop = frames if factor.wraps else [*frames, *frames[-2:0:-1]]
        files.write(
          output / f'{stem}.png', pictures.to_png(np.hstack(list(frames)))
        )
        files.write(output / f'{stem}.gif', pictures.to_gif(loop))
        table.append((dataset.names[row], name, f'{stem}.png', f'{stem}.gif'))
  files.write_csv(output / SWEEPS, ('file', 'factor', 'strip', 'gif'), table)
