"""Turns figures into images that a page can embed."""

import base64
import io

import numpy as np

from equivariance.figures import Lines
from equivariance.pictures import to_png

_STYLE = {
  'axes.spines.right': False,
  'axes.spines.top': False,
  'axes.grid': True,
  'grid.alpha': 0.3,
  'text.parse_math': False,  # Users' names may hold dollar signs.
}


def picture_uri(picture: np.ndarray) -> str:
  return _uri(to_png(picture))


def chart_uri(figure: Lines) -> str:
  import matplotlib.figure

  with matplotlib.rc_context(_STYLE):
    canvas = matplotlib.figure.Figure((4.6, 3.0), layout='constrained')
    axes = canvas.subplots()
    for name, (x, y) in figure.series.items():
      axes.plot(x, y, label=name, marker='o' if np.size(x) <= 30 else '', ms=4)
    axes.set(xlabel=figure.x_label, ylabel=figure.y_label)
    if len(figure.series) > 1:
      axes.legend(frameon=False)
    buffer = io.BytesIO()
    canvas.savefig(buffer, format='png', dpi=150)
  return _uri(buffer.getvalue())


def _uri(png: bytes) -> str:
  return f'data:image/png;base64,{base64.b64encode(png).decode()}'
