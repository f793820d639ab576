"""What a method can show, as plain data. The report draws it."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike


@dataclasses.dataclass(frozen=True)
class Figure:
  title: str
  caption: str


@dataclasses.dataclass(frozen=True)
class Lines(Figure):
  """Named curves, each a pair of x and y values."""

  series: Mapping[str, tuple[ArrayLike, ArrayLike]]
  x_label: str
  y_label: str


@dataclasses.dataclass(frozen=True)
class Grid(Figure):
  """Rows of pictures (H, W, C) of any sizes, shown equally large."""

  rows: Sequence[Sequence[np.ndarray] | np.ndarray] | np.ndarray
  row_labels: Sequence[str] = ()
  column_labels: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class Bars(Figure):
  """Named groups of bars, each with a value for every one of `series`."""

  groups: Mapping[str, Sequence[float]]
  series: Sequence[str]
  y_label: str


@dataclasses.dataclass(frozen=True)
class Scatter(Figure):
  """Points (N, 2), coloured by their labels."""

  points: np.ndarray
  labels: np.ndarray
