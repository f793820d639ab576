"""Figures of the audit. All but the last need PyTorch.

python benchmarks/audits.py table PHOTOS [PICTURES]  six pretrained models
python benchmarks/audits.py speed PHOTOS [PICTURES]  against forward hooks
python benchmarks/audits.py memory PHOTOS [PICTURES]
python benchmarks/audits.py strides PHOTOS [PICTURES]  Polyphase and BlurPool
"""

import functools
import sys
import time

import flax.linen as nn
import jax
import numpy as np
import timing

import equivariance as eq
from equivariance import audit, repair
from equivariance.commands import _audit_model, _models

RESNET50 = 'timm/resnet50.a1_in1k'
MODELS = (
  'timm/resnet18.a1_in1k',
  RESNET50,
  'timm/mobilenetv3_large_100.ra_in1k',
  'timm/efficientnet_b0.ra_in1k',
  'timm/convnext_atto.d2_in1k',
  'timm/deit_tiny_patch16_224.fb_in1k',
)
CHANGES = 'shift:1', 'quarter_turns:1', 'zoom:1.25'


def photographs(source, count, side=224):
  config = eq.default_config('')
  config.data.source, config.data.memory_mb = source, 256
  form = eq.PictureFormat((side, side))
  dataset = eq.data.load(config.data, form, channels=3, purpose='apply')
  return dataset.images[dataset.sample('test', int(count))]


def table(source, count=64):
  print('| Model |', ' | '.join(CHANGES), '|\n|---|---|---|---|')
  for name in MODELS:
    found = _audit_model.findings(
      name, source, {}, transformations=CHANGES, pictures=int(count), profiled=4
    )
    cells = [
      f'{kind.consistency.worst.changed:.0%} at `{fault.layer}`, {fault.cause}'
      for kind in found.families
      for fault in [kind.profile.diagnosis]
    ]
    print(f'| `{name.removeprefix("timm/")}` |', ' | '.join(cells), '|')


def with_hooks(network, images, turn, layout):
  """The profile as one would write it in PyTorch: two passes and two hooks."""
  import torch

  def move(y):
    if y.ndim != 4:
      return y
    if turn:
      return y.rot90(1, (2, 3))
    step = y.shape[3] / images.shape[2]
    down, across = torch.fft.fftfreq(y.shape[2]), torch.fft.rfftfreq(y.shape[3])
    phase = torch.exp(-2j * torch.pi * step * (down[:, None] + across))
    return torch.fft.irfft2(torch.fft.rfft2(y) * phase, y.shape[2:])

  def keep(module, _, y):
    kept.append(y.clone())

  def compare(module, _, y):
    wanted = move(kept.pop(0))
    sums[module] += torch.stack([(y - wanted).norm(), wanted.norm()]) ** 2

  sums, kept = {m: torch.zeros(2) for m in network.modules()}, []
  x = torch.from_numpy(images).movedim(-1, 1) / 255
  for hook, version in (keep, x), (compare, move(x)):
    handles = [module.register_forward_hook(hook) for module in sums]
    with torch.no_grad():
      network(version.contiguous(memory_format=layout))
    for handle in handles:
      handle.remove()
  return sums[network].numpy()


def speed(source, count=200):
  """The two take turns at each batch, so that a busy machine slows both."""
  import torch

  network = _models.open_model(RESNET50).model
  images = photographs(source, count)

  def timed(run, *arguments):
    start = time.process_time()
    return run(*arguments), time.process_time() - start

  def batches(hooks, found):
    for batch in np.split(images, len(images) // 4):
      found.append(timed(hooks, batch))
      yield batch

  for turn, change in enumerate([audit.shift(1, 1), audit.quarter_turns()]):
    hooks = [
      functools.partial(with_hooks, network, turn=turn, layout=layout)
      for layout in (torch.contiguous_format, torch.channels_last)
    ]
    # The first round warms PyTorch up, and the second picks the hooks' layout.
    for _ in range(2):
      quicker = min(hooks, key=lambda run: timed(run, images[:4])[1])
    found = []
    stream = batches(quicker, found)
    profile, both = timed(audit.layer_profile, network, stream, change)
    (gap, norm), theirs = map(sum, zip(*found, strict=True))
    print(
      f'{change.name}: {both - theirs:.1f} CPU s against {theirs:.1f}, errors '
      f'{profile["ResNet"].error:.4f} and {np.sqrt(gap / norm):.4f}'
    )


def memory(source, count=1000):
  network, images = (
    _models.open_model(RESNET50).model,
    photographs(source, count),
  )
  print(audit.layer_profile(network, images, audit.shift(1, 1)))
  print(f'{len(images)} pictures: {timing.peak_gigabytes():.2f} GB at the peak')


class Strided(nn.Module):
  """Three residual blocks with circular padding, each halved by `halve`."""

  halve: functools.partial

  @nn.compact
  def __call__(self, x):
    x = 4 * x - 2
    for width in 16, 32, 64:
      y = nn.relu(nn.Conv(width, (3, 3), padding='CIRCULAR')(x))
      x = nn.relu(self.halve(y, y) + nn.Dense(width)(self.halve(x, y)))
    return nn.Dense(10)(x.mean((1, 2)))


def strides(source, count=500):
  images = photographs(source, count, 32) / np.float32(255)
  shifts = [audit.shift(x, y) for x, y in np.ndindex(8, 8) if x or y]
  for name, halve in {
    'A plain stride': lambda x, _: x[:, ::2, ::2],
    'BlurPool': lambda x, _: repair.blur_pool(x, padding='circular'),
    'Polyphase': lambda x, like: repair.polyphase(x, like=like),
  }.items():
    network = Strided(functools.partial(halve))
    variables = jax.jit(network.init)(jax.random.key(0), images[:1])
    f = jax.jit(functools.partial(network.apply, variables))
    # Untrained, it would give all pictures one class, and so never change it.
    mean = np.asarray(f(images)).mean(0)
    found = audit.consistency(
      lambda x, f=f, mean=mean: f(x) - mean, images, shifts, None, 'auto', 500
    )
    worst, classes = found.worst, len(set(found.original.answers))
    print(
      f'{name}: {worst.changed:.1%} change, error {worst.error.value:.2g}, '
      f'{classes} classes in use'
    )


if __name__ == '__main__':
  timing.configure()
  sys.stdout.reconfigure(line_buffering=True)
  {f.__name__: f for f in (table, speed, memory, strides)}[sys.argv[1]](
    *sys.argv[2:]
  )
