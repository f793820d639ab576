"""Which resolution each picture gets, and how it is brought there."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict
from PIL import Image

from equivariance import data, transforms
from equivariance.scale.bands import band_of
from equivariance.transforms.resample import resampling_matrix

FILTERS = ('ideal', 'bicubic', 'bilinear')


def largest(config: ConfigDict, dataset: data.Dataset) -> np.ndarray:
  """Each picture's own resolution, within the trained range."""
  return np.minimum(dataset.sizes.min(1), config.resolution.max)


def assigned(config: ConfigDict, dataset: data.Dataset) -> np.ndarray:
  """Each picture's own resolution, or a seeded one up to that."""
  options, own = config.resolution, largest(config, dataset)
  mixed = np.ptp(dataset.sizes, axis=0).any()
  random = np.random.default_rng([config.data.split_seed, 1])
  keep = options.assign == 'own' or (options.assign == 'auto' and mixed)
  found = own if keep else random.integers(options.min, own + 1)
  if not options.trained:
    return found
  trained = np.sort(options.trained)
  allowed = np.searchsorted(trained, own, side='right').clip(1)
  chosen = trained[allowed - 1 if keep else random.integers(allowed)]
  return np.where(dataset.split == 'train', np.minimum(chosen, own), found)


@functools.partial(jax.jit, static_argnums=2)
def degrade(
  images: jax.Array, resolutions: jax.Array, filter: str
) -> jax.Array:
  """Downsamples each image to its resolution, and enlarges it again ideally."""
  if filter == 'ideal':
    return transforms.low_pass(images, band_of(resolutions))
  side, kind = images.shape[1], Image.Resampling[filter.upper()]
  identity = Image.fromarray(np.eye(side, dtype=np.float32))
  there_and_back = [
    resampling_matrix(r, side) @ np.asarray(identity.resize((side, r), kind))
    for r in range(1, side + 1)
  ]
  matrix = jnp.array(np.stack(there_and_back))[resolutions - 1]
  return jnp.einsum(
    'nyi,nijc,nxj->nyxc', matrix, images, matrix, precision='highest'
  )
