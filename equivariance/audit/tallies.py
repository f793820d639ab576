"""Adds up errors batch by batch, and judges them."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from equivariance.audit import precision
from equivariance.audit.frames import Frame
from equivariance.audit.matrices import along, blur_matrix
from equivariance.audit.readings import Reading
from equivariance.audit.transformations import Transformation

# Outputs that vary less than this, against their size, are rounding noise.
_CONSTANT = 1e-6
# Interpolation errs in the finest detail, which a blur of this many samples
# removes. What is left of a break must exceed a share of the round trip's
# error, and the little that any sampled kernel lacks of being round.
_BLUR, _DOUBT, _ALLOWANCE = 1.5, 0.25, 0.003
_LEAST_INTERIOR = 4
_PIECE = 2**16


@dataclasses.dataclass(frozen=True)
class Measurement:
  """What `measure` found.

  Attributes:
    error: |f(T x) - T f(x)| / |T f(x)|, unsquared. For points, their root mean
      square distance as a share of the image's longer side.
    floor: the same for a round trip that moves nothing. Interpolation and
      borders alone cause about this much, so an error near it shows no fault.
    constant: whether the output ignores the input, which is equivariant and
      useless.
    interior: the error of those places of a map that no edge of the picture
      influences, or None where none is left. A vector has none.
    border: the error of all other places, or None if there are none.
    excess: the error that neither interpolation nor lost pixels explain. It is
      None where that cannot be told.
    epsilon: the spacing near 1 of the coarsest floats in use.
    deterministic: false if the same input gave two different outputs.
    where: for maps, each place's error (h, w), against the typical output.
  """

  error: float
  floor: float
  constant: bool
  _: dataclasses.KW_ONLY
  interior: float | None = dataclasses.field(default=None, compare=False)
  border: float | None = dataclasses.field(default=None, compare=False)
  excess: float | None = dataclasses.field(default=None, compare=False)
  epsilon: float = dataclasses.field(
    default=precision.FLOAT32, compare=False, repr=False
  )
  deterministic: bool = dataclasses.field(default=True, repr=False)
  where: np.ndarray | None = dataclasses.field(
    default=None, compare=False, repr=False
  )

  @property
  def tolerance(self) -> float:
    """The error that rounding may cause: 1e-4 in float32."""
    return precision.tolerance(self.epsilon)

  def breaks(self, tolerance: float | None = None) -> bool:
    """Whether the excess is over `tolerance`, or over its own."""
    limit = self.tolerance if tolerance is None else tolerance
    return self.excess is not None and not self.excess <= limit


class Tally:
  """The squared errors and sizes of one output, summed over pictures.

  Args:
    acts: the transformation.
    reading: how the output is compared.
    reach: the width of its border, in samples, if it has an interior at all.
  """

  def __init__(
    self, acts: Transformation, reading: Reading, reach: int | None = None
  ) -> None:
    self.acts, self.reading, self.reach = acts, reading, reach
    self.compared = reading.compared(acts)
    self.inner = np.zeros_like(self.compared)
    if reading.frame and acts.geometric and reach:
      self.inner = reading.frame.carried(acts, reading.after.size, reach)
      self.inner &= self.inner.sum() >= _LEAST_INTERIOR
    self.gaps, self.norms = np.zeros((2, *self.compared.shape))
    self.sums = dict.fromkeys(_SUMS, 0.0)
    self.first: np.ndarray | None = None
    self.coarse_gap, self.count = np.zeros(()), 0

  def add(self, plain: np.ndarray, moved: np.ndarray, count: int) -> None:
    """Counts one batch's output before and after the transformation."""
    wanted, actual = self.reading.pair(plain, moved, count, self.acts)
    wanted, actual = np.asarray(wanted), np.asarray(actual)
    gaps, norms = _energies(wanted, actual)
    self.gaps += gaps * self.compared
    self.norms += norms * self.compared
    if self.reading.before.kind in ('tokens', 'attention'):
      before = self.reading.before.read(plain, count)[1]
      after = self.reading.after.read(moved, count)[1]
      self.sums['other gap'] += squares(after - before)
      self.sums['other norm'] += squares(before)
    if self.acts.interpolates and self.inner.any():
      self.coarse_gap = _coarse(wanted - actual, self.inner)
      self.sums['coarse gap'] += squares(self.coarse_gap)
    if self.is_constant:
      self._add_spread(plain, count)
    self.count += count

  def add_damaged(
    self, plain: np.ndarray, damaged: np.ndarray, count: int
  ) -> None:
    """Counts the output on pictures that made a round trip."""
    frame = self.reading.frame
    maps, damaged = (
      self.reading.before.read(y, count)[0] for y in (plain, damaged)
    )
    self.sums['plain'] += squares(maps)
    self.sums['damaged input'] += squares(damaged - maps)
    if not (frame and self.acts.damage):
      return
    harmed = np.asarray(self.acts.damage(maps, frame.extent(self.acts)))
    self.sums['damaged output'] += squares(harmed - maps)
    if self.acts.interpolates and self.inner.any():
      # What interpolation does to this layer, laid where the error lies.
      foreseen = frame.follow(harmed - damaged, self.acts, self.inner[None])
      coarse = _coarse(foreseen, self.inner)
      self.sums['coarse floor'] += squares(coarse)
      self.sums['coarse product'] += float(np.vdot(coarse, self.coarse_gap))
      self.coarse_gap = np.zeros(())

  @property
  def is_constant(self) -> bool:
    return self.sums['spread'] <= _CONSTANT**2 * self.sums['spread norm']

  def _add_spread(self, plain: np.ndarray, count: int) -> None:
    """Across the pictures or, where there is but one, within it."""
    maps = self.reading.before.read(plain, count)[0]
    if self.first is None:
      self.first = np.array(maps[:1] if count > 1 else maps.flat[0])
    alone = maps.size == 1 and not self.count
    self.sums['spread'] += np.inf if alone else squares(maps - self.first)
    self.sums['spread norm'] += squares(maps)
    if not self.is_constant:
      self.first = None


