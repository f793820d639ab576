"""A trained scale-equivariant classifier, as `eq.load` returns it."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import scipy.special

from equivariance import pictures
from equivariance.batching import map_batches
from equivariance.scale.modules import Classifier
from equivariance.scale.spectrum import band_of, to_spectrum
from equivariance.transforms import low_pass, resample

_BATCH_SIZES = (4, 64)


class ScaleModel:
  """Classifies pictures at their own resolution.

  Images are one array, one picture, or a list of pictures of any sizes. A
  rectangle is read as a square, at the resolution of its shorter side. Detail
  beyond the trained range is ignored.

  Attributes:
    class_names: the classes, in the order of the columns of `predict`.
    network: the Flax module.
    params: its parameters.
  """

  def __init__(
    self,
    network: Classifier,
    params: Any,
    picture_format: pictures.PictureFormat,
    channels: int,
    class_names: Sequence[str],
  ):
    self.network = network
    self.params = jax.device_put(params)
    self.class_names = list(class_names)
    self._format = picture_format
    self._channels = channels

  def predict(self, images: Any) -> np.ndarray:
    """Class probabilities (N, classes)."""
    canvases, sizes = self._prepare(images)
    return self.probabilities(canvases, band_of(sizes.min(1)))

  def features(self, images: Any) -> Any:
    """The last block's maps (N, H, W, channels), at the images' own size.

    They commute with `downsample`. Mixed sizes give a list.
    """
    canvases, sizes = self._prepare(images)
    run = functools.partial(_features, self.network, self.params)
    bands = band_of(sizes.min(1))
    maps = map_batches(run, canvases, bands, sizes=_BATCH_SIZES)
    if len(np.unique(sizes, axis=0)) > 1:
      return [resample(*pair) for pair in zip(maps, sizes, strict=True)]
    return resample(maps, sizes[0]) if len(maps) else maps

  def probabilities(
    self, canvases: np.ndarray, bands: np.ndarray
  ) -> np.ndarray:
    """`predict` for prepared pictures, each read up to its band."""
    logits = self.band_logits(canvases, bands)
    own = logits[np.arange(len(logits)), self.column_of(bands)]
    return scipy.special.softmax(own, axis=-1)

  def band_logits(self, canvases: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Logits (N, head bands, classes), valid up to each picture's band."""
    known = self.network.head_bands
    logits = np.zeros((len(bands), len(known), len(self.class_names)), 'f4')
    # Extra rings cannot change lower ones, so two programs serve all sizes:
    # one for every band, and one a quarter as costly for the lower half.
    middle = known[(len(known) - 1) // 2]
    for top, chosen in (middle, bands <= middle), (known[-1], bands > middle):
      if chosen.any():
        run = functools.partial(_logits, self.network, top, self.params)
        logits[chosen] = map_batches(run, canvases[chosen], sizes=_BATCH_SIZES)
    return logits

  def column_of(self, bands: np.ndarray) -> np.ndarray:
    """Where `band_logits` has the prediction for pictures with these bands."""
    return np.searchsorted(self.network.head_bands, bands, side='right') - 1

  def _prepare(self, images: Any) -> tuple[np.ndarray, np.ndarray]:
    given = pictures.as_pictures(images)
    return self._format.prepare(given, self._channels), pictures.sizes_of(given)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _logits(
  network: Classifier, top: int, params: Any, canvases: jax.Array
) -> jax.Array:
  bound = network.bind({'params': params})
  bands = [band for band in network.bands if band <= top]
  return bound.logits(bound.votes(to_spectrum(canvases, bands)))


@functools.partial(jax.jit, static_argnums=0)
def _features(
  network: Classifier, params: Any, canvases: jax.Array, bands: jax.Array
) -> jax.Array:
  # A rectangle holds more along its longer side than its band admits.
  return low_pass(network.bind({'params': params}).features(canvases), bands)
