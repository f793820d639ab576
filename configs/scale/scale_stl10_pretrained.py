"""STL10-scale on a frozen DINOv2, which has seen ImageNet and so STL-10.

  equivariance train --config=scale_stl10_pretrained --workdir=DIR \
    --config.data.source=stl10_binary/

Two cores of a 2 GHz Intel Xeon, under 30 minutes: accuracy 0.980.
"""

from ml_collections import ConfigDict

from equivariance.scale.photos.config import defaults


def get_config() -> ConfigDict:
  config = defaults()
  config.data.source = 'tfds:stl10'
  config.data.counts = (7_000, 1_000, 5_000)
  config.data.memory_mb = 2048
  config.resolution.update(min=49, max=96, assign='random')
  config.model.inputs = (84, 112, 154)
  config.augment.copies = 0
  return config
