"""ETH-80 from two to eight photographs of each object."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('views_small')
  config.data.source = 'eth80.npz'
  config.data.fields.update(label='category', group='object')
  config.views.update(min=2, max=8)
  config.train.update(steps=400, validations=4)
  return config
