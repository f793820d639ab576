"""The audit on functions whose answers are known."""

import flax.linen as nn
import jax
import numpy as np
import pytest
import scipy.ndimage
from helpers import noise, relative_error

import equivariance as eq
from equivariance import audit

X = noise(3, 16, 16, 3)


def smooth(*shape):
  return scipy.ndimage.gaussian_filter(noise(*shape), (0, 2, 2, 0), mode='wrap')


def applied(*layers):
  net = nn.Sequential(layers)
  variables = jax.jit(net.init)(jax.random.key(0), X)
  return jax.jit(lambda x: net.apply(variables, x))


def conv(stride=1, padding='CIRCULAR'):
  return nn.Conv(4, (3, 3), stride, padding)


def centre_of_mass(images):
  weights = np.asarray(images).sum(-1)
  weights = weights / weights.sum((1, 2), keepdims=True)
  y, x = np.indices(weights.shape[1:]) + 0.5
  return np.stack([(weights * at).sum((1, 2)) for at in (x, y)], -1)[:, None]


def test_a_circular_convolution_follows_shifts_and_not_turns():
  f = applied(conv(), nn.relu)
  audit.assert_equivariant(f, X, audit.shift(3, -2))
  with pytest.raises(AssertionError, match='layer_profile'):
    audit.assert_equivariant(f, X, audit.quarter_turns())


def test_a_stride_follows_only_its_multiples():
  f = applied(conv(2))
  assert audit.equivariance_error(f, X, audit.shift(2, 4)) < 1e-6
  assert audit.equivariance_error(f, X, audit.shift(1)) > 0.1


def test_a_constant_is_flagged():
  assert audit.measure(np.ones_like, X, audit.flip()) == audit.Measurement(
    0, 0, True
  )
  with pytest.raises(AssertionError, match='constant'):
    audit.assert_equivariant(np.zeros_like, X[:1], audit.flip())
  with pytest.warns(UserWarning, match='constant'):
    audit.equivariance_error(np.ones_like, X, audit.flip())


def test_the_error_is_the_unsquared_relative_norm():
  found = audit.equivariance_error(np.square, X, lambda x: 3 * x)
  assert found == pytest.approx((9 - 3) / 3)


@pytest.mark.parametrize(
  'transformation',
  [
    *(audit.shift(3, -2), audit.shift(1.5, 2, wrap=False), audit.rotation(30)),
    *(
      audit.quarter_turns(1),
      audit.quarter_turns(-1),
      audit.flip(),
      audit.flip(True),
    ),
    *(audit.rescale((20, 24)), audit.spline(0.1), audit.colour(gain=0.5)),
  ],
  ids=lambda t: t.name,
)
def test_points_follow_as_pictures_do(transformation):
  y, x = np.indices((40, 48))
  dots = [
    np.exp(-((x - a) ** 2 + (y - b) ** 2) / 4) for a, b in [(16, 24), (30, 13)]
  ]
  dots = np.float32(dots)[..., None]
  moving, fixed = (
    audit.measure(centre_of_mass, dots, transformation, follow).error
    for follow in ('points', 'invariant')
  )
  assert moving < 0.1 * fixed + 1e-6


def test_ideal_rescaling_tells_linear_from_pointwise():
  for size in (7, 8):
    audit.assert_equivariant(lambda x: 2 * x, X, audit.ideal_rescale(size))
    assert (
      audit.equivariance_error(np.abs, X - 0.5, audit.ideal_rescale(size)) > 0.1
    )


def test_the_floor_explains_what_interpolation_does():
  def blur(x):
    return scipy.ndimage.gaussian_filter(x, (0, 1, 1, 0), mode='constant')

  found = audit.measure(blur, smooth(2, 32, 32, 1), audit.rotation(20))
  assert 0 < found.error < found.floor
  assert audit.measure(blur, X, audit.quarter_turns()).floor == 0


def test_sets_colours_and_rolled_embeddings():
  sets = noise(2, 5, 4, 4, 1)
  audit.assert_equivariant(
    lambda x: x.max(1).reshape(2, -1), sets, audit.permutation()
  )
  audit.assert_equivariant(np.sin, sets, audit.permutation())
  assert (
    audit.measure(lambda x: x[:, 0, 0, 0], sets, audit.permutation()).error
    > 0.1
  )
  audit.assert_equivariant(
    lambda x: x.max(-1, keepdims=True), X, audit.colour(hue=70)
  )

  def corners(x):
    return x[:, [0, -1, -1, 0], [0, 0, -1, -1], 0]

  audit.assert_equivariant(corners, X, audit.quarter_turns(), audit.rolled(1))


def test_an_unclear_output_is_refused():
  with pytest.raises(eq.InputError, match="follow='image'"):
    audit.measure(centre_of_mass, X, audit.flip())


def test_the_profile_finds_the_layer_that_breaks():
  f = applied(conv(), nn.relu, conv(padding='SAME'), conv())
  profile = audit.layer_profile(f, X, audit.shift(2))
  assert list(profile) == ['layers_0', 'layers_2', 'layers_3', 'Sequential']
  assert audit.first_break(profile) == 'layers_2'


def test_the_profile_reads_spectra():
  bands = (2, 4, 7)
  f = applied(
    lambda x: eq.scale.to_spectrum(x, bands),
    eq.scale.SpectralConv(2, 3),
    eq.scale.Nonlinearity(bands, pool=True),
  )
  profile = audit.layer_profile(f, X, audit.ideal_rescale(9))
  assert len(profile) == 3
  assert audit.first_break(profile) is None


def test_the_lie_derivative_has_its_closed_form():
  x, angle = smooth(2, 32, 32, 1), 2 * np.pi * np.arange(32)[:, None] / 32
  found = audit.lie_derivative(lambda x: x * np.sin(angle), x, 'shift_x')
  assert relative_error(found, x * np.cos(angle) * 2 * np.pi / 32) < 1e-3
  assert audit.lie_error(lambda x: x * np.sin(angle), x, 'shift_y') < 1e-5


@pytest.mark.parametrize(
  ('flow', 'step'), [('rotation', 0.5), ('scale', 0.01), ('shear', 0.01)]
)
def test_each_flow_is_the_limit_of_its_warp(flow, step):
  y, x = np.indices((48, 48))
  dot = np.float32(np.exp(-((x - 30) ** 2 + (y - 17) ** 2) / 18))[
    None, ..., None
  ]

  def f(images):
    return (images * (x + 2 * y)[..., None]).sum((1, 2))

  amounts = np.exp([step, -step]) if flow == 'scale' else (step, -step)
  ahead, behind = (f(eq.transforms.affine(dot, **{flow: a})) for a in amounts)
  expected = (ahead - behind) / (2 * step)
  np.testing.assert_allclose(
    audit.lie_derivative(f, dot, flow), expected, rtol=0.03
  )
