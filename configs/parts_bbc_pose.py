"""BBC Pose with the paper's network and its adversary."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('parts_human36m')
  config.data.source = 'bbc_pose/frames.csv'
  config.loss.adversary = 2e-4
  return config
