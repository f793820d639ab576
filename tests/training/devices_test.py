"""Every method takes the same steps on four devices as on one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import TINY_SCALE, bytes_noise, configured

from equivariance.training.run import build_method, load_data
from equivariance.training.step import Stepper

SMALL = {'picture.size': '8,8', 'network.width': 8}
CONFIGS = {
  'quickstart': TINY_SCALE | {'model.widths': '4,4'},
  'qtae_demo': SMALL | {'augment.colour': 0.3},
  'cyclic_demo': SMALL
  | {'loss.adversary': 1, 'loss.closeness': 9, 'loss.swap': 1},
}


def three_steps(name):
  changes = {'train.batch_size': 16, 'train.warmup': 0}
  config = configured(name, CONFIGS[name] | changes)
  data = {'image': bytes_noise(60, 12, 12), 'label': np.arange(60) % 3}
  dataset = load_data(config, data)
  method = build_method(config, dataset)
  stepper = Stepper(method, method.examples(dataset))
  state, log = stepper.initial_state(), []
  for given in stepper.batches(range(3)):
    state, metrics = stepper(state, given)
    log.append(jax.tree.map(float, metrics))
  return log


@pytest.mark.parametrize('name', CONFIGS)
def test_four_devices_equal_one(name):
  tests = str(Path(__file__).parents[1])
  environment = os.environ | {'JAX_NUM_CPU_DEVICES': '4', 'PYTHONPATH': tests}
  output = subprocess.check_output(
    [sys.executable, __file__, name], env=environment
  )
  for four, one in zip(json.loads(output), three_steps(name), strict=True):
    assert four == pytest.approx(one, rel=1e-3, abs=1e-5)


if __name__ == '__main__':
  assert jax.device_count() == 4
  print(json.dumps(three_steps(sys.argv[1])))
