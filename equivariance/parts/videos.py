"""Pairs of nearby frames."""

from collections.abc import Callable

import numpy as np


def frame_pairs(
  videos: np.ndarray, rows: np.ndarray, stretch: int
) -> Callable[[np.ndarray, np.random.Generator], np.ndarray]:
  """Pairs a frame with one of its video, fewer than `stretch` frames away."""
  video = np.unique(videos[rows], return_inverse=True)[1]
  order, counts = np.argsort(video, kind='stable'), np.bincount(video)
  place = np.zeros(len(videos), int)
  place[rows[order]] = np.arange(len(rows))
  ends = counts.cumsum()[video[order]]
  starts = ends - counts[video[order]]

  def pairs(chosen: np.ndarray, random: np.random.Generator) -> np.ndarray:
    at = place[chosen]
    low = np.maximum(starts[at], at - stretch + 1)
    high = np.minimum(ends[at], at + stretch)
    return np.stack(
      [chosen, rows[order[random.integers(low, high)]]], 1
    ).astype(np.int32)

  return pairs
