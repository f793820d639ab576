"""Ordinary convolutional networks behind the classifier's interface."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp

from equivariance.scale import fourier
from equivariance.scale.networks import Classifier, Head
from equivariance.scale.spectrum import Spectrum, blocks


class Cnn(nn.Module):
  """3x3 convolutions with a `Classifier`'s blocks, to 2x2 pooled features."""

  widths: Sequence[int]
  pools: int
  residual: bool
  norm: str

  @nn.compact
  def __call__(self, x: jax.Array) -> jax.Array:
    def activate(x: jax.Array) -> jax.Array:
      axes = (1, 2) if self.norm == 'instance' else (1, 2, 3)
      return nn.relu(nn.LayerNorm(1e-5, reduction_axes=axes)(x))

    for index, width in enumerate(self.widths):
      y = nn.Conv(width, (3, 3))(x)
      if self.residual:
        y = nn.Conv(width, (3, 3))(activate(y)) + nn.Dense(width)(x)
      if index < self.pools and y.shape[1] > 3:
        y = nn.max_pool(y, (2, 2), (2, 2), 'SAME')
      x = activate(y)
    window = (-(-x.shape[1] // 2),) * 2
    return nn.max_pool(x, window, window, 'SAME').reshape(len(x), -1)


class CnnPerBand(Classifier):
  """A CNN and a head for each band, on that band's own pixels.

  With one band it is a plain CNN, to which every picture is enlarged.
  """

  def setup(self) -> None:
    shape = self.widths, self.pools, self.residual, self.norm
    self.cnns = [Cnn(*shape) for _ in self.bands]
    self.heads = [
      Head(self.classes, self.hidden, self.dropout) for _ in self.bands
    ]

  @property
  def head_bands(self) -> tuple[int, ...]:
    return tuple(self.bands)

  def votes(self, x: Spectrum, keys: jax.Array | None = None) -> jax.Array:
    votes = jnp.zeros((x.rings[0].shape[2], len(self.bands), self.classes))
    for index, block in enumerate(blocks(x)):
      images = jnp.moveaxis(fourier.synthesise(block, *x.grids[index]), 2, 0)
      own = None if keys is None else keys[: len(images)]
      vote = self.heads[index]([self.cnns[index](images - 0.5)], 1, own)
      votes = votes.at[: len(images), index].set(vote[:, 0])
    return votes
