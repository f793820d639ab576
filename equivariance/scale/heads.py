"""Ordinary networks that read one band's pixels."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from equivariance.networks.blocks import dropout
from equivariance.networks.convolution import conv, max_pool


class Cnn(nn.Module):
  """3x3 convolutions in blocks like a `Trunk`'s, to 2x2 pooled features."""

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
      y = conv(width)(x)
      if self.residual:
        y = conv(width)(activate(y)) + nn.Dense(width)(x)
      if index < self.pools and y.shape[1] > 3:
        y = max_pool(y)
      x = activate(y)
    window = (-(-x.shape[1] // 2),) * 2
    return nn.max_pool(x, window, window, 'SAME').reshape(len(x), -1)


class Head(nn.Module):
  """One perceptron that votes from each band's pooled features."""

  classes: int
  hidden: int
  dropout: float

  @nn.compact
  def __call__(
    self, pooled: Sequence[jax.Array], bands: int, keys: jax.Array | None
  ) -> jax.Array:
    """Votes (N, bands, classes) from a staircase, zero where it has none."""
    image = np.concatenate([np.arange(len(rows)) for rows in pooled])
    band = np.repeat(np.arange(len(pooled)), [len(rows) for rows in pooled])
    hidden = nn.Dense(self.hidden)(nn.LayerNorm(1e-5)(jnp.concatenate(pooled)))
    shape = (len(pooled[0]), bands)
    if keys is not None and self.dropout:
      kept = dropout(jnp.ones((*shape, self.hidden)), self.dropout, keys)
      hidden = hidden * kept[image, band]
    votes = nn.Dense(self.classes)(nn.relu(nn.LayerNorm(1e-5)(hidden)))
    return jnp.zeros((*shape, self.classes)).at[image, band].set(votes)
