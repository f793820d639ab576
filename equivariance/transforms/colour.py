"""Changes of colour."""

import dm_pix
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def rotate_hue(images: jax.Array, degrees: ArrayLike) -> jax.Array:
  """Turns the HSV hue of RGB images (N, H, W, 3), by one angle or one each."""
  turns = jnp.broadcast_to(jnp.divide(degrees, 360), len(images))
  return jnp.asarray(jax.vmap(dm_pix.adjust_hue)(images, turns))


def random_colour(
  keys: jax.Array, images: jax.Array, strength: float
) -> jax.Array:
  """Recolours each image by its own key.

  Each channel's gain is within a factor of 1 + `strength`, and with probability
  `strength` the channels also change places.
  """
  channels = images.shape[-1]

  def matrix(key: jax.Array) -> jax.Array:
    gain, order, whether = jax.random.split(key, 3)
    same = jnp.eye(channels)
    mixed = jax.random.permutation(order, same)
    gains = (1 + strength) ** jax.random.uniform(gain, (channels,), minval=-1)
    return gains * jnp.where(
      jax.random.bernoulli(whether, strength), mixed, same
    )

  mixes = jax.vmap(matrix)(keys)
  return jnp.einsum('nhwc,ncd->nhwd', images, mixes).clip(0, 1)
