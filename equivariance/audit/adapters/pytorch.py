"""PyTorch, whose modules take tensors (N, C, H, W)."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
import torch

from equivariance.audit import precision
from equivariance.audit.adapters import naming
from equivariance.audit.adapters.marker import Tap
from equivariance.audit.adapters.model import Again, Model


@contextlib.contextmanager
def watch(tap: Tap) -> Iterator[None]:
  names, hooks = naming.Names(torch.nn.Module.named_modules), torch.nn.modules

  def before(module: Any, _: Any) -> None:
    names(module)  # The outermost module names all within it.

  def after(module: Any, _: Any, output: Any) -> None:
    tap(names(module), _as_tree(output), True)

  with (
    hooks.module.register_module_forward_pre_hook(before),
    hooks.module.register_module_forward_hook(after),
    torch.no_grad(),
  ):
    yield


def as_model(module: Any) -> Model | None:
  if not isinstance(module, torch.nn.Module):
    return None
  weights = [w for w in module.parameters() if w.is_floating_point()]
  like = weights[0] if weights else torch.zeros(())

  def run(x: torch.Tensor) -> Any:
    if not any(member.training for member in module.modules()):
      return module(x)
    # In training mode, a call would change the user's running statistics.
    copies = {name: b.clone() for name, b in module.named_buffers()}
    return torch.func.functional_call(module, copies, x)

  # Convolutions are quickest on channels-last memory, which view() may refuse.
  strict = False

  @torch.no_grad()
  def call(images: Any) -> Any:
    nonlocal strict
    pixels = np.array(images, order='C')  # A turned view is in another order.
    x = torch.from_numpy(pixels).movedim(-1, -3).to(like)
    try:
      output = run(x.contiguous() if strict else x)
    except RuntimeError as error:
      if strict or 'view' not in str(error):
        raise
      strict = True
      raise Again from error
    return jax.tree.map(
      lambda y: y.movedim(1, -1) if getattr(y, 'ndim', 0) == 4 else y,
      _as_tree(output),
    )

  epsilon = max((torch.finfo(w.dtype).eps for w in weights), default=0.0)
  return Model(call, traceable=False, least_epsilon=epsilon)


def to_numpy(y: torch.Tensor) -> tuple[np.ndarray, float]:
  """A tensor's values, and the precision that they may have been made in."""
  epsilon = torch.finfo(y.dtype).eps if y.is_floating_point() else 0.0
  if y.is_cuda and y.dtype == torch.float32:
    epsilon = precision.TF32  # As cuDNN's convolutions are by default.
  y = y.detach().cpu()
  return (y if y.dtype == torch.float64 else y.float()).numpy(), epsilon


def _as_tree(output: Any) -> Any:
  """JAX would take the mappings that Transformers returns for leaves."""
  return dict(output) if isinstance(output, Mapping) else output
