"""A frozen backbone's coarse map of a picture, reduced to few numbers."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equivariance import data
from equivariance.networks.backbones.frozen import Frozen
from equivariance.qtae.photos.matching import match

# The map that is read has the stride nearest to this.
_STRIDE = 16
_AXES, _ROWS_AT_ONCE = 96, 256

# The mean token at each place, the principal axes of what is left, and the mean
# and the deviation of the maps of `match`.
type Basis = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Tokens:
  """A reading of a `Frozen`, which sees the pictures at `side` pixels.

  It gives (N, 2, h, w, D), where the second map is that of the mirror image.
  """

  side: int

  def __call__(self, backbone: Frozen, images: jax.Array) -> jax.Array:
    shape = (len(images), self.side, self.side, images.shape[3])
    images = jax.image.resize(images, shape, 'cubic')
    found = backbone(jnp.concatenate([images, images[:, :, ::-1]]))
    both = found.maps[found.stride_near(_STRIDE)]
    return jnp.stack(jnp.split(both.astype(jnp.float16), 2), 1)

  def cached(self, backbone: Frozen, dataset: data.Dataset) -> np.ndarray:
    return backbone.cached(dataset, self, f'qtae 1 {self}')


def blank_basis(height: int, width: int, depth: int) -> Basis:
  return {
    'centre': np.zeros((height, width, depth), np.float32),
    'axes': np.eye(depth, min(depth, _AXES), dtype=np.float32),
    'mean': np.zeros((6, width, width), np.float32),
    'deviation': np.ones((6, 1, 1), np.float32),
  }


def fit_basis(pairs: np.ndarray) -> Basis:
  """From the tokens (N, 2, 2, h, w, D) of some pairs of views."""
  centre = pairs.mean((0, 1, 2), np.float32)
  flat = (pairs - centre).reshape(-1, centre.shape[2])
  energy, axes = np.linalg.eigh((flat.T @ flat / len(flat)).astype(float))
  axes = axes[:, ::-1][:, :_AXES] / np.sqrt(energy[-_AXES:].mean() + 1e-12)
  basis = {'centre': centre, 'axes': axes.astype(np.float32)}
  maps = np.asarray(jax.jit(match)(*reduce(basis, pairs).swapaxes(0, 1)))
  mean = maps.mean(0)
  deviation = (maps - mean).std((0, 2, 3))[:, None, None] + 1e-4
  return basis | {'mean': mean, 'deviation': deviation}


def reduce(basis: Basis, tokens: Any) -> Any:
  """Tokens (N, ..., h, w, D) along the axes, for NumPy's arrays or JAX's."""
  parts = [
    (tokens[start : start + _ROWS_AT_ONCE] - basis['centre']) @ basis['axes']
    for start in range(0, len(tokens), _ROWS_AT_ONCE)
  ]
  joined = (jnp if isinstance(tokens, jax.Array) else np).concatenate
  return joined([part.astype('float16') for part in parts])
