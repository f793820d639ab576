import jax
import numpy as np
import pytest
import scipy.ndimage
from helpers import noise

from equivariance.transforms import affine, random_warp, sample


@pytest.mark.parametrize(
  ('border', 'mode'),
  [('black', 'grid-constant'), ('edge', 'nearest'), ('wrap', 'grid-wrap')],
)
def test_sampling_equals_scipy(border, mode):
  image, (x, y) = noise(6, 9), 14 * (noise(2, 1, 5, 5, seed=1) - 0.5)
  expected = scipy.ndimage.map_coordinates(
    image, [y + 2.5, x + 4], order=1, mode=mode
  )
  actual = sample(image[None, ..., None], x, y, border)
  np.testing.assert_allclose(actual[..., 0], expected, atol=1e-5)


def test_rotation_is_anticlockwise_and_per_image():
  images = noise(2, 8, 8, 3)
  turned = affine(images, rotation=np.array([0, 30]))
  expected = scipy.ndimage.rotate(
    images[1], 30, reshape=False, order=1, mode='grid-constant'
  )
  np.testing.assert_array_equal(turned[0], images[0])
  np.testing.assert_allclose(turned[1], expected, atol=1e-5)


@pytest.mark.parametrize(
  ('amounts', 'row', 'column'),
  [({'x': 2, 'y': 1}, 3, 7), ({'scale': 2}, 0, 6), ({'shear': 0.5}, 2, 6)],
)
def test_a_dot_lands_where_the_amounts_say(amounts, row, column):
  image = np.zeros((1, 9, 9, 1), np.float32)
  image[0, 2, 5] = 1
  assert affine(image, **amounts)[0, row, column, 0] == pytest.approx(1)


def test_random_shifts_are_whole_and_follow_each_key():
  images = np.repeat(noise(1, 8, 8, 1), 6, 0)
  keys = jax.random.split(jax.random.key(0), 6)
  moved = np.asarray(random_warp(keys, images, shift=0.25, border='wrap'))
  rolls = [
    np.roll(images[0], (y, x), (0, 1))
    for y in range(-2, 3)
    for x in range(-2, 3)
  ]
  assert all(any(np.array_equal(m, roll) for roll in rolls) for m in moved)
  assert len(np.unique(moved, axis=0)) > 2
  np.testing.assert_array_equal(
    random_warp(keys[3:], images[3:], shift=0.25, border='wrap'), moved[3:]
  )
