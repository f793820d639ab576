"""`scale_small` with the paper's only augmentation, circular shifts."""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('scale_small')
  config.augment.update(rotation=0.0, scale=1.0, shear=0.0, elastic=0.0)
  config.train.update(steps=3500, weight_decay=0.1, validations=1)
  return config
