"""Baseline: a plain auto-encoder, which ignores the change."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('qtae_small')
  config.model.change = 'ignore'
  return config
