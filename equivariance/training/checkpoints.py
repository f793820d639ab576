"""Saves and restores the training state with Orbax."""

from pathlib import Path
from typing import Any

import jax
from orbax.checkpoint import v1 as orbax

from equivariance.errors import InputError
from equivariance.training.step import State

_KEPT = 2


class Checkpoints:
  """The newest few states, each with a few numbers about the run so far."""

  def __init__(self, folder: Path):
    self._folder = folder.absolute()
    self._checkpointer = orbax.training.Checkpointer(
      self._folder,
      preservation_policy=orbax.training.preservation_policies.LatestN(_KEPT),
      cleanup_tmp_directories=True,
    )

  def restore(self, like: State) -> tuple[State, dict[str, Any]] | None:
    """The newest state, placed as `like` is, and its notes."""
    latest = self._checkpointer.latest
    if latest is None:
      return None
    shapes = jax.tree.map(
      lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding),
      like,
    )
    try:
      notes: Any = self._checkpointer.metadata(latest.step).custom_metadata
      return self._checkpointer.load(latest.step, shapes), notes
    except Exception as error:  # Orbax has no one type for damage.
      raise InputError(
        f'{self._folder / str(latest.step)} cannot be read '
        f'({type(error).__name__}). Move it away to resume from the checkpoint '
        'before it.'
      ) from error

  def save(self, step: int, state: State, notes: dict[str, Any]) -> None:
    """Copies the state, then writes it atomically in the background."""
    self._checkpointer.save_async(
      step, state, custom_metadata=notes, force=True
    )

  def close(self) -> None:
    self._checkpointer.close()
