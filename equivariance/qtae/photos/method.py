"""Training a transforming auto-encoder on a frozen backbone."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.typing import Dtype
from ml_collections import ConfigDict

from equivariance import data
from equivariance.method import Batch, Losses, Variables
from equivariance.networks.backbones.config import FrozenChoice
from equivariance.networks.variables import bind, collect
from equivariance.pictures import PictureFormat
from equivariance.qtae import metrics, pairs, pose
from equivariance.qtae.factors import column_factors, from_facts
from equivariance.qtae.method import QtaeMethod, factor_facts
from equivariance.qtae.photos import config as options
from equivariance.qtae.photos import tokens
from equivariance.qtae.photos.losses import view_losses
from equivariance.qtae.photos.networks import PhotoAutoEncoder
from equivariance.qtae.photos.predictor import QtaePhotosModel
from equivariance.qtae.space import Space

_FITTED_PAIRS = 256


class QtaePhotosMethod(QtaeMethod):
  """Reads the turn between photographs of an object, and redraws it turned."""

  movable_keys = ('backbone.weights',)
  _advice = (
    'Check that the angles are in degrees and the objects centred, then try '
    'more objects.'
  )

  def __init__(self, config: ConfigDict, facts: Mapping[str, Any]):
    self.config, self.facts = config, facts
    self.factors = from_facts(facts['factors'])
    self.held_out = pairs.HoldOut((), self.factors)
    self._backbone = FrozenChoice.of(config.backbone, facts)
    self._tokens = tokens.Tokens(config.backbone.side)
    # What `examples` fits to the data, and `init` then starts from.
    self._basis = tokens.blank_basis(*facts['tokens'])
    self.network = self._network()

  @classmethod
  def picture_format(cls, config: ConfigDict) -> PictureFormat:
    return options.picture_format(config)

  @classmethod
  def check(cls, config: ConfigDict) -> None:
    options.check(config)

  @classmethod
  def unused_keys(cls, config: ConfigDict) -> Sequence[str]:
    return [f'columns.{k}' for k, value in config.columns.items() if not value]

  @classmethod
  def describe(
    cls, config: ConfigDict, dataset: data.Dataset
  ) -> dict[str, Any]:
    factors = column_factors(dataset, options.columns_of(config, dataset))
    facts = factor_facts(config, dataset, factors)
    facts |= FrozenChoice.facts(config.backbone)
    choice = FrozenChoice.of(config.backbone, facts)
    shape = choice.shape_of(
      tokens.Tokens(config.backbone.side), config.picture.size
    )
    return facts | {'tokens': list(shape[1:])}

  def examples(self, dataset: data.Dataset) -> data.Examples:
    partners = self._partners(dataset, 'train')
    backbone = self._backbone.freeze(self.pretrained())
    found = self._tokens.cached(backbone, dataset)
    self._basis = tokens.fit_basis(found[_some_pairs(partners)])
    fields = {
      'image': dataset.images,
      'tokens': tokens.reduce(self._basis, found),
      'pose': partners.poses,
    }
    views = functools.partial(partners.several, self.config.augment.views)
    return data.Examples(partners.rows, fields, companions=views)

  def init(self, key: jax.Array) -> Variables:
    images = jnp.zeros((1, *self.config.picture.size, self.facts['channels']))
    seen = jnp.zeros(
      (1, 2, *self.facts['tokens'][:2], self._basis['axes'].shape[1])
    )
    change = jnp.zeros((1, len(self.factors)))
    made = self.network.init(key, images, seen, change)
    own = {**made, 'batch_stats': self._basis}
    return collect({'network': own}) | self._backbone.blank()

  def pretrained(self) -> Variables:
    return self._backbone.pretrained

  def losses(self, variables: Variables, batch: Batch) -> Losses:
    # A mirror reverses a turn. What it does to other factors cannot be known.
    turn = [factor.kind for factor in self.factors] == ['periodic']
    return view_losses(
      bind(self._network(batch.dtype), variables, 'network'),
      batch,
      weights=self.config.loss.to_dict(),
      drop=self.config.model.dropout,
      redrawn=self.config.augment.redrawn,
      mirror=turn and self.config.augment.mirror,
    )

  def finish(self, variables: Variables, dataset: data.Dataset) -> Variables:
    """Softens the pose's probabilities to fit the validation objects."""
    if 'val' not in dataset.split:
      return variables
    model, partners = self.model(variables), self._partners(dataset, 'val')
    rows = _some_pairs(partners)
    found = self._tokens.cached(model.backbone, dataset)
    a, b = (
      (dataset.floats(r), tokens.reduce(model.basis, found[r])) for r in rows.T
    )
    change = partners.poses[rows[:, 1]] - partners.poses[rows[:, 0]]
    fit = jax.jit(pose.best_temperature, static_argnums=0)
    temperature = fit(self.factors, model.read(a, b)[2], change)
    basis = model.basis | {'temperature': np.asarray(temperature)}
    return variables | {'batch_stats': {'network': basis}}

  def model(self, variables: Variables) -> QtaePhotosModel:
    form = self.picture_format(self.config)
    backbone = self._backbone.freeze(variables)
    return QtaePhotosModel(
      self.network, variables, form, backbone, self._tokens
    )

  def forward(self, variables: Variables, images: jax.Array) -> Any:
    """The embedding, as a tuple of its blocks."""
    found = self._tokens(self._backbone.freeze(variables), images)
    seen = tokens.reduce(variables['batch_stats']['network'], found)
    return bind(self.network, variables, 'network').encode(images, seen)

  def evaluate(
    self, model: Any, dataset: data.Dataset, split: str
  ) -> dict[str, float]:
    found = self._tokens.cached(model.backbone, dataset)

    def seen(rows: np.ndarray) -> np.ndarray:
      return tokens.reduce(model.basis, found[rows])

    partners = self._partners(dataset, split)
    return metrics.score(model, dataset, partners, self.held_out, seen)

  def _network(self, dtype: Dtype | None = None) -> Any:
    model = self.config.model
    return PhotoAutoEncoder(
      Space(self.factors, model.channels, additive=True, room=model.room),
      self.facts['tokens'][0],
      self.facts['channels'],
      model.width,
      model.depth,
      model.change,
      dtype,
    )


def _some_pairs(partners: pairs.Partners) -> np.ndarray:
  random = np.random.default_rng(0)
  return partners(random.choice(partners.rows, _FITTED_PAIRS), random)
