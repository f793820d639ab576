"""Baseline: a CNN, to which every picture is enlarged."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('scale_brief')
  config.model.update(kind='cnn', pools=2)
  return config
