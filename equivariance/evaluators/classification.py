"""Scores a classifier beside the trivial answer, and calibrates it.

The trivial answer is the better of the commonest class and a linear model on
colour histograms. `evaluate` serves any function of pictures. A method that has
its logits already gives them to `score`.
"""

import dataclasses
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from equivariance.evaluators import verdict
from equivariance.figures import Figure, Grid, Heatmap

if TYPE_CHECKING:
  from equivariance.data import Dataset

__all__ = [
  'Labelled',
  'calibration_error',
  'evaluate',
  'fit_temperature',
  'in_words',
  'plots',
  'score',
]

type Transformation = Callable[[np.ndarray], Any]

# Fewer examples than this say too little to fit a temperature.
LEAST_TO_CALIBRATE = 10
_CONFIDENCE_BINS = 15
# These bound the baseline's time: the examples that it is fitted on, the
# pictures that it reads of each, and the side of the pixels that it counts.
_MOST_FITTED, _MOST_PICTURES, _MOST_SIDE = 4000, 8, 32
_FOLDS = 5
_MISTAKES_SHOWN, _CLASSES_SHOWN = 8, 40


@dataclasses.dataclass(frozen=True)
class Labelled:
  """Examples to classify.

  Attributes:
    rows: an array with each example's row of a data set or, for objects, a
      list with each one's rows.
    labels: each example's class number.
    transformations: if given, an example of class k is its picture after
      transformation k.
  """

  rows: Any
  labels: np.ndarray
  transformations: Sequence[Transformation] = ()

  @property
  def firsts(self) -> np.ndarray:
    """One row of each example."""
    return np.array([np.ravel(rows)[0] for rows in self.rows], int)

  def map(
    self, function: Callable[[np.ndarray], Any], dataset: 'Dataset'
  ) -> np.ndarray:
    """The mean of `function(pictures)` over each example's pictures."""
    members = [np.atleast_1d(rows) for rows in self.rows]
    counts = np.array([len(rows) for rows in members])
    rows, labels = np.concatenate(members), self.labels.repeat(counts)

    def transformed(label: int) -> np.ndarray:
      change = self.transformations[label]
      return dataset.map(
        lambda x, _: function(change(x)), rows[labels == label]
      )

    if self.transformations:
      parts = [transformed(label) for label in np.unique(labels).tolist()]
      places = np.argsort(np.argsort(labels, kind='stable'))
      found = np.concatenate(parts)[places]
    else:
      found = dataset.map(lambda x, _: function(x), rows)
    return np.add.reduceat(found, counts.cumsum() - counts) / counts[:, None]


def evaluate(
  predict: Callable[[np.ndarray], Any],
  dataset: 'Dataset',
  split: str,
  classes: Sequence[str] | Sequence[Transformation],
) -> dict[str, float]:
  """`score` for a function from pictures (N, H, W, C) to logits (N, classes).

  Args:
    predict: takes floats from 0 to 1.
    dataset: the pictures.
    split: 'test', or 'val', which is scored without the baseline.
    classes: the names of the data's labels, in the order of the logits. Or they
      are transformations of a batch: every picture then undergoes each, and
      `predict` must tell which.
  """

  def examples(split: str) -> Labelled:
    rows = dataset.rows(split)
    names = [name for name in classes if isinstance(name, str)]
    if names:
      return Labelled(rows, dataset.labels(names)[rows])
    changes = [change for change in classes if callable(change)]
    labels = np.arange(len(changes)).repeat(len(rows))
    return Labelled(np.tile(rows, len(changes)), labels, changes)

  scored = examples(split)
  training = None if split == 'val' else examples('train')
  return score(scored.map(predict, dataset), dataset, scored, training)


def score(
  logits: np.ndarray,
  dataset: 'Dataset',
  scored: Labelled,
  training: Labelled | None,
) -> dict[str, float]:
  """`accuracy`, with its standard error and baseline, and `calibration_error`.

  Args:
    logits: the model's, (examples, classes).
    dataset: the pictures. Standard errors are taken over its groups.
    scored: the examples.
    training: those on which the baseline is fitted. If they hold fewer than two
      classes, it is cross-validated on `scored`. None leaves out the baseline
      and the standard error, which keeps a validation quick.
  """
  right = logits.argmax(1) == scored.labels
  results = {'accuracy': float(right.mean())}
  if training is not None:
    groups = dataset.groups()[scored.firsts]
    answers = _trivial_answers(dataset, scored, training, groups)
    baseline = max((answer == scored.labels for answer in answers), key=np.sum)
    results = verdict.compare('accuracy', right, baseline, groups)
  error = calibration_error(logits, scored.labels)
  return results | {'calibration_error': error}


