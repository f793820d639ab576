"""Masks: a class number for each pixel, which is never scaled or blended.

In a mask of colours a grey is its own number, and any other colour is `COLOUR`
plus 0xRRGGBB. So black is 0 whether or not a file happens to hold a colour.
"""

import dataclasses
import functools
import io
import zlib
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from equivariance.data.source import Source
from equivariance.data.workers import in_threads
from equivariance.errors import InputError, listing
from equivariance.pictures import PictureFormat

# Where a picture is padded. It cannot be 0, which is a class.
NO_CLASS = -1
COLOUR = 1 << 24
_SAMPLE = 50
_REMEDY = 'save it as a grey or palette PNG of class numbers'
# Pillow stretches these PNG modes to 255.
_STRETCH = {'L;2': 85, 'L;4': 17}
_DEEP_COLOUR = ('RGB;16B', 'RGBA;16B', 'LA;16B')
_BLACK_AND_WHITE = np.array([[0] * 3, [255] * 3], np.uint8)
_ORIENTATION = ExifTags.Base.Orientation

# A file's pixels, its EXIF orientation and its palette.
type _Stored = tuple[np.ndarray, int | None, np.ndarray | None]


class Indexed(np.ndarray):
  """Class numbers from a palette file, with the colour (K, 3) of each."""

  palette: np.ndarray | None = None


@dataclasses.dataclass(frozen=True)
class Masks:
  """Stands in for an int32 array (N, H, W), and reads what is indexed.

  So a bad mask stops only what uses masks.

  Attributes:
    source: one that has masks.
    format: how its pictures are prepared. Each mask lies exactly on its own.
    rows: the source's row for each place.
    sizes: the (height, width) of each place's picture.
  """

  source: Source
  format: PictureFormat
  rows: np.ndarray
  sizes: np.ndarray
  dtype = np.dtype(np.int32)

  @property
  def shape(self) -> tuple[int, ...]:
    return (len(self), *self.format.size)

  def __len__(self) -> int:
    return len(self.rows)

  def __getitem__(self, rows: Any) -> np.ndarray:
    places = np.arange(len(self))[rows]
    masks = np.empty((places.size, *self.format.size), self.dtype)
    for mask, place in zip(masks, places.flat, strict=True):
      mask[:] = fit(self.whole(place), self.format)
    return masks.reshape(*places.shape, *self.format.size)

  def whole(self, place: int) -> np.ndarray:
    """One mask at its picture's own size. A palette file's is `Indexed`."""
    try:
      return self._read(place)
    except InputError as error:
      raise InputError(f'{self._name(place)}: {error}') from error

  @functools.cached_property
  def checksum(self) -> int:
    """Of every mask's class numbers. One that cannot be read counts as 0."""

    def of_one(place: int) -> int:
      try:
        return zlib.crc32(self._read(place).astype('>i4').tobytes())
      except InputError:
        return 0

    each = np.fromiter(in_threads(of_one, range(len(self))), '>u4')
    return zlib.crc32(each.tobytes())

  def describe(self) -> list[str]:
    """Notes on the classes and the faults in masks spread over the source."""
    places = np.linspace(0, len(self) - 1, min(len(self), _SAMPLE)).astype(int)
    classes: set[int] = set()
    faults = []
    for place in places:
      try:
        classes.update(np.unique_values(self._read(place)).tolist())
      except InputError as error:
        faults.append((self._name(place), error))
    which = f'The {len(self):,} masks'
    if len(places) < len(self):
      which = f'A sample of {len(places)} of the {len(self):,} masks'
    numbers = listing(map(name_of, sorted(classes - {NO_CLASS})), 30)
    notes = [f'{which}: the class numbers are {numbers}.']
    if faults:
      notes.append(
        f'{which}: {len(faults)} cannot be used, those of '
        f'{listing((name for name, _ in faults), 5)}. {faults[0][1]}'
      )
    return notes

  def _name(self, place: int) -> str:
    return self.source.names[self.rows[place]]

  def _read(self, place: int) -> np.ndarray:
    assert self.source.read_mask
    mask = self.source.read_mask(int(self.rows[place]))
    check_size(mask, self.sizes[place])
    return mask


def name_of(number: int) -> str:
  """A class number as its user knows it.

  Examples:
    >>> name_of(7), name_of(COLOUR + 0xFF8000)
    ('7', '#ff8000')
  """
  is_colour = COLOUR <= number < 2 * COLOUR
  return f'#{number - COLOUR:06x}' if is_colour else str(number)


def as_colours(numbers: Any) -> np.ndarray:
  """The uint8 (..., 3) that class numbers had in a mask of colours."""
  numbers = np.asarray(numbers)[..., None]
  colours = np.where(numbers < COLOUR, numbers, numbers >> [16, 8, 0])
  return colours.astype(np.uint8)


