"""Exactly scale-equivariant Fourier networks (Rahman and Yeh, NeurIPS 2023)."""

from equivariance.scale.evidence import accumulate, consistency_loss
from equivariance.scale.layers import nonlinearity, pooled_relu, spectral_conv
from equivariance.scale.modules import Classifier, Nonlinearity, SpectralConv
from equivariance.scale.spectrum import (
  Spectrum,
  band_of,
  to_pixels,
  to_spectrum,
)
from equivariance.transforms import downsample, resample

__all__ = [
  'Classifier',
  'Nonlinearity',
  'SpectralConv',
  'Spectrum',
  'accumulate',
  'band_of',
  'consistency_loss',
  'downsample',
  'nonlinearity',
  'pooled_relu',
  'resample',
  'spectral_conv',
  'to_pixels',
  'to_spectrum',
]
