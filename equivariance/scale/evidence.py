"""From a prediction per band to logits, and to the losses on them.

Arrays here are (images, bands, ...), with the lowest band first.
"""

import jax
import jax.numpy as jnp
import numpy as np


def accumulate(votes: jax.Array, memory: float, growth: float) -> jax.Array:
  """The logits of each band, from the head's `votes` on it and those below.

  Band k's logits are a mean of the votes of the bands j <= k, weighted by
  memory^(k - j), times 1 + growth * k / (bands - 1). With both at zero they are
  the votes themselves, as in the paper. Growth makes confidence rise with
  detail and changes no prediction.

  Examples:
    >>> accumulate(jnp.array([[[3.], [0.]]]), memory=0.5, growth=1).tolist()
    [[[3.0], [2.0]]]
  """
  index = np.arange(votes.shape[1])
  weights = np.tril(memory ** np.abs(index[:, None] - index).astype(float))
  weights /= weights.sum(1, keepdims=True)
  weights *= np.linspace(1, 1 + growth, len(index))[:, None]
  return jnp.einsum('kj,njc->nkc', weights, votes, precision='highest')


def consistency_loss(losses: jax.Array, present: jax.Array) -> jax.Array:
  """The sum over bands of max(loss_k - loss_{k-1}, 0), averaged over images.

  It is zero when more detail never hurts. `present` marks the bands that each
  image has. The authors' code takes the hinge of the batch's mean losses; this
  takes it per image, as the consistency measure does.
  """
  rises = jax.nn.relu(jnp.diff(losses, axis=1))
  return jnp.where(present[:, 1:], rises, 0).sum(1).mean()
