"""From a source to examples to batches. Nothing here knows a method."""

from equivariance.data.batches import Examples
from equivariance.data.dataset import Dataset
from equivariance.data.loading import load

__all__ = ['Dataset', 'Examples', 'load']
