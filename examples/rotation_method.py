"""A sixth method, outside the package: which way up is a picture?

equivariance train --config=examples/rotation_method.py --workdir=runs/upright
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

import equivariance as eq
from equivariance.method import Batch, Variables

NETWORK = nn.Sequential(
  [lambda x: x.reshape(len(x), -1), nn.Dense(128), nn.relu, nn.Dense(4)]
)


class Upright(eq.Method):
  """Learns how many quarter turns a picture has had. It needs no labels."""

  @classmethod
  def picture_format(cls, config: ConfigDict) -> eq.PictureFormat:
    return eq.PictureFormat((config.size, config.size))

  def examples(self, dataset: eq.data.Dataset) -> eq.data.Examples:
    return eq.data.Examples(dataset.rows('train'), {'image': dataset.images})

  def init(self, key: jax.Array) -> Variables:
    size, channels = self.config.size, self.facts['channels']
    blank = jnp.zeros((1, size, size, channels))
    return {'params': {'network': NETWORK.init(key, blank)['params']}}

  def forward(self, variables: Variables, images: jax.Array) -> jax.Array:
    params = {'params': variables['params']['network']}
    return jnp.asarray(NETWORK.apply(params, images))

  def losses(self, variables: Variables, batch: Batch) -> eq.Losses:
    turns = jax.vmap(lambda key: jax.random.randint(key, (), 0, 4))(batch.keys)
    images = eq.transforms.affine(batch['image'], rotation=90 * turns)
    logits = self.forward(variables, images)
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, turns)
    return eq.Losses({'network': loss.mean()})

  def model(self, variables: Variables) -> jax.stages.Wrapped:
    return jax.jit(lambda images: self.forward(variables, images).argmax(1))

  def evaluate(
    self, model: jax.stages.Wrapped, dataset: eq.data.Dataset, split: str
  ) -> dict[str, float]:
    images = dataset.floats(dataset.rows(split))
    right = [model(np.rot90(images, k, (1, 2))) == k for k in range(4)]
    return {'accuracy': float(np.mean(right))}


def get_config() -> ConfigDict:
  config = eq.default_config(f'{__file__}:Upright', size=20)
  config.train.update(steps=1000, learning_rate=3e-3)
  return config
