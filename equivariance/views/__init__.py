"""3D recognition from arbitrary views (Wei et al., ICCV 2021)."""

from equivariance.views.backbones import AlexNet, ResNet, SmallNet
from equivariance.views.modules import CanonicalViews, PooledViews
from equivariance.views.retrieval import mean_average_precision, nearest
from equivariance.views.transport import separation_loss, transport_plan
from equivariance.views.weights import pretrained_backbone

__all__ = [
  'AlexNet',
  'CanonicalViews',
  'PooledViews',
  'ResNet',
  'SmallNet',
  'mean_average_precision',
  'nearest',
  'pretrained_backbone',
  'separation_loss',
  'transport_plan',
]
