"""What the adapters share: one way to call a model, and one to record it."""

import collections
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np

from equivariance.audit import precision
from equivariance.audit.adapters import marker

# Takes a layer's name, its output and whether its channels are likely first.
# The output lasts only for the call. None means that of the layer before.
type See = Callable[[str, np.ndarray | None, bool], None]


class Again(Exception):
  """A function has changed its ways, and asks to be called once more."""


class Model:
  """A function of images whose layers can be watched. `adapt` makes one.

  Args:
    function: takes images (N, H, W, C), or one image if `one_by_one`.
    traceable: whether JAX may compile it.
    one_by_one: whether it is to be mapped over the batch.
    least_epsilon: the precision that is known to be in use, if any is.
  """

  def __init__(
    self,
    function: Callable[[Any], Any],
    *,
    traceable: bool = True,
    one_by_one: bool = False,
    least_epsilon: float = 0.0,
  ) -> None:
    self.watchers: list[Any] = [marker.watch]
    self._single, self.traceable = function, traceable
    batched: Any = jax.vmap if one_by_one else lambda f: f
    self._function = batched(function)
    self._compiled = jax.jit(batched(self._collect))
    self._channels_first: dict[str, bool] = {}
    self._epsilon, self._traced = least_epsilon, not traceable

  def __call__(self, images: Any) -> Any:
    try:
      return jax.tree.map(self._to_numpy, self._function(images))
    except Again:
      return self(images)

  def epsilon(self, images: np.ndarray) -> float:
    """The coarsest precision in the outputs so far, and inside the model."""
    if not self._traced:
      self._traced = True
      inside = precision.of_function(self._function, images)
      self._epsilon = max(self._epsilon, inside)
    return max(self._epsilon, precision.of_types([images.dtype]))

  def record(self, images: Any, see: See) -> None:
    """Calls the model, and `see` for each layer in order of finishing."""

    def convert(name: str, y: Any, channels_first: bool) -> None:
      see(name, None if y is None else self._to_numpy(y), channels_first)

    if self.traceable:
      try:
        outputs = self._compiled(images)
      except Exception:  # It may need NumPy or state. A true fault recurs.
        self.traceable = False
      else:
        for name, y in outputs.items():
          convert(name, y, self._channels_first[name])
        return
    try:
      with self._watching(convert, images):
        self._function(images)
    except Again:  # Only ever in a first call, whose outputs are overwritten.
      self.record(images, see)

  def _collect(self, images: jax.Array) -> dict[str, Any]:
    outputs: dict[str, Any] = collections.OrderedDict()  # jit keeps its order.

    def keep(name: str, y: Any, channels_first: bool) -> None:
      outputs[name], self._channels_first[name] = y, channels_first

    with self._watching(keep, images):
      self._single(images)
    return outputs

  @contextlib.contextmanager
  def _watching(self, see: See, images: Any) -> Iterator[None]:
    calls: collections.Counter[str] = collections.Counter()
    outermost, last = jax.extend.core.get_opaque_trace_state(), [None, None]

    def tap(name: str, output: Any, channels_first: bool) -> None:
      # No value could leave a scan or a vmap inside the function.
      if jax.extend.core.get_opaque_trace_state() != outermost:
        return
      calls[name] += 1
      name += f' ({calls[name]})' * (calls[name] > 1)
      for path, y in jax.tree.leaves_with_path(output, _is_spectrum):
        y = y.pixels(images.shape[-3:-1]) if _is_spectrum(y) else y
        if _is_floats(y) and y.ndim >= (3 if path else 1):
          # PyTorch counts the changes that are made in place.
          version = getattr(y, '_version', None)
          repeated = y is last[0] and version == last[1]
          last[:] = y, version
          key = name + jax.tree_util.keystr(path)
          see(key, None if repeated else y, channels_first)

    with contextlib.ExitStack() as stack:
      stack.enter_context(jax.disable_jit())
      for watch in self.watchers:
        stack.enter_context(watch(tap))
      yield

  def _to_numpy(self, y: Any) -> np.ndarray:
    if hasattr(y, 'detach'):
      from equivariance.audit.adapters import pytorch

      y, epsilon = pytorch.to_numpy(y)
    else:
      y = np.asarray(y)
      epsilon = precision.of_types([y.dtype])
    self._epsilon = max(self._epsilon, epsilon)
    return precision.widened(y)


def _is_spectrum(y: Any) -> bool:
  return callable(getattr(y, 'pixels', None))


def _is_floats(y: Any) -> bool:
  if hasattr(y, 'is_floating_point'):
    return y.is_floating_point()
  return hasattr(y, 'ndim') and jnp.issubdtype(y.dtype, jnp.floating)
