"""Reads what earlier releases stored as today's format.

Version 2 adds config keys, an index of the training pictures, and `run.json`.
The weights and the checkpoints of version 1 are unchanged.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ml_collections import ConfigDict

from equivariance import files
from equivariance.config import fill_in, from_json
from equivariance.errors import InputError

FORMAT_VERSION = 2

# Keys that version 1 lacks, each with the value that describes its runs.
_ADDED = {
  'experiment': '',
  'data.fields.mask': '',
  'data.table': '',
  'data.encoding': '',
  'data.pattern': '',
  'data.variant': 'none',  # It knew no published layout.
  'data.crop': True,
  'data.coordinates': '',
  'data.pages': '',
  'data.background': '',
  'data.frame_step': 1,
}
_ADDED_BY_METHOD: dict[str, dict[str, Any]] = {
  'parts': {
    'known.pictures': (),
    'known.zoom': 1.0,
    'hourglass.stem': 0,
    'hourglass.decoder': 0,
    'hourglass.dropout': 0.2,
  },
  'views': {
    'backbone.exact': True,
    'backbone.reading': 'plain',
    'model.components': 0,
    'model.trained_descriptor': False,
    'augment.view_dropout': 0.0,
  },
  'cyclic': {'factors.periodic': (), 'factors.periods': ()},
  'qtae': {'loss.pose': 0.0},
  'scale': {
    'model.first_pool': 0,
    'model.deep': False,
    'model.whiten': 0.0,
    'model.cells': 2,
    'model.first_residual': 0,
    'augment.colour': 0.0,
    'augment.cutout': 0.0,
    'train.optimizer': 'adamw',
  },
}
# The names by which version 1 gave a column its role. An earlier one won.
_ROLE_NAMES = {
  'label': (
    *('label', 'labels', 'class', 'classname', 'category', 'identity'),
    *('target', 'targets', 'folder'),
  ),
  'group': ('group', 'object', 'instance', 'video', 'subfolder'),
}


def check_version(version: int, folder: files.Where) -> None:
  if version > FORMAT_VERSION:
    raise InputError(
      f'{folder} has format {version}, and this release reads up to '
      f'{FORMAT_VERSION}: upgrade equivariance.'
    )


def upgrade_config(stored: Mapping[str, Any]) -> ConfigDict:
  """A stored config of any version, with every key that today's code reads."""
  config = from_json(stored).lock()
  fill_in(config, _ADDED | _ADDED_BY_METHOD.get(stored['method'], {}))
  return config


def roles_in_version_1(
  fields: Mapping[str, str], columns: Iterable[str]
) -> dict[str, str]:
  """The label's and the group's columns, which version 1 did not record."""

  def plain(name: str) -> str:
    return re.sub(r'[\s_-]', '', name).casefold()

  chosen = set(map(plain, fields.values()))
  free = {plain(name): name for name in columns if plain(name) not in chosen}
  return {
    role: fields[role] or next((free[n] for n in names if n in free), 'none')
    for role, names in _ROLE_NAMES.items()
  }
