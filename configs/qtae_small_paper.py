"""`qtae_small` with the paper's encoder, decoder and loss."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('qtae_small')
  config.network.architecture = 'conv'
  config.loss.update(l1=1.0, rmse=0.0, embedding=0.0)
  config.warps.fractional = 0.0
  return config
