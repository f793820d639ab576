"""Which column plays which role, and its cells as text or as numbers."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from equivariance.errors import InputError, listing

UNUSED = 'none'
# The names that need no mapping, in tiers: an earlier tier wins.
OBVIOUS = {
  'image': (
    ('file', 'filename', 'filepath', 'path', 'imagepath'),
    ('image', 'images', 'img', 'imgs', 'picture', 'pictures'),
    ('x',),
  ),
  'label': (
    ('label', 'labels'),
    ('class', 'classname', 'category', 'identity', 'target', 'targets'),
    ('folder',),
  ),
  'group': (('group',), ('object', 'instance', 'video'), ('subfolder',)),
  'split': (('split',),),
}
_THOUSANDS = re.compile(r'[+-]?[1-9]\d{0,2},\d{3}')


def plain(name: str) -> str:
  """A name without case, spaces, hyphens and underscores."""
  return re.sub(r'[\s_-]', '', name).casefold()


def find(
  role: str, wanted: str, names: Collection[str], source: str
) -> str | None:
  """The column for `role`: `wanted`, or where that is empty the obvious one."""
  if wanted in names and wanted:
    return wanted
  if wanted.lower() == UNUSED:
    return None
  for tier in [(plain(wanted),)] if wanted else OBVIOUS.get(role, ()):
    found = [name for name in names if plain(name) in tier]
    if len(found) > 1:
      raise InputError(
        f'{source}: any of {listing(found)} could be the {role}. Choose with '
        f'--config.data.fields.{role}=COLUMN.'
      )
    if found:
      return found[0]
  if wanted:
    raise InputError(
      f'{source} has no column {wanted!r} for the {role}. Name one of these '
      f'in the config: {listing(names)}.'
    )
  return None


def find_roles(
  fields: Mapping[str, str], names: Collection[str], source: str
) -> dict[str, str]:
  """Maps each role but the image to its column. A chosen column is taken."""
  roles: dict[str, str] = {}
  for role in sorted(
    fields.keys() - {'image'}, key=lambda r: (not fields[r], r)
  ):
    free = [n for n in names if fields[role] or n not in roles.values()]
    if column := find(role, fields[role], free, source):
      roles[role] = column
  return roles


def joined(
  fields: Mapping[str, str], table: Mapping[str, np.ndarray], source: str
) -> dict[str, np.ndarray]:
  """New columns for roles such as `class+object`, which need several."""
  made = {}
  for role, wanted in fields.items():
    if '+' in wanted and wanted not in table:
      names = [find(role, part, table, source) for part in wanted.split('+')]
      cells = [as_text(table[name], name) for name in names if name]
      made[wanted] = np.array(
        list(map('/'.join, zip(*cells, strict=True))), object
      )
  return made


def as_text(values: np.ndarray, what: str) -> np.ndarray:
  """A column as strings. Whole floats lose their '.0', and NaN is empty."""
  if values.ndim > 1:
    raise InputError(
      f'{what} has shape {values.shape}: give one value per picture, such as '
      'the argmax of one-hot rows.'
    )
  distinct, index = np.unique(values, return_inverse=True)
  return np.array([_text(value) for value in distinct.tolist()], object)[index]


def as_numbers(values: np.ndarray, what: str) -> np.ndarray:
  """A column as floats. Decimal commas are read, and an empty cell is NaN."""
  if values.dtype.kind in 'biuf':
    return values.astype(float)
  cells = as_text(values, what)
  commas = [cell for cell in cells if ',' in cell]
  if commas and (
    any('.' in cell for cell in cells) or all(map(_THOUSANDS.fullmatch, commas))
  ):
    raise InputError(
      f'{what}: the comma in {commas[0]!r} could mark decimals or thousands. '
      'Save the numbers with a decimal point and no grouping.'
    )
  try:
    return np.array([float(c.replace(',', '.') or 'nan') for c in cells])
  except ValueError as error:
    raise InputError(f'{what} holds no number ({error}): correct it.') from None


def class_order(name: str) -> tuple[bool, int, str]:
  """A sort key that puts whole numbers first, by value."""
  whole = re.fullmatch(r'[+-]?[0-9]{1,100}', name)
  return not whole, int(name) if whole else 0, name


def _text(value: Any) -> str:
  if isinstance(value, bytes):
    return value.decode('utf-8', 'backslashreplace')
  if isinstance(value, float) and (value.is_integer() or value != value):
    return str(int(value)) if value == value else ''
  return str(value)
