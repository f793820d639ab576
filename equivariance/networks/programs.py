"""Compiles functions for a short wait, and keeps them between commands.

On a CPU most of a short run is LLVM's work on XLA's loops. Its first level of
optimisation takes three fifths of the time of its last, and the loops run up to
a tenth slower. With none it takes a third, and they run three times slower.
"""

import ast
import contextlib
import contextvars
import functools
import io
import os
import platform
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import flax
import jax
import jaxlib
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from equivariance.data import cache

_MEMBERS = ('code', 'constants', 'outputs')
_UNREADABLE = (SyntaxError, *cache.DAMAGE)
_model = contextvars.ContextVar('model', default='')


def compiler_options(once: bool = False) -> dict[str, Any]:
  """For `jax.jit`. A program that runs `once`, or nearly, is not optimised."""
  chosen = jax.config.read('jax_disable_most_optimizations') or (
    'optimization_level' in os.environ.get('XLA_FLAGS', '')
  )
  if chosen or jax.default_backend() != 'cpu':
    return {}
  return {'xla_backend_optimization_level': 0 if once else 1}


@contextlib.contextmanager
def kept(model: str) -> Iterator[None]:
  """Within it, a CPU's programs come from the cache without being traced.

  JAX's own cache finds a program by its trace, which can take seconds.

  Args:
    model: a built-in method's config and facts. The cache sees a change in this
      package's code, and would miss one in a user's.
  """
  token = _model.set(model if jax.default_backend() == 'cpu' else '')
  try:
    yield
  finally:
    _model.reset(token)


class Program:
  """`jax.jit` of a pure function at the top of a module, for `map_batches`.

  It takes no keywords. Where arguments are split among devices, each device
  runs it on its own share. Called while tracing, it is the plain function.

  Args:
    function: it returns arrays, or dicts, lists and tuples of them.
    static: how many leading arguments are static.
    once: see `compiler_options`.
  """

  def __init__(
    self, function: Callable[..., Any], static: int = 1, once: bool = False
  ):
    self._function, self._static, self._once = function, static, once
    self._jit = functools.cache(self._make_jit)
    self._loaded: dict[str, Callable[..., Any] | None] = {}

  def __call__(self, *arguments: Any) -> Any:
    static, dynamic = arguments[: self._static], arguments[self._static :]
    leaves, tree = jax.tree.flatten(dynamic)
    if any(isinstance(x, jax.core.Tracer) for x in leaves):
      return self._function(*arguments)
    splits = tuple(map(_split, leaves))
    options = tuple(compiler_options(self._once).items())
    jitted = self._jit(static, options, tree, splits)
    if not _model.get() or any(splits):
      return jitted(*dynamic)
    name = f'{self._function.__module__}.{self._function.__qualname__}'
    shapes = list(map(jax.typeof, leaves))
    key = f'{name} {static} {tree} {shapes} {options} {_model.get()}'
    if key not in self._loaded:
      self._loaded[key] = _from_cache(key, jitted, dynamic)
    return (self._loaded[key] or jitted)(*dynamic)

  def _make_jit(self, static: Any, options: Any, tree: Any, splits: Any) -> Any:
    def run(*dynamic: Any) -> Any:
      return self._function(*static, *dynamic)

    run.__name__ = self._function.__name__
    if split := next(filter(None, splits), None):
      specs = [s.spec if s else PartitionSpec() for s in splits]
      run = jax.shard_map(
        run,
        mesh=split.mesh,
        in_specs=tree.unflatten(specs),
        out_specs=split.spec,
        check_vma=False,
      )
    return jax.jit(run, keep_unused=True, compiler_options=dict(options))


def _split(x: Any) -> NamedSharding | None:
  sharding = getattr(x, 'sharding', None)
  if isinstance(sharding, NamedSharding) and not sharding.is_fully_replicated:
    return sharding
  return None


def _from_cache(
  key: str, jitted: Any, example: Any
) -> Callable[..., Any] | None:
  """The program that `key` names, or None for one that cannot be kept.

  An entry is XLA's own executable, as in JAX's cache, with its constants and
  the layout of its outputs. JAX's `serialize_executable` would pickle them.
  """
  if '<lambda>' in key or '<locals>' in key:  # Many have such a name.
    return None
  key = re.sub(' at 0x[0-9a-f]+', '', f'{key} {jax.config.values}')
  path = cache.entry('program', key, _machine())
  with contextlib.suppress(*_UNREADABLE), cache.opened(path) as archive:
    return _load(*map(archive.read, _MEMBERS))

  lowered = jitted.lower(*example)
  tree = lowered.out_tree
  outputs = repr(tree.unflatten(range(tree.num_leaves)))
  # Only tracing prepares the libraries, such as LAPACK, that a program calls.
  if 'custom_call' in lowered.as_text():
    return None
  # These are not all promised by JAX. Without them, it only takes longer.
  with contextlib.suppress(AttributeError, TypeError, *_UNREADABLE):
    constants = io.BytesIO()
    np.savez(constants, *lowered._lowering.const_args)
    with _without_jaxs_cache():
      executable = lowered.compile().runtime_executable()
    code = executable.client.serialize_executable(executable)
    contents = code, constants.getvalue(), outputs.encode()
    run = _load(*contents)
    jax.block_until_ready(run(*example))
    if cache.make_room(path.parent, sum(map(len, contents))):
      members = zip(_MEMBERS, contents, strict=True)
      cache.write(path, {name: [content] for name, content in members})
    return run
  return None


@contextlib.contextmanager
def _without_jaxs_cache() -> Iterator[None]:
  """An executable that comes from it loses its code when it is saved again."""
  was = jax.config.values['jax_enable_compilation_cache']
  try:
    jax.config.update('jax_enable_compilation_cache', False)
    yield
  finally:
    jax.config.update('jax_enable_compilation_cache', was)


def _load(code: bytes, constants: bytes, outputs: bytes) -> Callable[..., Any]:
  device = jax.local_devices()[0]
  tree: Any = jax.tree.structure(ast.literal_eval(outputs.decode()))
  executable = device.client.deserialize_executable(code, [device], None)
  arrays = np.load(io.BytesIO(constants), allow_pickle=False).values()
  first = jax.device_put(list(arrays), device)

  def run(*arguments: Any) -> Any:
    given = jax.device_put(jax.tree.leaves(arguments), device)
    results = executable.execute_sharded(first + given)
    shards = results.disassemble_into_single_device_arrays()
    return tree.unflatten(only for (only,) in shards)

  return run


@functools.cache
def _machine() -> list[str]:
  """All else that compiled code depends on. A home folder may serve many."""
  try:
    found = Path('/proc/cpuinfo').read_text()
  except OSError:
    found = ''
  features = re.findall(r'^(?:flags|Features)\s*:.*', found, re.M)[:1]
  return [
    *(features or [platform.node()]),
    *(library.__version__ for library in (flax, jax, jaxlib)),
    os.environ.get('XLA_FLAGS', ''),
  ]
