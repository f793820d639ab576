"""Training, scoring and showing the scale-equivariant classifier."""

from __future__ import annotations

from collections.abc import Mapping
from etils import epath
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

from equivariance import data, files, pictures, transforms
from equivariance.config import default_config, require
from equivariance.figures import Figure, Grid, Lines
from equivariance.method import Batch, Losses, Method, Variables
from equivariance.scale import measures
from equivariance.scale.evidence import consistency_loss
from equivariance.scale.model import ScaleModel
from equivariance.scale.modules import Classifier
from equivariance.scale.spectrum import band_of, to_spectrum

_EQUIVARIANCE_IMAGES = 16


def defaults() -> ConfigDict:
  """Every field of a scale config. docs/scale.md describes them."""
  return default_config(
    'scale',
    train={'learning_rate': 1e-2, 'weight_decay': 0.03},
    resolution={'min': 8, 'max': 28, 'assign': 'auto'},
    model={
      'base_band': 3,
      'widths': (16, 32, 32),
      'taps': (7, 7, 7),
      'grids': (20, 14, 14),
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
    },
  )


class ScaleMethod(Method):
  """An exactly scale-equivariant classifier, trained on mixed resolutions."""

  def __init__(self, config: ConfigDict, facts: Mapping[str, Any]):
    super().__init__(config, facts)
    low, high = config.resolution.min, config.resolution.max
    options = config.model.to_dict()
    base = min(options.pop('base_band'), band_of(low))
    self.resolutions = np.arange(low, high + 1)
    self.network = Classifier(
      classes=len(facts['class_names']),
      bands=tuple(range(base, band_of(high) + 1)),
      first_band=band_of(low),
      **options,
    )

  @classmethod
  def picture_format(cls, config: ConfigDict) -> pictures.PictureFormat:
    low, high = config.resolution.min, config.resolution.max
    assign, model = config.resolution.assign, config.model
    require(config, 'resolution.min', 3 <= low <= high, f'from 3 to {high}')
    require(config, 'resolution.max', high <= 64, 'at most 64')
    modes = ('auto', 'own', 'random')
    require(config, 'resolution.assign', assign in modes, ' or '.join(modes))
    for key in ('widths', 'taps', 'grids'):
      fits = len(model[key]) == len(model.widths) and min(model[key] or [0]) > 0
      require(config, f'model.{key}', fits, 'one positive number per width')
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
    bands = band_of(self._resolutions(dataset))
    labels = dataset.labels(self.facts['class_names'])
    fields = {'image': dataset.images, 'label': labels, 'band': bands}
    return data.Examples(dataset.rows('train'), fields, levels=bands)

  def init(self, key: jax.Array) -> Variables:
    side = self.config.resolution.min
    blank = jnp.zeros((1, side, side, self.facts['channels']))
    return {'params': {'network': self.network.init(key, blank)['params']}}

  def losses(self, variables: Variables, batch: Batch) -> Losses:
    network = self.network.bind({'params': variables['params']['network']})
    warp_keys, dropout_keys = jax.vmap(jax.random.split, out_axes=1)(batch.keys)
    # Detail goes before the warp, which would carry it into lower bands.
    images = transforms.low_pass(batch['image'], batch['band'])
    images = transforms.random_warp(
      warp_keys, images, border='wrap', **self.config.augment
    )
    counts = [sum(k >= band for k in batch.levels) for band in network.bands]
    votes = network.votes(
      to_spectrum(images, network.bands, counts), dropout_keys
    )
    logits = network.logits(votes)

    present = jnp.array(network.head_bands) <= batch['band'][:, None]
    truth = jax.nn.one_hot(batch['label'], network.classes)[:, None]
    smooth = optax.smooth_labels(truth, self.config.loss.label_smoothing)
    errors = (
      (optax.softmax_cross_entropy(votes, smooth) * present).sum(1).mean()
    )
    hinge = consistency_loss(
      optax.softmax_cross_entropy(logits, truth), present
    )
    own = logits[jnp.arange(len(logits)), present.sum(1) - 1]
    accuracy = (own.argmax(1) == batch['label']).mean()
    return Losses(
      {'network': errors + self.config.loss.consistency * hinge},
      {'accuracy': accuracy, 'consistency_loss': hinge},
    )

  def model(self, variables: Variables) -> ScaleModel:
    return ScaleModel(
      self.network,
      variables['params']['network'],
      self.picture_format(self.config),
      self.facts['channels'],
      self.facts['class_names'],
    )

  def evaluate(
    self, model: ScaleModel, dataset: data.Dataset, split: str
  ) -> dict[str, float]:
    logits, labels, own = self._score(model, dataset, dataset.rows(split))
    final = logits[np.arange(len(own)), own]
    results = {
      'accuracy': float((final.argmax(1) == labels).mean()),
      'cross_entropy': measures.cross_entropy(final, labels),
    }
    weights = np.bincount(model.column_of(band_of(self.resolutions)))
    if own.any():
      results['scale_consistency'] = measures.scale_consistency(
        logits, labels, own, weights
      )
      results['lost_with_detail'] = measures.lost_with_detail(
        logits, labels, own
      )
    if split == 'val':
      return results
    if own.any() and len(tuning := dataset.rows('val')):
      heat = measures.band_temperatures(*self._score(model, dataset, tuning))
      results['scale_consistency_calibrated'] = measures.scale_consistency(
        logits / heat[:, None], labels, own, weights
      )
    images = dataset.images[dataset.rows(split)[:_EQUIVARIANCE_IMAGES]]
    results['equivariance_error'] = measures.equivariance_error(
      model.features, images, self.resolutions
    )
    return results

  def figures(
    self, model: ScaleModel, dataset: data.Dataset, results: Mapping[str, float]
  ) -> list[Figure]:
    rows = dataset.sample('test', 10_000)
    logits, labels, own = self._score(model, dataset, rows, drawn=False)
    right = logits.argmax(2) == labels[:, None]
    columns = model.column_of(band_of(self.resolutions))
    columns = columns[columns <= own.max()]
    accuracy = [right[own >= column, column].mean() for column in columns]
    shown = self.resolutions[: len(columns)]

    sizes = np.unique(np.linspace(shown[0], shown[-1], 5).astype(int))
    image = dataset.images[rows[[own.argmax()]]][0]
    inputs = [transforms.downsample(image, size) for size in sizes]
    maps = list(model.features(inputs))
    low, high = maps[-1].min((0, 1)), maps[-1].max((0, 1))
    maps = [(m - low) / np.maximum(high - low, 1e-6) for m in maps]
    channels = np.argsort(low - high)[:4]
    return [
      Lines(
        'Accuracy against resolution',
        f'{len(rows):,} test pictures, downsampled ideally to each resolution.',
        {'accuracy': (shown, accuracy)},
        'pixels a side',
        'accuracy',
      ),
      Grid(
        'Features at several sizes',
        'Each column is computed from its own input. Every map equals the one '
        'on its right, downsampled.',
        [inputs, *([m[..., [c]] for m in maps] for c in channels)],
        ['input', *(f'channel {c}' for c in channels)],
        [f'{size} px' for size in sizes],
      ),
    ]

  def apply(
    self, model: ScaleModel, dataset: data.Dataset, output: epath.Path
  ) -> None:
    bands = band_of(dataset.sizes.min(1))
    chances = dataset.map(
      lambda images, rows: model.probabilities(images, bands[rows])
    )
    files.write_csv(
      output / 'predictions.csv',
      ('file', 'label', 'confidence'),
      (
        (name, model.class_names[row.argmax()], f'{row.max():.6f}')
        for name, row in zip(dataset.names, chances, strict=True)
      ),
    )

  def _resolutions(self, dataset: data.Dataset, drawn: bool = True) -> Any:
    """Each picture's resolution: its own, or a seeded one up to its own."""
    own = np.minimum(dataset.sizes.min(1), self.resolutions[-1])
    assign = self.config.resolution.assign
    mixed = np.ptp(dataset.sizes, axis=0).any()
    if not drawn or assign == 'own' or (assign == 'auto' and mixed):
      return own
    random = np.random.default_rng([self.config.data.split_seed, 1])
    return random.integers(self.resolutions[0], own + 1)

  def _score(
    self,
    model: ScaleModel,
    dataset: data.Dataset,
    rows: np.ndarray,
    drawn: bool = True,
  ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The logits of every band, the labels, and each picture's own column."""
    labels = dataset.labels(model.class_names)[rows]
    bands = band_of(self._resolutions(dataset, drawn))
    logits = dataset.map(
      lambda images, part: model.band_logits(images, bands[part]), rows
    )
    return logits, labels, model.column_of(bands[rows])
