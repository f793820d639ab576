"""STL10-scale from scratch, with our recipe for photographs.

  equivariance train --config=scale_stl10_small --workdir=DIR \
    --config.data.source=stl10_binary/

One core of a 2 GHz Intel Xeon, 68 CPU minutes: accuracy 0.813.
"""

from ml_collections import ConfigDict

from equivariance.scale.config import defaults


def get_config() -> ConfigDict:
  config = defaults()
  config.data.source = 'tfds:stl10'
  config.data.counts = (7_000, 1_000, 5_000)
  config.resolution.update(min=49, max=96)
  config.model.update(
    base_band=23,
    stride=12,
    widths=(16, 48, 96, 192),
    taps=(3, 3, 3, 3),
    grids=(64, 32, 16, 8),
    pools=3,
    residual=True,
    first_residual=2,
    deep=True,
    whiten=1.0,
    norm='batch',
    cells=2,
    hidden=256,
    dropout=0.2,
    memory=1.0,
    growth=0.0,
  )
  config.loss.update(label_smoothing=0.1, consistency=1.0)
  config.augment.update(
    rotation=8.0,
    scale=1.25,
    shear=0.0,
    shift=0.125,
    elastic=0.0,
    mirror=True,
    colour=0.3,
    cutout=0.3,
  )
  config.train.update(
    optimizer='muon',
    steps=3800,
    learning_rate=6e-3,
    weight_decay=0.2,
    validations=1,
  )
  return config
