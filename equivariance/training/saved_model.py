"""A trained model on disk: JSON and safetensors, in a folder that can move."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax import traverse_util

from equivariance import files
from equivariance.config import from_json
from equivariance.errors import InputError
from equivariance.method import BUILT_IN, Method, Variables, find_method
from equivariance.training import runtime
from equivariance.training.workdir import stored_form

FORMAT_VERSION = 1
_DESCRIPTION, _WEIGHTS = 'model.json', 'weights.safetensors'


def save(folder: Path, method: Method, variables: Variables) -> None:
  flat = traverse_util.flatten_dict(variables, sep='/')
  weights = {name: np.asarray(array, order='C') for name, array in flat.items()}
  files.write(folder / _WEIGHTS, safetensors.numpy.save(weights))
  # The description goes last: a folder that has one is whole.
  files.write_json(
    folder / _DESCRIPTION,
    {
      'format_version': FORMAT_VERSION,
      'config': stored_form(method.config),
      'facts': method.facts,
    },
  )


def load(
  path: str | os.PathLike[str], method: str | type[Method] | None = None
) -> Any:
  """Opens a trained model.

  Args:
    path: a run's folder, or its `model` folder.
    method: for a method from outside the package, its class, `FILE.py:Class`
      or `module:Class`. Code that a folder names is never run.

  Returns:
    The method's model, such as a `ScaleModel`.
  """
  built, variables = restore(Path(path), method)
  return built.model(variables)


def restore(
  path: Path, method: str | type[Method] | None = None
) -> tuple[Method, Variables]:
  """The method that was trained in `path`, and its variables."""
  runtime.configure()
  path = path.expanduser()
  folder = path if (path / _DESCRIPTION).exists() else path / 'model'
  if not (folder / _DESCRIPTION).exists():
    begun = (path / 'checkpoints').exists()
    remedy = 'Run its train command again' if begun else 'Give a finished run'
    raise InputError(f'{path} holds no trained model. {remedy}.')
  description = files.read_json(folder / _DESCRIPTION)
  try:
    version = description['format_version']
    if version > FORMAT_VERSION:
      raise InputError(
        f'{folder} has format {version}, and this release reads up to '
        f'{FORMAT_VERSION}: upgrade equivariance.'
      )
    config, facts = from_json(description['config']), description['facts']
    weights = safetensors.numpy.load_file(folder / _WEIGHTS)
  except (KeyError, TypeError, OSError, safetensors.SafetensorError) as error:
    raise InputError(
      f'{folder} is damaged ({error}). Restore it from a copy, or remove it '
      'and run its train command again.'
    ) from error
  if method is None and config.method not in BUILT_IN:
    raise InputError(
      f'{folder} was trained with the outside method {config.method!r}. If you '
      'trust it, pass it: eq.load(DIR, method=Class), or '
      '--method=FILE.py:Class.'
    )
  built = find_method(method or config.method)(config.lock(), facts)
  return built, traverse_util.unflatten_dict(weights, sep='/')
