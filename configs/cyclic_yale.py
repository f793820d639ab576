"""`cyclic_small` at the full 64x56 pixels."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('cyclic_small')
  config.picture.size = (64, 56)
  return config
