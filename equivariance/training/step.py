"""One training step: a pure per-device function, and its launch on devices."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from equivariance.config import require
from equivariance.data.batches import Examples, Sampler, batches
from equivariance.method import Batch, Method
from equivariance.pictures import to_float

AXIS = 'batch'

# 'step', 'variables', and 'optimizers' with a state per part of the params.
State = dict[str, Any]
Metrics = dict[str, jax.Array]


def _initial_state(method: Method) -> State:
  variables = method.init(_root_key(method, 0))
  optimizers = {
    name: method.optimizer(name).init(params)
    for name, params in variables['params'].items()
  }
  return {
    'step': jnp.int32(0),
    'variables': variables,
    'optimizers': optimizers,
  }


def device_step(
  method: Method,
  levels: tuple[int, ...],
  state: State,
  store: Mapping[str, jax.Array],
  given: Any,
) -> tuple[State, Metrics]:
  """Trains on `given`: rows of `store` or, where that is empty, the fields."""
  fields = {name: field[given] for name, field in store.items()} or given
  fields = {
    k: to_float(v) if v.dtype == np.uint8 else v for k, v in fields.items()
  }
  # The global batch is dealt out in turn, so devices get like levels.
  places = jnp.arange(len(levels)) * jax.lax.axis_size(AXIS)
  places += jax.lax.axis_index(AXIS)
  step_key = jax.random.fold_in(_root_key(method, 1), state['step'])
  keys = jax.vmap(jax.random.fold_in, (None, 0))(step_key, places)
  progress = state['step'] / method.config.train.steps
  batch = Batch(fields, keys, progress, levels, AXIS)
  variables = state['variables']

  def forward(params: Any) -> tuple[dict[str, jax.Array], Any]:
    out = method.losses({**variables, 'params': params}, batch)
    return jax.lax.pmean(dict(out.losses), AXIS), (out.metrics, out.state)

  # One forward pass serves every optimiser; XLA drops the unused gradients.
  losses, pull_back, (metrics, untrained) = jax.vjp(
    forward, variables['params'], has_aux=True
  )
  params, optimizers = {}, {}
  for name, old in variables['params'].items():
    (grads,) = pull_back(
      {k: jnp.full_like(v, k == name) for k, v in losses.items()}
    )
    updates, optimizers[name] = method.optimizer(name).update(
      jax.lax.pmean(grads[name], AXIS), state['optimizers'][name], old
    )
    params[name] = optax.apply_updates(old, updates)

  named = {
    'loss' if len(losses) == 1 else f'loss/{k}': v for k, v in losses.items()
  }
  return {
    'step': state['step'] + 1,
    'variables': {**variables, **untrained, 'params': params},
    'optimizers': optimizers,
  }, named | jax.lax.pmean(dict(metrics), AXIS)


class Stepper:
  """Feeds and runs `device_step` on all devices. It donates the state."""

  def __init__(self, method: Method, examples: Examples):
    config, devices = method.config, jax.devices()
    size = config.train.batch_size
    wanted = f'a multiple of the {len(devices)} devices'
    require(config, 'train.batch_size', size % len(devices) == 0, wanted)
    mesh = Mesh(devices, (AXIS,))
    self._replicated = NamedSharding(mesh, PartitionSpec())
    self._sharded = NamedSharding(mesh, PartitionSpec(AXIS))
    self._method, self._examples = method, examples
    self._sampler = Sampler(examples, size, config.seed)
    local = [devices.index(device) for device in mesh.local_devices]
    self._places = np.arange(size).reshape(-1, len(devices)).T[local]
    self._store = jax.device_put(
      {} if examples.streamed else dict(examples.fields), self._replicated
    )

    step = functools.partial(
      device_step, method, self._sampler.levels[:: len(devices)]
    )
    self._step: Any
    if config.train.parallel == 'pmap':
      self._step = jax.pmap(
        step, AXIS, in_axes=(None, None, 0), out_axes=None, donate_argnums=0
      )
      return

    def squeezed(state: State, store: Any, given: Any) -> Any:
      return step(state, store, jax.tree.map(lambda x: x[0], given))

    whole, split = self._replicated.spec, self._sharded.spec
    mapped = jax.shard_map(
      squeezed,
      mesh=mesh,
      in_specs=(whole, whole, split),
      out_specs=whole,
      check_vma=False,
    )
    self._step = jax.jit(mapped, donate_argnums=0)

  def batches(self, steps: range) -> Iterator[Any]:
    """The input of each of `steps`, with a leading axis of devices."""
    place = functools.partial(
      jax.make_array_from_process_local_data, self._sharded
    )
    for given in batches(self._examples, self._sampler, steps, self._places):
      yield jax.tree.map(place, given)

  def lower(self, state: State, given: Any) -> jax.stages.Lowered:
    return self._step.lower(state, self._store, given)

  def compile(self, state: State, given: Any) -> None:
    """Compiles ahead of the first call, so that it can be timed apart."""
    self._step = self.lower(state, given).compile()

  def initial_state(self) -> State:
    make = functools.partial(_initial_state, self._method)
    return jax.jit(make, out_shardings=self._replicated)()

  def __call__(self, state: State, given: Any) -> tuple[State, Metrics]:
    return self._step(state, self._store, given)


def _root_key(method: Method, use: int) -> jax.Array:
  return jax.random.fold_in(jax.random.key(method.config.seed), use)