_SUMS = (
  *('other gap', 'other norm', 'spread', 'spread norm', 'plain'),
  *('damaged input', 'damaged output'),
  *('coarse gap', 'coarse floor', 'coarse product'),
)


def judge(
  tallies: Sequence[Tally],
  epsilon: float,
  frames: Sequence[Frame] = (),
  inherited: float = 0.0,
) -> Measurement:
  """The measurement of one or more outputs together.

  Args:
    tallies: one for each output.
    epsilon: see `Measurement`.
    frames: those of these outputs and of all earlier layers.
    inherited: the error of the layer before.
  """
  acts = tallies[0].acts
  sums = {key: sum(t.sums[key] for t in tallies) for key in _SUMS}
  inner_gap = sum(t.gaps[t.inner].sum() for t in tallies)
  inner_norm = sum(t.norms[t.inner].sum() for t in tallies)
  outer_gap = sum(t.gaps[~t.inner].sum() for t in tallies) + sums['other gap']
  outer_norm = sum(t.norms[~t.inner].sum() for t in tallies)
  outer_norm += sums['other norm']
  error = ratio(inner_gap + outer_gap, inner_norm + outer_norm)
  damage = max(sums['damaged input'], sums['damaged output'])
  floor = ratio(damage, sums['plain'])
  has_interior = any(t.inner.any() for t in tallies)
  interior = ratio(inner_gap, inner_norm) if has_interior else None

  # What a trimmed map sees changes, unless it turns about its own centre.
  loses_view = acts.geometric and any(
    frame.trimmed and (acts.kind != 'turn' or acts.damage or any(frame.offset))
    for frame in frames
  )
  has_edges = acts.damage is not None and acts.kind != 'circular shift'
  excess: float | None
  if not np.isfinite(error) or not (loses_view or has_edges):
    excess = error - floor if np.isfinite(floor) else error
  elif interior is None:
    explained = 2 * max(floor, inherited) + _ALLOWANCE
    excess = None if loses_view else error - explained
  elif acts.interpolates:
    excess = _unforeseen(sums, inner_norm) - _ALLOWANCE
  else:
    excess = interior - floor * (not has_edges)

  maps = [t for t in tallies if t.reading.frame and t.norms.any()]
  return Measurement(
    error,
    floor,
    ratio(sums['spread'], sums['spread norm']) < _CONSTANT,
    interior=interior,
    border=ratio(outer_gap, outer_norm) if acts.geometric else None,
    excess=None if excess is None else float(np.maximum(excess, 0)),
    epsilon=epsilon,
    where=np.sqrt(maps[0].gaps / maps[0].norms.mean()) if maps else None,
  )


def _unforeseen(sums: Mapping[str, float], norm: float) -> float:
  """The coarse error, less whatever share of the round trip's it holds.

  Interpolation blurs the input, and a nonlinearity turns that into an error
  that is neither small nor fine. The round trip causes the same about twice
  over, so that error can be subtracted, and need not be allowed for.
  """
  gap, product, floor = (
    sums[f'coarse {name}'] for name in ('gap', 'product', 'floor')
  )
  share = np.clip(product / floor, 0, 1) if floor else 0
  rest = max(gap - 2 * share * product + share**2 * floor, 0)
  return ratio(rest, norm) - _DOUBT * ratio(floor, norm)


def ratio(top: float, bottom: float) -> float:
  """The ratio of two norms, from their squares. No difference gives 0."""
  return float(np.sqrt(top / bottom) if bottom else top and np.inf)


def squares(array: Any) -> float:
  array = np.atleast_1d(array)
  return float(np.vecdot(array, array).sum(dtype=float))


def _energies(wanted: np.ndarray, actual: np.ndarray) -> np.ndarray:
  """Each place's squared error and squared size, (2, h, w)."""
  count, height, width, channels = wanted.shape
  dtype = np.result_type(wanted, actual, np.float32)
  gaps, norms = sums = np.empty((2, count, height, width), dtype)
  # Pieces stay in the cache, where whole maps would cross the memory thrice.
  rows = max(_PIECE // max(width * channels, 1), 1)
  some = max(rows // height, 1)
  for first, top in itertools.product(
    range(0, count, some), range(0, height, rows)
  ):
    at = slice(first, first + some), slice(top, top + rows)
    # NumPy copies a turned view more quickly than it computes with one.
    piece = np.empty_like(actual[at], dtype)
    piece[:] = wanted[at]
    np.vecdot(piece, piece, out=norms[at])
    piece -= actual[at]
    np.vecdot(piece, piece, out=gaps[at])
  return sums.sum(1, dtype=float)


def _coarse(maps: np.ndarray, where: np.ndarray) -> np.ndarray:
  """Maps within `where`, without their finest detail, at about their norm."""
  maps = maps * where[..., None]
  for axis in 1, 2:
    maps = along(blur_matrix(maps.shape[axis], _BLUR), maps, axis)
  return 2 * maps
