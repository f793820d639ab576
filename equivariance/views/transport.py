"""Mixes any number of views into fixed slots, and keeps the slots apart."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np

# Finite, so that a padded view's gradient is zero rather than NaN.
MASKED = -1e9
CORNERS = np.array(list(itertools.product((1, -1), repeat=3)), 'f4') / 3**0.5


def unit(x: jax.Array) -> jax.Array:
  """Vectors of length 1, with a finite gradient at zero."""
  return x * jax.lax.rsqrt((x * x).sum(-1, keepdims=True) + 1e-12)


def transport_plan(
  scores: jax.Array, mask: jax.Array, epsilon: float = 0.05, rounds: int = 100
) -> jax.Array:
  """The plan T (B, V, M) that maximises <T, scores> + epsilon entropy(T).

  Each column sums to 1, and each of the n views in `mask` (B, V) gives M / n.
  Sinkhorn's rounds run in the log domain in float32, and end on the columns.

  Examples:
    >>> mask = jnp.array([[True, True, False]])
    >>> transport_plan(jnp.eye(3, 2)[None], mask).round(3).tolist()
    [[[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]]
  """
  # With the batch last, every sum is over whole vectors.
  real = mask.T[:, None]
  logits = jnp.where(real, jnp.moveaxis(scores, 0, 2).astype('f4') / epsilon, 0)

  # A row's total is the same for all, and cancels when columns are rescaled.
  def rescale(columns: jax.Array, _: None) -> tuple[jax.Array, None]:
    rows = jnp.where(
      real, -jax.nn.logsumexp(logits + columns, 1, keepdims=True), MASKED
    )
    return columns - jax.nn.logsumexp(logits + columns + rows, 0), None

  columns, _ = jax.lax.scan(
    rescale, jnp.zeros_like(logits[0]), length=rounds - 1
  )
  plan = jnp.where(real, jax.nn.log_softmax(logits + columns, 1), MASKED)
  return jnp.moveaxis(jax.nn.softmax(plan, 0), 2, 0)


def separation_loss(codes: jax.Array) -> jax.Array:
  """The mean distance of spatial codes (B, 8, 3) from their cube's corners."""
  return jnp.sqrt(((codes - CORNERS) ** 2).sum(-1) + 1e-12).mean()
