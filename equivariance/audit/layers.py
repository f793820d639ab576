"""The error after each layer of a model."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from equivariance.audit import adapters, causes, precision, readings
from equivariance.audit.batches import batches
from equivariance.audit.expectations import Function
from equivariance.audit.frames import Frame
from equivariance.audit.measures import NOT_DETERMINISTIC, is_repeated
from equivariance.audit.tallies import Measurement, Tally, judge
from equivariance.audit.transformations import Transformation, as_transformation
from equivariance.errors import InputError, listing

# Each layer's array, or None where it is that of the layer before.
type Outputs = dict[str, Any]


class NoLayers(InputError):
  """The model shows no layer that can be compared."""


class _Enough(Exception):
  """Ends a pass whose later layers are not needed."""


class Profile(dict[str, Measurement]):
  """A `Measurement` for each layer, by its name. `print` gives a summary.

  Attributes:
    diagnosis: of the first layer that breaks, or None.
    skipped: the layers whose outputs could not be read as maps, tokens or
      vectors.
    no_interior: the first layer with maps that the edges reach everywhere.
  """

  def __init__(self) -> None:
    self.diagnosis: causes.Diagnosis | None = None
    self.skipped: list[str] = []
    self.no_interior: str | None = None

  def __str__(self) -> str:
    words = [str(self.diagnosis or 'No layer breaks the symmetry.')]
    if self.no_interior:
      words.append(f'No interior is left at {self.no_interior}.')
    if unsure := [name for name, m in self.items() if m.excess is None]:
      words.append(
        'These layers cannot be judged, since what they see has changed: '
        f'{listing(unsure, 3)}.'
      )
    if self.skipped:
      words.append(f'These were not compared: {listing(self.skipped, 3)}.')
    return ' '.join(words)


def layer_profile(
  f: Any,
  x: Any,
  transformation: Transformation | Function,
  batch_size: int | None = None,
) -> Profile:
  """`measure` for each module that `f` calls, in order of finishing.

  Maps, spectra, tokens and attention should follow as images do, and vectors
  should stay. The model needs no change. One that is not deterministic is
  refused.

  Args:
    f: a module of NNX, Equinox or PyTorch, or a function that calls modules or
      `mark`, such as `lambda x: module.apply(variables, x)`.
    x: images (N, H, W, C), or an iterator of such batches, all of one size.
    transformation: see `measure`.
    batch_size: how many pictures' layers are held at once. By default they have
      as many pixels as four pictures of 224.

  Examples:
    >>> import flax.linen as nn
    >>> import jax
    >>> from equivariance.audit import shift
    >>> net = nn.Sequential([nn.Conv(2, (3, 3), s, 'CIRCULAR') for s in (1, 2)])
    >>> x = np.random.default_rng(0).random((2, 8, 8, 1))
    >>> variables = net.init(jax.random.key(0), x)
    >>> profile = layer_profile(lambda x: net.apply(variables, x), x, shift(1))
    >>> first_break(profile), profile.diagnosis.cause
    ('layers_1', 'stride')
  """
  return layer_profiles(f, x, [transformation], batch_size)[0]


def layer_profiles(
  f: Any,
  x: Any,
  transformations: Sequence[Transformation | Function],
  batch_size: int | None = None,
) -> list[Profile]:
  """`layer_profile` for several transformations, which share the plain pass."""
  model = adapters.adapt(f)
  runs = [_Run(model, as_transformation(t)) for t in transformations]
  first = None
  for images in batches(x, batch_size, *(run.acts for run in runs)):
    if first is not None and images.shape[1:] != first.shape[1:]:
      raise InputError(
        f'The batches have shapes {first.shape} and {images.shape}: bring all '
        'pictures to one size.'
      )
    if first is not None and _add_in_one_pass(model, images, runs):
      continue
    plain, poked = _outputs(model, images), None
    if first is None:
      first = images
      _require_determinism(model, images, plain)
      if any(run.acts.geometric for run in runs):
        poked = _outputs(model, readings.poke(images))
    for run in runs:
      run.add(images, plain, poked or {})
    del plain, poked  # Or two batches' layers would be held at once.
  assert first is not None
  profiles = [run.profile(first) for run in runs]
  _diagnose(model, first, runs, profiles)
  return profiles


def first_break(
  profile: Mapping[str, Measurement], tolerance: float | None = None
) -> str | None:
  """The first layer whose `excess` error is over `tolerance`.

  By default that follows the precision in use, and is 1e-4 in float32.
  """
  return next((n for n, m in profile.items() if m.breaks(tolerance)), None)


@dataclasses.dataclass
class _Run:
  """The tallies of all layers under one transformation."""

  model: adapters.Model
  acts: Transformation
  # None for a layer that is not compared.
  tallies: dict[str, Tally | None] = dataclasses.field(default_factory=dict)

  def versions(self, images: np.ndarray) -> list[np.ndarray]:
    """The pictures moved, and then after a round trip if that harms them."""
    damage = self.acts.damage
    harmed = [damage(images, images.shape[1:3])] if damage else []
    return [np.asarray(x) for x in (self.acts(images), *harmed)]

  def add(self, images: np.ndarray, plain: Outputs, poked: Outputs) -> None:
    (moved, *harmed), count = self.versions(images), len(images)
    reader = readings.Reader(
      self.acts, count, images.shape[1:3], moved.shape[1:3]
    )
    tolerance = precision.tolerance(self.model.epsilon(images))
    starts = not self.tallies

    def start(name: str, y: Any, channels_first: bool) -> Tally | None:
      if name not in plain or (plain[name] is None) != (y is None):
        return None
      if y is None:
        return next(reversed(self.tallies.values()), None)
      before, probe = plain[name], poked.get(name)
      reading = reader.read(
        before, y, probe, channels_first=channels_first, tolerance=tolerance
      )
      if reading is None:
        return None
      reach = readings.reach(reading, before, probe, count, self.acts)
      return Tally(self.acts, reading, reach)

    def compare(name: str, y: Any, channels_first: bool) -> None:
      if starts:
        self.tallies[name] = start(name, y, channels_first)
      if (tally := self.tallies.get(name)) and y is not None:
        tally.add(plain[name], y, count)

    def compare_damaged(name: str, y: Any, _: bool) -> None:
      if (tally := self.tallies.get(name)) and y is not None:
        tally.add_damaged(plain[name], y, count)

    self.model.record(moved, compare)
    if not any(self.tallies.values()):
      raise NoLayers(
        'The function calls no module of Linen, NNX or PyTorch that returns '
        'maps, tokens or vectors. Give one such as lambda x: '
        'module.apply(variables, x), or name layers with audit.mark.'
      )
    for damaged in harmed:
      self.model.record(damaged, compare_damaged)

  def profile(self, images: np.ndarray) -> Profile:
    profile, inherited, last = Profile(), 0.0, None
    frames: list[Frame] = []
    for name, tally in self.tallies.items():
      if tally is None:
        profile.skipped.append(name)
        continue
      frame = tally.reading.frame
      frames += [frame] if frame and frame not in frames else []
      if tally is not last:  # Else it is the same output under another name.
        found = judge([tally], self.model.epsilon(images), frames, inherited)
      profile[name], inherited, last = found, found.error, tally
      if frame and self.acts.geometric and found.interior is None:
        profile.no_interior = profile.no_interior or name
    return profile


def _add_in_one_pass(
  model: adapters.Model, images: np.ndarray, runs: Sequence[_Run]
) -> bool:
  """Puts each picture in one batch with its versions, if they fit in one.

  A layer is then compared while it is in the cache, and is never copied. That
  gains nothing in a compiled model, which returns all its layers together.
  """
  if model.traceable:
    return False
  each = [run.versions(images) for run in runs]
  every = [images, *itertools.chain(*each)]
  count = len(images) // len(every)
  if not count or any(x.shape != images.shape for x in every):
    return False

  def compare(count: int, name: str, y: Any, _: bool) -> None:
    start = 1
    for run, own in zip(runs, each, strict=True):
      if (tally := run.tallies.get(name)) and y is not None:
        parts = np.split(y, len(every), tally.reading.before.batch_axis)
        tally.add(parts[0], parts[start], count)
        for damaged in parts[start + 1 : start + len(own)]:
          tally.add_damaged(parts[0], damaged, count)
      start += len(own)

  for top in range(0, len(images), count):
    some = [x[top : top + count] for x in every]
    model.record(np.concatenate(some), functools.partial(compare, len(some[0])))
  return True


def _outputs(model: adapters.Model, images: np.ndarray) -> Outputs:
  outputs: Outputs = {}

  def keep(name: str, y: np.ndarray | None, _: bool) -> None:
    # A later layer may overwrite it in place, unless it is JAX's.
    outputs[name] = y.copy('K') if y is not None and y.flags.writeable else y

  model.record(images, keep)
  return outputs


def _require_determinism(
  model: adapters.Model, images: np.ndarray, plain: Outputs
) -> None:
  """The pictures swap places, which also exposes noise from a fixed key."""
  count, epsilon = len(images), model.epsilon(images)

  def check(name: str, y: np.ndarray | None, _: bool) -> None:
    before = plain.get(name)
    if y is None or before is None or before.shape != y.shape or y.ndim < 2:
      return
    axes = [axis for axis in (0, 1) if y.shape[axis : axis + 1] == (count,)]
    swapped = (np.flip(before, axis) for axis in axes[: 1 + (y.ndim == 3)])
    # A table of weights may happen to have as many rows, and stays as it is.
    same = (
      np.array_equal(b, y) or is_repeated(b, y, epsilon)
      for b in (*swapped, before)
    )
    if 0 in axes and not any(same):
      raise InputError(NOT_DETERMINISTIC.format(f', first at {name}'))

  model.record(images[::-1].copy(), check)


def _diagnose(
  model: adapters.Model,
  images: np.ndarray,
  runs: Sequence[_Run],
  profiles: Sequence[Profile],
) -> None:
  """Gives each profile its diagnosis, from one pass over blank pictures."""
  broken = [first_break(profile) for profile in profiles]
  if not any(broken):
    return
  blanks: dict[str, Any] = {}

  def keep(name: str, y: np.ndarray | None, _: bool) -> None:
    if name in broken:
      blanks[name] = np.array(y)
    if blanks.keys() >= set(filter(None, broken)):
      raise _Enough

  with contextlib.suppress(_Enough):
    model.record(np.full_like(images, images.mean()), keep)
  for name, run, profile in zip(broken, runs, profiles, strict=True):
    earlier = None
    for layer, tally in run.tallies.items() if name else ():
      if tally and layer == name:
        blank = tally.reading.before.read(blanks[name], len(images))[0]
        profile.diagnosis = causes.diagnose(
          name, profile[name], tally, earlier, blank
        )
      earlier = tally if tally and tally.reading.frame else earlier
