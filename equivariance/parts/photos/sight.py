"""From pictures to the codes of a window on their subject.

A sight is a dict of `window` (N, 2, 3), `codes` (N, cells, width), `mask`
(N, cells), the chance that each cell shows the subject, and `grey`, the
window's pixels (N, side, side, 1) as bytes.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xxhash
from flax import linen as nn

from equivariance import data, transforms
from equivariance.data import features
from equivariance.networks.backbones.backbone import Network
from equivariance.networks.backbones.frozen import Frozen
from equivariance.networks.batching import map_batches
from equivariance.networks.programs import Program
from equivariance.parts.photos import subject, windows

type Sight = dict[str, Any]

# Raise it when what is seen changes, so that nothing cached is used.
_VERSION = 1
# The pictures that the subject is fitted to.
_FITTED = 200
# A subject that would fit a window of this share of the side gets a closer one.
_SMALL, _MOST_ZOOMS = 0.75, 2
_BATCH, _GREY_SIDE, _STRIDE = 4, 128, 14


@dataclasses.dataclass(frozen=True)
class Eye:
  """A frozen backbone that knows a subject.

  Attributes:
    backbone: its map of the stride nearest to 14 gives the tokens.
    side: of a window, in pixels.
    known: the readers `picky`, `outline` and `mask`, and the arrays of
      `subject.fit_codes`. The first two find the window.
  """

  backbone: Frozen
  side: int
  known: Mapping[str, Any]

  def look(self, images: np.ndarray, sizes: np.ndarray) -> Sight:
    """The sights of prepared pictures that came in these (height, width)."""
    run = self._batched(_glance, self.known)
    sight, closer, small = run(images, windows.whole(sizes))
    rows = np.arange(len(images))
    for _ in range(_MOST_ZOOMS):
      if not len(rows := rows[small]):
        break
      new, closer, small = run(images[rows], closer[small])
      for name, values in new.items():
        sight[name][rows] = values
    return sight

  def look_traced(self, images: jax.Array) -> Sight:
    """`look` for square pictures as a pure function, which takes every step."""
    glance = functools.partial(_glance, self.side, self.backbone, self.known)
    window = jnp.asarray(windows.whole(np.ones((len(images), 2))))
    for _ in range(_MOST_ZOOMS):
      _, closer, small = glance(images, window)
      window = jnp.where(small[:, None, None], closer, window)
    return glance(images, window)[0]

  def look_at(self, dataset: data.Dataset, rows: np.ndarray) -> Sight:
    """`look` at a data set's rows, kept on disk for later runs."""
    return self._cached('look', self.look, dataset, rows, dataset.sizes[rows])

  def recoloured(
    self,
    dataset: data.Dataset,
    rows: np.ndarray,
    given: np.ndarray,
    colour: Mapping[str, float],
    seed: int,
  ) -> Sight:
    """The sights in the `given` windows, recoloured at random, less `grey`."""
    run = self._batched(_recoloured, self.known, tuple(sorted(colour.items())))
    draws = np.random.default_rng(seed).integers(2**31, size=len(rows))
    return self._cached(
      str(sorted(colour.items())), run, dataset, rows, given, draws
    )

  @classmethod
  def fit(
    cls,
    backbone: Frozen,
    side: int,
    dataset: data.Dataset,
    rows: np.ndarray,
    width: int,
    targets: int,
  ) -> 'Eye':
    """Learns the subject of a data set from the first of its `rows`."""
    eye, rows = cls(backbone, side, {}), rows[:_FITTED]
    scenes = dataset.columns.get('video', np.zeros(len(dataset)))[rows]

    def raw(among: Any, window: np.ndarray) -> dict[str, np.ndarray]:
      run = eye._batched(_raw)
      return eye._cached('raw', run, dataset, rows[among], window[among])

    window = windows.whole(dataset.sizes[rows])
    seen = raw(slice(None), window)
    tokens, inside = seen['tokens'].astype(np.float32), seen['inside'].copy()
    still = subject.still_cells(seen['colours'], scenes.astype(str))
    known = {
      name: subject.fit_reader(tokens, inside, still, picky=name == 'picky')
      for name in ('picky', 'outline')
    }
    known['mask'], moved = known['outline'], np.zeros(len(rows), bool)
    for _ in range(_MOST_ZOOMS):
      closer, small = jax.device_get(_closer(known, tokens, inside, window))
      if small.any():
        window[small], moved = closer[small], moved | small
        seen = raw(small, window)
        tokens[small], inside[small] = seen['tokens'], seen['inside']
    if moved.any():
      still[moved] = False
      known['mask'] = subject.fit_reader(tokens, inside, still, picky=False)
    mask = subject.chance(known['mask'], tokens) * inside
    known |= subject.fit_codes(tokens, mask, width, targets)
    return cls(backbone, side, known)

  def _batched(self, function: Any, *shared: Any) -> Callable[..., Any]:
    bound = functools.partial(function, self.side, self.backbone, *shared)

    def run(images: np.ndarray, *more: np.ndarray) -> Any:
      size = 1 if len(images) == 1 else _BATCH
      size *= 1 if jax.default_backend() == 'cpu' else size
      return map_batches(bound, images, *more, sizes=(size,))

    return run

  def _cached(
    self,
    tag: str,
    function: Callable[..., Any],
    dataset: data.Dataset,
    rows: np.ndarray,
    *more: np.ndarray,
  ) -> Sight:
    """`function` of the pictures and of `more`, which has an entry for each."""
    digest = xxhash.xxh3_128(f'parts {_VERSION} {tag} {self.side}'.encode())
    used = {k: v for k, v in self.known.items() if k != 'to_shape'}
    for array in jax.tree.leaves((used, more)):
      digest.update(np.asarray(array).tobytes())
    key = f'{self.backbone.key} {digest.hexdigest()}'
    return features.cached(dataset, function, key, rows, _BATCH, more)


