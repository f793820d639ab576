"""Training a quantised transforming auto-encoder."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from etils import epath
from ml_collections import ConfigDict

from equivariance import audit, data, networks, optimizers, quality, transforms
from equivariance.config import default_config, require, require_one_of
from equivariance.errors import InputError, listing
from equivariance.figures import Figure
from equivariance.method import Batch, Losses, Method, Variables
from equivariance.pictures import PictureFormat
from equivariance.qtae import factors as factoring
from equivariance.qtae import pairs, scoring, showing
from equivariance.qtae.model import QtaeModel
from equivariance.qtae.modules import CHANGES, TransformingAutoEncoder
from equivariance.qtae.space import Space

_SPACES = ('product', 'additive')


def defaults() -> ConfigDict:
  """Every field of a QTAE config. docs/qtae.md describes them."""
  return default_config(
    'qtae',
    train={'batch_size': 64, 'learning_rate': 2e-3, 'validations': 2},
    picture={'size': (32, 32), 'pad': True},
    warps={
      'rotation': {'bins': 0},
      'scale': {'bins': 0, 'limit': 1.1**2},
      'x': {'bins': 0, 'limit': 4.0},
      'y': {'bins': 0, 'limit': 4.0},
      'shear': {'bins': 0, 'limit': 0.3},
      'hue': {'bins': 0},
      'fractional': 0.3,
    },
    columns={
      'periodic': (),
      'periods': (),
      'ordered': (),
      'categorical': (),
      'same': (),
      'max_bins': 24,
    },
    holdout=(),
    model={
      'change': 'shift',
      'space': 'product',
      'channels': 8,
      'room': 4,
      'memory_gb': 8.0,
    },
    network=networks.default_options(),
    loss={'l1': 0.0, 'rmse': 1.0, 'embedding': 0.02},
    augment={'mirror': (), 'colour': 0.0, 'shift': 0.0, 'scale': 1.0},
  )


class QtaeMethod(Method):
  """Learns an embedding in which a known transformation is a shift."""

  def __init__(self, config: ConfigDict, facts: Mapping[str, Any]):
    super().__init__(config, facts)
    self.factors = factoring.from_facts(facts['factors'])
    self.held_out = pairs.HoldOut(config.holdout, self.factors)
    self.mirrored = [
      factoring.find_factor(self.factors, n) for n in config.augment.mirror
    ]
    self.space = _space(config, self.factors)
    shape = (*config.picture.size, facts['channels'])
    self.network = TransformingAutoEncoder(
      self.space,
      networks.Encoder(features=self.space.size, **config.network),
      networks.Decoder(shape=shape, **config.network),
      config.model.change,
    )

  @classmethod
  def picture_format(cls, config: ConfigDict) -> PictureFormat:
    model = config.model
    require_one_of(config, 'model.change', CHANGES)
    require_one_of(config, 'model.space', _SPACES)
    require(config, 'model.channels', model.channels > 0, 'positive')
    require(config, 'model.room', model.room >= 0, '0 or more')
    rules = all(isinstance(rule, Mapping) and rule for rule in config.holdout)
    require(config, 'holdout', rules, "rules like {'rotation': (90, 180)}")
    clash = config.holdout and config.augment.mirror
    require(
      config,
      'augment.mirror',
      not clash,
      'empty with a holdout, which it could undo',
    )
    form = networks.picture_format(config)
    _check_memory(config, factoring.warp_factors(config))
    return form

  @classmethod
  def describe(
    cls, config: ConfigDict, dataset: data.Dataset
  ) -> dict[str, Any]:
    factors = factoring.column_factors(
      config, dataset
    ) + factoring.warp_factors(config)
    names = [factor.name for factor in factors]
    if not names or len({*names, 'score'}) <= len(names):
      raise InputError(
        f'The factors are: {listing(names)}. Give config.warps some bins or '
        "config.columns a column, with no name twice and none called 'score'."
      )
    if config.warps.hue.bins and dataset.channels == 1:
      raise InputError(
        f'{dataset.name} is grey: set --config.warps.hue.bins=0.'
      )
    _check_memory(config, factors)
    for split in {'train', 'val', 'test'} & set(dataset.split):
      pairs.Partners(config, factors, dataset, split)
    described = [dataclasses.asdict(factor) for factor in factors]
    return {'channels': dataset.channels, 'factors': described}

  def examples(self, dataset: data.Dataset) -> data.Examples:
    partners = self._partners(dataset, 'train')
    fields = {'image': dataset.images, 'pose': partners.poses}
    return data.Examples(partners.rows, fields, companions=partners)

  def init(self, key: jax.Array) -> Variables:
    blank = jnp.zeros((1, *self.network.decoder.shape))
    variables = self.network.init(key, blank, jnp.zeros((1, len(self.factors))))
    return {'params': {'network': variables['params']}}

  def optimizer(self, name: str) -> optax.GradientTransformation:
    # A short memory of gradient sizes keeps gated networks stable.
    return optimizers.adamw(self.config.train, b2=0.95)

  def losses(self, variables: Variables, batch: Batch) -> Losses:
    network = self.network.bind({'params': variables['params']['network']})
    config, space = self.config, self.space
    pose_keys, augment_keys = jax.vmap(jax.random.split, out_axes=1)(batch.keys)
    poses = pairs.draw_poses(
      pose_keys,
      self.factors,
      batch['pose'],
      config.warps.fractional,
      self.held_out,
    )
    images, mirrored = pairs.augment(
      augment_keys, batch['image'], config.augment
    )
    images = pairs.render(images, poses, self.factors)
    reverses = mirrored[:, None, None] & np.isin(
      range(len(self.factors)), self.mirrored
    )
    change = (poses[:, ::-1] - poses) * jnp.where(reverses, -1, 1)
    weights = jnp.repeat(~self.held_out(poses).any(1), 2)

    # Each picture of a pair is redrawn as the other.
    start, change = (x.reshape(-1, *x.shape[2:]) for x in (images, change))
    blocks = network.encode(start)
    if network.change == 'shift':
      shifted = space.shift(blocks, change)
      drawn = network.decode(shifted)
      gap, _ = space.mismatch(shifted, tuple(map(_partner, blocks)), change)
      # Against the plain norm, an embedding that no shift changes would win.
      embedding = (
        weights * gap / (_partner(space.variation(blocks)) + 1e-6)
      ).mean()
    else:
      drawn, embedding = network.redraw(blocks, change), jnp.zeros(())
    target = start if network.change == 'ignore' else _partner(start)
    error = quality.pixel_error(drawn, target).reshape(len(drawn), -1)
    l1 = (weights * jnp.abs(error).mean(1)).mean()
    rmse = (weights * jnp.sqrt(jnp.square(error).mean(1) + 1e-8)).mean()
    terms = {'l1': l1, 'rmse': rmse, 'embedding': embedding}
    total = jnp.stack([config.loss[n] * t for n, t in terms.items()]).sum()
    return Losses({'network': total}, terms)

  def model(self, variables: Variables) -> QtaeModel:
    form = networks.picture_format(self.config)
    return QtaeModel(self.network, variables['params']['network'], form)

  def forward(self, variables: Variables, images: jax.Array) -> Any:
    """The embedding, as a tuple of its blocks."""
    params = {'params': variables['params']['network']}
    return self.network.apply(params, images, method='encode')

  def evaluate(
    self, model: QtaeModel, dataset: data.Dataset, split: str
  ) -> dict[str, float]:
    return scoring.score(
      model, dataset, self._partners(dataset, split), self.held_out
    )

  def symmetries(self, model: QtaeModel) -> Sequence[audit.Symmetry]:
    """One for each warp. A column's change cannot be made from one picture."""

    def case(factor: factoring.Factor, bins: float) -> tuple[float, Any]:
      amount = float(factor.from_bins(np.array(bins)))
      change: Any = {factor.name: amount}
      warp: Any = functools.partial(transforms.affine, **change)
      if factor.name == 'hue':
        warp = functools.partial(transforms.rotate_hue, degrees=amount)
      return amount, (warp, functools.partial(model.shift, **change))

    return [
      audit.Symmetry(
        f'The embedding under {factor.name}',
        factor.name,
        model.encode,
        dict(case(factor, bins) for bins in factor.sweep(9)),
      )
      for factor in self.factors
      if factor.warp and self.network.change == 'shift'
    ]

  def figures(
    self, model: QtaeModel, dataset: data.Dataset, results: Mapping[str, float]
  ) -> Sequence[Figure]:
    return showing.sweep_figures(
      model, dataset, self._partners(dataset, 'test')
    )

  def apply(
    self, model: QtaeModel, dataset: data.Dataset, output: epath.Path
  ) -> None:
    showing.write_sweeps(
      model, dataset, networks.picture_format(self.config), output
    )

  def _partners(self, dataset: data.Dataset, split: str) -> pairs.Partners:
    return pairs.Partners(self.config, self.factors, dataset, split)


