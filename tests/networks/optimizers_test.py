import jax
import numpy as np
from helpers import noise

import equivariance as eq
from equivariance.networks import optimizers


def test_muon_levels_a_kernels_directions_and_leaves_the_rest_to_adamw():
  train = eq.default_config('').train
  train.update(warmup=0.0, learning_rate=0.5, weight_decay=0.1)
  shapes = {'kernel': (3, 3, 4, 6), 'dense': (5, 4), 'bias': (4,)}
  params = {name: noise(*shape) for name, shape in shapes.items()}
  grads = {name: noise(*shape, seed=1) - 0.5 for name, shape in shapes.items()}
  grads['kernel'] *= np.geomspace(1, 10, 6, dtype=np.float32)

  def step(optimizer):
    return jax.jit(optimizer.update)(grads, optimizer.init(params), params)[0]

  ours, adamw = step(optimizers.muon(train)), step(optimizers.adamw(train))
  for name in 'dense', 'bias':
    np.testing.assert_allclose(ours[name], adamw[name], rtol=1e-6)
  left, _, right = np.linalg.svd(grads['kernel'].reshape(36, 6), False)
  moved = -(ours['kernel'] / 0.5 + 0.1 * params['kernel']).reshape(36, 6)
  # In the gradient's own directions, with a root mean square of about 0.2.
  lengths = left.T @ moved @ right.T / (0.2 * np.sqrt(36))
  np.testing.assert_allclose(lengths, np.eye(6), atol=0.35)
  np.testing.assert_allclose(lengths, np.diag(np.diag(lengths)), atol=1e-4)
