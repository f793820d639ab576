"""Training the scale-equivariant classifier and its baselines."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from etils import epath
from ml_collections import ConfigDict

from equivariance import audit, data, files, pictures, transforms
from equivariance.config import default_config, require, require_one_of
from equivariance.figures import Figure
from equivariance.method import Batch, Losses, Method, Variables
from equivariance.scale import resolutions
from equivariance.scale.bands import band_of
from equivariance.scale.baselines import CnnPerBand
from equivariance.scale.evidence import consistency_loss
from equivariance.scale.model import ScaleModel, network_variables
from equivariance.scale.networks import Classifier
from equivariance.scale.scoring import Scorer, some
from equivariance.scale.spectrum import to_spectrum

_KINDS = ('equivariant', 'fourier_cnn', 'cnn', 'cnn_per_resolution')
_LARGEST, _MOST_BANDS = 512, 32


def defaults() -> ConfigDict:
  """Every field of a scale config. docs/scale.md describes them."""
  return default_config(
    'scale',
    train={'learning_rate': 1e-2, 'weight_decay': 0.03},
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
      'stem': 0,
      'whiten': 0.0,
      'norm': 'instance',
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
    },
  )


class ScaleMethod(Method):
  """An exactly scale-equivariant classifier, trained on mixed resolutions."""

  def __init__(self, config: ConfigDict, facts: Mapping[str, Any]):
    super().__init__(config, facts)
    options = config.model.to_dict()
    kind = options.pop('kind')
    del options['base_band'], options['stride']
    self.network = (CnnPerBand if kind.startswith('cnn') else Classifier)(
      classes=len(facts['class_names']),
      bands=_bands(config),
      first_band=band_of(config.resolution.min),
      **options,
    )

  @classmethod
  def picture_format(cls, config: ConfigDict) -> pictures.PictureFormat:
    low, high, model = (
      config.resolution.min,
      config.resolution.max,
      config.model,
    )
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
    for key in ('widths', 'taps', 'grids'):
      fits = len(model[key]) == len(model.widths) and min(model[key] or [0]) > 0
      require(config, f'model.{key}', fits, 'one positive number per width')
    fits = 0 <= model.pools < len(model.widths)
    require(config, 'model.pools', fits, 'fewer than the widths')
    fits = 0 <= model.get('first_pool', 0) < len(model.widths) - model.pools
    require(
      config,
      'model.first_pool',
      fits,
      'so low that the last block has no pooling',
    )
    require(config, 'model.base_band', model.base_band >= 0, '0 or more')
    few = model.stride > 0 and len(_bands(config)) <= _MOST_BANDS
    require(
      config, 'model.stride', few, f'large enough to leave {_MOST_BANDS} bands'
    )
    require(
      config, 'model.dropout', 0 <= model.dropout < 1, 'from 0 to under 1'
    )
    require(config, 'augment.scale', config.augment.scale > 0, 'positive')
    return pictures.PictureFormat((high, high), ideal=True, min_side=low)

  @classmethod
  def describe(
    cls, config: ConfigDict, dataset: data.Dataset
  ) -> dict[str, Any]:
    return {'channels': dataset.channels, 'class_names': dataset.class_names()}

  def examples(self, dataset: data.Dataset) -> data.Examples:
    sides = resolutions.assigned(self.config, dataset)
    labels = dataset.labels(self.facts['class_names'])
    fields = {'image': dataset.images, 'label': labels, 'resolution': sides}
    return data.Examples(dataset.rows('train'), fields, levels=band_of(sides))

  def init(self, key: jax.Array) -> Variables:
    # A CNN per band has weights that only a full picture reaches.
    whole = isinstance(self.network, CnnPerBand)
    side = 2 * self.network.head_bands[-1 if whole else 0] + 1
    blank = jnp.zeros((1, side, side, self.facts['channels']))
    fresh = self.network.init(key, blank)
    return {name: {'network': values} for name, values in fresh.items()}

  def losses(self, variables: Variables, batch: Batch) -> Losses:
    config = self.config
    network = self.network.clone(axis=batch.axis).bind(
      network_variables(variables), mutable=['batch_stats']
    )
    warp_keys, dropout_keys = jax.vmap(jax.random.split, out_axes=1)(batch.keys)
    # Detail goes before the warp, which would carry it into lower bands.
    images = resolutions.degrade(
      batch['image'], batch['resolution'], config.resolution.filter
    )
    images = transforms.random_warp(
      warp_keys, images, border='wrap', **config.augment
    )
    # A network of one band reads every picture, enlarged.
    lowest = network.head_bands[0]
    counts = [
      sum(max(k, lowest) >= band for k in batch.levels)
      for band in network.bands
    ]
    bands = jnp.maximum(band_of(batch['resolution']), lowest)
    present = jnp.array(network.head_bands) <= bands[:, None]
    spectrum = to_spectrum(images, network.bands, counts)
    votes = network.votes(spectrum, dropout_keys, present)
    logits = network.logits(votes)

    truth = jax.nn.one_hot(batch['label'], network.classes)[:, None]
    smooth = optax.smooth_labels(truth, config.loss.label_smoothing)
    errors = (optax.softmax_cross_entropy(votes, smooth) * present).sum(1)
    hinge = consistency_loss(
      optax.softmax_cross_entropy(logits, truth), present
    )
    own = logits[jnp.arange(len(logits)), present.sum(1) - 1]
    accuracy = (own.argmax(1) == batch['label']).mean()
    return Losses(
      {'network': errors.mean() + config.loss.consistency * hinge},
      {'accuracy': accuracy, 'consistency_loss': hinge},
      {
        k: {'network': v} for k, v in network.variables.items() if k != 'params'
      },
    )

  def finish(self, variables: Variables, dataset: data.Dataset) -> Variables:
    scorer = Scorer(self.config, self.model(variables), dataset)
    return variables | {'confidence': np.float32(scorer.budget_confidence())}

  def model(self, variables: Variables) -> ScaleModel:
    return ScaleModel(
      self.network,
      variables,
      self.picture_format(self.config),
      self.facts['channels'],
      self.facts['class_names'],
    )

  def forward(self, variables: Variables, images: jax.Array) -> jax.Array:
    """Class probabilities."""
    logits = self.network.apply(network_variables(variables), images)
    return jax.nn.softmax(logits[:, -1])

  def evaluate(
    self, model: ScaleModel, dataset: data.Dataset, split: str
  ) -> dict[str, float]:
    return Scorer(self.config, model, dataset).results(split)

  def symmetries(self, model: ScaleModel) -> Sequence[audit.Symmetry]:
    if isinstance(self.network, CnnPerBand):
      return ()
    sides = some(model.exact_resolutions, 6)
    return [
      audit.Symmetry(
        f'Features under {name} downsampling',
        'pixels a side',
        model.features,
        {side: (make(side), 'image') for side in sides},
      )
      for name, make in (
        ('ideal', audit.ideal_rescale),
        ('bicubic', audit.rescale),
      )
    ]

  def figures(
    self, model: ScaleModel, dataset: data.Dataset, results: Mapping[str, float]
  ) -> list[Figure]:
    return Scorer(self.config, model, dataset).figures()

  def apply(
    self, model: ScaleModel, dataset: data.Dataset, output: epath.Path
  ) -> None:
    bands = band_of(dataset.sizes.min(1))
    chances = dataset.map(
      lambda images, rows: model.probabilities(images, bands[rows])
    )
    files.write_predictions(output, dataset.names, chances, model.class_names)


def _bands(config: ConfigDict) -> tuple[int, ...]:
  """Every `stride`-th band down from the top, and one for the least size."""
  model = config.model
  low, top = band_of(config.resolution.min), band_of(config.resolution.max)
  if model.kind in ('cnn', 'fourier_cnn'):
    return (top,)
  base = low if model.kind != 'equivariant' else min(model.base_band, low)
  bands = range(top, base - 1, -model.stride)
  return tuple(sorted({*bands, min(bands[-1], low)}))
