"""The one exception that is the user's to fix."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
  """Bad input. The message names the file or field, the cause and the remedy.

  The command line prints it without a traceback.
  """


def listing(names: Iterable[object], most: int = 12) -> str:
  """Joins `names` for a message, and counts those past the first `most`."""
  texts = [str(name) for name in names]
  rest = f' and {len(texts) - most} more' if len(texts) > most else ''
  return (', '.join(texts[:most]) or 'none') + rest


def nearest(name: str, known: Iterable[str]) -> str:
  """The known name that `name` most likely is a misspelling of."""
  return difflib.get_close_matches(name, list(known), n=1, cutoff=0)[0]
