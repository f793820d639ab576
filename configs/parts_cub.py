"""CUB birds with the paper's network. Hidden landmarks are left empty."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('parts_celeba')
  config.data.source = 'cub/birds.csv'
  config.landmarks.unit = ('side',)
  return config
