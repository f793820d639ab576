"""How a frozen backbone reads a picture: once for each band, enlarged."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from equivariance.networks.backbones.backbone import Features
from equivariance.networks.backbones.frozen import Frozen
from equivariance.networks.batching import map_batches
from equivariance.networks.programs import Program
from equivariance.scale.bands import band_of
from equivariance.transforms.resample import resampling_matrix

_COARSEST_STRIDE = 16


class Band(NamedTuple):
  """A picture is downsampled to `size`, then enlarged to `side` to be read."""

  size: int
  side: int


def bands_up_to(top: int, sides: Sequence[int]) -> tuple[Band, ...]:
  """A band for each of the backbone's input `sides`, the last of size `top`.

  Each is as large as its input allows, and a sixth of `top` below the next.

  Examples:
    >>> [band.size for band in bands_up_to(224, (98, 154, 224))]
    [98, 154, 224]
    >>> [band.size for band in bands_up_to(96, (98, 154, 224))]
    [64, 80, 96]
  """
  step = 2 * (top // 12)
  sizes = range(top - step * (len(sides) - 1), top + 1, step)
  return tuple(map(Band, map(min, sizes, sides), sides))


def best_stride(sizes: Sequence[int], map_sides: Sequence[int]) -> int:
  """The stride for `lift`, where each size's map has one of `map_sides`.

  As many maps as can be add a ring, the last above all. Then as few frequencies
  as can be lie in the ring of a map that lacks them, and as many are kept.

  Examples:
    >>> best_stride((98, 154, 224), (7, 11, 16))
    14
  """
  has = band_of(np.array(map_sides))

  def merit(stride: int) -> tuple[int, ...]:
    ends = band_of(-(-np.array(sizes) // stride))
    adds = np.minimum(has, ends) > np.append(-1, ends[:-1])
    return adds[-1], adds.sum(), -(ends - has).clip(0).sum(), -stride

  return max(range(1, sizes[-1]), key=merit)


@functools.lru_cache(maxsize=1024)
def _through(old: int, resolution: int, side: int) -> np.ndarray:
  """Ideal downsampling of a line to `resolution`, then bicubic enlargement."""
  identity = Image.fromarray(np.eye(resolution, dtype=np.float32))
  enlarge = np.asarray(identity.resize((resolution, side)))
  return enlarge @ resampling_matrix(old, resolution)


def lenses(old: int, resolutions: Any, band: Band) -> np.ndarray:
  """For each picture, a matrix from lines of `old` pixels to the band's input.

  A picture under the band's size has less to lose, and is enlarged further.
  """
  held = np.minimum(resolutions, band.size).tolist()
  return np.stack([_through(old, r, band.side) for r in held])


def describe(
  backbone: Frozen, pictures: jax.Array, down: Any, across: Any
) -> jax.Array:
  """The backbone's vector and the mean of its map, for pictures in `lenses`."""
  found = backbone(_seen(pictures, down, across))
  parts = found.pooled, _main_map(found).mean((1, 2))
  return jnp.concatenate([jax.nn.standardize(part) for part in parts], 1)


def vectors(
  backbone: Frozen,
  canvases: np.ndarray,
  resolutions: np.ndarray,
  band: Band,
  batch: int = 0,
) -> np.ndarray:
  """`describe` for any number of square pictures, in batches of `batch`."""
  lens = lenses(canvases.shape[1], resolutions, band)
  sizes = (batch,) if batch else (1, *backbone.module.batch_sizes(band.side))
  run = functools.partial(_describe, backbone)
  return map_batches(run, canvases, lens, lens, sizes=sizes)


def maps(backbone: Frozen, pictures: np.ndarray, side: int) -> np.ndarray:
  """The backbone's map of pictures of any shape, which it sees as squares."""
  down, across = (_through(n, n, side) for n in pictures.shape[1:3])
  squares = np.einsum(
    'yi,nijc,xj->nyxc', down, pictures, across, optimize=True
  ).clip(0, 1)
  batch = backbone.module.batch_sizes(side)[0]
  return map_batches(functools.partial(_map, backbone), squares, sizes=(batch,))


def map_shape(backbone: Frozen, side: int) -> tuple[int, ...]:
  """That of one picture's `maps`, found without running the backbone."""
  blank = jax.ShapeDtypeStruct((1, side, side, 3), np.float32)
  return jax.eval_shape(_map, backbone, blank).shape[1:]


def _seen(pictures: jax.Array, down: jax.Array, across: jax.Array) -> jax.Array:
  return jnp.einsum(
    'nyi,nijc,nxj->nyxc', down, pictures, across, precision='highest'
  ).clip(0, 1)


def _main_map(found: Features) -> jax.Array:
  return found.maps[max(s for s in found.maps if s <= _COARSEST_STRIDE)]


_describe = Program(describe, static=0)


@jax.jit
def _map(backbone: Frozen, squares: jax.Array) -> jax.Array:
  return _main_map(backbone(squares))
