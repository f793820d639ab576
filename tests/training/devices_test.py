"""Every method takes the same steps on eight devices as on one."""

import functools
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import tiny
from helpers import relative_error

from equivariance.training.step import Stepper

# With batch statistics, and the adversary's second optimiser.
CHANGES = {'parts': {'loss__adversary': 0.1}, 'scale': {'model__norm': 'batch'}}


def five_steps(name, **changes):
  """The first step's losses, gradients and statistics, and the last outputs."""
  changes |= CHANGES.get(name, {}) | {
    'train__steps': 5,
    'train__learning_rate': 1e-4,
  }
  method, dataset = tiny.built(name, **changes)
  stepper = Stepper(method, method.examples(dataset))
  state, feed = stepper.initial_state(), list(stepper.batches(range(5)))
  lower = functools.partial(
    stepper.lower, jax.eval_shape(stepper.initial_state), feed[0]
  )
  state, metrics = stepper(state, feed[0])
  leaves = jax.tree.leaves_with_path(state['optimizers'])
  untrained = {k: v for k, v in state['variables'].items() if k != 'params'}
  found = {
    'losses': flat(metrics),
    # After one step, Adam's first moment is a multiple of the gradient.
    'gradients': flat(
      [x for at, x in leaves if '.mu' in jax.tree_util.keystr(at)]
    ),
    'statistics': flat([untrained, np.ones(1)]),
  }
  for given in feed[1:]:
    state, metrics = stepper(state, given)
  return (
    found | {'last': flat(metrics)},
    jax.device_get(state['variables']),
    method,
    lower,
  )


def flat(tree):
  return np.concatenate([np.array(x).ravel() for x in jax.tree.leaves(tree)])


def outputs(method, variables):
  return flat(
    jax.jit(method.forward)(
      variables,
      np.resize(
        tiny.arrays()['image'] / np.float32(255),
        (2, *method.picture_format(method.config).size, 1),
      ),
    )
  )


@pytest.mark.parametrize('name', tiny.METHODS)
def test_eight_devices_equal_one(name, tmp_path):
  tests = str(Path(__file__).parents[1])
  environment = os.environ | {'JAX_NUM_CPU_DEVICES': '8', 'PYTHONPATH': tests}
  subprocess.run(
    [sys.executable, __file__, name, tmp_path], env=environment, check=True
  )
  one, variables, method, _ = five_steps(name)
  one['outputs'] = outputs(method, variables)
  for parallel in ('shard_map', 'pmap'):
    eight = np.load(tmp_path / f'{parallel}.npz')
    for key, expected in one.items():
      tolerance = 1e-3 if key in ('last', 'outputs') else 1e-5
      assert relative_error(eight[key], expected) < tolerance, (parallel, key)


def test_accumulated_gradients_equal_those_of_the_whole_batch():
  whole, pieces = (five_steps('qtae', train__accumulation=n)[0] for n in (1, 2))
  for key in whole:
    assert relative_error(pieces[key], whole[key]) < 1e-4


def test_bfloat16_is_close_and_leaves_float32_weights():
  exact = five_steps('qtae')[0]
  rough, variables, _, lower = five_steps('qtae', train__precision='bfloat16')
  assert 1e-5 < relative_error(rough['gradients'], exact['gradients']) < 0.05
  assert {x.dtype for x in jax.tree.leaves(variables)} == {np.dtype('f4')}
  assert re.search(r'dot_general.*bf16', lower().as_text())


def on_eight_devices(name, folder):
  assert jax.device_count() == 8
  for parallel in ('pmap', 'shard_map'):
    found, variables, method, lower = five_steps(name, train__parallel=parallel)
    np.savez(
      Path(folder, parallel), outputs=outputs(method, variables), **found
    )
  for platform in ('tpu', 'cuda'):
    assert 'all_reduce' in lower(platform).as_text()
  # Only the cyclic method gathers anything: a code and a label per example.
  gathered = re.findall(
    r'\[([\d,]*)\]\S* all-gather', lower().compile().as_text()
  )
  sizes = [math.prod(map(int, shape.split(','))) for shape in gathered]
  assert max(sizes, default=0) == (16 * 2 if name == 'cyclic' else 0)


if __name__ == '__main__':
  on_eight_devices(*sys.argv[1:])
