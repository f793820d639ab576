"""Profiles of NumPy networks whose faults are known. They compile nothing."""

import tracemalloc

import numpy as np
import pytest
import scipy.ndimage
import scipy.special
from helpers import noise

import equivariance as eq
from equivariance import audit

X = scipy.ndimage.gaussian_filter(noise(3, 48, 48, 2), (0, 1, 1, 0))
X = (X - X.mean()) / X.std()
TURN, ROLL, SLIDE = (
  audit.rotation(30),
  audit.shift(3, 2),
  audit.shift(3, 2, False),
)


def blur(mode='wrap', sigma=(1, 1)):
  return lambda x: scipy.ndimage.gaussian_filter(
    x + 0.3, (0, *sigma, 0), mode=mode, radius=3
  )


def unpadded(x):
  return blur()(x)[:, 3:-3, 3:-3]


def relu(x):
  return np.maximum(x, 0)


def pool(x):
  return x.mean((1, 2))


def stride(x):
  return x[:, ::2, ::2]


def embed(x):
  return x + 0.25 * (noise(*x.shape[1:], seed=1) - 0.5)


def network(*layers):
  def f(x):
    x = np.asarray(x)
    for index, layer in enumerate(layers):
      x = audit.mark(str(index), layer(x))
    return x

  return f


def diagnosed(transformation, *layers, x=X):
  found = audit.layer_profile(network(*layers), x, transformation).diagnosis
  return found and (int(found.layer), found.cause)


@pytest.mark.parametrize('place', range(3))
@pytest.mark.parametrize(
  ('fault', 'cause'),
  [
    (lambda x: embed(blur('constant')(x)), 'position embedding'),
    (blur('constant', (0.8, 1.3)), 'kernel'),
  ],
)
def test_black_corners_hide_no_break(place, fault, cause):
  layers = [blur('constant'), relu] * 3
  assert diagnosed(TURN, *layers, pool) is None
  layers[2 * place] = fault
  assert diagnosed(TURN, *layers, pool) == (2 * place, cause)


@pytest.mark.parametrize(
  'transformation',
  [TURN, ROLL, SLIDE, audit.quarter_turns(), audit.flip()],
  ids=lambda t: t.name,
)
@pytest.mark.parametrize(
  'trim',
  [unpadded, lambda x: x[:, 12:36, 12:36], lambda x: x[:, 1:-6, 5:-2]],
  ids=['unpadded', 'half', 'off centre'],
)
def test_trimming_is_no_break_and_hides_none(transformation, trim):
  assert diagnosed(transformation, blur(), trim, relu, blur()) is None
  assert diagnosed(transformation, blur(), trim, relu, embed)[0] == 3


def test_measure_reads_trimmed_and_channels_first_maps():
  for f in unpadded, lambda x: np.moveaxis(blur()(x), -1, 1):
    for transformation in ROLL, audit.quarter_turns():
      audit.assert_equivariant(f, X, transformation)
  assert audit.measure(lambda x: embed(unpadded(x)), X, ROLL).error > 0.1


def test_each_cause_is_told():
  assert diagnosed(ROLL, blur(), stride) == (1, 'stride')
  assert diagnosed(audit.shift(4), stride, blur('constant')) == (1, 'padding')
  assert diagnosed(SLIDE, blur('constant'), blur('constant')) is None
  assert diagnosed(audit.flip(), blur(), stride) == (1, 'strided kernel')
  assert diagnosed(audit.ideal_rescale(24), np.negative, relu) == (
    1,
    'aliasing',
  )
  assert diagnosed(ROLL, relu, lambda x: x.reshape(3, -1)) == (1, 'flattening')
  assert diagnosed(ROLL, relu, lambda x: x * np.nan) == (1, 'not finite')


def test_the_interior_and_the_border_are_apart_until_no_interior_is_left():
  profile = audit.layer_profile(
    network(*[blur('constant', (2, 2))] * 9), X, ROLL
  )
  first = profile['0']
  assert first.interior < 1e-6 < 0.1 < first.error < first.border
  assert first.where[0, 20] > 0.01 > 1e-6 > first.where[24, 24]
  assert profile['8'].interior is None
  assert f'No interior is left at {profile.no_interior}.' in str(profile)
  pooled = audit.layer_profile(network(unpadded, pool), X, ROLL)
  assert pooled['1'].excess is None
  assert 'cannot be judged' in str(pooled)


