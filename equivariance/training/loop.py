"""The training loop."""

import contextlib
import dataclasses
import itertools
import sys
import time
from pathlib import Path

import jax
import numpy as np
import tqdm

from equivariance.data import Dataset
from equivariance.errors import InputError
from equivariance.method import Method, Variables
from equivariance.training.checkpoints import Checkpoints
from equivariance.training.metrics import MetricWriter
from equivariance.training.step import Metrics, Stepper

# Without a terminal, each update of the bar is a line in a log file.
_SECONDS_BETWEEN_UPDATES = {True: 0.2, False: 20}


@dataclasses.dataclass
class Timings:
  """Totals over every sitting of a run, which its checkpoints carry."""

  compile_seconds: float = 0.0
  steady_seconds: float = 0.0
  steady_steps: int = 0
  earlier_seconds: float = 0.0


def train(
  method: Method,
  dataset: Dataset,
  stepper: Stepper,
  workdir: Path,
  started: float,
) -> tuple[Variables, Timings]:
  """Trains from the newest checkpoint in `workdir`, or from the start."""
  config = method.config.train
  state = stepper.initial_state()
  with contextlib.ExitStack() as stack:
    checkpoints = Checkpoints(workdir / 'checkpoints')
    stack.callback(checkpoints.close)
    state, notes = checkpoints.restore(state) or (state, {})
    timings, start = Timings(**notes), int(state['step'])
    if start == config.steps:
      return state['variables'], timings
    writer = MetricWriter(workdir, start)
    stack.callback(writer.close)

    feed = stepper.batches(range(start, config.steps))
    first = next(feed)
    clock = time.perf_counter()
    stepper.compile(state, first)
    timings.compile_seconds += time.perf_counter() - clock

    bar = tqdm.tqdm(
      desc=f'Resuming at step {start}' if start else 'Training',
      initial=start,
      total=config.steps,
      unit='step',
      smoothing=0.02,
      mininterval=_SECONDS_BETWEEN_UPDATES[sys.stderr.isatty()],
      maxinterval=60,
    )
    log = _Log(writer, stack.enter_context(bar), config.log_every)
    shares = np.arange(1, config.validations + 1) / max(config.validations, 1)
    validations = (
      set(np.ceil(shares * config.steps)) if 'val' in dataset.split else set()
    )
    clock, timed_from = time.perf_counter(), start
    for step, given in enumerate(itertools.chain([first], feed), start + 1):
      state, metrics = stepper(state, given)
      log.add(step, metrics)
      last = step == config.steps
      saving = last or step % config.checkpoint_every == 0
      if step == start + 1 and not saving:
        # The first step also pays for touching its memory.
        jax.block_until_ready(state)
        clock, timed_from = time.perf_counter(), step
      if not (saving or step in validations):
        continue
      log.flush(last)
      timings.steady_seconds += time.perf_counter() - clock
      timings.steady_steps += step - timed_from
      if step in validations:
        model = method.model(state['variables'])
        writer.write(step, 'val', method.evaluate(model, dataset, 'val'))
      if saving:
        weights = jax.tree.leaves(jax.device_get(state['variables']))
        if not all(np.isfinite(weight).all() for weight in weights):
          raise _diverged('A weight', step)
        spent = timings.earlier_seconds + time.perf_counter() - started
        notes = dataclasses.asdict(timings) | {'earlier_seconds': spent}
        checkpoints.save(step, state, notes)
      clock, timed_from = time.perf_counter(), step
  return state['variables'], timings


class _Log:
  """Reads each step's metrics a few steps late, so the device never waits."""

  _LAG = 4

  def __init__(self, writer: MetricWriter, bar: tqdm.tqdm, every: int):
    self._writer, self._bar, self._every = writer, bar, every
    self._unread: list[tuple[int, Metrics]] = []
    self._window: list[dict[str, float]] = []

  def add(self, step: int, metrics: Metrics) -> None:
    for value in metrics.values():
      value.copy_to_host_async()
    self._unread.append((step, metrics))
    if len(self._unread) > self._LAG:
      self._read(*self._unread.pop(0))

  def flush(self, last: bool) -> None:
    while self._unread:
      self._read(*self._unread.pop(0), force=last and not self._unread)

  def _read(self, step: int, metrics: Metrics, force: bool = False) -> None:
    values = {name: float(value) for name, value in metrics.items()}
    for name, value in values.items():
      if not np.isfinite(value):
        raise _diverged(name, step)
    self._window.append(values)
    self._bar.update()
    if force or step % self._every == 0:
      means = {k: float(np.mean([v[k] for v in self._window])) for k in values}
      self._writer.write(step, 'train', means)
      losses = {k: f'{v:.4g}' for k, v in means.items() if k.startswith('loss')}
      self._bar.set_postfix(losses, refresh=False)
      self._window.clear()


def _diverged(what: str, step: int) -> InputError:
  return InputError(
    f'{what} is not finite at step {step}, so training stopped. Earlier '
    'checkpoints are kept. Lower train.learning_rate and use a new --workdir.'
  )
