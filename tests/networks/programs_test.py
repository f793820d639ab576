import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from equivariance import files
from equivariance.networks import batching, programs

# Large enough for JAX to pass it as an argument.
TABLE = np.arange(1000, dtype=np.float32)
X = np.arange(4, dtype=np.int32)


@pytest.fixture
def traces(tmp_path, monkeypatch):
  monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path))
  return []


def look_up(traces):
  """A fresh program, as a new process would have it."""

  def function(gain, weights, x):
    traces.append(gain)
    return {'a': gain * jnp.take(TABLE, x) + weights['bias'], 'b': (x, None)}

  function.__qualname__ = 'function'
  return programs.Program(function)


def test_a_kept_program_is_traced_once(traces):
  with programs.kept('model'):
    for bias in (1, 5):
      found = look_up(traces)(2, {'bias': np.float32(bias), 'unused': X}, X)
      np.testing.assert_array_equal(found['a'], 2 * X + bias)
      np.testing.assert_array_equal(found['b'][0], X)
      assert found['b'][1] is None
  assert traces == [2]


def test_whatever_shapes_a_program_is_in_its_key(traces):
  weights = {'bias': np.float32(0)}
  for model, gain, x in ('m', 2, X), ('m', 3, X), ('m', 3, X[:2]), ('n', 2, X):
    with programs.kept(model):
      found = look_up(traces)(gain, weights, x)
    np.testing.assert_array_equal(found['a'], gain * x)
  look_up(traces)(2, weights, X)
  assert len(traces) == 5


def test_a_program_that_jaxs_cache_holds_is_kept_too(traces):
  setting = 'jax_persistent_cache_min_compile_time_secs'
  was = jax.config.values[setting]
  jax.config.update(setting, 0)
  try:
    look_up(traces)(7, {'bias': 0.0}, X)
  finally:
    jax.config.update(setting, was)
  with programs.kept('model'):
    for _ in range(2):
      found = look_up(traces)(7, {'bias': 0.0}, X)
      np.testing.assert_array_equal(found['a'], 7 * X)
  assert len(traces) == 2


def test_a_damaged_program_is_made_again(traces):
  with programs.kept('model'):
    look_up(traces)(2, {'bias': 0.0}, X)
    (entry,) = files.cache_folder('data').iterdir()
    content = bytearray(entry.read_bytes())
    content[200] ^= 1
    entry.write_bytes(content)
    for _ in range(2):
      found = look_up(traces)(2, {'bias': 0.0}, X)
      np.testing.assert_array_equal(found['a'], 2 * X)
  assert len(traces) == 2


def test_a_program_that_calls_a_library_is_not_kept(traces):
  with programs.kept('model'):
    found = programs.Program(jnp.linalg.cholesky, 0)(4 * np.eye(2, dtype='f4'))
  np.testing.assert_allclose(found, 2 * np.eye(2))
  assert not list(files.cache_folder('data').iterdir())


def test_a_program_can_be_part_of_another(optimised):
  assert programs.compiler_options()
  assert jax.jit(jax.grad(programs.Program(jnp.square, 0)))(3.0) == 6


def test_scoring_remembers_answers_until_the_weights_change():
  asked = []

  def double(x):
    asked.append(len(x))
    return 2 * x

  with batching.scoring():
    for weights, x in (1, X), (1, X[::-1] + 1), (1, X), (2, X):
      found = batching.remembered(double, {'w': np.float32(weights)}, x)
      np.testing.assert_array_equal(found, 2 * x)
    batching.map_batches(double, X, sizes=(4, 16))
  batching.remembered(double, {'w': np.float32(2)}, X)
  batching.map_batches(double, X, sizes=(4, 16))
  assert asked == [4, 1, 4, 16, 4, 4]


def test_every_device_takes_a_batch():
  script = """
import functools, jax, numpy as np
from equivariance.networks import batching, programs
def where(weight, x):
  assert len(x) == 2
  return weight * x, 0 * x + jax.lax.axis_index('batch')
run = functools.partial(programs.Program(where, 0), np.int32(3))
tripled, devices = batching.map_batches(run, np.arange(9), sizes=(2,))
assert tripled.tolist() == list(range(0, 27, 3))
assert devices.tolist() == [0, 0, 1, 1, 2, 2, 0, 0, 1]
_, devices = batching.map_batches(run, np.arange(3), sizes=(2,))
assert devices.tolist() == [0, 0, 1]
"""
  environment = os.environ | {'JAX_NUM_CPU_DEVICES': '3'}
  subprocess.run([sys.executable, '-c', script], env=environment, check=True)
