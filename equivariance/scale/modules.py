"""Flax modules over the scale-equivariant functions."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import numpy as np

from equivariance.scale import layers
from equivariance.scale.bands import Band
from equivariance.scale.spectrum import Spectrum

NORMS = ('instance', 'layer', 'none')


class SpectralConv(nn.Module):
  """`spectral_conv` with learned taps.

  Attributes:
    features: output channels.
    taps: the side of the kernel. Its centre is the paper's 1x1 path.
    grid: the size of the image on which the taps lie one pixel apart.
  """

  features: int
  taps: int = 5
  grid: int | tuple[int, int] = 28

  @nn.compact
  def __call__(self, x: Spectrum) -> Spectrum:
    shape = (self.taps,) * (1 if x.signal else 2) + (x.channels, self.features)
    taps = self.param('kernel', nn.initializers.lecun_normal(), shape)
    return layers.spectral_conv(x, taps, self.grid)


class Nonlinearity(nn.Module):
  """`nonlinearity` with a learned gain and bias per band.

  Attributes:
    bands: every band that an input may hold. A shaped band takes the gain and
      bias of its shorter side.
    activation: any pointwise function.
    norm: over each channel ('instance'), over all ('layer'), or 'none'.
    pool: whether 2x2 max pooling follows.
  """

  bands: Sequence[Band]
  activation: layers.Activation = jax.nn.relu
  norm: str = 'instance'
  pool: bool = False

  def __call__(self, x: Spectrum) -> Spectrum:
    return layers.nonlinearity(
      x,
      self.activation,
      *self.gain_and_bias(x),
      pool=self.pool,
      jointly=self.norm == 'layer',
    )

  @nn.compact
  def gain_and_bias(self, x: Spectrum) -> tuple[jax.Array, ...]:
    known = sorted({int(np.min(band)) for band in self.bands})
    wanted = [int(np.min(band)) for band in x.bands]
    if (
      sorted(set(wanted)) != known[: len(set(wanted))] or self.norm not in NORMS
    ):
      raise ValueError(
        f'The input has bands {x.bands} and this layer {tuple(self.bands)}: '
        f'give both the same, and a norm among {NORMS}.'
      )
    shape, rows = (len(known), x.channels), np.searchsorted(known, wanted)
    names = () if self.norm == 'none' else ('log_gain', 'bias')
    found = (self.param(name, nn.initializers.zeros, shape) for name in names)
    return tuple(p[rows] if len(set(wanted)) < len(rows) else p for p in found)


class Residual(nn.Module):
  """Two convolutions with a nonlinearity between, plus a 1x1 path.

  The attributes are those of `SpectralConv` and `Nonlinearity`.
  """

  features: int
  bands: Sequence[Band]
  taps: int = 5
  grid: int | tuple[int, int] = 28
  norm: str = 'instance'

  @nn.compact
  def __call__(self, x: Spectrum) -> Spectrum:
    y = SpectralConv(self.features, self.taps, self.grid)(x)
    y = Nonlinearity(self.bands, norm=self.norm)(y)
    y = SpectralConv(self.features, self.taps, self.grid)(y)
    return y + SpectralConv(self.features, taps=1)(x)
