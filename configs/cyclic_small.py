"""Hides who is in a Yale B picture and keeps the light, at 32x32."""

from ml_collections import ConfigDict

from equivariance.cyclic.method import defaults


def get_config() -> ConfigDict:
  config = defaults()
  config.data.source = 'yaleb.npz'
  config.data.val_fraction = 0.0
  config.factors.categorical = ('illumination',)
  config.model.update(class_gain=True, log_input=True)
  config.loss.update(swap=1.0, closeness=10.0)
  config.train.steps = 4000
  return config
