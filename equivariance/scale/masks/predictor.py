"""A trained segmenter, for pictures of any size."""

import functools
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
from PIL import Image

from equivariance.networks.backbones.frozen import Frozen
from equivariance.networks.batching import map_batches
from equivariance.networks.programs import Program
from equivariance.pictures import PictureFormat, Pictures, as_pictures, sizes_of
from equivariance.scale.masks.classes import Classes
from equivariance.scale.masks.networks import Decoder, Reading, sizes_up_to
from equivariance.transforms import resample

_AT_ONCE = 4


class MaskModel:
  """What `eq.load` returns for a run of `scale_masks`.

  Images are uint8 or floats from 0 to 1: an array, one picture, or a list of
  any sizes. Pictures of one size give an array, and others a list. With
  `warn`, a call says when a picture is larger than the model reads.

  Attributes:
    classes: what the training masks meant.
    class_names: each class's number or colour, in the order of the logits.
    sizes: the sides of the bands' pictures. The last is the most that is read.
  """

  def __init__(
    self,
    decoder: Decoder,
    reading: Reading,
    backbone: Frozen,
    variables: Mapping[str, Any],
    channels: int,
    classes: Classes,
  ):
    self.classes, self.class_names = classes, classes.names
    self.sizes = sizes_up_to(decoder.size)
    self._format = PictureFormat((decoder.size,) * 2, ideal=True)
    self._channels = channels
    self._run = functools.partial(
      top_logits, decoder, reading, backbone, jax.device_put(variables)
    )

  def segment(self, images: Any, *, warn: bool = True) -> Pictures:
    """A mask for each picture, at its own size, in the training masks' terms.

    Each is (H, W) of their numbers or, if they held colours, (H, W, 3).
    """
    pictures, codes = self._given(images, warn), self.classes.codes
    found = self.class_maps(pictures, sizes_of(pictures))
    return _like(pictures, [codes[classes] for classes in found])

  def logits(self, images: Any, *, warn: bool = True) -> Pictures:
    """Each picture's (H, W, classes). Downsampling to `sizes` commutes."""
    pictures = self._given(images, warn)
    pairs = zip(self._top_logits(pictures), sizes_of(pictures), strict=True)
    return _like(pictures, [resample(logits, size) for logits, size in pairs])

  def class_maps(
    self, pictures: Pictures, sizes: np.ndarray
  ) -> Iterator[np.ndarray]:
    """For each picture, a map of places in `class_names`, at one of `sizes`."""
    for logits, size in zip(self._top_logits(pictures), sizes, strict=True):
      yield likeliest(resample(logits, np.minimum(size, self.sizes[-1])), size)

  def too_large(self, sizes: np.ndarray) -> np.ndarray:
    """Which pictures of `sizes` hold detail that is not read."""
    return sizes.max(1) > self.sizes[-1]

  def _given(self, images: Any, warn: bool) -> Pictures:
    pictures = as_pictures(images)
    if warn and self.too_large(sizes_of(pictures)).any():
      warnings.warn(detail_note('Some pictures', self.sizes[-1]), stacklevel=3)
    return pictures

  def _top_logits(self, pictures: Pictures) -> Iterator[np.ndarray]:
    at_once = _AT_ONCE if len(pictures) > 1 else 1
    for start in range(0, len(pictures), at_once):
      part = pictures[start : start + at_once]
      prepared = self._format.prepare(part, self._channels)
      yield from map_batches(self._run, prepared, sizes=(at_once,))


@functools.partial(Program, static=2)
def top_logits(
  decoder: Decoder,
  reading: Reading,
  backbone: Frozen,
  variables: Mapping[str, Any],
  pictures: jax.Array,
) -> Any:
  """Logits (N, top, top, classes) of pictures that hold the top size."""
  with jax.default_matmul_precision('highest'):
    return decoder.apply(variables, reading(backbone, pictures), pictures)


def likeliest(logits: np.ndarray, size: Any) -> np.ndarray:
  """The class of each pixel, once logits (h, w, C) are enlarged to `size`.

  They are enlarged linearly, since ideal enlarging would blend opposite edges.
  Only the classes that win somewhere are, and one at a time, to spare memory.
  """
  height, width = map(int, size)
  winners = logits.argmax(2).astype(np.uint8)
  if winners.shape == (height, width):
    return winners
  found = np.zeros((height, width), np.uint8)
  best = np.full((height, width), -np.inf, np.float32)
  for index in np.unique(winners):
    plane = Image.fromarray(logits[..., index].astype(np.float32))
    large = np.asarray(plane.resize((width, height), Image.Resampling.BILINEAR))
    found[large > best] = index
    np.maximum(best, large, out=best)
  return found


def detail_note(which: str, top: int) -> str:
  return (
    f'{which} have more than the {top} pixels a side that the model reads, so '
    'their masks are enlarged and lack finer detail. For that, train with a '
    'higher --config.model.size, or on tiles.'
  )


def _like(pictures: Pictures, found: list[np.ndarray]) -> Pictures:
  return np.stack(found) if isinstance(pictures, np.ndarray) else found
