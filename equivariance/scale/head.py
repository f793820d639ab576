"""The classifier's head, which every band shares."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from equivariance.networks.blocks import dropout


class Head(nn.Module):
  """One perceptron that votes from each band's pooled features."""

  classes: int
  hidden: int
  dropout: float

  @nn.compact
  def __call__(
    self, pooled: Sequence[jax.Array], bands: int, keys: jax.Array | None
  ) -> jax.Array:
    """Votes (N, bands, classes) from a staircase, zero where it has none."""
    image = np.concatenate([np.arange(len(rows)) for rows in pooled])
    band = np.repeat(np.arange(len(pooled)), [len(rows) for rows in pooled])
    hidden = nn.Dense(self.hidden)(nn.LayerNorm(1e-5)(jnp.concatenate(pooled)))
    shape = (len(pooled[0]), bands)
    if keys is not None and self.dropout:
      kept = dropout(jnp.ones((*shape, self.hidden)), self.dropout, keys)
      hidden = hidden * kept[image, band]
    votes = nn.Dense(self.classes)(nn.relu(nn.LayerNorm(1e-5)(hidden)))
    return jnp.zeros((*shape, self.classes)).at[image, band].set(votes)
