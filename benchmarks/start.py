"""Times --help, and the wait for a run's first step with a cold and warm cache.

python benchmarks/start.py quickstart [KEY=VALUE ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import timing

COMMAND = sys.executable, '-m', 'equivariance.main'


def first_step(name, changes, workdir, cache):
  """Seconds from the command's start until its first step is in the log."""
  flags = [f'--config.{change}' for change in (*changes, 'train.log_every=1')]
  log, start = workdir / 'metrics.jsonl', time.perf_counter()
  with subprocess.Popen(
    [*COMMAND, 'train', f'--config={name}', f'--workdir={workdir}', *flags],
    env=os.environ | {'XDG_CACHE_HOME': str(cache)},
    stderr=subprocess.DEVNULL,
  ) as process:
    while not (log.exists() and log.stat().st_size):
      if process.poll() is not None:
        sys.exit(f'{name} did not train.')
      time.sleep(0.02)
    process.kill()
    return time.perf_counter() - start


def main(name, *changes):
  for label, command in (
    ('--help', [*COMMAND, '--help']),
    ('import flax', [sys.executable, '-c', 'import flax']),
  ):
    timing.show(label, lambda c=command: subprocess.check_output(c) and 0)
  with tempfile.TemporaryDirectory() as scratch:
    for state in ('cold', 'warm'):
      taken = first_step(
        name, changes, Path(scratch, state), Path(scratch, 'c')
      )
      print(f'  first step, cache {state}: {taken:.1f} s', flush=True)


if __name__ == '__main__':
  main(*sys.argv[1:])
