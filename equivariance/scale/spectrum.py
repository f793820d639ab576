"""The spectrum of a batch of images, stored ring by ring.

Band k is the frequencies (u, v) with max(|u|, |v|) <= k, and ring k is those
with equality. An image of r pixels a side holds the bands up to (r - 1) // 2.
The Nyquist terms of an even size are left out, since no convolution is
equivariant on them.

An image covers the unit square and pixel i of n sits at (i + 1/2) / n, so a
coefficient means the same at every resolution: downsampling drops rings.
"""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from equivariance.errors import InputError
from equivariance.scale.matmul import product

Whole = TypeVar('Whole', int, np.ndarray)

# Up to here one dense product finds a ring sooner than one along each axis,
# since it passes over the pixels once. Past it, its constants grow too large.
_LAST_DENSE_BAND = 16


@struct.dataclass
class Spectrum:
  """Half of the frequency plane, in rings.

  Attributes:
    rings: one real array (frequencies, 2, images, channels) per band, where
      axis 1 is (real, imaginary). The first holds the whole base band and each
      later one what its band adds. A later ring may exist for the leading
      images only: such a *staircase* holds mixed resolutions without padding.
    bands: the band at which each ring ends, increasing.
  """

  rings: tuple[jax.Array, ...]
  bands: tuple[int, ...] = struct.field(pytree_node=False)

  @property
  def channels(self) -> int:
    return self.rings[0].shape[-1]


def band_of(resolution: Whole) -> Whole:
  """The highest band that an image of `resolution` pixels a side holds."""
  return (resolution - 1) // 2


def grid_of(band: int) -> int:
  """The side of the grid on which a band meets a nonlinearity."""
  return 2 * band + 2


def ring_spans(bands: Sequence[int]) -> list[tuple[int, int]]:
  """For each ring, the band below it (-1 for the base) and its own."""
  return list(zip((-1, *bands[:-1]), bands, strict=True))


def ring_frequencies(below: int, band: int) -> tuple[np.ndarray, np.ndarray]:
  """The vertical and horizontal frequency of each entry of a ring.

  A band is a block with rows u = 0..band and columns v = 0, 1, -1, 2, -2, ...
  Its ring lists the new columns of the old rows, then the new rows.
  """
  u, v = np.meshgrid(np.arange(band + 1), _signed(band), indexing='ij')

  def ring(block: np.ndarray) -> np.ndarray:
    columns, rows = block[: below + 1, 2 * below + 1 :], block[below + 1 :]
    return np.concatenate([columns.ravel(), rows.ravel()])

  return ring(u), ring(v)


def to_spectrum(
  images: jax.Array, bands: Sequence[int], counts: Sequence[int] | None = None
) -> Spectrum:
  """Analyses images (N, H, W, C) into those of `bands` that they hold.

  Args:
    images: floats. A rectangle counts as a square seen with oblong pixels.
    bands: where the rings end, such as `range(3, 14)` for 8 to 28 pixels.
    counts: for a staircase, how many leading images have each band.

  Examples:
    >>> to_spectrum(jnp.ones((5, 12, 12, 3)), range(3, 14)).bands
    (3, 4, 5)
  """
  number, height, width, _ = images.shape
  held = tuple(b for b in bands if b <= band_of(min(height, width)))
  if not held:
    raise InputError(
      f'Images of {width}x{height} pixels are too small for band {bands[0]}: '
      f'give at least {2 * bands[0] + 1} pixels a side.'
    )
  block = analyse(jnp.moveaxis(images, 0, 2), -1, held[-1])
  columns = np.argsort(_signed(held[-1]))
  rings = []
  for index, span in enumerate(ring_spans(held)):
    count = number if counts is None else counts[index]
    u, v = ring_frequencies(*span)
    if count:
      rings.append(block[u * len(columns) + columns[v + held[-1]], :, :count])
  return Spectrum(tuple(rings), held[: len(rings)])


def to_pixels(spectrum: Spectrum, size: int | tuple[int, int]) -> jax.Array:
  """Draws the images that have every ring, as (N, height, width, C).

  Rings that `size` cannot hold are dropped, so this also downsamples.
  """
  height, width = (size, size) if isinstance(size, int) else size
  held = sum(b <= band_of(min(height, width)) for b in spectrum.bands)
  if not held:
    raise InputError(
      f'{width}x{height} pixels cannot hold band {spectrum.bands[0]}: ask for '
      f'at least {2 * spectrum.bands[0] + 1} pixels a side.'
    )
  block = list(blocks(spectrum))[held - 1]
  return jnp.moveaxis(synthesise(block, height, width), 2, 0)


