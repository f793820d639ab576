"""Rotation, translation, scale and shear of digits, in the additive space."""

from ml_collections import ConfigDict

from equivariance.qtae.method import defaults


def get_config() -> ConfigDict:
  config = defaults()
  config.data.source = 'tfds:mnist'
  config.warps.rotation.bins = 24
  config.warps.scale.bins = config.warps.x.bins = config.warps.y.bins = 5
  config.warps.shear.bins = 3
  config.model.update(space='additive', channels=16, room=2)
  config.network.update(depth=3, linear_path=False)
  config.train.steps = 3000
  return config
