"""What all families of backbones share."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import flax.linen as nn
import jax
import numpy as np
from flax.typing import Dtype

from equivariance.networks import hardware
from equivariance.transforms.inputs import as_batch

_ACCELERATOR_PIXELS, _MOST_AT_ONCE = 128 * 224**2, 512


class Features(NamedTuple):
  """A vector (N, D) per picture, and maps (N, H / s, W / s, C) by stride s."""

  pooled: jax.Array
  maps: dict[int, jax.Array]

  def stride_near(self, wanted: int) -> int:
    return min(self.maps, key=lambda stride: abs(stride - wanted))


class Network(nn.Module, kw_only=True):
  """Reads pictures (N, H, W, 3) of any size, on a scale of 0 to 1.

  A call gives a vector per picture, and `features` gives maps too. If `train`,
  batch statistics are taken over the pictures in `mask` (N,) and over the
  device axis `axis`.

  Attributes:
    dtype: that in which the layers multiply.
    mean: of each colour in the pictures that the weights were trained on.
    deviation: the same. Both default to ImageNet's.
    folded: whether its variables are those that `fold` gives.
  """

  dtype: Dtype | None = None
  mean: tuple[float, ...] = (0.485, 0.456, 0.406)
  deviation: tuple[float, ...] = (0.229, 0.224, 0.225)
  folded: bool = False

  # Large batches repay the transform of a convolution's kernel.
  pixels_at_once: ClassVar[int] = 2**19

  def __call__(
    self,
    images: jax.Array,
    axis: str | None = None,
    mask: jax.Array | None = None,
    *,
    train: bool = False,
  ) -> jax.Array:
    return self.features(images, axis, mask, train=train).pooled

  def features(
    self,
    images: jax.Array,
    axis: str | None = None,
    mask: jax.Array | None = None,
    *,
    train: bool = False,
  ) -> Features:
    mean, deviation = np.float32(self.mean), np.float32(self.deviation)
    return self.layers((as_batch(images) - mean) / deviation, axis, mask, train)

  @nn.nowrap
  def with_statistics(self, statistics: Mapping[str, Sequence[float]]) -> Self:
    """A copy with any `mean` and `deviation` that are given."""
    changes: Any = {name: tuple(x) for name, x in statistics.items()}
    return self.clone(**changes)

  @nn.nowrap
  def batch_sizes(self, side: int) -> tuple[int, int]:
    """A small batch of such pictures, and the one that is read quickest."""
    pixels = self.pixels_at_once if hardware.on_cpu() else _ACCELERATOR_PIXELS
    most = min(max(pixels // side**2, 2), _MOST_AT_ONCE)
    return min(4, most), most

  @nn.nowrap
  def fold(self, variables: Mapping[str, Any]) -> Mapping[str, Any]:
    """Variables for inference alone, with what is linear in the kernels."""
    return variables

  def layers(
    self, x: jax.Array, axis: str | None, mask: jax.Array | None, train: bool
  ) -> Features:
    """What a family defines: `features` of standardised pictures."""
    raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class Backbone:
  """One entry of a family's `BACKBONES`.

  Attributes:
    module: the network. To load PyTorch's weights, it names its layers alike.
    repository: the Hugging Face repository of its usual weights, if any. Its
      input statistics are the module's.
    revision: the commit of that repository, so that the weights never change.
    min_side: the least size of a picture, in pixels.
  """

  module: Network
  repository: str = ''
  revision: str | None = None
  min_side: int = 16
