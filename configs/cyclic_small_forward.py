"""The paper's forward cycle alone."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('cyclic_small_cvae')
  config.loss.adversary = 1.0
  return config
