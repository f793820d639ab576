"""Encoders from images to codes (N, positions, features), and their mirrors.

- 'conv': strided or pooled convolutions, as in the papers. One position.
- 'dense': a perceptron. One position. It is the quickest on small pictures.
- 'local': a `Mixer` on patches, with a position for each. It keeps the detail
  of things that it has never seen.
"""

import math
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp

from equivariance.networks import blocks

_SMALL = nn.initializers.variance_scaling(0.1, 'fan_in', 'normal')


class _Coder(nn.Module):
  """The options that an encoder and its decoder share.

  Attributes:
    architecture: 'conv', 'dense' or 'local'.
    width: the hidden width of 'dense' and 'local'.
    depth: their number of layers or blocks.
    patch: the side of a patch in 'local'.
    linear_path: whether their last layer also sees their input.
    stages: the channels of 'conv', which halves the size at each.
  """

  architecture: str = 'dense'
  width: int = 512
  depth: int = 2
  patch: int = 4
  linear_path: bool = True
  stages: Sequence[int] = (16, 32, 64, 64)

  def _map(
    self, x: jax.Array, features: int, condition: jax.Array | None = None
  ) -> jax.Array:
    body = blocks.Mixer if self.architecture == 'local' else blocks.Perceptron
    hidden = body(self.width, self.depth)(x, condition)
    if self.linear_path:
      hidden = jnp.concatenate([x, hidden], -1)
    return nn.Dense(features, kernel_init=_SMALL)(hidden)


class Encoder(_Coder):
  """Images to codes with `features` numbers at each position."""

  features: int = 64

  @nn.compact
  def __call__(self, images: jax.Array) -> jax.Array:
    if self.architecture == 'conv':
      for index, channels in enumerate(self.stages):
        images = nn.Conv(channels, (3, 3) if index else (5, 5))(images)
        images = nn.relu(nn.max_pool(images, (2, 2), (2, 2), 'SAME'))
      code = nn.Dense(self.features)(images.reshape(len(images), -1))
    elif self.architecture == 'dense':
      code = self._map(images.reshape(len(images), -1), self.features)
    else:
      code = self._map(blocks.space_to_depth(images, self.patch), self.features)
    return code.reshape(len(code), -1, self.features)


class Decoder(_Coder):
  """Codes to images of `shape`, unclipped. A `condition` steers each layer."""

  shape: Sequence[int] = (32, 32, 1)

  @nn.compact
  def __call__(
    self, code: jax.Array, condition: jax.Array | None = None
  ) -> jax.Array:
    count, (height, width, channels) = len(code), self.shape
    if self.architecture == 'dense':
      flat = self._map(code[:, 0], math.prod(self.shape), condition)
      return flat.reshape(count, *self.shape)
    side = self.patch if self.architecture == 'local' else 2 ** len(self.stages)
    grid = (count, -(-height // side), -(-width // side))
    if self.architecture == 'local':
      x = self._map(code.reshape(*grid, -1), side * side * channels, condition)
      return blocks.depth_to_space(x, side)[:, :height, :width]
    x = nn.Dense(grid[1] * grid[2] * self.stages[-1])(code).reshape(*grid, -1)
    for index, stage in reversed(
      list(enumerate((channels, *self.stages[:-1])))
    ):
      x = nn.relu(blocks.Modulate()(x, condition))
      x = nn.ConvTranspose(stage, (3, 3) if index else (5, 5), (2, 2))(x)
    return x[:, :height, :width]
