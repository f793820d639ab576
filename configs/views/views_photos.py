"""Your own objects, as a few photographs of each, meshes or point clouds.

  equivariance train --config=views_photos --workdir=DIR \
    --config.data.source=objects/

One core of an AMD EPYC (Zen 3), 9 CPU minutes with rendering, on 3,200 point
clouds in 40 classes: accuracy 0.808. docs/results.md has more.
"""

from ml_collections import ConfigDict

from equivariance.views.config import defaults


def get_config() -> ConfigDict:
  config = defaults()
  config.data.source = 'objects'
  config.picture.size = config.data.render.size = 168
  config.backbone.update(name='auto', reading='auto', weights='pretrained')
  config.model.update(standardise=False, components=256, heads=0)
  config.model.update(epsilon=0.2, rounds=10)
  config.model.update(dropout=0.0, hidden=512, head_dropout=0.0)
  config.loss.label_smoothing = 0.3
  config.augment.update(feature_dropout=0.15, view_dropout=0.5)
  config.train.update(steps=600, learning_rate=4e-3, validations=1, select='')
  return config
