"""The fields of a scale config, and their checks."""

import math

from ml_collections import ConfigDict

from equivariance.config import default_config, require, require_one_of
from equivariance.pictures import PictureFormat
from equivariance.scale import resolutions
from equivariance.scale.bands import band_of

_KINDS = ('equivariant', 'fourier_cnn', 'cnn', 'cnn_per_resolution')
_LARGEST, _MOST_BANDS = 512, 32


def defaults() -> ConfigDict:
  """Every field of a scale config. docs/scale.md describes them."""
  return default_config(
    'scale',
    train={'learning_rate': 1e-2, 'weight_decay': 0.03, 'optimizer': 'adamw'},
    resolution={
      'min': 8,
      'max': 28,
      'assign': 'auto',
      'trained': (),
      'filter': 'ideal',
    },
    model={
      'kind': 'equivariant',
      'base_band': 3,
      'stride': 1,
      'widths': (16, 32, 32),
      'taps': (7, 7, 7),
      'grids': (20, 14, 14),
      'pools': 0,
      'first_pool': 0,
      'residual': False,
      'first_residual': 0,
      'stem': 0,
      'deep': False,
      'whiten': 0.0,
      'norm': 'instance',
      'cells': 2,
      'hidden': 128,
      'dropout': 0.1,
      'memory': 0.5,
      'growth': 2.0,
    },
    loss={'label_smoothing': 0.1, 'consistency': 0.0},
    augment={
      'rotation': 12.0,
      'scale': 1.12,
      'shear': 0.15,
      'shift': 0.07,
      'elastic': 0.025,
      'mirror': False,
      'colour': 0.0,
      'cutout': 0.0,
    },
  )


def paper_defaults() -> ConfigDict:
  """The authors' head, loss and recipe, which their experiments share."""
  config = defaults()
  config.model.update(hidden=256, dropout=0.75, memory=0.0, growth=0.0)
  config.loss.update(label_smoothing=0.0, consistency=0.001)
  config.augment.update(rotation=0.0, scale=1.0, shear=0.0, elastic=0.0)
  # The rate is cut to a tenth after each third of the training.
  config.train.update(schedule='thirds', warmup=0.0)
  return config


def picture_format(config: ConfigDict) -> PictureFormat:
  """Checks the config, and says how pictures are to be prepared."""
  model, low, high = config.model, config.resolution.min, config.resolution.max
  require(config, 'resolution.min', 3 <= low <= high, f'from 3 to {high}')
  require(config, 'resolution.max', high <= _LARGEST, f'at most {_LARGEST}')
  within = all(
    isinstance(r, int) and low <= r <= high for r in config.resolution.trained
  )
  require(config, 'resolution.trained', within, f'each from {low} to {high}')
  for key, known in (
    ('resolution.assign', ('auto', 'own', 'random')),
    ('resolution.filter', resolutions.FILTERS),
    ('model.kind', _KINDS),
    ('model.norm', ('instance', 'layer', 'batch')),
  ):
    require_one_of(config, key, known)
  for key in ('widths',) if is_cnn(config) else ('widths', 'taps', 'grids'):
    fits = len(model[key]) == len(model.widths) and min(model[key] or [0]) > 0
    require(config, f'model.{key}', fits, 'one positive number per width')
  fits = 0 <= model.pools < len(model.widths)
  require(config, 'model.pools', fits, 'fewer than the widths')
  fits = 0 <= model.first_pool < len(model.widths) - model.pools
  require(config, 'model.first_pool', fits, 'lower, to spare the last block')
  require(config, 'model.cells', 1 <= model.cells <= 8, 'from 1 to 8')
  require(config, 'model.base_band', model.base_band >= 0, '0 or more')
  few = model.stride > 0 and len(bands(config)) <= _MOST_BANDS
  require(
    config, 'model.stride', few, f'large enough to leave {_MOST_BANDS} bands'
  )
  require(config, 'model.dropout', 0 <= model.dropout < 1, 'from 0 to under 1')
  require(config, 'augment.scale', config.augment.scale > 0, 'positive')
  return PictureFormat((high, high), ideal=True, min_side=low)


def check(config: ConfigDict) -> None:
  """Refuses what `picture_format` lets pass for the sake of stored runs."""
  for key in ('widths', 'taps', 'grids'):
    whole = all(isinstance(size, int) for size in config.model[key])
    require(config, f'model.{key}', whole, 'whole numbers')
  require_one_of(config, 'train.optimizer', ('adamw', 'muon'))
  require(config, 'model.hidden', config.model.hidden > 0, 'positive')
  for key, most in (
    ('model.whiten', 4),
    ('model.memory', 1),
    ('augment.rotation', 180),
    ('augment.shift', 1),
    ('augment.elastic', 1),
    ('augment.colour', 1),
    ('augment.cutout', 1),
    ('model.first_residual', len(config.model.widths) - 1),
  ):
    require(config, key, 0 <= config[key] <= most, f'from 0 to {most}')
  for key in (
    'model.stem',
    'model.growth',
    'loss.consistency',
    'augment.scale',
    'augment.shear',
  ):
    require(config, key, 0 <= config[key] < math.inf, 'finite, and 0 or more')
  fits = 0 <= config.loss.label_smoothing < 1
  require(config, 'loss.label_smoothing', fits, 'from 0 to under 1')


def unused_keys(config: ConfigDict) -> list[str]:
  """Those that have no effect on this kind of network."""
  model, unused = config.model, []
  if is_cnn(config):
    unused += ['model.taps', 'model.grids', 'model.stem']
  if model.kind != 'equivariant':
    unused += ['model.base_band', 'model.deep']
  if len(bands(config)) == 1:
    unused += ['model.memory', 'model.growth', 'loss.consistency']
  if not model.residual:
    unused += ['model.first_residual']
  if not model.pools:
    unused += ['model.first_pool']
  return unused


def is_cnn(config: ConfigDict) -> bool:
  return config.model.kind in ('cnn', 'cnn_per_resolution')


def bands(config: ConfigDict) -> tuple[int, ...]:
  """Every `stride`-th band down from the top, and one for the least size."""
  model = config.model
  low, top = band_of(config.resolution.min), band_of(config.resolution.max)
  if model.kind in ('cnn', 'fourier_cnn'):
    return (top,)
  base = low if model.kind != 'equivariant' else min(model.base_band, low)
  strided = range(top, base - 1, -model.stride)
  return tuple(sorted({*strided, min(strided[-1], low)}))
