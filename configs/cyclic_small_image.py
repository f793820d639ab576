"""The paper's forward cycle, with the backward cycle's image term."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('cyclic_small_forward')
  config.loss.image = 0.1
  return config