def in_words(results: Mapping[str, float], advice: str) -> str:
  """The verdict on the results of `score`, with `advice` if it is bad."""
  trivial = (
    'the better of the commonest class and a linear model on colour histograms'
  )
  if results.get('accuracy', 0) == 1 > results.get('accuracy_baseline', 1):
    advice = 'Every answer is right, but so few prove nothing: test on more.'
  elif results.get('accuracy_baseline') == 1:
    advice = 'The baseline makes no mistake, so this test is too easy to tell.'
  return verdict.in_words(results, trivial, advice)


def softmax(logits: Any) -> np.ndarray:
  """Along the last axis. Importing SciPy's takes longer than a prediction."""
  weights = np.exp(logits - np.max(logits, -1, keepdims=True))
  return weights / weights.sum(-1, keepdims=True)


def calibration_error(logits: np.ndarray, labels: np.ndarray) -> float:
  """The mean gap between confidence and accuracy, in 15 bins of confidence.

  Examples:
    >>> round(calibration_error(np.log([[0.9, 0.1]] * 2), np.array([0, 1])), 4)
    0.4
  """
  confidence = softmax(logits.astype(float)).max(1)
  bins = np.digitize(confidence, np.linspace(0, 1, _CONFIDENCE_BINS + 1)[1:-1])
  gaps = np.bincount(bins, confidence - (logits.argmax(1) == labels))
  return float(np.abs(gaps).sum() / len(labels))


def fit_temperature(
  logits: np.ndarray, labels: np.ndarray, least: int = LEAST_TO_CALIBRATE
) -> float:
  """The T at which softmax(logits / T) has the least loss on held-out examples.

  As in Platt scaling, the wrong classes share a target of 1 / (N + 2). So N
  right answers never justify certainty. Logits that are twice as large get
  twice the temperature. With fewer than `least` examples it is 1.
  """
  from scipy.optimize import brentq

  count, classes = logits.shape
  if count < least:
    return 1.0
  centred = logits - logits.mean(1, keepdims=True, dtype=float)
  spread = np.sqrt(np.square(centred).mean())
  if not 0 < spread < np.inf:
    return 1.0
  scores, doubt = centred / spread, 1 / (count + 2)
  true = scores[np.arange(count), labels].mean()
  target = (1 - doubt) * true - doubt * true / (classes - 1)

  def slope(log_gain: float) -> float:
    """Of the loss, which is convex in the gain 1 / T."""
    chances = softmax(np.exp(log_gain) * scores)
    return (chances * scores).sum(1).mean() - target

  # Answers no better than chance want a gain of 0, which would erase them.
  low, high = np.log(1e-2), np.log(1e3)
  if slope(low) >= 0 or slope(high) <= 0:
    return float(spread / np.exp(low if slope(low) >= 0 else high))
  return float(spread / np.exp(brentq(slope, low, high)))


def plots(
  logits: np.ndarray,
  dataset: 'Dataset',
  scored: Labelled,
  class_names: Sequence[str],
  caption: str,
) -> list[Figure]:
  """The confusion matrix, and the mistakes made with the most confidence.

  The arguments are those of `score`. `caption` says what the examples are.
  """
  labels, answers = scored.labels, logits.argmax(1)
  wrong = np.flatnonzero(answers != labels)
  found: list[Figure] = [_confusion(labels, answers, class_names, caption)]
  if not len(wrong):
    return found
  chances = scipy.special.log_softmax(logits.astype(float), axis=1).max(1)
  worst = wrong[np.argsort(-chances[wrong], kind='stable')[:_MISTAKES_SHOWN]]
  pictures = list(dataset.floats(scored.firsts[worst]))
  if scored.transformations:
    changes = [scored.transformations[label] for label in labels[worst]]
    pictures = [t(x[None])[0] for t, x in zip(changes, pictures, strict=True)]
  titles = [
    f'{class_names[labels[i]]}, read as {class_names[answers[i]]} '
    f'({np.exp(chances[i]):.0%})'
    for i in worst
  ]
  note = f'The surest mistakes, of {len(wrong):,} in all. Check the labels too.'
  return [*found, Grid('Worst mistakes', note, [pictures], (), titles)]