def patches(x):
  x = x.reshape(len(x), 4, 12, 4, 12, 2).swapaxes(2, 3).reshape(len(x), 16, -1)
  return np.concatenate([np.ones_like(x[:, :1]), x], 1)[..., :16]


def attend(x):
  weights = scipy.special.softmax(x @ x.mT / 4, -1)[:, None]
  return audit.mark('9', weights)[:, 0] @ x


@pytest.mark.parametrize('tokens', [patches, lambda x: patches(x)[:, 1:]])
def test_tokens_and_attention_follow_whole_patches(tokens):
  move = audit.shift(12, 24)
  layers = tokens, attend, lambda x: x.swapaxes(0, 1), lambda x: x.mean(0)
  profile = audit.layer_profile(network(*layers), X, move)
  assert list(profile) == ['0', '9', '1', '2', '3']
  assert max(m.error for m in profile.values()) < 1e-5
  assert diagnosed(move, tokens, embed, attend) == (1, 'position embedding')
  assert diagnosed(audit.shift(5), tokens, attend) == (0, 'stride')
  audit.assert_equivariant(network(tokens, attend), X, move)


def test_noise_is_reported_before_anything_else():
  rng = np.random.default_rng(0)
  fresh = network(stride, lambda x: x * (rng.random(x.shape) < 0.9))
  fixed = network(stride, lambda x: x * (noise(*x.shape) < 0.9))
  for f in fresh, fixed:
    with pytest.raises(eq.InputError, match=r'not deterministic.*first at 1'):
      audit.layer_profile(f, X, ROLL)
    with pytest.raises(eq.InputError, match='not deterministic'):
      audit.consistency(f, X, [ROLL])
  with (
    pytest.warns(UserWarning, match='not deterministic'),
    pytest.raises(AssertionError, match='not deterministic'),
  ):
    audit.assert_equivariant(fresh, X, ROLL, tolerance=10)


def test_batches_change_no_figure_and_bound_the_memory():
  f, peaks = network(blur('constant'), relu, stride, pool), []
  whole = audit.layer_profile(f, X, TURN)
  for copies in 1, 8:
    tracemalloc.start()
    parts = audit.layer_profile(f, iter([X] * copies), TURN, batch_size=2)
    peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    for name, found in whole.items():
      assert parts[name].error == pytest.approx(found.error, 1e-4)
      assert parts[name].floor == pytest.approx(found.floor, 1e-4)
  assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.parametrize(
  'layers',
  [
    (blur('constant'), relu, stride, pool),
    (patches, attend, lambda x: x.swapaxes(0, 1)),
  ],
)
def test_later_batches_take_one_pass_and_change_no_figure(layers):
  x = np.concatenate([X * gain for gain in np.linspace(0.5, 2, 5)])
  changes, sizes = [TURN, audit.shift(8), audit.quarter_turns()], []

  def f(x):
    sizes.append(len(np.asarray(x)))
    return network(*layers)(x)

  whole = audit.layers.layer_profiles(f, x, changes)
  sizes.clear()
  parts = audit.layers.layer_profiles(f, iter([x[:4], x[4:]]), changes)
  # Each of 11 pictures has five versions, and two pictures' fit in a batch.
  assert [size for size in sizes if size != 4] == [10] * 5 + [5]
  for wanted, found in zip(whole, parts, strict=True):
    assert list(found) == list(wanted) and len(found) >= len(layers)
    for name, m in wanted.items():
      close = pytest.approx((m.error, m.floor), rel=1e-4, abs=1e-6)
      assert (found[name].error, found[name].floor) == close


@pytest.mark.parametrize(
  ('f', 'x', 'message'),
  [
    (np.sqrt, abs(X), r'audit\.mark'),
    (network(relu), X[:0], 'no pictures'),
    (network(relu), iter([]), 'no pictures'),
    (network(relu), iter([X, X[:, 1:]]), 'one size'),
    (network(relu), np.moveaxis(X[..., :1], -1, 1), 'come first'),
    ({}, X, 'no model'),
  ],
)
def test_bad_input_is_refused(f, x, message):
  with pytest.raises(eq.InputError, match=message):
    audit.layer_profile(f, x, ROLL)
