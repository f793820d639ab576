"""Times what users do with a trained run: its methods, and `apply`.

  python benchmarks/uses.py DIR [DIR ...]

The first call includes compilation, with the compilation cache off.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import timing

from equivariance.training import saved_model

# One picture, and a count and a size that nothing was tuned to.
COUNTS, SIDE, APPLIED = (1, 1000), 30, 100


def uses(method, model, images):
  if method == 'scale':
    return {
      'predict': lambda: model.predict(images),
      'features': lambda: model.features(images),
    }
  if method == 'qtae':
    name = next(iter(model.factors))
    return {
      'transform': lambda: model.transform(images, **{name: 1}),
      'relative_pose': lambda: model.relative_pose(images, images[::-1]),
      'sweep': lambda: model.sweep(images, name),
    }
  label = model.class_names[0]
  return {
    'encode': lambda: model.encode(images),
    'swap': lambda: model.swap(images, label),
    'sample': lambda: model.sample(label, len(images)),
  }


def main(workdir):
  method, variables = saved_model.restore(Path(workdir))
  jax.config.update('jax_enable_compilation_cache', False)
  model = method.model(variables)
  images = np.random.default_rng(0).integers(
    256, size=(max(COUNTS), SIDE, SIDE, 1), dtype='u1'
  )
  print(workdir)
  for count in COUNTS:
    for name, use in uses(method.config.method, model, images[:count]).items():
      first, steady = timing.seconds(use, repeats=3)
      print(f'  {name} of {count}: {steady * 1e3:.1f} ms (first {first:.1f} s)')
  with tempfile.TemporaryDirectory() as scratch:
    np.savez(source := Path(scratch, 'images.npz'), image=images[:APPLIED])
    flags = f'--workdir={workdir}', f'--input={source}', f'--output={scratch}'
    start = time.perf_counter()
    command = [sys.executable, '-m', 'equivariance.main', 'apply', *flags]
    subprocess.run(command, check=True, capture_output=True)
  print(
    f'  apply to {APPLIED}, whole command: {time.perf_counter() - start:.1f} s'
  )
  print(f'  peak memory so far: {timing.peak_gigabytes():.2f} GB')


if __name__ == '__main__':
  for folder in sys.argv[1:]:
    main(folder)