def _confusion(
  labels: np.ndarray,
  answers: np.ndarray,
  class_names: Sequence[str],
  caption: str,
) -> Heatmap:
  """Of many classes, only those that take part in the most mistakes."""
  pairs = np.stack([labels, answers])
  mistakes = pairs[:, labels != answers].ravel()
  counts = np.bincount(mistakes, minlength=len(class_names))
  shown = np.sort(np.argsort(-counts, kind='stable')[:_CLASSES_SHOWN])
  if len(shown) < len(class_names):
    caption += f' These are the {len(shown)} most confused classes.'
  places = np.searchsorted(shown, pairs[:, np.isin(pairs, shown).all(0)])
  matrix = np.zeros((len(shown), len(shown)))
  np.add.at(matrix, tuple(places), 1)
  names = [class_names[index] for index in shown.tolist()]
  return Heatmap(
    'Confusion', caption, matrix, 'predicted', 'true', names, names
  )


def _trivial_answers(
  dataset: 'Dataset', scored: Labelled, training: Labelled, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
  """The commonest class, and the classes that colour histograms suggest."""
  histograms = _histograms(dataset, scored, np.arange(len(scored.labels)))
  if len(set(training.labels)) > 1:
    chosen = _limited(np.arange(len(training.labels)))
    known = _histograms(dataset, training, chosen)
    by_colour = _linear_answers(known, training.labels[chosen], histograms)
    return np.bincount(training.labels).argmax(keepdims=True), by_colour

  # A group stays within one fold, so that no object teaches about itself.
  commonest = np.bincount(scored.labels).argmax(keepdims=True)
  numbers = np.unique(groups, return_inverse=True)[1]
  order = np.random.default_rng(0).permutation(numbers.max() + 1)
  folds, by_colour = order[numbers] % _FOLDS, commonest.repeat(len(groups))
  for fold in np.unique(folds):
    rest = _limited(np.flatnonzero(folds != fold))
    if len(set(scored.labels[rest])) > 1:
      by_colour[folds == fold] = _linear_answers(
        histograms[rest], scored.labels[rest], histograms[folds == fold]
      )
  return commonest, by_colour


def _limited(indices: np.ndarray) -> np.ndarray:
  """As many of `indices` as the baseline is fitted on."""
  return np.sort(np.random.default_rng(0).permutation(indices)[:_MOST_FITTED])


def _histograms(
  dataset: 'Dataset', examples: Labelled, chosen: np.ndarray
) -> np.ndarray:
  """The square roots of the chosen examples' shares of each colour."""
  rows = [np.ravel(examples.rows[index])[:_MOST_PICTURES] for index in chosen]
  part = Labelled(rows, examples.labels[chosen], examples.transformations)
  return np.sqrt(part.map(_colour_shares, dataset))


def _colour_shares(images: np.ndarray) -> np.ndarray:
  """Shares of 16 levels of each channel, and of 4 x 4 x 4 colours."""
  count, height, width, channels = images.shape
  step = -(-max(height, width) // _MOST_SIDE)
  pixels = np.asarray(images)[:, ::step, ::step].reshape(count, -1, channels)
  levels = (16 * pixels).clip(0, 15).astype(np.uint8)

  def shares(bins: np.ndarray, size: int) -> np.ndarray:
    flat = (bins + size * np.arange(count)[:, None]).ravel()
    totals = np.bincount(flat, minlength=count * size)
    return totals.reshape(count, size) / bins.shape[1]

  found = [shares(levels[..., channel], 16) for channel in range(channels)]
  if channels >= 3:
    found.append(shares(levels[..., :3] // 4 @ np.uint8([16, 4, 1]), 64))
  return np.concatenate(found, 1, dtype=np.float32)


def _linear_answers(
  known: np.ndarray, labels: np.ndarray, asked: np.ndarray
) -> np.ndarray:
  from sklearn.linear_model import LogisticRegression
  from sklearn.pipeline import make_pipeline
  from sklearn.preprocessing import StandardScaler
  from threadpoolctl import threadpool_limits

  model = make_pipeline(StandardScaler(), LogisticRegression())
  # The products are small, and on a busy machine threads make them far slower.
  with threadpool_limits(1), warnings.catch_warnings():
    # It remarks on its limit of iterations, and on classes of few examples.
    warnings.simplefilter('ignore', UserWarning)
    return model.fit(known, labels).predict(asked)
