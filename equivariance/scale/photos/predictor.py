"""A trained classifier of photographs, as `eq.load` returns it."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import scipy.special

from equivariance import pictures
from equivariance.errors import InputError
from equivariance.method import Variables
from equivariance.networks.backbones.backbone import Network
from equivariance.networks.backbones.frozen import Frozen, freeze
from equivariance.networks.batching import map_batches
from equivariance.networks.programs import Program
from equivariance.scale.bands import band_of
from equivariance.scale.lift import lift, redraw
from equivariance.scale.photos import evidence, reading
from equivariance.scale.photos.networks import Head
from equivariance.scale.photos.reading import Band

_WIDEST, _AT_ONCE = 8, 256


@dataclasses.dataclass(frozen=True)
class Design:
  """All of a model but its weights.

  Attributes:
    backbone: the frozen network.
    exact: whether it keeps to float32 in `predict` too.
    head: the trained one.
    bands: those of the lifted model.
    lifted: whether it reads them all, or only the last.
    least: the least resolution that it was trained for.
    format: of its pictures.
    channels: of its pictures.
    class_names: in the order of the head's votes.
  """

  backbone: Network
  exact: bool
  head: Head
  bands: tuple[Band, ...]
  lifted: bool
  least: int
  format: pictures.PictureFormat
  channels: int
  class_names: Sequence[str]

  @property
  def read(self) -> tuple[Band, ...]:
    """The bands that the model reads."""
    return self.bands if self.lifted else self.bands[-1:]

  def frozen(self, variables: Variables, exact: bool = False) -> Frozen:
    weights = variables['frozen']['backbone']
    return freeze(self.backbone, weights, exact=exact or self.exact)


class PhotosModel:
  """Classifies photographs of any size with a pretrained backbone.

  Images are one array, one picture, or a list of pictures of any sizes. A
  rectangle has the resolution of its shorter side. Detail beyond the last of
  `sizes` is ignored.

  Attributes:
    class_names: the classes, in the order of the columns of `predict`.
    confidence: a value for `predict` that should change at most 0.5% of the
      answers, as judged on the validation split. It is 1 if there was none.
    sizes: the bands' sizes, in pixels.
    network: the Flax module that was trained.
    variables: its variables.
  """

  def __init__(self, design: Design, variables: Variables):
    self.design = design
    self.network = design.head
    self.variables = {'params': jax.device_put(variables['params']['head'])}
    self.class_names = list(design.class_names)
    self.confidence = float(variables.get('confidence', 1))
    self.sizes = [band.size for band in design.read]
    first = evidence.first_weights(design.read)
    self._weights = np.asarray(variables.get('evidence', first))
    self._frozen = {'frozen': variables['frozen']}

  def predict(self, images: Any, confidence: float = 1.0) -> np.ndarray:
    """Class probabilities (N, classes).

    Args:
      images: see the class.
      confidence: under 1, a picture is done at the first band where a class is
        this likely. Try `model.confidence`.
    """
    given, found = pictures.as_pictures(images), []
    for start in range(0, max(len(given), 1), _AT_ONCE):
      part = given[start : start + _AT_ONCE]
      canvases = self.design.format.prepare(part, self.design.channels)
      sides = pictures.sizes_of(part).min(1)
      found.append(self.probabilities(canvases, sides, confidence))
    return np.concatenate(found)

  def features(self, images: Any) -> Any:
    """The backbone's lifted maps (N, H / stride, W / stride, channels).

    Their sides are rounded up. They commute with a `downsample` of squares to
    `exact_resolutions`, and of rectangles to `sizes` if it keeps their shape.
    Mixed sizes give a list.
    """
    given = pictures.as_pictures(images)
    if isinstance(given, np.ndarray):
      return self._features(given)
    alike = collections.defaultdict(list)
    for index, picture in enumerate(given):
      alike[picture.shape, picture.dtype].append(index)
    found: dict[int, np.ndarray] = {}
    for rows in alike.values():
      maps = self._features(np.stack([given[row] for row in rows]))
      found.update(zip(rows, maps, strict=True))
    return [found[index] for index in range(len(given))]

  @functools.cached_property
  def stride(self) -> int:
    """The pixels of a picture for each place in `features`."""
    bands = self.design.bands
    sides = [reading.map_shape(self.backbone, band.side)[0] for band in bands]
    return reading.best_stride([band.size for band in bands], sides)

  @functools.cached_property
  def exact_resolutions(self) -> list[int]:
    """Those to which downsampling commutes with `features`."""
    return [
      side
      for size, above in itertools.pairwise([*self.sizes, self.sizes[-1] + 2])
      for side in range(2 * band_of(size) + 1, 2 * band_of(above) + 1)
      if band_of(-(-side // self.stride)) <= band_of(-(-size // self.stride))
    ]

  @functools.cached_property
  def backbone(self) -> Frozen:
    """The frozen backbone, as `predict` runs it."""
    return self.design.frozen(self._frozen)

  def probabilities(
    self, canvases: np.ndarray, sides: np.ndarray, confidence: float = 1.0
  ) -> np.ndarray:
    """`predict` for prepared pictures, whose resolutions were `sides`."""
    if not 0 <= confidence <= 1:
      raise InputError(f'confidence is {confidence}: give it from 0 to 1.')
    bands, waiting = self.design.read, np.arange(len(sides))
    width = len(self.variables['params']['shared'])
    vectors = np.zeros((len(sides), len(bands), width), np.float32)
    chances = np.zeros((len(sides), len(self.class_names)), np.float32)
    for index, band in enumerate(bands):
      if not len(waiting):
        break
      vectors[waiting, index] = reading.vectors(
        self.backbone, canvases[waiting], sides[waiting], band
      )
      logits = self.gather(self.votes(vectors[waiting]), sides[waiting])
      chances[waiting] = scipy.special.softmax(logits[:, index], axis=1)
      waiting = waiting[evidence.stopping_bands(logits, confidence) > index]
    return chances

  def votes(self, vectors: np.ndarray) -> np.ndarray:
    """Each band's own opinion (N, bands, classes) of the backbone's vectors."""
    run = functools.partial(_votes, self.network, self.variables)
    return map_batches(run, vectors, sizes=(32,))

  def gather(self, votes: Any, sides: np.ndarray) -> Any:
    """Calibrated logits at each band, from its votes and those below."""
    sides = np.maximum(sides, self.design.least)
    return evidence.gather(votes, sides, self.design.read, self._weights)

  @functools.cached_property
  def _exact(self) -> Frozen:
    return self.design.frozen(self._frozen, exact=True)

  def _features(self, images: np.ndarray) -> np.ndarray:
    size, design = np.array(images.shape[1:3]), self.design
    if size.max() > _WIDEST * size.min():
      raise InputError(
        f'{size[1]}x{size[0]} pixels is too narrow for features(): crop it to '
        f'{_WIDEST} to 1.'
      )
    sides = dict(design.read)

    def read(x: np.ndarray) -> np.ndarray:
      return reading.maps(self._exact, x, sides[min(x.shape[1:3])])

    lifted, found = lift(read, self.sizes, stride=self.stride), []
    for part in np.split(images, range(8, len(images), 8)):
      part = pictures.with_channels(pictures.to_float(part), design.channels)
      found.append(redraw(lifted(part), (-(-size // self.stride)).tolist()))
    return np.concatenate(found)


@Program
def _votes(head: Head, variables: Variables, vectors: jax.Array) -> Any:
  return head.apply(variables, vectors)
