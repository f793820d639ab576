"""The paper's full model: both cycles, with both backward terms."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('cyclic_small_latent')
  config.loss.image = 0.1
  return config
