"""Times a config's training step, with compilation apart from steady state.

  python benchmarks/training.py scale_mnist [KEY=VALUE ...]

Steps are whole: sampling, augmentation, loss, gradient and update, on the
built-in digits unless `data.source` is given. The compilation cache is off.
"""

import sys
import time

import jax
import timing

from equivariance.config import get_config, override
from equivariance.training import run, runtime
from equivariance.training.step import Stepper

WARM_STEPS, TIMED_SECONDS = 10, 15


def main(name='scale_mnist', *changes):
  runtime.configure()
  jax.config.update('jax_enable_compilation_cache', False)
  config = get_config(name)
  config.data.source, config.data.counts = 'builtin:digits', ()
  override(config, dict(change.split('=', 1) for change in changes))
  dataset = run.load_data(config)
  method = run.build_method(config, dataset)
  stepper = Stepper(method, method.examples(dataset))
  state, feed = stepper.initial_state(), stepper.batches(range(10**9))
  start = time.perf_counter()
  lowered = stepper.trace(state, first := next(feed)).lower()
  stepper.compile(state, first)
  compiling = time.perf_counter() - start

  for _ in range(WARM_STEPS):
    state, _ = jax.block_until_ready(stepper(state, next(feed)))
  steps, start = 0, time.perf_counter()
  while time.perf_counter() - start < TIMED_SECONDS:
    state, _ = stepper(state, next(feed))
    steps += 1
  jax.block_until_ready(state)
  step = (time.perf_counter() - start) / steps

  peak, operations = timing.peak_gigabytes(), timing.product_operations(lowered)
  limit = timing.matrix_product_rate()
  print(*runtime.hardware().values(), sep='; ')
  print(f'first compilation  {compiling:.1f} s')
  print(f'step               {step * 1e3:.1f} ms')
  print(f'examples a second  {config.train.batch_size / step:.0f}')
  print(f'peak memory        {peak:.2f} GB')
  print(
    f'matrix products    {operations / 1e9:.1f} GFLOP a step, at '
    f'{operations / step / limit:.0%} of the best, {limit / 1e9:.0f} GFLOP/s'
  )


if __name__ == '__main__':
  main(*sys.argv[1:])