def blocks(spectrum: Spectrum) -> Iterator[jax.Array]:
  """Yields each whole band k as (k + 1, 2k + 1, 2, images, channels)."""
  block = None
  for ring, (below, band) in zip(
    spectrum.rings, ring_spans(spectrum.bands), strict=True
  ):
    tail = ring.shape[1:]
    columns, rows = jnp.split(ring, [(below + 1) * 2 * (band - below)])
    rows = rows.reshape(band - below, 2 * band + 1, *tail)
    if block is None:
      block = rows
    else:
      columns = columns.reshape(below + 1, -1, *tail)
      old = jnp.concatenate([block[:, :, :, : tail[1]], columns], axis=1)
      block = jnp.concatenate([old, rows])
    yield block


def ring_energy(ring: jax.Array, below: int, band: int) -> jax.Array:
  """What a ring adds to the pixels' variance, as (images, channels)."""
  u, v = ring_frequencies(below, band)
  weights = np.repeat(_multiplicity(u) * ((u != 0) | (v != 0)), 2)
  squares = jnp.square(ring).reshape(len(weights), -1)
  return product(weights[None], squares).reshape(ring.shape[2:])


def synthesise(block: jax.Array, height: int, width: int) -> jax.Array:
  """Samples one of `blocks` as pixels (height, width, images, channels)."""
  band, tail = len(block) - 1, block.shape[3:]
  u = np.arange(band + 1)
  rows = product(
    _across(band, width).T, block.reshape(band + 1, 2 * (2 * band + 1), -1)
  )
  down = _down(band, height) * np.repeat(_multiplicity(u), 2)[:, None]
  pixels = product(down.T, rows.reshape(2 * (band + 1), -1))
  return pixels.reshape(height, width, *tail)


def analyse(pixels: jax.Array, below: int, band: int) -> jax.Array:
  """The ring from `below` to `band` of pixels (H, W, images, channels)."""
  height, width, *tail = pixels.shape
  if below >= 0 and band <= _LAST_DENSE_BAND:
    u, v = ring_frequencies(below, band)
    waves = _waves(u, height)[:, :, None] * _waves(v, width)[:, None]
    dense = np.stack([waves.real, waves.imag], 1).reshape(2 * len(u), -1)
    flat = pixels.reshape(height * width, -1)
    return product(dense / len(flat), flat).reshape(-1, 2, *tail)
  rows = product(_down(band, height) / height, pixels.reshape(height, -1))
  rows = rows.reshape(band + 1, 2 * width, -1)
  across = _across(band, width) / width
  ring = product(across, rows[below + 1 :]).reshape(-1, 2, *tail)
  if below < 0:
    return ring
  # Slicing after the product copies far less than slicing before it.
  columns = product(across[2 * (2 * below + 1) :], rows)[: below + 1]
  return jnp.concatenate([columns.reshape(-1, 2, *tail), ring])


def _signed(band: int) -> np.ndarray:
  """The frequencies 0, 1, -1, ..., band, -band."""
  index = np.arange(2 * band + 1)
  return np.where(index % 2, (index + 1) // 2, -(index // 2))


def _multiplicity(u: np.ndarray) -> np.ndarray:
  """Rows past the first also stand for their conjugates."""
  return np.where(u == 0, 1.0, 2.0)


def _waves(frequencies: np.ndarray, size: int) -> np.ndarray:
  centres = (np.arange(size) + 0.5) / size
  return np.exp(-2j * np.pi * np.outer(frequencies, centres))


def _down(band: int, size: int) -> np.ndarray:
  """The DFT of real columns: from pixels to (u, part)."""
  waves = _waves(np.arange(band + 1), size)
  return np.stack([waves.real, waves.imag], 1).reshape(-1, size)


def _across(band: int, size: int) -> np.ndarray:
  """The DFT of complex rows: from (part, pixel) to (v, part)."""
  waves = _waves(_signed(band), size)
  real = np.concatenate([waves.real, -waves.imag], 1)
  imaginary = np.concatenate([waves.imag, waves.real], 1)
  return np.stack([real, imaginary], 1).reshape(-1, 2 * size)
