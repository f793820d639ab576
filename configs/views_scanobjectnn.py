"""ScanObjectNN's point clouds with the paper's network and recipe."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('views_modelnet40')
  config.data.source = 'scanobjectnn.npz'
  config.data.render.up = 'y'
  config.train.steps = 6_250
  return config
