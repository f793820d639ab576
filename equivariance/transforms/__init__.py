"""Transformations of images (N, H, W, C): pure, batched and on the device."""

from equivariance.transforms.colour import random_colour, rotate_hue
from equivariance.transforms.resample import downsample, low_pass, resample
from equivariance.transforms.warp import affine, random_warp, sample

__all__ = [
  'affine',
  'downsample',
  'low_pass',
  'random_colour',
  'random_warp',
  'resample',
  'rotate_hue',
  'sample',
]
