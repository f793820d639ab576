"""The paper's forward cycle, with the backward cycle's latent term."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('cyclic_small_forward')
  config.loss.latent = 3.0
  return config