def fit(mask: np.ndarray, form: PictureFormat) -> np.ndarray:
  """Gives each pixel of the prepared picture the class under its centre."""
  inner = form.size if form.ideal else form.inner_size(*mask.shape)
  down, across = (
    (2 * np.arange(new) + 1) * old // (2 * new)
    for old, new in zip(mask.shape, inner, strict=True)
  )
  margins = [(m, m) for m in np.subtract(form.size, inner) // 2]
  small = mask[np.ix_(down, across)].astype(np.int32)
  return np.pad(small, margins, constant_values=NO_CLASS)


def check_size(mask: np.ndarray, size: Any) -> None:
  if mask.shape != tuple(size):
    raise InputError(
      f'Its mask has {mask.shape[1]}x{mask.shape[0]} pixels and the picture '
      f"{size[1]}x{size[0]}: save the mask at the picture's size."
    )


def decode_mask(content: bytes, picture: bytes, page: int = 0) -> np.ndarray:
  """The upright class numbers (h, w) in a file. `picture` is its picture's."""
  read = _from_tiff if content.startswith((b'II', b'MM')) else _from_pillow
  try:
    numbers, turn, palette = read(content, page)
  except InputError:
    raise
  except Exception as error:  # The decoders fail with many types.
    raise InputError(f'It is damaged or no mask: {_REMEDY}.') from error
  if numbers.ndim == 3:
    numbers = _from_channels(numbers)
  with np.errstate(invalid='ignore'):
    whole = numbers.astype(np.int32)
  if (whole != numbers).any():
    raise InputError(f'It holds fractions or numbers too large: {_REMEDY}.')
  turn = turn or _turn_from(picture, whole.shape)
  if turn != 1:
    image = Image.fromarray(whole)
    image.getexif()[_ORIENTATION] = turn
    whole = np.asarray(ImageOps.exif_transpose(image))
  if palette is None:
    return whole
  indexed = whole.view(Indexed)
  indexed.palette = palette
  return indexed


def _from_channels(pixels: np.ndarray) -> np.ndarray:
  """The numbers of greys or colours (h, w, C), which may have alpha."""
  depth = pixels.shape[2]
  colour = pixels[..., : 3 if depth >= 3 else 1]
  if depth in (2, 4) and np.ptp(pixels[..., -1]):
    clear = pixels[..., -1] == 0
    hidden = _from_channels(colour)
    if not np.ptp(hidden) or np.isin(hidden[clear], hidden[~clear]).any():
      raise InputError(f'Its classes differ only in transparency: {_REMEDY}.')
  is_grey = (colour == colour[..., :1]).all(2)
  if depth <= 4 and is_grey.all():
    return pixels[..., 0]
  if depth > 4 or pixels.dtype != np.uint8:
    raise InputError(f'Its channels are no colours of 8 bits: {_REMEDY}.')
  red, green, blue = np.moveaxis(colour.astype(np.int32), 2, 0)
  return np.where(is_grey, red, COLOUR | red << 16 | green << 8 | blue)


def _from_pillow(content: bytes, page: int) -> _Stored:
  formats = ('PNG', 'BMP', 'GIF', 'JPEG')
  with Image.open(io.BytesIO(content), formats=formats) as image:
    if image.format in ('JPEG', 'MPO'):
      raise InputError(f'It is a JPEG, which blurs classes: {_REMEDY}.')
    image.seek(page)
    stored = image.tile[0].args if image.format == 'PNG' else ''
    if stored in _DEEP_COLOUR:
      raise InputError(f'It has several channels of 16 bits: {_REMEDY}.')
    numbers = np.asarray(image) // _STRETCH.get(str(stored), 1)
    palette = _BLACK_AND_WHITE if image.mode == '1' else None
    if image.mode == 'P' and (colours := image.getpalette()):
      palette = np.array(colours, np.uint8).reshape(-1, 3)
    return numbers, image.getexif().get(_ORIENTATION), palette


def _from_tiff(content: bytes, index: int) -> _Stored:
  import tifffile

  with tifffile.TiffFile(io.BytesIO(content)) as file:
    page: Any = file.pages[index]
    if page.compression == tifffile.COMPRESSION.JPEG:
      raise InputError(f'It is packed as JPEG, which blurs classes: {_REMEDY}.')
    if page.size > 2 * (Image.MAX_IMAGE_PIXELS or page.size):
      raise InputError('It has too many pixels: shrink it.')
    numbers = page.asarray()
    if 'S' in page.axes:
      numbers = np.moveaxis(numbers, page.axes.index('S'), -1)
    palette = None
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
      palette = (page.colormap.T >> 8).astype(np.uint8)
    return numbers, page.tags.valueof(_ORIENTATION), palette


def _turn_from(picture: bytes, shape: tuple[int, ...]) -> int:
  """The turn for a mask that states none, from its picture's EXIF.

  It was drawn either on the stored pixels or on the upright picture.
  """
  try:
    with Image.open(
      io.BytesIO(picture), formats=('JPEG', 'PNG', 'WEBP')
    ) as image:
      turn, (width, height) = image.getexif().get(_ORIENTATION, 1), image.size
  except (OSError, SyntaxError):
    return 1
  if turn not in range(2, 9):
    return 1
  if turn >= 5 and width != height:
    return turn if shape == (height, width) else 1
  raise InputError(
    "EXIF turns its picture, and the mask's size cannot tell whether it turns "
    'too: save both upright, or give the mask an EXIF orientation.'
  )
