"""Runs a command, and writes the seconds of each of its stages as JSON.

  python benchmarks/stages.py FILE VERB [FLAG ...]

Each moment of the main thread counts once, for the innermost stage. So what is
imported while the step compiles is under imports.
"""

import collections
import functools
import importlib.machinery
import json
import sys
import threading
import time
from pathlib import Path

STAGES = ('imports', 'reading', 'compiling', 'steps', 'scoring', 'report')
# By module, the functions that make up a stage.
FUNCTIONS = {
  'equivariance.data.loading': {'load': 'reading'},
  'equivariance.inference.saved_model': {'read': 'reading'},
  'equivariance.training.loop': {'train': 'steps'},
  'equivariance.report.pages': {'render': 'report'},
}
# Likewise for the methods of any class in these modules.
METHODS = {
  'method': {
    'examples': 'reading',
    'evaluate': 'scoring',
    'finish': 'scoring',
    'apply': 'scoring',
    'figures': 'report',
  },
  'step': {'compile': 'compiling'},
}
spans = []


def note(stage, start, end):
  if threading.current_thread() is threading.main_thread():
    spans.append((start, end, stage))


def note_compiling(event, start, end, **_):
  if '/compile/' in event:
    note('compiling', start, end)


def timed(function, stage):
  @functools.wraps(function)
  def call(*arguments, **keywords):
    start = time.time()
    try:
      return function(*arguments, **keywords)
    finally:
      note(stage, start, time.time())

  return call


def watch(module):
  """Times what `module` holds, which has just been imported."""
  name = module.__name__
  for function, stage in FUNCTIONS.get(name, {}).items():
    setattr(module, function, timed(getattr(module, function), stage))
  if name == 'jax':
    module.monitoring.register_event_time_span_listener(note_compiling)
  if name.startswith('equivariance.'):
    for kind in vars(module).values():
      if isinstance(kind, type) and kind.__module__ == name:
        for method, stage in METHODS.get(name.split('.')[-1], {}).items():
          if hasattr(kind, method):
            setattr(kind, method, timed(getattr(kind, method), stage))


def totals():
  found, open_spans = collections.Counter(), []
  for start, end, stage in sorted(spans, key=lambda s: (s[0], -s[1])):
    while open_spans and open_spans[-1][0] <= start:
      open_spans.pop()
    found[stage] += end - start
    if open_spans:
      found[open_spans[-1][1]] -= end - start
    open_spans.append((end, stage))
  return {stage: found[stage] for stage in STAGES}


def main():
  loader = importlib.machinery.SourceFileLoader
  execute = timed(loader.exec_module, 'imports')
  loader.exec_module = lambda self, module: (
    execute(self, module) or watch(module)
  )
  file = Path(sys.argv.pop(1))
  try:
    importlib.import_module('equivariance.main').run()
  finally:
    file.write_text(json.dumps(totals()))


if __name__ == '__main__':
  main()
