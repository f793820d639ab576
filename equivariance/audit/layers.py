"""The error after each layer of a Flax model."""

import collections
import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax

from equivariance.audit import measures
from equivariance.audit.measures import Function, Measurement
from equivariance.audit.transformations import Transformation
from equivariance.errors import InputError


def layer_profile(
  f: Function, x: Any, transformation: Transformation | Function
) -> dict[str, Measurement]:
  """`measure` for each Flax Linen module that `f` calls, in order of finishing.

  Maps (N, H, W, C) and spectra should follow as images do, and vectors (N, D)
  should stay. Other outputs are left out. The model needs no change.

  Args:
    f: such as `lambda x: module.apply(variables, x)`.
    x: images.
    transformation: see `measure`.

  Examples:
    >>> import numpy as np
    >>> from equivariance.audit import shift
    >>> net = nn.Sequential([nn.Conv(2, (3, 3), s, 'CIRCULAR') for s in (1, 2)])
    >>> x = np.random.default_rng(0).random((2, 8, 8, 1))
    >>> variables = net.init(jax.random.key(0), x)
    >>> profile = layer_profile(lambda x: net.apply(variables, x), x, shift(1))
    >>> first_break(profile)
    'layers_1'
  """
  x, acts = measures.inputs(x, transformation)
  record = jax.jit(lambda images: _outputs(f, images))
  found = {k: record(v) for k, v in measures.versions(x, acts).items()}
  profile = {}
  for name in found['plain']:
    # An output whose shape does not follow cannot be compared.
    with contextlib.suppress(InputError, KeyError):
      outputs = {version: layers[name] for version, layers in found.items()}
      profile[name] = measures.compare(outputs, x.shape, acts, 'auto')
  if not profile:
    raise InputError(
      'The function calls no Flax Linen module that returns maps or vectors: '
      'give one such as lambda x: module.apply(variables, x).'
    )
  return profile


def first_break(
  profile: Mapping[str, Measurement], tolerance: float = 1e-4
) -> str | None:
  """The first layer whose error exceeds its floor by `tolerance`."""
  broken = (n for n, m in profile.items() if not m.error <= m.floor + tolerance)
  return next(broken, None)


def _outputs(f: Function, images: jax.Array) -> dict[str, jax.Array]:
  outputs: dict[str, jax.Array] = collections.OrderedDict()  # jit keeps order.
  calls: collections.Counter[str] = collections.Counter()

  def intercept(
    call: Callable[..., Any], args: Any, kwargs: Any, context: Any
  ) -> Any:
    result = y = call(*args, **kwargs)
    if context.method_name != '__call__':
      return result
    if hasattr(y, 'pixels'):  # A spectrum.
      y = y.pixels(images.shape[1:3])
    name = '/'.join(context.module.path) or type(context.module).__name__
    calls[name] += 1
    if getattr(y, 'ndim', 0) in (2, 4) and len(y) == len(images):
      outputs[name + f' ({calls[name]})' * (calls[name] > 1)] = y
    return result

  # A layer's output could not leave a jit inside the function.
  with nn.intercept_methods(intercept), jax.disable_jit():
    f(images)
  return outputs
