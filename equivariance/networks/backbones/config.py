"""The `backbone` section of a config whose backbone stays frozen."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from equivariance.config import require, require_one_of
from equivariance.networks import backbones
from equivariance.networks.backbones import frozen, weights
from equivariance.networks.backbones.backbone import Network

FROZEN = {'name': 'dinov2_small', 'weights': 'pretrained', 'exact': False}


def check_frozen(config: ConfigDict) -> None:
  """Refuses a backbone, or weights, that cannot be found."""
  require_one_of(config, 'backbone.name', backbones.catalogue())
  name, given = config.backbone.name, config.backbone.weights
  if given.endswith('.safetensors'):
    exists = Path(given).expanduser().is_file()
    require(config, 'backbone.weights', exists, 'a file that exists')
  elif given in weights.USUAL:
    known = bool(backbones.find(name).repository)
    wanted = f'a .safetensors file, as no weights are known for {name}'
    require(config, 'backbone.weights', known, wanted)


@dataclasses.dataclass(frozen=True)
class FrozenChoice:
  """A run's backbone, whose weights are its variables' 'frozen' collection."""

  module: Network
  name: str
  source: str
  exact: bool

  @staticmethod
  def facts(section: ConfigDict) -> dict[str, Any]:
    """What a run must keep, so that its model opens offline."""
    found = weights.input_statistics(section.name, section.weights)
    return {'input_statistics': found}

  @classmethod
  def of(cls, section: ConfigDict, facts: Mapping[str, Any]) -> Self:
    module = backbones.find(section.name).module
    module = module.with_statistics(facts['input_statistics'])
    exact = section.get('exact', False)
    return cls(module, section.name, section.weights, exact)

  @functools.cached_property
  def pretrained(self) -> dict[str, Any]:
    _, found = weights.pretrained_backbone(self.name, self.source)
    return {'frozen': {'backbone': found}}

  def blank(self) -> dict[str, Any]:
    """Zeros for `init`. The pretrained weights always take their place."""
    picture = jax.ShapeDtypeStruct((1, 64, 64, 3), jnp.float32)
    shapes = jax.eval_shape(self.module.init, jax.random.key(0), picture)
    return {'frozen': {'backbone': jax.tree.map(jnp.zeros_like, shapes)}}

  def freeze(self, variables: Mapping[str, Any]) -> frozen.Frozen:
    own = variables['frozen']['backbone']
    return frozen.freeze(self.module, own, exact=self.exact)

  def shape_of(
    self, reading: frozen.Reading, size: Sequence[int]
  ) -> tuple[int, ...]:
    """That of what `reading` gives for a picture of `size`."""
    return jax.eval_shape(
      lambda: reading(self.freeze(self.blank()), jnp.zeros((1, *size, 3)))
    ).shape[1:]
