"""Baseline: a CNN for each band, trained on every picture that has it."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('scale_brief_cnn')
  config.model.update(kind='cnn_per_resolution', memory=0.0, growth=0.0)
  return config
