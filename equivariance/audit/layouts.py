"""Which axes of a layer's output are places in the picture."""

import dataclasses
import math
from collections.abc import Collection, Iterator

import numpy as np

from equivariance.audit.frames import Size
from equivariance.audit.transformations import namespace

# Such as a class token and registers.
_MOST_EXTRA_TOKENS = 16


@dataclasses.dataclass(frozen=True)
class Layout:
  """One way to read an output as maps (N, h, w, C).

  Attributes:
    kind: 'map', 'tokens', 'attention' or 'vector'.
    size: the maps' (h, w).
    axis: that of a map's rows, or of the tokens.
    start: where the patches' tokens begin. The others should stay.
    batch_axis: that of the pictures.
  """

  kind: str
  size: Size = (1, 1)
  axis: int = 1
  start: int = 0
  batch_axis: int = 0

  def read(self, y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The maps of `count` pictures, and whatever else should stay, (N, D)."""
    xp = namespace(y)
    y = y.swapaxes(0, self.batch_axis)
    if len(y) != count:  # The tokens of all pictures, as one matrix.
      y = y.reshape(count, -1, y.shape[-1])
    nothing = np.zeros((count, 0), y.dtype)
    if self.kind == 'vector':
      return y.reshape(count, 1, 1, -1), nothing
    if self.kind == 'map':
      maps = xp.moveaxis(y, (self.axis, self.axis + 1), (1, 2))
      return maps.reshape(count, *self.size, -1), nothing
    if self.kind == 'attention':
      # The attention that each token receives follows as the token does.
      y = y.mean(-2)
    tokens = xp.moveaxis(y, self.axis, 1)
    end = self.start + math.prod(self.size)
    others = xp.concatenate([tokens[:, : self.start], tokens[:, end:]], 1)
    maps = tokens[:, self.start : end].reshape(count, *self.size, -1)
    return maps, others.reshape(count, others[0].size)


def layouts(
  y: np.ndarray,
  count: int,
  picture: Size,
  channels_first: bool,
  seen: Collection[Layout],
) -> list[Layout]:
  """The ways to read `y`, the likeliest first, given those `seen` so far."""
  shape, batch_axis = y.shape, 0
  if y.ndim == 3 and shape[0] != count == shape[1]:
    shape, batch_axis = (count, shape[0], shape[2]), 1
  elif y.ndim == 2 and shape[0] > count and not shape[0] % count:
    shape = count, shape[0] // count, shape[1]
  if shape[:1] != (count,) or not y.size or len(shape) > 4:
    return []
  if sum(side > 1 for side in shape[1:]) <= 1:
    return [Layout('vector', batch_axis=batch_axis)]

  grids = [layout.size for layout in seen if layout.kind != 'vector']
  tokens = [
    Layout('tokens', size, axis, start, batch_axis)
    for axis in range(1, len(shape))
    for size in _grids(shape[axis], picture, grids[::-1], len(shape) == 3)
    for start in dict.fromkeys([shape[axis] - math.prod(size), 0])
  ]
  tokens.sort(key=lambda layout: layout.size not in grids)
  if len(shape) == 3 and shape[2] == 2:  # Points, most likely.
    return []
  if len(shape) == 3:
    grey = shape[1:] in (picture, *grids)
    return [Layout('map', (shape[1], shape[2]))] * grey + tokens

  maps = [
    Layout('map', (shape[axis], shape[axis + 1]), axis)
    for axis in ((2, 1) if channels_first else (1, 2))
  ]
  # A map has about the picture's proportions, which a head's tokens have not.
  alike = [layout for layout in maps if _is_like(layout.size, picture)]
  alike = alike or ([] if tokens else maps[:1])
  known = [layout for layout in alike if layout.size in grids]
  attention = [
    Layout('attention', layout.size, 2, layout.start)
    for layout in tokens
    if layout.axis == 2 and shape[2] == shape[3]
  ]
  if attention and np.allclose(y[0, 0].sum(-1), 1, atol=0.05):
    return attention
  if any(layout.kind == 'tokens' for layout in seen):
    return [*dict.fromkeys(known + attention + tokens + alike)]
  return [*dict.fromkeys(known + alike + attention + tokens)]


def _grids(
  length: int, picture: Size, seen: list[Size], any_patch: bool
) -> Iterator[Size]:
  """The grids of patches that `length` tokens may hold, beside a few others."""
  grids = list(seen)
  for patch in range(1, min(picture) // 3 + 1) if any_patch else ():
    grids.append((picture[0] // patch, picture[1] // patch))
    grids.append((-(-picture[0] // patch), -(-picture[1] // patch)))
  for grid in dict.fromkeys(grids):
    extra = length - math.prod(grid)
    if 0 <= extra <= min(_MOST_EXTRA_TOKENS, length // 3) and min(grid) > 1:
      yield grid


def _is_like(size: Size, picture: Size) -> bool:
  return 0.66 < size[0] * picture[1] / (size[1] * picture[0]) < 1.5
