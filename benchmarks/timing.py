"""What the benchmarks share."""

import math
import re
import resource
import statistics
import time

import jax
import jax.numpy as jnp


def seconds(function, repeats=7):
  """The first call's time, which includes compilation, and the median after."""
  times = []
  for _ in range(repeats + 1):
    start = time.perf_counter()
    jax.block_until_ready(function())
    times.append(time.perf_counter() - start)
  return times[0], statistics.median(times[1:])


def matrix_product_rate():
  """The float32 operations a second that this machine's XLA reaches at best."""
  side = 2048 if jax.default_backend() == 'cpu' else 8192
  x = jnp.ones((side, side))
  square = jax.jit(lambda x: jnp.matmul(x, x, precision='highest'))
  return 2 * side**3 / seconds(lambda: square(x))[1]


def product_operations(lowered):
  """The operations in a lowered program's matrix products."""
  total = 0
  pattern = (
    r'dot_general.*contracting_dims = \[([\d, ]*)\].*'
    r': \(tensor<(\S*?)f32>.* -> tensor<(\S*?)f32>'
  )
  for axes, left, result in re.findall(pattern, lowered.as_text()):
    sides = [int(side) for side in left.split('x')[:-1]]
    inner = math.prod(sides[int(axis)] for axis in re.findall(r'\d+', axes))
    total += 2 * inner * math.prod(map(int, result.split('x')[:-1]))
  return total


def peak_gigabytes():
  """This process's peak resident memory, on Linux."""
  return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