def _partner(x: jax.Array) -> jax.Array:
  """Swaps the two rows of each pair."""
  return x.reshape(-1, 2, *x.shape[1:])[:, ::-1].reshape(x.shape)


def _space(config: ConfigDict, factors: Sequence[factoring.Factor]) -> Space:
  model = config.model
  return Space(
    tuple(factors), model.channels, model.space == 'additive', model.room
  )


def _check_memory(
  config: ConfigDict, factors: Sequence[factoring.Factor]
) -> None:
  """Refuses an embedding that training could not hold, before allocating it."""
  space = _space(config, factors)
  positions, inputs = networks.code_layer_shape(config)
  # Two layers, each with gradients and Adam's moments; and for each picture of
  # a pair, a copy of the embedding per shifted axis and a few more.
  weights = 2 * 4 * inputs * space.size
  pictures = 2 * config.train.batch_size / jax.device_count()
  activations = (
    pictures
    * (4 + len(space.groups[0] if factors else ()))
    * positions
    * space.size
  )
  gigabytes = 4 * (weights + activations) / 1e9
  if gigabytes > config.model.memory_gb:
    additive = dataclasses.replace(space, additive=True).size * positions
    raise InputError(
      f'The {config.model.space} space has {space.size * positions:,} numbers '
      f'and needs about {gigabytes:,.0f} GB, over model.memory_gb. Use fewer '
      'bins or channels, or --config.model.space=additive, which has '
      f'{additive:,}.'
    )
