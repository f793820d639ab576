"""MNIST-scale on two cores."""

from ml_collections import ConfigDict

from equivariance.scale.method import defaults


def get_config() -> ConfigDict:
  config = defaults()
  config.data.counts = (10_000, 2_000, 50_000)
  config.train.steps = 2400
  config.train.batch_size = 64
  config.train.learning_rate = 1e-2
  config.train.weight_decay = 0.03
  return config
