"""Measures the equivariance of any function on images."""

from equivariance.audit.layers import first_break, layer_profile
from equivariance.audit.lie import lie_derivative, lie_error
from equivariance.audit.measures import (
  Measurement,
  Symmetry,
  assert_equivariant,
  equivariance_error,
  measure,
  relative_norm,
  rolled,
)
from equivariance.audit.transformations import (
  Transformation,
  colour,
  flip,
  ideal_rescale,
  permutation,
  quarter_turns,
  rescale,
  rotation,
  shift,
  spline,
)

__all__ = [
  'Measurement',
  'Symmetry',
  'Transformation',
  'assert_equivariant',
  'colour',
  'equivariance_error',
  'first_break',
  'flip',
  'ideal_rescale',
  'layer_profile',
  'lie_derivative',
  'lie_error',
  'measure',
  'permutation',
  'quarter_turns',
  'relative_norm',
  'rescale',
  'rolled',
  'rotation',
  'shift',
  'spline',
]
