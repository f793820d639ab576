"""A backbone that is no longer trained, in the form that runs quickest."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xxhash
from flax import struct

from equivariance import data
from equivariance.data import features
from equivariance.networks import hardware
from equivariance.networks.backbones.backbone import Features, Network
from equivariance.networks.batching import map_batches
from equivariance.networks.programs import Program
from equivariance.transforms.inputs import as_batch

# Raise it when a network's answers change, so that no cached ones are used.
_VERSION = 1

type Reading = Callable[[Frozen, jax.Array], Any]


def pooled(backbone: 'Frozen', images: jax.Array) -> jax.Array:
  """The usual reading: a vector for each picture."""
  return backbone(images).pooled


class Frozen(struct.PyTreeNode):
  """What `freeze` returns. Pass it to a jitted function as an argument.

  A reading is a pure function of a `Frozen` and a batch of pictures, such as
  `pooled`. It is compiled once for each function object and size, so define it
  at the top of a module.
  """

  module: Network = struct.field(pytree_node=False)
  exact: bool = struct.field(pytree_node=False)
  variables: Mapping[str, Any]

  def __call__(self, images: jax.Array) -> Features:
    """The float32 features of grey or colour pictures (N, H, W, C)."""
    images = as_batch(images)
    images = jnp.broadcast_to(images, (*images.shape[:3], 3))
    precision = jax.default_matmul_precision('highest')
    with precision if self.exact else contextlib.nullcontext():
      found = self.module.apply(self.variables, images, method='features')
    return jax.tree.map(lambda x: x.astype(jnp.float32), found)

  def map(
    self,
    images: np.ndarray,
    reading: Reading = pooled,
    sizes: Sequence[int] = (),
  ) -> Any:
    """`reading` of any number of pictures, in quick batches, as NumPy.

    `sizes` are those of the batches, for a reading that enlarges its pictures.
    """
    run = functools.partial(_read, reading, self)
    return map_batches(run, images, sizes=sizes or self._batch_sizes(images))

  def cached(
    self,
    dataset: data.Dataset,
    reading: Reading = pooled,
    tag: str = '',
    rows: np.ndarray | None = None,
  ) -> Any:
    """`map` over a data set or its `rows`, kept on disk for later runs.

    Args:
      dataset: the pictures.
      reading: gives an array, or a flat dict of arrays. Float16 halves the room
        that maps take.
      tag: names any reading but `pooled`, and must change whenever it does.
      rows: those to read, or else all.
    """
    if reading is not pooled and not tag:
      raise ValueError('Give a tag that names this reading in the cache.')
    # One size of batch, so that one program serves every part.
    least, most = self._batch_sizes(dataset.images)
    size = least if len(dataset if rows is None else rows) <= least else most
    run = functools.partial(_read, reading, self)
    compute = functools.partial(map_batches, run, sizes=(size,))
    return features.cached(dataset, compute, f'{self.key} {tag}', rows, size)

  @functools.cached_property
  def key(self) -> str:
    """Names the network, its weights and its precision, for a cache."""
    named = f'{_VERSION} {self.module} {self.exact} {jax.default_backend()}'
    digest = xxhash.xxh3_128(named.encode())
    for weight in jax.tree.leaves(self.variables):
      digest.update(np.ravel(np.asarray(weight)).view(np.uint8).data)
    return digest.hexdigest()

  def _batch_sizes(self, images: Any) -> tuple[int, int]:
    return self.module.batch_sizes(int(np.prod(images.shape[1:3]) ** 0.5))


def freeze(
  module: Network, variables: Mapping[str, Any], *, exact: bool = False
) -> Frozen:
  """Prepares a backbone for inference. It also works inside `jax.jit`.

  Normalisation is folded into the weights. They multiply in bfloat16 where the
  hardware gains by it, and otherwise in float32.

  Args:
    module: the backbone.
    variables: its float32 variables. Store these, and never the result.
    exact: keep to float32 at full precision on any hardware.
  """
  quick = not exact and hardware.gains_by_bfloat16()
  dtype = jnp.bfloat16 if quick else jnp.float32
  leaves = jax.tree.leaves(variables)
  if not any(isinstance(x, jax.core.Tracer) for x in leaves):
    variables = jax.device_get(variables)  # NumPy has nothing to compile.
  variables = jax.tree.map_with_path(
    lambda path, x: x.astype(dtype) if path[-1].key == 'kernel' else x,
    module.fold(variables),
  )
  module = module.clone(dtype=dtype, folded=True)
  return Frozen(module, exact, jax.device_put(variables))


@Program
def _read(reading: Reading, backbone: Frozen, images: jax.Array) -> Any:
  return reading(backbone, images)
