"""Writes files whole or not at all, with users' text kept as text."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from equivariance.errors import InputError

_NUMBER = re.compile(r'[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?')


def write(path: Path, content: str | bytes) -> None:
  """Replaces `path` atomically, so that a crash leaves the old file."""
  path.parent.mkdir(parents=True, exist_ok=True)
  partial = path.with_name(f'.{path.name}.partial')
  if isinstance(content, str):
    # File names that are not UTF-8 reach here as surrogates.
    content = content.encode('utf-8', 'surrogateescape')
  partial.write_bytes(content)
  os.replace(partial, path)


def write_json(path: Path, value: Any) -> None:
  write(path, json.dumps(value, indent=2) + '\n')


def read_json(path: Path) -> Any:
  try:
    return json.loads(path.read_text('utf-8'))
  except ValueError as error:
    raise InputError(
      f'{path} is damaged ({error}). Restore it from a copy, or train again '
      'in a new folder.'
    ) from error


def write_csv(
  path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]
) -> None:
  """Writes cells as typed, but none that a spreadsheet would run."""
  buffer = io.StringIO()
  writer = csv.writer(buffer)
  writer.writerow(map(_inert, header))
  writer.writerows(map(_inert, row) for row in rows)
  write(path, buffer.getvalue())


def numbered_stem(index: int, name: str) -> str:
  """A file name for a picture's results. The picture's name cannot steer it."""
  return f'{index:04d}_{slug(PurePosixPath(name).stem)}'


def slug(text: str) -> str:
  return re.sub(r'\W+', '-', text)[:25]


def _inert(cell: Any) -> str:
  text = str(cell)
  formula = text.startswith(('=', '+', '-', '@', '\t', '\r'))
  return f"'{text}" if formula and not _NUMBER.fullmatch(text) else text
