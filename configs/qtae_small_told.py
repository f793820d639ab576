"""Baseline: `qtae_small` with the change told to its decoder."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('qtae_small')
  config.model.change = 'tell'
  return config