def token_shape(network: Network) -> tuple[int, int]:
  """The stride and the depth of the tokens that a backbone would give."""
  start = functools.partial(network.init_with_output, method='features')
  blank = jax.ShapeDtypeStruct((1, 112, 112, 3), np.float32)
  found = jax.eval_shape(lambda x: start(jax.random.key(0), x)[0], blank)
  stride = found.stride_near(_STRIDE)
  return stride, found.maps[stride].shape[-1]


def _tokens(
  backbone: Frozen, views: jax.Array, window: jax.Array
) -> tuple[jax.Array, jax.Array]:
  """The tokens (N, cells, D), and whether each shows its picture."""
  found = backbone(views)
  tokens = found.maps[found.stride_near(_STRIDE)]
  inside = windows.inside(window, tokens.shape[1])
  return tokens.reshape(*inside.shape, -1), inside


def _chance(reader: jax.Array, tokens: jax.Array) -> jax.Array:
  return jax.nn.sigmoid(tokens @ reader[:-1] + reader[-1])


def _sight(
  known: Mapping[str, Any],
  tokens: jax.Array,
  inside: jax.Array,
  window: jax.Array,
) -> Sight:
  mask = _chance(known['mask'], tokens) * inside
  seeds = windows.blurred(mask * _chance(known['picky'], tokens))
  codes = (tokens - known['mean']) @ known['to_codes']
  return {
    'window': window,
    'codes': codes.astype(jnp.float16),
    # Of several subjects, one is followed.
    'mask': mask * windows.joined(mask, seeds),
  }


@jax.jit
def _closer(
  known: Mapping[str, Any],
  tokens: jax.Array,
  inside: jax.Array,
  window: jax.Array,
) -> tuple[jax.Array, jax.Array]:
  """The window that fits the subject, and whether it is much closer."""
  outline = _chance(known['outline'], tokens) * inside
  seeds = windows.blurred(_chance(known['picky'], tokens) * inside)
  near = (4 * seeds / (seeds.max(1, keepdims=True) + 1e-9)).clip(0, 1)
  # Faint cells are many and far, and would widen the window.
  weights = outline * near
  weights = (2 * weights / (weights.max(1, keepdims=True) + 1e-9) - 0.5).clip(
    0, 1
  )
  inner = windows.around(weights * windows.joined(weights, seeds))
  return windows.within(window, inner), inner[:, 0, 0] < _SMALL


@Program
def _glance(
  side: int,
  backbone: Frozen,
  known: Mapping[str, Any],
  images: jax.Array,
  window: jax.Array,
) -> tuple[Sight, jax.Array, jax.Array]:
  seen = _tokens(backbone, windows.view(images, window, side), window)
  grey = windows.view(images.mean(-1, keepdims=True), window, 2 * _GREY_SIDE)
  grey = jnp.rint(255 * nn.avg_pool(grey, (2, 2), (2, 2)).clip(0, 1))
  sight = _sight(known, *seen, window) | {'grey': grey.astype(jnp.uint8)}
  closer, small = _closer(known, *seen, window)
  return sight, closer, small


@functools.partial(jax.jit, static_argnums=(0, 3))
def _recoloured(
  side: int,
  backbone: Frozen,
  known: Mapping[str, Any],
  colour: tuple[tuple[str, float], ...],
  images: jax.Array,
  window: jax.Array,
  draws: jax.Array,
) -> Sight:
  keys = jax.vmap(jax.random.key)(draws)
  views = transforms.jitter_colour(
    keys, windows.view(images, window, side), **dict(colour)
  )
  return _sight(known, *_tokens(backbone, views, window), window)


@functools.partial(jax.jit, static_argnums=0)
def _raw(
  side: int, backbone: Frozen, images: jax.Array, window: jax.Array
) -> dict[str, jax.Array]:
  views = windows.view(images, window, side)
  tokens, inside = _tokens(backbone, views, window)
  cells = round(inside.shape[1] ** 0.5)
  small = jax.image.resize(
    views.mean(-1), (len(views), *[3 * cells] * 2), 'linear'
  )
  colours = small.reshape(-1, cells, 3, cells, 3).swapaxes(2, 3)
  return {
    'tokens': tokens.astype(jnp.float16),
    'inside': inside,
    'colours': colours.reshape(*inside.shape, 9),
  }
