"""Fourier transforms between pixels and rings, as matrix products.

A band is a block with rows u = 0, 1, 2, ... and columns v = 0, 1, -1, 2, ...
Its ring lists the new columns of the old rows, then the new rows.
"""

import jax
import jax.numpy as jnp
import numpy as np

from equivariance.scale.matmul import product

# A band's highest vertical and horizontal frequency.
Extent = tuple[int, int]
NOTHING = (-1, -1)

# Up to here one dense product finds a ring sooner than one along each axis,
# since it passes over the pixels once. Past it, its constants grow too large.
_DENSE_FREQUENCIES, _DENSE_PIXELS = 66, 34**2


def ring_frequencies(below: Extent, band: Extent) -> tuple[np.ndarray, ...]:
  """The vertical and horizontal frequency of each entry of a ring."""
  old_rows, old_columns = below[0] + 1, 2 * below[1] + 1
  return tuple(
    np.append(block[:old_rows, old_columns:], block[old_rows:])
    for block in np.meshgrid(range(band[0] + 1), signed(band[1]), indexing='ij')
  )


def ring_energy(ring: jax.Array, below: Extent, band: Extent) -> jax.Array:
  """What a ring adds to the pixels' variance, as (images, channels)."""
  u, v = ring_frequencies(below, band)
  weights = np.repeat(_multiplicity(u) * ((u != 0) | (v != 0)), 2)
  squares = jnp.square(ring).reshape(len(weights), -1)
  return product(weights[None], squares).reshape(ring.shape[2:])


def synthesise(block: jax.Array, height: int, width: int) -> jax.Array:
  """Samples a band's block as pixels (height, width, images, channels)."""
  rows, columns, _, *tail = block.shape
  across = _across(columns // 2, width).T
  halfway = product(across, block.reshape(rows, 2 * columns, -1))
  twice = np.repeat(_multiplicity(np.arange(rows)), 2)[:, None]
  down = (_down(rows - 1, height) * twice).T
  pixels = product(down, halfway.reshape(2 * rows, -1))
  return pixels.reshape(height, width, *tail)


def analyse(pixels: jax.Array, below: Extent, band: Extent) -> jax.Array:
  """The ring from `below` to `band` of pixels (H, W, images, channels)."""
  height, width, *tail = pixels.shape
  u, v = ring_frequencies(below, band)
  small = len(u) <= _DENSE_FREQUENCIES and height * width <= _DENSE_PIXELS
  if small and below != NOTHING:
    waves = _waves(u, height)[:, :, None] * _waves(v, width)[:, None]
    dense = np.stack([waves.real, waves.imag], 1).reshape(2 * len(u), -1)
    flat = pixels.reshape(height * width, -1)
    return product(dense / len(flat), flat).reshape(-1, 2, *tail)
  # Old rows matter only if they gain columns.
  old = below[0] + 1
  first = 0 if band[1] > below[1] else old
  down = _down(band[0], height)[2 * first :] / height
  rows = product(down, pixels.reshape(height, -1))
  rows = rows.reshape(band[0] + 1 - first, 2 * width, -1)
  across, pieces = _across(band[1], width) / width, []
  if old > first:
    # Slicing after the product copies far less than slicing before it.
    pieces.append(product(across[2 * (2 * below[1] + 1) :], rows)[:old])
  if band[0] >= old:
    pieces.append(product(across, rows[old - first :]))
  return jnp.concatenate([piece.reshape(-1, 2, *tail) for piece in pieces])


def signed(band: int) -> np.ndarray:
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
  waves = _waves(signed(band), size)
  real = np.concatenate([waves.real, -waves.imag], 1)
  imaginary = np.concatenate([waves.imag, waves.real], 1)
  return np.stack([real, imaginary], 1).reshape(-1, 2 * size)
