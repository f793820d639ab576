"""Draws meshes and point clouds, in NumPy, with no display."""

from equivariance.rendering.cameras import SETTINGS, cameras
from equivariance.rendering.raster import render
from equivariance.rendering.shapes import Shape, read_shape

__all__ = ['SETTINGS', 'Shape', 'cameras', 'read_shape', 'render']
