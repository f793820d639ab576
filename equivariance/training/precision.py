"""Mixed precision for any Flax model."""

import contextlib
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp

PRECISIONS = ('float32', 'bfloat16')
_PRODUCTS = (nn.Dense, nn.DenseGeneral, nn.Conv, nn.ConvTranspose)


def products_in(precision: str) -> contextlib.AbstractContextManager[Any]:
  """Within it, Flax's dense and convolution layers multiply in `precision`.

  They still take and give float32. So weights, normalisation, softmax, spectra,
  moments and transport keep full precision, as do layers that ask for it.
  """
  if precision == 'float32':
    return contextlib.nullcontext()

  def intercept(
    call: Callable[..., Any], args: Any, kwargs: Any, context: Any
  ) -> Any:
    layer = context.module
    product = isinstance(layer, _PRODUCTS) and context.method_name == '__call__'
    if not product or layer.precision is not None:
      return call(*args, **kwargs)
    # A bound module is frozen, and is the trace's own copy.
    object.__setattr__(layer, 'dtype', jnp.dtype(precision))
    return call(*args, **kwargs).astype(jnp.float32)

  return nn.intercept_methods(intercept)
