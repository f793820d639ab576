"""Training a segmenter on a frozen backbone, lifted or plain."""

import dataclasses
import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath
from flax.typing import Dtype
from ml_collections import ConfigDict

from equivariance import audit, data
from equivariance.data.decoding import Streamed
from equivariance.data.readers.masks import name_of
from equivariance.errors import listing
from equivariance.evaluators import segmentation
from equivariance.figures import Figure
from equivariance.method import Batch, Losses, Method, Variables
from equivariance.networks.backbones.config import FrozenChoice
from equivariance.networks.backbones.frozen import Frozen
from equivariance.networks.variables import bind, collect
from equivariance.pictures import PictureFormat
from equivariance.scale.lift import redraw
from equivariance.scale.masks import classes, predictor, views, visualization
from equivariance.scale.masks import config as options
from equivariance.scale.masks.losses import mask_loss
from equivariance.scale.masks.networks import Decoder, Reading, sizes_up_to
from equivariance.scale.masks.predictor import MaskModel
from equivariance.scale.metrics import equivariance_error

_AUDITED = 8


class ScaleMasksMethod(Method):
  """Masks whose logits commute with ideal downsampling, from a few examples."""

  movable_keys = ('backbone.weights',)
  outputs = ('masks.csv',)

  def __init__(self, config: ConfigDict, facts: Mapping[str, Any]):
    super().__init__(config, facts)
    self.classes = classes.Classes(**facts['classes'])
    self.lifted = config.model.kind == 'lifted'
    self.sizes = sizes_up_to(facts['size'])
    band = self.sizes[0 if self.lifted else -1]
    self.reading = Reading(band, config.backbone.size)
    self._backbone = FrozenChoice.of(config.backbone, facts)

  @classmethod
  def picture_format(cls, config: ConfigDict) -> PictureFormat:
    return options.picture_format(config)

  @classmethod
  def describe(
    cls, config: ConfigDict, dataset: data.Dataset
  ) -> dict[str, Any]:
    ignore = [] if config.masks.threshold else options.ignored(config)
    found = classes.survey(_with_classes(config, dataset), ignore)
    rows = dataset.rows('train') if 'train' in dataset.split else slice(None)
    return {
      'channels': dataset.channels,
      'classes': dataclasses.asdict(found),
      'size': options.top_size(config, dataset.sizes[rows]),
      **FrozenChoice.facts(config.backbone),
    }

  def examples(self, dataset: data.Dataset) -> data.Examples:
    dataset, size = _with_classes(self.config, dataset), self.sizes[-1]
    rows = dataset.rows('train')
    truth = functools.partial(
      segmentation.true_classes,
      dataset,
      values=self.classes.values,
      ignored=self.classes.ignored,
    )
    features = functools.partial(
      self._backbone.freeze(self.pretrained()).cached,
      reading=views.Halved(self.reading),
      tag=f'masks {self.reading}',
    )
    if isinstance(dataset.images, Streamed):
      return views.streamed(dataset, truth, features(dataset, rows=rows), size)
    shown = classes.shown(dataset, rows, self.classes.values)
    owners, boxes = views.draw(
      shown,
      self.config.augment.views,
      dataset.images.shape[1],
      self.config.data.split_seed,
    )
    pictures, masks = views.render(dataset, truth, rows[owners], boxes, size)
    rows = np.arange(len(pictures))
    maps = features(dataclasses.replace(dataset, images=pictures), rows=rows)
    fields = {'image': pictures, 'mask': masks, 'features': maps}
    return data.Examples(rows, fields)

  def init(self, key: jax.Array) -> Variables:
    blank = jnp.zeros((1, *[self.sizes[-1]] * 2, self.facts['channels']))
    shape = self._backbone.shape_of(self.reading, blank.shape[1:3])
    decoder = self._decoder().init(key, jnp.zeros((1, *shape)), blank)
    return self._backbone.blank() | collect({'decoder': decoder})

  def pretrained(self) -> Variables:
    return self._backbone.pretrained

  def losses(self, variables: Variables, batch: Batch) -> Losses:
    loss, terms = mask_loss(
      bind(self._decoder(batch.dtype), variables, 'decoder'),
      batch['features'],
      batch['image'].astype(jnp.float32),
      batch['mask'],
      batch.keys,
    )
    return Losses({'decoder': loss}, terms)

  def model(self, variables: Variables) -> MaskModel:
    return MaskModel(
      *self._networks(variables), self.facts['channels'], self.classes
    )

  def forward(self, variables: Variables, images: jax.Array) -> jax.Array:
    """Logits at the images' size."""
    logits = predictor.top_logits(*self._networks(variables), images)
    return redraw(logits, images.shape[1:3])

  def evaluate(
    self, model: MaskModel, dataset: data.Dataset, split: str
  ) -> dict[str, float]:
    results = segmentation.evaluate(
      model.class_maps,
      _with_classes(self.config, dataset),
      split,
      self.classes.values,
      self.classes.ignored,
    )
    if split == 'val':
      return results
    images = dataset.floats(dataset.sample(split, _AUDITED))
    images = redraw(images, [self.sizes[-1]] * 2)
    larger = model.too_large(dataset.sizes[dataset.rows(split)])
    return results | {
      'equivariance_error': equivariance_error(
        model.logits, images, self.sizes[:-1]
      ),
      'above_top_size': float(larger.mean()),
    }

  def verdict(self, results: Mapping[str, float]) -> str:
    advice = (
      'Look at the masks in the report, then try more pictures or a higher '
      '--config.train.steps.'
    )
    sentences = [segmentation.in_words(results, advice)]
    if ignored := self.classes.ignored:
      sentences.append(
        f'Pixels of value {listing(map(name_of, ignored))} are ignored: to '
        'learn them as a class, give --config.masks.ignore=none.'
      )
    if untrained := self.classes.untrained:
      sentences.append(
        f'No training mask shows {listing(map(name_of, untrained))}.'
      )
    if share := results.get('above_top_size'):
      which = f'{100 * share:.3g}% of the test pictures'
      sentences.append(predictor.detail_note(which, self.sizes[-1]))
    return ' '.join(sentences)

  def symmetries(self, model: MaskModel) -> Sequence[audit.Symmetry]:
    return [
      audit.Symmetry(
        f'Logits under {name} downsampling',
        'pixels a side',
        functools.partial(model.logits, warn=False),
        {side: (make(side), 'image') for side in self.sizes},
      )
      for name, make in (
        ('ideal', audit.ideal_rescale),
        ('bicubic', audit.rescale),
      )
    ]

  def figures(
    self, model: MaskModel, dataset: data.Dataset, results: Mapping[str, float]
  ) -> list[Figure]:
    dataset = _with_classes(self.config, dataset)
    return visualization.plots(model, dataset, results)

  def apply(
    self, model: MaskModel, dataset: data.Dataset, output: epath.Path
  ) -> None:
    visualization.write_masks(model, dataset, output)
    if count := model.too_large(dataset.sizes).sum():
      which = f'{count:,} of the pictures'
      print(predictor.detail_note(which, self.sizes[-1]), file=sys.stderr)

  def _decoder(self, dtype: Dtype | None = None) -> Decoder:
    return Decoder(
      len(self.classes.values),
      self.sizes[-1],
      self.config.model.width,
      self.config.model.dropout,
      self.lifted,
      dtype,
    )

  def _networks(
    self, variables: Variables
  ) -> tuple[Decoder, Reading, Frozen, Variables]:
    own = {'params': variables['params']['decoder']}
    # Logits are promised to be exact, so only training may round.
    exact = dataclasses.replace(self._backbone, exact=True)
    return self._decoder(), self.reading, exact.freeze(variables), own


def _with_classes(config: ConfigDict, dataset: data.Dataset) -> data.Dataset:
  """The data, with `masks.threshold` applied to its masks."""
  if not config.masks.threshold:
    return dataset
  ignore = options.ignored(config) or ()
  return classes.split_at(dataset, config.masks.threshold, ignore)
