"""`qtae_mnist` in the product space."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('qtae_mnist')
  config.model.update(space='product', channels=1, room=1)
  return config
