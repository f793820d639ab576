"""The generator label score: judges trained on real pictures read drawn ones."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import decomposition, discriminant_analysis, linear_model

from equivariance import pictures
from equivariance.cyclic import probes
from equivariance.cyclic.losses import log_contrast
from equivariance.errors import InputError

_SIDE, _COMPONENTS = 32, 160


class Judge:
  """Reads one factor from pictures. It knows no model.

  Pictures are shrunk to 32 pixels, and their pixels and log contrast reduced to
  principal components. Of a linear model and an MLP on those, the judge is the
  one that does better on a fifth of the real pictures, fitted again on all.

  Args:
    images: real pictures of one size.
    values: the factor of each.
    continuous: whether to estimate a number, rather than a class.
  """

  def __init__(
    self, images: Any, values: ArrayLike, *, continuous: bool = False
  ):
    self.continuous = continuous
    values, x = np.asarray(values), _features(images)
    if len(x) != len(values) or len(x) < 2:
      raise InputError(
        f'A judge got {len(x)} images and {len(values)} values: give one value '
        'per image, and at least two.'
      )
    self._classes, self._mean, self._unit = None, 0.0, 1.0
    if continuous:
      self._mean, self._unit = values.mean(), values.std() or 1.0
      y = (values - self._mean) / self._unit
    else:
      self._classes, y = np.unique(values, return_inverse=True)
    count = min(_COMPONENTS, *x.shape)
    self._reduce = decomposition.PCA(
      count, svd_solver='randomized', random_state=0
    ).fit(x)
    x = self._project(x)
    order = np.random.default_rng(0).permutation(len(x))
    held, rest = np.split(order, [-(-len(x) // 5)])
    readers = [probes.perceptron(y, continuous, 256)]
    if continuous:
      readers.append(linear_model.Ridge())
    elif len(rest) > len(np.unique(y[rest])) > 1:
      readers.append(
        discriminant_analysis.LinearDiscriminantAnalysis('lsqr', 1e-3)
      )

    def merit(reader: Any) -> float:
      predicted = reader.fit(x[rest], y[rest]).predict(x[held])
      return probes.score(predicted, y[held], continuous) * (
        -1 if continuous else 1
      )

    with probes.quietly():
      self._reader = max(readers, key=merit).fit(x, y)

  def predict(self, images: Any) -> np.ndarray:
    found = self._reader.predict(self._project(_features(images)))
    if self._classes is None:
      return found * self._unit + self._mean
    return self._classes[found]

  def score(self, images: Any, values: ArrayLike) -> float:
    """The accuracy or, for a continuous factor, the mean absolute error."""
    return probes.score(self.predict(images), values, self.continuous)

  def _project(self, features: np.ndarray) -> np.ndarray:
    # Halfway to whitening: small components count, and noise does not rule.
    spread = self._reduce.explained_variance_ + 1e-6
    return self._reduce.transform(features) / (spread * spread.mean()) ** 0.25


def generator_score(
  real_images: Any,
  real_values: ArrayLike,
  generated_images: Any,
  wanted_values: ArrayLike,
  *,
  continuous: bool = False,
) -> float:
  """How well generated images show the values that they should, by a `Judge`."""
  judge = Judge(real_images, real_values, continuous=continuous)
  return judge.score(generated_images, wanted_values)


def _features(images: Any) -> np.ndarray:
  given = pictures.as_pictures(images)
  height, width, channels = given[0].shape
  small = pictures.PictureFormat((min(height, _SIDE), min(width, _SIDE)))
  pixels = small.prepare(given, channels)
  both = np.concatenate([pixels, log_contrast(pixels)], -1)
  return both.reshape(len(both), -1)
