"""Training a recogniser of objects from their views."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from etils import epath
from ml_collections import ConfigDict

from equivariance import audit, data, optimizers
from equivariance.config import default_config, require, require_one_of
from equivariance.figures import Figure
from equivariance.method import Batch, Losses, Method, Variables
from equivariance.networks.blocks import dropout
from equivariance.pictures import PictureFormat
from equivariance.views import objects, retrieval, showing
from equivariance.views.backbones import BACKBONES
from equivariance.views.frozen import cached_features
from equivariance.views.model import ViewsModel
from equivariance.views.modules import EMBEDDINGS, SLOT_POOLS
from equivariance.views.system import KINDS, System, in_colour
from equivariance.views.transport import separation_loss
from equivariance.views.weights import pretrained_backbone


def defaults() -> ConfigDict:
  """Every field of a views config. docs/views.md describes them."""
  return default_config(
    'views',
    train={
      'batch_size': 32,
      'weight_decay': 0.1,
      'select': 'accuracy',
      'optimizer': 'adamw',
    },
    picture={'size': 112},
    views={'min': 6, 'max': 20, 'redraw': True},
    backbone={'name': 'resnet18', 'weights': 'imagenet', 'frozen': True},
    model={
      'kind': 'canonical',
      'standardise': True,
      'width': 128,
      'heads': 4,
      'head_width': 32,
      'dropout': 0.1,
      'epsilon': 0.05,
      'rounds': 100,
      'embedding': 'learned',
      'pool': 'mean',
      'hidden': 256,
      'head_dropout': 0.5,
    },
    loss={'separation': 0.1, 'label_smoothing': 0.1},
    augment={'feature_dropout': 0.25},
  )


class ViewsMethod(Method):
  """Learns a descriptor that ignores the choice and the order of the views."""

  def __init__(self, config: ConfigDict, facts: Mapping[str, Any]):
    super().__init__(config, facts)
    self.system = System.build(config, len(facts['class_names']))

  @classmethod
  def picture_format(cls, config: ConfigDict) -> PictureFormat:
    backbone, side = config.backbone, config.picture.size
    for key, known in (
      ('backbone.name', BACKBONES),
      ('model.kind', KINDS),
      ('model.pool', SLOT_POOLS),
      ('model.embedding', EMBEDDINGS),
      ('train.optimizer', ('adamw', 'sgd')),
    ):
      require_one_of(config, key, known)
    for key in ('width', 'heads', 'head_width', 'epsilon', 'rounds', 'hidden'):
      require(config, f'model.{key}', config.model[key] > 0, 'positive')
    for key in (
      'model.dropout',
      'model.head_dropout',
      'augment.feature_dropout',
    ):
      require(config, key, 0 <= config[key] < 1, 'from 0 to under 1')
    require(
      config,
      'views.min',
      1 <= config.views.min <= config.views.max,
      'from 1 to views.max',
    )
    least = 63 if backbone.name == 'alexnet' else 16
    require(
      config, 'picture.size', least <= side <= 1024, f'from {least} to 1024'
    )
    trained = not backbone.frozen or backbone.weights != 'none'
    require(
      config, 'backbone.frozen', trained, 'False where there are no weights'
    )
    return PictureFormat((side, side))

  @classmethod
  def describe(
    cls, config: ConfigDict, dataset: data.Dataset
  ) -> dict[str, Any]:
    classes = dataset.class_names()
    objects.check(config, dataset)
    return {'channels': dataset.channels, 'class_names': classes}

  def examples(self, dataset: data.Dataset) -> data.Examples:
    """An object is its first row, and its views are that row's companions."""
    found = objects.labelled(dataset, 'train')
    counts, views = (
      np.zeros(len(dataset), np.int32),
      dict(zip(found.firsts, found.views, strict=True)),
    )
    for rows, count in zip(found.views, found.counts(self.config), strict=True):
      counts[rows] = count
    order = (
      np.random.Generator.permutation
      if self.config.views.redraw
      else lambda _, rows: rows
    )

    def companions(
      firsts: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
      chosen = [
        order(random, views[first])[: counts[first]] for first in firsts
      ]
      return np.array([np.resize(rows, most) for rows in chosen], np.int32)

    most = counts.max()
    fields: dict[str, Any] = {
      'label': dataset.labels(self.facts['class_names']),
      'count': counts,
    }
    if self.system.frozen:
      fields['features'] = cached_features(
        self.system, self.pretrained(), dataset
      )
    else:
      fields['image'] = dataset.images
    return data.Examples(found.firsts, fields, counts, companions)

  def init(self, key: jax.Array) -> Variables:
    return self.system.init(key)

  def pretrained(self) -> Variables:
    return self._pretrained

  @functools.cached_property
  def _pretrained(self) -> Variables:
    """The trainer and the frozen features both need them; read them once."""
    backbone = self.config.backbone
    if backbone.weights == 'none':
      return {}
    return self.system.gather(
      {'backbone': pretrained_backbone(backbone.name, backbone.weights)[1]}
    )

  def optimizer(self, name: str) -> optax.GradientTransformation:
    train = self.config.train
    if train.optimizer == 'adamw':
      return optimizers.adamw(train)
    return optax.chain(
      optax.clip_by_global_norm(20),
      optax.add_decayed_weights(train.weight_decay),
      optax.sgd(optimizers.schedule(train), momentum=0.9),
    )

  def losses(self, variables: Variables, batch: Batch) -> Losses:
    config, labels = self.config, batch['label'][:, 0]
    mask = np.arange(batch['count'].shape[1]) < batch['count']
    networks = {'recogniser': self.system.bound('recogniser', variables)}
    if self.system.frozen:
      features = batch['features']
    else:
      # Only the places that can hold a view pass through the backbone.
      places = np.nonzero(
        np.arange(mask.shape[1]) < np.array(batch.levels)[:, None]
      )
      backbone = networks['backbone'] = self.system.bound('backbone', variables)
      packed = backbone(
        in_colour(batch['image'][places]), batch.axis, mask[places]
      )
      features = (
        jnp.zeros((*mask.shape, packed.shape[1])).at[places].set(packed)
      )
    features = dropout(features, config.augment.feature_dropout, batch.keys, 5)
    found = networks['recogniser'](features, mask, batch.axis, batch.keys)

    truth = jax.nn.one_hot(labels, found.logits.shape[1])
    truth = optax.smooth_labels(truth, config.loss.label_smoothing)
    loss = optax.softmax_cross_entropy(found.logits, truth).mean()
    metrics = {'accuracy': (found.logits.argmax(1) == labels).mean()}
    if found.codes is not None:
      metrics['separation'] = separation_loss(found.codes)
      loss += config.loss.separation * metrics['separation']
    state = self.system.gather(
      {name: n.variables for name, n in networks.items()}
    )
    del state['params']
    return Losses({'network': loss}, metrics, state)

  def model(self, variables: Variables) -> ViewsModel:
    form, render = (
      self.picture_format(self.config),
      self.config.data.render.to_dict(),
    )
    return ViewsModel(self.system, variables, form, self.facts, render)

  def forward(self, variables: Variables, images: jax.Array) -> jax.Array:
    """The class probabilities (1, classes) of the object that `images` show."""
    features = self.system.bound('backbone', variables)(in_colour(images))[None]
    mask = jnp.ones(features.shape[:2], bool)
    return jax.nn.softmax(
      self.system.bound('recogniser', variables)(features, mask).logits
    )

  def evaluate(
    self, model: ViewsModel, dataset: data.Dataset, split: str
  ) -> dict[str, float]:
    found = objects.labelled(dataset, split)
    labels = dataset.labels(model.class_names)[found.firsts]
    seen = found.seen(found.counts(self.config))
    features = self._features(model, dataset, np.concatenate(seen))
    read = model.recognise(features, seen)
    right = np.asarray(read.logits).argmax(1) == labels
    results = {
      'accuracy': right.mean(),
      'accuracy_per_class': np.mean(
        [right[labels == c].mean() for c in set(labels)]
      ),
      'retrieval_map': retrieval.mean_average_precision(
        np.asarray(read.descriptor), labels
      ),
    }
    if split == 'test':
      some = dataset.floats(
        np.array([np.resize(rows, 4) for rows in seen[:: len(seen) // 4 + 1]])
      )
      results['equivariance_error'] = audit.measure(
        model.embed, some, audit.permutation()
      ).error
    return {name: float(value) for name, value in results.items()}

  def symmetries(self, model: ViewsModel) -> Sequence[audit.Symmetry]:
    def embed(images: np.ndarray) -> np.ndarray:
      return model.embed([images])

    cases: Any = {
      seed: (audit.permutation(0, seed), 'invariant') for seed in range(4)
    }
    return [
      audit.Symmetry('The descriptor under reordering', 'seed', embed, cases)
    ]

  def figures(
    self, model: ViewsModel, dataset: data.Dataset, results: Mapping[str, float]
  ) -> Sequence[Figure]:
    found = objects.labelled(dataset, 'test')
    features = self._features(model, dataset, dataset.rows('test'))
    return showing.figures(
      model, dataset, features, found, found.counts(self.config)
    )

  def apply(
    self, model: ViewsModel, dataset: data.Dataset, output: epath.Path
  ) -> None:
    features = dataset.map(lambda images, _: model.view_features(images))
    showing.write_predictions(
      model, features, objects.unlabelled(self.config, dataset), output
    )

  def _features(
    self, model: ViewsModel, dataset: data.Dataset, rows: np.ndarray
  ) -> np.ndarray:
    """A vector per picture, of which at least `rows` are filled in."""
    if self.system.frozen:
      return cached_features(self.system, model.variables, dataset)
    some = dataset.map(lambda images, _: model.view_features(images), rows)
    features = np.zeros((len(dataset), some.shape[1]), np.float32)
    features[rows] = some
    return features
