"""Times a config's training step, with compilation apart from steady state.

  python benchmarks/training.py scale_mnist [KEY=VALUE ...]

Steps are whole: sampling, augmentation, loss, gradient and update. It prints
one line of JSON. Operations are XLA's count for the whole step.
"""

import json
import sys
import time

import jax
import timing

from equivariance.training.step import Stepper
from equivariance.training.warm_start import given_variables

WARM_SECONDS, TIMED_SECONDS = 2, 6


def measure(method, dataset):
  stepper = Stepper(method, method.examples(dataset))
  state = stepper.initial_state(given_variables(method))
  feed, start = stepper.batches(range(10**9)), time.perf_counter()
  lowered = stepper.lower(state, first := next(feed))
  stepper.compile(state, first)
  compiling = time.perf_counter() - start
  for limit in (WARM_SECONDS, TIMED_SECONDS):
    steps, start, waiting = 0, time.perf_counter(), []
    while time.perf_counter() - start < limit:
      state, metrics = stepper(state, next(feed))
      steps, waiting = steps + 1, [*waiting[-1:], metrics]
      jax.block_until_ready(waiting[0])
    jax.block_until_ready(state)
    step = (time.perf_counter() - start) / steps
  peak = timing.peak_gigabytes()
  operations = lowered.cost_analysis()['flops']
  return {
    'compile_seconds': compiling,
    'step_ms': step * 1e3,
    'examples_per_second': method.config.train.batch_size / step,
    'peak_gb': peak,
    'gflop': operations / 1e9,
    'share_of_matrix_rate': operations / step / timing.matrix_product_rate(),
  }


if __name__ == '__main__':
  found = measure(*timing.setting(sys.argv[1], sys.argv[2:]))
  print(
    json.dumps({key: float(f'{value:.3g}') for key, value in found.items()})
  )
