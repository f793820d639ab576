"""Times what users do with a model: its methods, and `apply`.

  python benchmarks/uses.py RUN_OR_CONFIG [KEY=VALUE ...]

A config's model is untrained. The first call includes compilation.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import timing

from equivariance.inference import saved_model
from equivariance.training import run
from equivariance.transforms import downsample

# One picture, and a count and a size that nothing was tuned to.
COUNTS, SIDE, APPLIED = (1, 300), 30, 100
# A model slower than this on one picture gets only a few.
SLOW_SECONDS, FEW = 0.06, 16


def uses(method, model, images):
  sets = np.array_split(images, -(-len(images) // 12))
  classifier = {
    'predict': lambda: model.predict(images),
    'features': lambda: model.features(images),
  }
  parts = {
    'landmarks': lambda: model.landmarks(images),
    'parts': lambda: model.parts(images),
    'transfer': lambda: model.transfer(images, images[::-1]),
  }
  if method.startswith('qtae'):
    factor = model.network.space.factors[0].name
    return {
      'transform': lambda: model.transform(images, **{factor: 20}),
      'relative_pose': lambda: model.relative_pose(images, images[::-1]),
      'sweep': lambda: model.sweep(images, factor),
    }
  return {
    'scale': classifier,
    'scale.photos': classifier,
    'scale.masks': {'segment': lambda: model.segment(images, warn=False)},
    'cyclic': {
      'encode': lambda: model.encode(images),
      'swap': lambda: model.swap(images, model.class_names[0]),
      'sample': lambda: model.sample(model.class_names[0], len(images)),
    },
    'cyclic.features': {'erase': lambda: model.erase(images)},
    'parts': parts,
    'parts.photos': parts,
    'views': {'predict, in sets of 12 views,': lambda: model.predict(sets)},
  }[method]


def budget(method, model):
  """Prediction with and without stopping early, on the run's test pictures."""
  dataset = run.load_data(method.config)
  rows = dataset.sample('test', 5000)
  sides = method.resolutions.assigned(dataset)
  images = [downsample(dataset.images[row], sides[row]) for row in rows]
  full, early = (
    timing.show(
      f'predict {len(rows)} at {c:.2f}', lambda c=c: model.predict(images, c)
    )
    for c in (1, model.confidence)
  )
  print(f'  on a budget: {full / early:.1f}x sooner')


def main(name, *changes):
  if Path(name).is_dir():
    method, variables = saved_model.restore(name)
    jax.config.update('jax_enable_compilation_cache', False)
  else:
    method = timing.setting(name, changes)[0]
    variables = jax.jit(method.init)(jax.random.key(0))
  model, kind = method.model(variables), method.config.method
  side = max(SIDE, method.picture_format(method.config).size[0] + 2)
  images = np.random.default_rng(0).integers(
    256, size=(max(COUNTS), side, side, 1), dtype='u1'
  )
  for count in COUNTS:
    for label, use in uses(kind, model, images[:count]).items():
      taken = timing.show(f'{label} of {len(images[:count])}', use, repeats=2)
    images = images[:FEW] if count == 1 and taken > SLOW_SECONDS else images
  if kind == 'scale' and model.confidence < 1:
    budget(method, model)
  print(f'  peak memory: {timing.peak_gigabytes():.2f} GB')
  with tempfile.TemporaryDirectory() as scratch:
    saved_model.save(Path(scratch), method, variables)
    np.savez(source := Path(scratch, 'images.npz'), image=images[:APPLIED])
    flags = f'--workdir={scratch}', f'--input={source}', f'--output={scratch}'
    command = [sys.executable, '-m', 'equivariance.main', 'apply', *flags]
    timing.show(
      f'apply to {len(images[:APPLIED])}, whole command',
      lambda: subprocess.check_output(command) and 0,
      1,
    )


if __name__ == '__main__':
  main(*sys.argv[1:])
