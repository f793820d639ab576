"""Writes scalars to metrics.jsonl and to TensorBoard events."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from equivariance import files

FILE = 'metrics.jsonl'


def read_metrics(workdir: Path) -> list[dict[str, float]]:
  records = []
  with contextlib.suppress(FileNotFoundError):
    # What follows the last line break is empty, or was cut off by a crash.
    records = (workdir / FILE).read_text().split('\n')[:-1]
  return [json.loads(record) for record in records]


class MetricWriter:
  """Continues a run's logs from `step`, dropping what a crash left after it."""

  def __init__(self, workdir: Path, step: int):
    from tensorboardX import SummaryWriter

    kept = [
      record for record in read_metrics(workdir) if record['step'] <= step
    ]
    files.write(workdir / FILE, ''.join(f'{json.dumps(r)}\n' for r in kept))
    self._lines = (workdir / FILE).open('a', buffering=1)
    self._events = SummaryWriter(str(workdir), purge_step=step + 1)

  def write(self, step: int, prefix: str, values: Mapping[str, float]) -> None:
    named = {f'{prefix}/{key}': float(value) for key, value in values.items()}
    self._lines.write(json.dumps({'step': step, **named}) + '\n')
    for name, value in named.items():
      self._events.add_scalar(name, value, step)

  def close(self) -> None:
    self._lines.close()
    self._events.close()
