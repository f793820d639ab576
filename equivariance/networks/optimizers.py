"""Optimisers whose schedules are fractions of `train.steps`."""

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

_TENTHS = optax.exponential_decay(1.0, 1, decay_rate=0.1, staircase=True)
# Each takes the share of the training that is done, in place of a step.
DECAYS = {
  'constant': optax.constant_schedule(1.0),
  'cosine': optax.cosine_decay_schedule(1.0, decay_steps=1),
  'thirds': lambda done: _TENTHS(3 * done),
}


def schedule(train: ConfigDict) -> optax.Schedule:
  """Linear warm-up times a decay. It is positive on every step of the run."""

  def rate(step: jax.typing.ArrayLike) -> jax.Array:
    # Optax's own warm-up delays the decay, which would change stored runs.
    rise = jnp.add(step, 1) / max(train.warmup * train.steps, 1)
    peak = train.learning_rate * jnp.minimum(rise, 1)
    return peak * DECAYS[train.schedule](jnp.divide(step, train.steps))

  return rate


def adamw(
  train: ConfigDict, b1: float = 0.9, b2: float = 0.999
) -> optax.GradientTransformation:
  """AdamW on the config's schedule. Vectors, such as biases, do not decay."""
  return optax.adamw(
    schedule(train),
    b1=b1,
    b2=b2,
    weight_decay=train.weight_decay,
    mask=lambda params: jax.tree.map(lambda p: p.ndim > 1, params),
  )


def muon(train: ConfigDict) -> optax.GradientTransformation:
  """Muon for the kernels of 2-D convolutions, and `adamw` for all else.

  Muon (Jordan et al., 2024) steps equally far in every direction of a kernel's
  momentum. Its steps are scaled to AdamW's size, so the two share one rate.
  """
  kernel = optax.contrib.MuonDimensionNumbers((0, 1, 2), 3)
  of_kernels = optax.contrib.muon(
    schedule(train),
    beta=0.9,
    weight_decay=train.weight_decay,
    muon_weight_dimension_numbers=lambda p: jax.tree.map(lambda _: kernel, p),
    consistent_rms=0.2,
  )
  return optax.partition(
    {'kernels': of_kernels, 'others': adamw(train)},
    lambda params: jax.tree.map(
      lambda p: 'kernels' if p.ndim == 4 else 'others', params
    ),
  )
