"""Image representations that follow a transformation, or ignore it.

  equivariance train    --config=NAME --workdir=DIR [--config.KEY=VALUE ...]
  equivariance evaluate --workdir=DIR [--config.data.source=PATH] [--output=DIR]
  equivariance apply    --workdir=DIR --input=PATH --output=DIR
  equivariance inspect  --config=NAME [--config.data.source=PATH] [--output=DIR]

To begin: equivariance train --config=quickstart --workdir=runs/quickstart
"""

# Each verb imports what it needs, so that --help and mistakes answer at once.

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from absl import app, flags, logging

from equivariance.errors import InputError, listing, nearest

if TYPE_CHECKING:
  from ml_collections import ConfigDict

FLAGS = flags.FLAGS
flags.DEFINE_string('config', None, "A shipped config's name, or a .py file.")
flags.DEFINE_string('workdir', None, "The run's folder.")
flags.DEFINE_string('input', None, 'A picture, or any source of pictures.')
flags.DEFINE_string('output', None, 'The folder to write to.')
flags.DEFINE_string(
  'method', None, 'FILE.py:Class, for a run of your own method.'
)

Changes = Mapping[str, str]


def train(changes: Changes) -> None:
  config = _config(changes)
  from equivariance.training.run import train_and_evaluate

  workdir = Path(FLAGS.workdir).expanduser()
  _show(train_and_evaluate(config, workdir), workdir)


def evaluate(changes: Changes) -> None:
  from equivariance.training import use

  workdir = Path(FLAGS.workdir).expanduser()
  _show(*use.evaluate(workdir, changes, _output(), FLAGS.method))


def apply(changes: Changes) -> None:
  from equivariance.training import use

  workdir, output = (
    Path(p).expanduser() for p in (FLAGS.workdir, FLAGS.output)
  )
  count = use.apply(workdir, FLAGS.input, output, changes, FLAGS.method)
  print(f'Pictures done: {count:,}. The results are in {output}.')


def inspect(changes: Changes) -> None:
  config = _config(changes)
  from equivariance.training import inspection

  inspection.inspect(config, _output() or Path(tempfile.mkdtemp('-inspect')))


# Each verb, the flags that it needs, and those that it also takes.
VERBS = {
  'train': (train, ('config', 'workdir'), ()),
  'evaluate': (evaluate, ('workdir',), ('output', 'method')),
  'apply': (apply, ('workdir', 'input', 'output'), ('method',)),
  'inspect': (inspect, ('config',), ('output',)),
}


def main(arguments: list[str]) -> None:
  # absl would print every library's progress notes.
  if not FLAGS['verbosity'].present:
    logging.set_verbosity(logging.ERROR)
  try:
    words, changes = _split(arguments[1:])
    if len(words) != 1 or words[0] not in VERBS:
      raise InputError(
        f'Give one verb: {listing(VERBS)}. Found: {listing(words)}. See --help.'
      )
    verb, needed, optional = VERBS[words[0]]
    for name in ('config', 'workdir', 'input', 'output', 'method'):
      if name in needed and not FLAGS[name].value:
        raise InputError(f'{words[0]} needs --{name}. See --help.')
      if name not in needed + optional and FLAGS[name].value:
        raise InputError(f'{words[0]} takes no --{name}. See --help.')
    verb(changes)
  except (InputError, OSError) as error:
    sys.exit(f'error: {error}')
  except KeyboardInterrupt:
    print('\nInterrupted. The same command resumes a run.', file=sys.stderr)
    sys.exit(130)


def run() -> None:
  """The console script."""
  # absl's --help describes the __main__ module, which a console script is not.
  if {'--help', '-h'} & set(sys.argv) or len(sys.argv) == 1:
    print(__doc__, FLAGS.module_help(__name__).split(':', 1)[1], sep='')
    return
  app.run(main, flags_parser=_parse_flags)


def _parse_flags(arguments: list[str]) -> list[str]:
  try:
    return FLAGS(arguments, known_only=True)
  except flags.Error as error:
    sys.exit(f'error: {error}. See --help.')


def _split(arguments: list[str]) -> tuple[list[str], Changes]:
  """Parts what absl left into plain words and --config.KEY=VALUE changes."""
  words, changes = [], {}
  while arguments:
    argument, *arguments = arguments
    flag, equals, value = argument.partition('=')
    if not flag.startswith('-'):
      words.append(argument)
    elif not flag.startswith('--config.'):
      known = ('config', 'workdir', 'input', 'output', 'method')
      name = flag.lstrip('-')
      guess = f'config.{name}' if '.' in name else nearest(name, known)
      raise InputError(f'There is no flag {flag}. Did you mean --{guess}?')
    else:
      if not equals:
        follows = arguments and not arguments[0].startswith('--')
        value = arguments.pop(0) if follows else 'true'
      changes[flag.removeprefix('--config.')] = value
  return words, changes


def _config(changes: Changes) -> 'ConfigDict':
  from equivariance.config import get_config, override

  config = get_config(FLAGS.config)
  override(config, changes)
  return config


def _output() -> Path | None:
  return Path(FLAGS.output).expanduser() if FLAGS.output else None


def _show(results: Mapping[str, float], folder: Path) -> None:
  width = max(map(len, results))
  for name, value in results.items():
    print(f'{name:<{width}}  {value:.5g}')
  print(f'Report: {folder / "report.html"}')


if __name__ == '__main__':
  run()
