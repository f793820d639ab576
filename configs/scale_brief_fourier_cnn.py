"""Baseline: the same spectral convolutions, with a plain nonlinearity."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('scale_brief')
  config.model.kind = 'fourier_cnn'
  return config
