import chex
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.signal
from absl.testing import parameterized
from helpers import noise

import equivariance as eq
from equivariance.pictures import PictureFormat
from equivariance.transforms import downsample, low_pass, resample


def waves(height, width):
  """A known function of the unit square, sampled at pixel centres."""
  y, x = np.ix_(
    (np.arange(height) + 0.5) / height, (np.arange(width) + 0.5) / width
  )
  picture = np.cos(2 * np.pi * (3 * x - y) + 1) + np.sin(4 * np.pi * y)
  return picture[None, ..., None].astype(np.float32)


class ResampleTest(chex.TestCase):
  @chex.variants(with_jit=True, without_jit=True)
  @parameterized.parameters((28, 7), (27, 8), (8, 13), (9, 9))
  def test_pixel_centres_align(self, old, new):
    resize = self.variant(lambda x: resample(jnp.asarray(x), (new, new + 1)))
    np.testing.assert_allclose(
      resize(waves(old, old + 3)), waves(new, new + 1), atol=2e-6
    )


@pytest.mark.parametrize('convert', [np.asarray, jnp.asarray])
def test_it_equals_scipy_where_centres_coincide(convert):
  # From 27 to 9 pixels, the first new centre is the second old one.
  images = noise(2, 27, 27, 3)
  expected = np.roll(images, (-1, -1), (1, 2))
  for axis in (1, 2):
    expected = scipy.signal.resample(expected, 9, axis=axis)
  np.testing.assert_allclose(
    downsample(convert(images), 9), expected, atol=1e-6
  )


def test_nyquist_terms_are_dropped():
  stripes = np.tile([1.0, -1.0], (8, 4))[..., None]
  np.testing.assert_allclose(resample(stripes, 8), 0, atol=1e-12)


@pytest.mark.parametrize('shape', [(9, 10), (12, 12), (41, 30)])
def test_prepared_pictures_are_resampled_ideally(shape):
  images = noise(2, *shape, 3)
  prepared = PictureFormat((12, 12), ideal=True).fit(images)
  np.testing.assert_allclose(prepared, resample(images, 12), atol=1e-6)


def test_low_pass_equals_going_down_and_up():
  images = noise(2, 12, 12, 1)
  expected = [
    resample(downsample(x, r), 12) for x, r in zip(images, (7, 10), strict=True)
  ]
  np.testing.assert_allclose(
    low_pass(images, np.array([3, 4])), expected, atol=1e-6
  )


def test_downsample_does_not_enlarge():
  with pytest.raises(eq.InputError, match='smaller size'):
    downsample(noise(1, 8, 8, 1), 9)
