"""Scale-equivariant layers as pure functions of a `Spectrum`.

Each commutes with ideal downsampling because its ring k depends on no ring
above k (Rahman and Yeh, "Truly Scale-Equivariant Deep Nets with Fourier
Layers", NeurIPS 2023).
"""

from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from equivariance.scale import spectrum as spectra
from equivariance.scale.matmul import matmul, product, spread
from equivariance.scale.spectrum import Spectrum

Activation = Callable[[jax.Array], jax.Array]

EPSILON = 1e-5
# These commute with a positive factor, which can then scale a ring instead of
# all the pixels.
_HOMOGENEOUS = (jax.nn.relu, jax.nn.leaky_relu, jnp.abs)


def spectral_conv(x: Spectrum, taps: jax.Array, grid: int) -> Spectrum:
  """The localized spectral convolution.

  Multiplies each frequency by the spectrum of `taps` (h, w, in, out), which lie
  one pixel apart on a reference image of `grid` pixels a side. The kernel thus
  covers the same share of an image at every resolution. On an image of that
  size it is Flax's `Conv` with circular padding, less the Nyquist terms.
  """
  height, width, inputs, outputs = taps.shape
  rows, columns = np.indices((height, width)).reshape(2, -1)
  rows, columns = rows - (height - 1) // 2, columns - (width - 1) // 2
  flat = taps.reshape(height * width, -1)
  rings = []
  for ring, span in zip(x.rings, spectra.ring_spans(x.bands), strict=True):
    u, v = spectra.ring_frequencies(*span)
    angle = 2 * np.pi / grid * (np.outer(u, rows) + np.outer(v, columns))
    waves = np.stack([np.cos(angle), np.sin(angle)], 1).reshape(2 * len(u), -1)
    kernel = product(waves, flat).reshape(len(u), 2 * inputs, outputs)
    # z (a + ib) = [z, iz] @ [a, b]: one real product does the complex one.
    times_i = ring[:, ::-1] * np.array([-1, 1], ring.dtype)[:, None, None]
    both = jnp.concatenate([ring, times_i], -1).reshape(len(u), -1, 2 * inputs)
    rings.append(matmul(both, kernel).reshape(*ring.shape[:3], outputs))
  return Spectrum(tuple(rings), x.bands)


def nonlinearity(
  x: Spectrum,
  activation: Activation = jax.nn.relu,
  log_gain: jax.Array | None = None,
  bias: jax.Array | None = None,
) -> Spectrum:
  """The scale-equivariant form of any pointwise `activation`.

  Ring k of the result is ring k of s(band k of x), with that band drawn on a
  grid of 2k + 2 pixels. Without `log_gain`, s is the activation. With it, s
  first normalises each image's channel to zero mean and unit variance, scales
  it by exp(log_gain[k]) and adds bias[k]. Both have shape (bands, channels).

  Examples:
    >>> x = spectra.to_spectrum(-jnp.ones((1, 8, 8, 1)), bands=(2, 3))
    >>> round(float(spectra.to_pixels(nonlinearity(x, jnp.abs), 8).mean()), 4)
    1.0
  """
  rings = []
  for (pixels, shift, scale), span in zip(
    _drawn_bands(x, log_gain, bias), spectra.ring_spans(x.bands), strict=True
  ):
    pixels = pixels + spread(shift, pixels.shape)
    if activation in _HOMOGENEOUS:
      ring = spectra.analyse(activation(pixels), *span)
      rings.append(ring * spread(scale, ring.shape))
    else:
      pixels = activation(pixels * spread(scale, pixels.shape))
      rings.append(spectra.analyse(pixels, *span))
  return Spectrum(tuple(rings), x.bands)


def pooled_relu(
  x: Spectrum, log_gain: jax.Array | None = None, bias: jax.Array | None = None
) -> list[jax.Array]:
  """Each band's ReLU map, max-pooled to 2x2, as (images, 4 x channels).

  The maps are those inside `nonlinearity`. A band's map is all that an image
  of that resolution would give, so one pass serves every lower resolution.
  """
  pooled = []
  for pixels, shift, scale in _drawn_bands(x, log_gain, bias):
    half = len(pixels) // 2
    # The rest is increasing, so it can wait until only four pixels are left.
    peaks = pixels.reshape(2, half, 2, half, *shift.shape).max((1, 3))
    peaks = jax.nn.relu(peaks + shift) * scale
    pooled.append(jnp.moveaxis(peaks, 2, 0).reshape(len(shift), -1))
  return pooled


def _drawn_bands(
  x: Spectrum, log_gain: jax.Array | None, bias: jax.Array | None
) -> Iterator[tuple[jax.Array, jax.Array, jax.Array]]:
  """Yields each band, normalised, in the form (pixels + shift) * scale.

  The moments need no pixels: the mean is the DC term, and the variance is a
  running sum of the rings' energies.
  """
  mean = x.rings[0][0, 0]
  # Leaving the mean out of the pixels avoids cancelling it in float32.
  x = Spectrum((x.rings[0].at[0].set(0), *x.rings[1:]), x.bands)
  variance = jnp.zeros_like(mean)
  spans = spectra.ring_spans(x.bands)
  for index, block in enumerate(spectra.blocks(x)):
    grid, count = spectra.grid_of(x.bands[index]), block.shape[3]
    shift, scale = mean[:count], jnp.ones_like(mean[:count])
    if log_gain is not None:
      energy = spectra.ring_energy(x.rings[index], *spans[index])
      variance = variance[:count] + energy
      scale = jnp.exp(log_gain[index]) * jax.lax.rsqrt(variance + EPSILON)
      shift = jnp.zeros_like(shift)
    if bias is not None:
      shift = shift + bias[index] / scale
    yield spectra.synthesise(block, grid, grid), shift, scale
