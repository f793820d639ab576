"""CIFAR-10 at mixed resolutions from 16 to 32, with pooling.

  equivariance train --config=scale_cifar10 --workdir=DIR \
    --config.data.source=cifar10.zip

One core of an AMD EPYC (Zen 5), 5 minutes: accuracy 0.619.
"""

from ml_collections import ConfigDict

from equivariance.scale.options import defaults


def get_config() -> ConfigDict:
  config = defaults()
  config.data.source = 'cifar10.zip'
  config.resolution.update(min=16, max=32)
  config.model.update(
    base_band=7,
    stride=4,
    widths=(32, 64, 128, 128),
    taps=(3, 3, 3, 3),
    grids=(24, 16, 8, 8),
    pools=2,
    norm='layer',
    hidden=256,
    dropout=0.2,
  )
  config.augment.update(
    rotation=0.0, scale=1.0, shear=0.0, shift=0.125, elastic=0.0, mirror=True
  )
  config.train.update(
    steps=8000, learning_rate=6e-3, weight_decay=0.1, validations=2
  )
  return config
