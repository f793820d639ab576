"""Baseline: Hinton's transforming auto-encoder, which adds the change to its code."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('qtae_small')
  config.model.change = 'add'
  return config
