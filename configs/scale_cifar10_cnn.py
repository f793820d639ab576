"""Baseline: a CNN with `scale_cifar10`'s widths, data and training time.

  equivariance train --config=scale_cifar10_cnn --workdir=DIR \
    --config.data.source=cifar10.zip

One core of an AMD EPYC (Zen 5), 5 minutes: accuracy 0.695.
"""

from ml_collections import ConfigDict

import equivariance as eq


def get_config() -> ConfigDict:
  config = eq.get_config('scale_cifar10')
  config.model.kind = 'cnn'
  config.train.update(steps=2100, learning_rate=3e-3)
  return config
