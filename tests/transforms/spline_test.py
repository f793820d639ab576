import colorsys

import jax
import numpy as np
import scipy.interpolate
from helpers import noise

from equivariance import transforms
from equivariance.transforms.spline import Spline, unit_grid

KEYS = jax.random.split(jax.random.key(0), 1000)


def test_it_is_scipys_thin_plate_spline():
  control, sources, points = (2 * noise(8, 2, seed=s) - 1 for s in range(3))
  expected = scipy.interpolate.RBFInterpolator(control, sources)(points)
  found = Spline.through(control[None], sources[None], smoothing=0)(points)
  np.testing.assert_allclose(found[0], expected, atol=2e-3)


def test_an_identity_warp_changes_nothing():
  images = noise(2, 9, 14, 3)
  same = jax.jit(transforms.random_spline)(
    KEYS[:2], displacement=0, scale=0, rotation=0
  )
  np.testing.assert_allclose(
    transforms.spline_warp(images, same), images, atol=1e-4
  )


def test_coinciding_control_points_are_solved():
  control = noise(1, 8, 2)
  control[0, 1] = control[0, 0]
  moved = Spline.through(control, control + 0.05 * noise(1, 8, 2, seed=1))(
    control
  )
  np.testing.assert_allclose(moved, control, atol=0.06)


def test_random_warps_do_not_fold():
  draw = jax.jit(
    lambda d: transforms.random_spline(KEYS, displacement=d).area(
      unit_grid(40, 40)
    )
  )
  for displacement in (0.05, 0.12):
    area = draw(displacement)
    assert area.min() > 0
    assert np.median(area.std(1)) > displacement


def test_colour_jitter_keeps_to_its_ranges():
  images = np.broadcast_to(np.float32([0.6, 0.4, 0.3]), (1000, 2, 2, 3))
  changed = transforms.jitter_colour(KEYS, images, brightness=0.0, hue=36.0)
  before = colorsys.rgb_to_hsv(0.6, 0.4, 0.3)
  hue, saturation, value = np.array(
    [colorsys.rgb_to_hsv(*p) for p in np.array(changed[:, 0, 0])]
  ).T
  np.testing.assert_allclose(
    np.ptp((hue - before[0] + 0.5) % 1), 0.2, atol=0.005
  )
  np.testing.assert_allclose(np.ptp(saturation) / before[1], 0.2, atol=0.005)
  np.testing.assert_allclose(value, 0.6, atol=1e-5)
