"""Parts of one kind of thing in photographs or videos, on a frozen DINOv2.

  equivariance train --config=parts_photos --workdir=DIR \
    --config.data.source=photos/

On 5,902 birds of CUB it takes 880 CPU seconds of an AMD EPYC (Zen 2), half of
them to score the test pictures. Its landmark_error is 5.51% of the side, where
the mean shape's is 25.7%. docs/results.md has more.
"""

from ml_collections import ConfigDict

from equivariance.parts.photos.config import defaults


def get_config() -> ConfigDict:
  config = defaults()
  config.data.source = 'photos'
  return config
