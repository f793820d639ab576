"""A source that is decoded, checked and split."""

import dataclasses
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from equivariance.data import columns, paths
from equivariance.data.decoding import Streamed
from equivariance.data.readers.tables import reader_of
from equivariance.data.source import NO_EXAMPLE
from equivariance.errors import InputError, listing
from equivariance.pictures import to_float

_CHUNK_VALUES = 2**24


@dataclasses.dataclass(frozen=True)
class Dataset:
  """Pictures of one size, with what is known about each.

  Attributes:
    name: what messages call the source.
    names: each picture's file, or its row in an array.
    images: prepared pictures (N, H, W, C), to be indexed with an array of
      rows. They are uint8, or float32 from 0 to 1.
    sizes: the (height, width) that each picture came in.
    columns: the source's other columns.
    roles: the column of each role, such as 'label'.
    split: 'train', 'val', 'test' or 'unused', per picture.
    split_origin: where the split comes from, in words.
    left_out: the name of each file that is no example, and why.
    damaged: the same for pictures that could not be used.
    checksum: of all the decoded pictures. Stored runs record it.
    hashes: a 64-bit hash of each picture's content, whatever its name.
    masks: class numbers (N, H, W), indexed as `images` are, if there are any.
    notes: what was decided in reading and why, as sentences.
    reasons: why each role has its column.
    doubts: by role, what the user must settle before that role is used.
    coordinates: what the user said of its landmarks: see `data.coordinates`.
    vectors: (N, D), where the source holds embeddings in place of pictures.
  """

  name: str
  names: np.ndarray
  images: np.ndarray | Streamed
  sizes: np.ndarray
  columns: Mapping[str, np.ndarray]
  roles: Mapping[str, str]
  split: np.ndarray
  split_origin: str
  left_out: Sequence[tuple[str, str]]
  damaged: Sequence[tuple[str, str]]
  checksum: int
  hashes: np.ndarray
  masks: Any = None
  notes: Sequence[str] = ()
  reasons: Mapping[str, str] = dataclasses.field(default_factory=dict)
  doubts: Mapping[str, str] = dataclasses.field(default_factory=dict)
  coordinates: str = ''
  vectors: np.ndarray | None = None

  def __len__(self) -> int:
    return len(self.names)

  @property
  def channels(self) -> int:
    return self.images.shape[3]

  def rows(self, split: str) -> np.ndarray:
    return np.flatnonzero(self.split == split)

  def sample(self, split: str, most: int) -> np.ndarray:
    """Up to `most` rows of a split, in a shuffled order that never changes."""
    return np.random.default_rng(0).permutation(self.rows(split))[:most]

  def groups(self) -> np.ndarray:
    """A number per picture. One with no group is a group of its own."""
    if 'group' not in self.roles:
      return np.arange(len(self))
    return columns.as_groups(self.columns[self.roles['group']])

  def test_copies(self) -> np.ndarray:
    """The test rows whose picture is also a training or validation picture."""
    seen = self.hashes[np.isin(self.split, ('train', 'val'))]
    return np.flatnonzero((self.split == 'test') & np.isin(self.hashes, seen))

  def floats(self, rows: np.ndarray) -> np.ndarray:
    """The prepared pictures of `rows`, as floats from 0 to 1."""
    return to_float(self.images[rows])

  def map(
    self,
    function: Callable[[np.ndarray, np.ndarray], Any],
    rows: np.ndarray | None = None,
  ) -> Any:
    """Joins `function(floats(part), part)` over parts of `rows`, or of all."""
    rows = np.arange(len(self)) if rows is None else rows
    size = max(1, _CHUNK_VALUES // int(np.prod(self.images.shape[1:])))
    parts = np.split(rows, range(size, len(rows), size))
    results = [function(self.floats(part), part) for part in parts]
    return jax.tree.map(lambda *part: np.concatenate(part), *results)

  def column(self, name: str) -> str:
    """The column that a role, or a name as the user typed it, stands for."""
    if name in self.doubts:
      raise InputError(f'{self.name}: {self.doubts[name]}')
    if name in self.roles:
      return self.roles[name]
    if name in ('label', 'group', 'split'):
      raise InputError(
        f'{self.name} has no {name}s. Use a folder for each, or name a column '
        f'with --config.data.fields.{name}=COLUMN. Its columns: '
        f'{listing(self.columns)}.{self._hints() * (name == "label")}'
      )
    return columns.find('factor', name, self.columns, self.name) or name

  def text(self, name: str) -> np.ndarray:
    """A role or column as strings, none of them empty."""
    column = self.column(name)
    cells = columns.as_text(self.columns[column], f'{self.name}: {column}')
    self._refuse_gaps(cells == '', name)
    return columns.unify(cells)[0]

  def numbers(self, name: str) -> np.ndarray:
    """A role or column as finite floats."""
    column = self.column(name)
    cells = columns.as_numbers(self.columns[column], f'{self.name}: {column}')
    self._refuse_gaps(~np.isfinite(cells.reshape(len(self), -1)).all(1), name)
    return cells

  def class_names(self, name: str = 'label') -> list[str]:
    """The sorted classes of a role or column. There must be two or more."""
    classes = sorted(set(self.text(name)), key=columns.class_order)
    if len(classes) < 2:
      raise InputError(
        f'{self.name} has one class only, {classes[0]!r}, in '
        f'{self.column(name)!r}: give pictures of at least two.{self._hints()}'
      )
    return classes

  def labels(self, classes: Sequence[str], name: str = 'label') -> np.ndarray:
    """Each picture's place in `classes`."""
    cells, index = self.text(name), {c: i for i, c in enumerate(classes)}
    usual = {columns.spelling(known): place for known, place in index.items()}
    for cell in set(cells) - index.keys():
      if columns.spelling(cell) in usual:
        index[cell] = usual[columns.spelling(cell)]
    if unknown := set(cells) - index.keys():
      raise InputError(
        f'{self.name} has classes that the model does not know: '
        f'{listing(sorted(unknown))}. Rename or remove them. It knows '
        f'{listing(classes)}.'
      )
    return np.array([index[cell] for cell in cells], np.int32)

  def fingerprint(self) -> dict[str, int]:
    """Numbers that change when the data does."""

    def checksum(values: np.ndarray) -> int:
      return zlib.crc32(ascii(values.tolist()).encode())

    return {
      'number of pictures': len(self),
      'pixels': self.checksum,
      'split': checksum(self.split),
      **({'masks': self.masks.checksum} if self.masks else {}),
      **{f'column {name}': checksum(v) for name, v in self.columns.items()},
    }

  def _hints(self) -> str:
    """Where else the labels may be."""
    hints = ''
    if pattern := paths.label_pattern(list(self.names)):
      hints += (
        ' If the names of the files hold the labels, give '
        f'--config.data.pattern={pattern!r}.'
      )
    unused = [
      f'{name} ({why})'
      for name, why in self.left_out
      if reader_of(name) and why != NO_EXAMPLE
    ]
    return hints + (f' Not used: {listing(unused, 3)}.' if unused else '')

  def _refuse_gaps(self, missing: np.ndarray, name: str) -> None:
    if missing.any():
      raise InputError(
        f'{self.name} has no {name} for {listing(self.names[missing], 5)}. '
        'Give each picture one, or remove those.'
      )
