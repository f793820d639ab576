"""Ordinary convolutional networks behind the classifier's interface."""

import jax
import jax.numpy as jnp

from equivariance.scale import fourier
from equivariance.scale.heads import Cnn, Head
from equivariance.scale.networks import Classifier
from equivariance.scale.spectrum import Spectrum, as_images, blocks


class CnnPerBand(Classifier):
  """A CNN and a head for each band, on that band's own pixels.

  With one band it is a plain CNN, to which every picture is enlarged.
  """

  def setup(self) -> None:
    shape = self.widths, self.pools, self.residual, self.norm
    self.cnns = [Cnn(*shape) for _ in self.bands]
    self.heads = [
      Head(self.classes, self.hidden, self.dropout) for _ in self.bands
    ]

  @property
  def head_bands(self) -> tuple[int, ...]:
    return tuple(self.bands)

  def votes(self, x: Spectrum, keys: jax.Array | None = None) -> jax.Array:
    votes = jnp.zeros((x.rings[0].shape[2], len(self.bands), self.classes))
    for index, block in enumerate(blocks(x)):
      images = as_images(fourier.synthesise(block, *x.grids[index]), x.channels)
      own = None if keys is None else keys[: len(images)]
      vote = self.heads[index]([self.cnns[index](images - 0.5)], 1, own)
      votes = votes.at[: len(images), index].set(vote[:, 0])
    return votes
