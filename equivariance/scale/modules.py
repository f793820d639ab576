"""Flax modules over the scale-equivariant functions."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from equivariance.scale import evidence, layers
from equivariance.scale.spectrum import Spectrum, to_pixels, to_spectrum


class SpectralConv(nn.Module):
  """`spectral_conv` with learned taps.

  Attributes:
    features: output channels.
    taps: the side of the kernel. Its centre is the paper's 1x1 path.
    grid: the side of the image on which the taps lie one pixel apart.
  """

  features: int
  taps: int = 5
  grid: int = 28

  @nn.compact
  def __call__(self, x: Spectrum) -> Spectrum:
    shape = (self.taps, self.taps, x.channels, self.features)
    taps = self.param('kernel', nn.initializers.lecun_normal(), shape)
    return layers.spectral_conv(x, taps, self.grid)


class Nonlinearity(nn.Module):
  """`nonlinearity` with a learned gain and bias per band.

  Attributes:
    bands: every band that an input may hold, as given to `to_spectrum`.
    activation: any pointwise function.
    normalize: whether instance normalisation comes first.
  """

  bands: Sequence[int]
  activation: layers.Activation = jax.nn.relu
  normalize: bool = True

  def __call__(self, x: Spectrum) -> Spectrum:
    return layers.nonlinearity(x, self.activation, *self.gain_and_bias(x))

  @nn.compact
  def gain_and_bias(self, x: Spectrum) -> tuple[jax.Array, ...]:
    if x.bands != tuple(self.bands)[: len(x.bands)]:
      raise ValueError(
        f'The input has bands {x.bands} and this layer {tuple(self.bands)}: '
        'give both the same.'
      )
    shape = (len(self.bands), x.channels)
    names = ('log_gain', 'bias') if self.normalize else ()
    return tuple(self.param(n, nn.initializers.zeros, shape) for n in names)


class Classifier(nn.Module):
  """Scale-equivariant blocks and one head that predicts from every band.

  Attributes:
    classes: the number of classes.
    bands: the bands of the blocks.
    first_band: the lowest band that the head reads.
    widths: the channels of each block.
    taps: the side of each block's kernel.
    grids: the reference grid of each block's kernel.
    hidden: the width of the head.
    dropout: the head's dropout rate.
    memory: see `accumulate`.
    growth: see `accumulate`.
  """

  classes: int
  bands: Sequence[int] = tuple(range(2, 14))
  first_band: int = 3
  widths: Sequence[int] = (32, 64, 100, 100)
  taps: Sequence[int] = (5, 5, 5, 5)
  grids: Sequence[int] = (28, 28, 28, 28)
  hidden: int = 256
  dropout: float = 0.0
  memory: float = 0.0
  growth: float = 0.0

  def setup(self) -> None:
    blocks = zip(self.widths, self.taps, self.grids, strict=True)
    self.convs = [SpectralConv(*block) for block in blocks]
    self.activations = [Nonlinearity(self.bands) for _ in self.widths]
    self.pooled_norm = nn.LayerNorm(1e-5)
    self.dense = nn.Dense(self.hidden)
    self.hidden_norm = nn.LayerNorm(1e-5)
    self.output = nn.Dense(self.classes)

  @property
  def head_bands(self) -> tuple[int, ...]:
    return tuple(band for band in self.bands if band >= self.first_band)

  def __call__(self, images: jax.Array) -> jax.Array:
    """Logits (N, bands, classes) for each of `head_bands` that images hold."""
    x = to_spectrum(images, self.bands)
    held = sum(band in x.bands for band in self.head_bands)
    return self.logits(self.votes(x))[:, :held]

  def features(self, images: jax.Array) -> jax.Array:
    """The last block's maps, as pixels at the images' resolution."""
    x = self.activations[-1](self._trunk(to_spectrum(images, self.bands)))
    return to_pixels(x, (images.shape[1], images.shape[2]))

  def votes(self, x: Spectrum, keys: jax.Array | None = None) -> jax.Array:
    """The head's output (N, head_bands, classes), zero where a band is absent.

    Args:
      x: the images' spectrum, which may be a staircase.
      keys: one per image, to apply dropout.
    """
    x = self._trunk(x)
    pooled = layers.pooled_relu(x, *self.activations[-1].gain_and_bias(x))
    pooled = pooled[len(self.bands) - len(self.head_bands) :]
    image = np.concatenate([np.arange(len(rows)) for rows in pooled])
    band = np.repeat(np.arange(len(pooled)), [len(rows) for rows in pooled])
    hidden = self.dense(self.pooled_norm(jnp.concatenate(pooled)))
    shape = (x.rings[0].shape[2], len(self.head_bands))
    if keys is not None and self.dropout:
      kept = jax.vmap(
        lambda key: jax.random.bernoulli(
          key, 1 - self.dropout, (shape[1], self.hidden)
        )
      )(keys)
      hidden = hidden * kept[image, band] / (1 - self.dropout)
    votes = self.output(nn.relu(self.hidden_norm(hidden)))
    return jnp.zeros((*shape, self.classes)).at[image, band].set(votes)

  def logits(self, votes: jax.Array) -> jax.Array:
    return evidence.accumulate(votes, self.memory, self.growth)

  def _trunk(self, x: Spectrum) -> Spectrum:
    """Everything before the last nonlinearity."""
    for conv, activation in zip(
      self.convs[:-1], self.activations, strict=False
    ):
      x = activation(conv(x))
    return self.convs[-1](x)
