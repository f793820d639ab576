"""Decodes batches ahead of the step that needs them."""

import contextlib
import signal
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from equivariance.data.images import THREADS, Streamed

# A process that has been idle this long ends, so a killed run leaves none.
_IDLE_SECONDS = 60
# In a decoding process, the fields that it serves.
_served: dict[str, Streamed] = {}


def stream(
  fields: Mapping[str, Any], rows_of: Callable[[int], np.ndarray], steps: range
) -> Iterator[dict[str, np.ndarray]]:
  """For each of `steps`, its rows of every field, prefetched by Grain."""
  import grain
  import loky

  # Pillow parses headers in Python, so threads alone would wait on each other.
  # Grain's own processes would need a main guard in every user's script.
  files = {
    name: field
    for name, field in fields.items()
    if isinstance(field, Streamed) and field.source.files
  }
  pool = loky.ProcessPoolExecutor(
    THREADS, timeout=_IDLE_SECONDS, initializer=_serve, initargs=(files,)
  )

  def read(step: int) -> dict[str, np.ndarray]:
    rows = rows_of(step)
    return {
      name: pool.submit(_decode, name, rows).result()
      if name in files
      else field[rows]
      for name, field in fields.items()
    }

  ahead = grain.ReadOptions(2 * THREADS, prefetch_buffer_size=2 * THREADS)
  batches = grain.MapDataset.range(steps.start, steps.stop).map(read)
  with pool, contextlib.closing(iter(batches.to_iter_dataset(ahead))) as feed:
    yield from feed


def _serve(fields: Mapping[str, Streamed]) -> None:
  # The run needs its batches until it has saved.
  for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.SIG_IGN)
  _served.update(fields)


def _decode(name: str, rows: np.ndarray) -> np.ndarray:
  return _served[name][rows]
