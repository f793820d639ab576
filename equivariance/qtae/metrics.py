"""Scores a transforming auto-encoder on pairs of unseen instances."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equivariance import audit, data
from equivariance.evaluators import reconstruction, verdict
from equivariance.method import Variables
from equivariance.networks.batching import map_batches
from equivariance.networks.programs import Program
from equivariance.networks.variables import bind
from equivariance.qtae import pairs, symmetry
from equivariance.qtae.factors import Factor
from equivariance.qtae.predictor import QtaeModel

# A small split is gone through several times, each with new partners and poses.
_LEAST_PAIRS, _PAIRS_AT_ONCE = 2000, 1024
# In bins. Poses closer than this are the same.
_ROUNDING = 1e-4
# An embedding that varies by less than this share of its norm is flat.
_FLAT = 1e-4


def score(
  model: QtaeModel,
  dataset: data.Dataset,
  partners: pairs.Partners,
  held_out: pairs.HoldOut,
  tokens: Callable[[np.ndarray], np.ndarray] | None = None,
) -> dict[str, float]:
  """Each picture starts equally many pairs, which no seed of a run changes.

  Of a larger validation split, the same `_LEAST_PAIRS` pictures start one.
  `tokens` gives a backbone's for some rows, if the model reads those too.
  """
  first = np.tile(partners.rows, -(-_LEAST_PAIRS // len(partners.rows)))
  if dataset.split[first[0]] == 'val' and len(partners.rows) > _LEAST_PAIRS:
    first = np.sort(np.random.default_rng(0).permutation(first)[:_LEAST_PAIRS])
  rows = partners(first, np.random.default_rng(0))
  factors = model.network.space.factors
  draw = functools.partial(_draw_pairs, factors)
  read = functools.partial(_read_pairs, model.network, model.variables)

  def score_some(numbers: np.ndarray) -> dict[str, np.ndarray]:
    given = dataset.floats(rows[numbers]), partners.poses[rows[numbers]]
    poses, start, target = map_batches(draw, *given, numbers, sizes=(64,))
    change = poses[:, 1] - poses[:, 0]
    seen = [
      (images,) if tokens is None else (images, tokens(own))
      for images, own in (
        (start, rows[numbers, 0]),
        (target, rows[numbers, -1]),
      )
    ]
    found = map_batches(read, *seen, change, sizes=(64,))
    drawn = found.pop('drawn')
    scores = reconstruction.score_images(lambda _: drawn, start, target)
    return {'poses': poses, 'change': change, **scores, **found}

  starts = range(_PAIRS_AT_ONCE, len(rows), _PAIRS_AT_ONCE)
  parts = map(score_some, np.split(np.arange(len(rows)), starts))
  found = jax.tree.map(lambda *part: np.concatenate(part), *parts)
  changed = (_distance(factors, found['change']) > _ROUNDING).any(1)
  found = {name: values[changed] for name, values in found.items()}

  results = reconstruction.summarise(found, dataset.groups()[first[changed]])
  results |= pose_scores(factors, found['estimate'], found['change'])
  results |= _turn_scores(factors, found, first[changed], dataset, partners)
  flat = audit.relative_norm(found['variation'], found['norm']) < _FLAT
  results |= {
    # No shift changes a flat embedding, so its plain error is 0.
    'equivariance_error_calibrated': (
      1.0 if flat else audit.relative_norm(found['gap'], found['variation'])
    ),
    'equivariance_error': audit.relative_norm(found['gap'], found['norm']),
    'embedding_size': found['size'][0],
  }
  if held_out:
    start, target = np.asarray(held_out(found['poses'])).T
    for name, chosen in ('trained', ~start & ~target), ('held_out', target):
      if chosen.any():
        results[f'psnr_{name}'] = found['psnr'][chosen].mean()
  return {name: float(value) for name, value in results.items()}


def pose_scores(
  factors: Sequence[Factor], estimate: np.ndarray, change: np.ndarray
) -> dict[str, float]:
  """How often `estimate` (N, factors) is within a bin of `change`, and chance.

  A category must be the right one. Chance is what the best constant answer
  scores. The keys without a factor's name are the rotation's, or else the first
  periodic factor's, or else the first's.
  """
  categorical = np.array([factor.kind == 'categorical' for factor in factors])
  estimate = np.where(categorical, estimate.round(), estimate)
  tolerances = np.where(categorical, 0, 1)
  right = (_distance(factors, estimate - change) <= tolerances).mean(0)
  scores = {
    'pose_accuracy': right.tolist(),
    'pose_accuracy_chance': list(
      map(_best_constant, factors, change.T, tolerances)
    ),
  }
  main = _main_factor(factors)
  results = {key: each[main] for key, each in scores.items()}
  if len(factors) > 1:
    for index, factor in enumerate(factors):
      results |= {f'{k}/{factor.name}': v[index] for k, v in scores.items()}
  return results


def pose_in_words(results: Mapping[str, float]) -> str:
  name = 'turn_accuracy' if 'turn_accuracy' in results else 'pose_accuracy'
  if f'{name}_chance' not in results:
    return ''
  return (
    f'Its {name} is {results[name]:.3f}, where a constant answer scores '
    f'{results[f"{name}_chance"]:.3f}.'
  )


def _main_factor(factors: Sequence[Factor]) -> int:
  main = min(
    factors, key=lambda f: (f.name != 'rotation', f.kind != 'periodic')
  )
  return factors.index(main)


def _turn_scores(
  factors: Sequence[Factor],
  found: Mapping[str, np.ndarray],
  first: np.ndarray,
  dataset: data.Dataset,
  partners: pairs.Partners,
) -> dict[str, float]:
  """For a periodic column, the share of turns read to a sixteenth of a circle.

  Where it is the only column, symmetric objects are also scored apart.
  """
  index = _main_factor(factors)
  factor, change = factors[index], found['change'][:, index]
  if factor.warp or factor.kind != 'periodic':
    return {}
  near = symmetry.NEAR * factor.bins
  right = factor.distance(found['estimate'][:, index] - change) <= near
  results = {
    'turn_accuracy': float(right.mean()),
    'turn_accuracy_stderr': verdict.standard_error(
      right, dataset.groups()[first]
    ),
    'turn_accuracy_chance': _best_constant(factor, change, near),
  }
  if np.isinf(results['turn_accuracy_stderr']):
    del results['turn_accuracy_stderr']
  if partners.poses.shape[1] > 1:
    return results
  marks = symmetry.symmetric_rows(
    dataset, partners.rows, partners.instances, partners.poses[:, 0], factor
  )[first]
  results['symmetric_share'] = float(marks.mean())
  for name, chosen in ('symmetric', marks), ('asymmetric', ~marks):
    if chosen.any():
      results[f'turn_accuracy_{name}'] = float(right[chosen].mean())
  return results


def _distance(factors: Sequence[Factor], shift: np.ndarray) -> np.ndarray:
  """The size of shifts (N, factors), by the short way around."""
  return np.stack(list(map(Factor.distance, factors, shift.T)), 1)


def _best_constant(
  factor: Factor, change: np.ndarray, tolerance: float
) -> float:
  """The largest share of `change` that lies within `tolerance` of one value."""
  starts = np.sort(change % factor.bins if factor.wraps else change)
  ends = np.append(starts, starts + factor.bins) if factor.wraps else starts
  reached = np.searchsorted(ends, starts + 2 * tolerance + _ROUNDING)
  return min(float((reached - np.arange(len(starts))).max()) / len(starts), 1)


@Program
def _draw_pairs(
  factors: Sequence[Factor],
  images: jax.Array,
  columns: jax.Array,
  numbers: jax.Array,
) -> tuple[jax.Array, jax.Array, jax.Array]:
  """The poses of numbered pairs, and their two pictures."""
  keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(0), numbers)
  poses = pairs.draw_poses(keys, factors, columns)
  start, target = pairs.render(images, poses, factors).swapaxes(0, 1)
  return poses, start, target


@Program
def _read_pairs(
  network: Any,
  variables: Variables,
  start: Sequence[jax.Array],
  target: Sequence[jax.Array],
  change: jax.Array,
) -> dict[str, jax.Array]:
  """Each pair redrawn, and what its embeddings say of its change."""
  bound, space = bind(network, variables, 'network'), network.space
  a, b = bound.encode(*start), bound.encode(*target)
  gap, norm = space.mismatch(space.shift(a, change), b, change)
  levelled = tuple(
    jnp.broadcast_to(x.mean(range(2, x.ndim), keepdims=True), x.shape)
    for x in b
  )
  return {
    'drawn': bound.redraw(a, change, start[0]).clip(0, 1),
    'estimate': bound.read((a, *start[1:]), (b, *target[1:]))[0],
    'gap': jnp.sqrt(gap),
    'norm': jnp.sqrt(norm),
    'variation': jnp.sqrt(space.mismatch(levelled, b, change)[0]),
    'size': jnp.full(len(change), sum(block[0].size for block in a)),
  }
