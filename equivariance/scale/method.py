"""Training the scale-equivariant classifier and its baselines."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from etils import epath
from ml_collections import ConfigDict

from equivariance import audit, data, files
from equivariance.evaluators import classification
from equivariance.figures import Figure
from equivariance.method import Batch, Losses, Method, Variables
from equivariance.networks import optimizers
from equivariance.networks.variables import bind, collect
from equivariance.pictures import PictureFormat
from equivariance.scale import config as options
from equivariance.scale import metrics, visualization
from equivariance.scale.bands import band_of
from equivariance.scale.baselines import CnnPerBand
from equivariance.scale.losses import band_losses
from equivariance.scale.networks import Classifier
from equivariance.scale.predictor import ScaleModel, temperatures
from equivariance.scale.resolutions import Resolutions, evenly_spaced


class ScaleMethod(Method):
  """An exactly scale-equivariant classifier, trained on mixed resolutions."""

  outputs = ('predictions.csv',)

  def __init__(self, config: ConfigDict, facts: Mapping[str, Any]):
    super().__init__(config, facts)
    shape = config.model.to_dict()
    del shape['kind'], shape['base_band'], shape['stride']
    self.network = (CnnPerBand if options.is_cnn(config) else Classifier)(
      classes=len(facts['class_names']),
      bands=options.bands(config),
      first_band=band_of(config.resolution.min),
      **shape,
    )
    self._read: tuple[Any, Any, metrics.Memory] = None, None, {}

  @property
  def resolutions(self) -> Resolutions:
    seed = self.config.data.split_seed
    return Resolutions(**self.config.resolution, seed=seed)

  @classmethod
  def picture_format(cls, config: ConfigDict) -> PictureFormat:
    return options.picture_format(config)

  @classmethod
  def check(cls, config: ConfigDict) -> None:
    options.check(config)

  @classmethod
  def unused_keys(cls, config: ConfigDict) -> Sequence[str]:
    return options.unused_keys(config)

  @classmethod
  def describe(
    cls, config: ConfigDict, dataset: data.Dataset
  ) -> dict[str, Any]:
    return {'channels': dataset.channels, 'class_names': dataset.class_names()}

  def examples(self, dataset: data.Dataset) -> data.Examples:
    sides = self.resolutions.assigned(dataset)
    labels = dataset.labels(self.facts['class_names'])
    fields = {'image': dataset.images, 'label': labels, 'resolution': sides}
    return data.Examples(dataset.rows('train'), fields, levels=band_of(sides))

  def init(self, key: jax.Array) -> Variables:
    # A CNN per band has weights that only a full picture reaches.
    whole = isinstance(self.network, CnnPerBand)
    side = 2 * self.network.head_bands[-1 if whole else 0] + 1
    blank = jnp.zeros((1, side, side, self.facts['channels']))
    return collect({'network': self.network.init(key, blank)})

  def optimizer(self, name: str) -> optax.GradientTransformation:
    train = self.config.train
    muon = train.optimizer == 'muon'
    return optimizers.muon(train) if muon else optimizers.adamw(train)

  def losses(self, variables: Variables, batch: Batch) -> Losses:
    return band_losses(
      self.network,
      variables,
      batch,
      filter=self.config.resolution.filter,
      augment=self.config.augment.to_dict(),
      label_smoothing=self.config.loss.label_smoothing,
      consistency=self.config.loss.consistency,
    )

  def finish(self, variables: Variables, dataset: data.Dataset) -> Variables:
    """Calibrates each band, then finds the confidence at which to stop."""
    if 'val' not in dataset.split:
      return variables
    reader = self._reader(self.model(variables), dataset)
    variables = variables | {'temperature': metrics.fit_temperatures(reader)}
    reader = self._reader(self.model(variables), dataset)
    confidence = np.float32(metrics.budget_confidence(reader))
    return variables | {'confidence': confidence}

  def model(self, variables: Variables) -> ScaleModel:
    return ScaleModel(
      self.network,
      variables,
      self.picture_format(self.config),
      self.facts['channels'],
      self.facts['class_names'],
    )

  def forward(self, variables: Variables, images: jax.Array) -> jax.Array:
    """Class probabilities."""
    logits = bind(self.network, variables, 'network')(images)
    top = logits.shape[1] - 1
    temperature = temperatures(self.network, variables)[top]
    return jax.nn.softmax(logits[:, top] / temperature)

  def rehearse(self, model: ScaleModel, dataset: data.Dataset) -> None:
    metrics.rehearse(self._reader(model, dataset))

  def evaluate(
    self, model: ScaleModel, dataset: data.Dataset, split: str
  ) -> dict[str, float]:
    return metrics.score(self._reader(model, dataset), split)

  def verdict(self, results: Mapping[str, float]) -> str:
    advice = (
      'Look at the worst mistakes in the report, then try more pictures of '
      'each class or a higher --config.train.steps.'
    )
    if not self.config.model.whiten:
      advice += (
        ' This network suits digits and drawings: for photographs, use '
        '--config=scale_photos.'
      )
    return classification.in_words(results, advice)

  def symmetries(self, model: ScaleModel) -> Sequence[audit.Symmetry]:
    if isinstance(self.network, CnnPerBand):
      return ()
    sides = evenly_spaced(model.exact_resolutions, 6)
    return [
      audit.Symmetry(
        f'Features under {name} downsampling',
        'pixels a side',
        model.features,
        {side: (make(side), 'image') for side in sides},
      )
      for name, make in (
        ('ideal', audit.ideal_rescale),
        ('bicubic', audit.rescale),
      )
    ]

  def figures(
    self, model: ScaleModel, dataset: data.Dataset, results: Mapping[str, float]
  ) -> list[Figure]:
    return visualization.plots(self._reader(model, dataset))

  def apply(
    self, model: ScaleModel, dataset: data.Dataset, output: epath.Path
  ) -> None:
    bands = band_of(dataset.sizes.min(1))
    chances = dataset.map(
      lambda images, rows: model.probabilities(images, bands[rows])
    )
    files.write_predictions(output, dataset.names, chances, model.class_names)

  def _reader(
    self, model: ScaleModel, dataset: data.Dataset
  ) -> metrics.BandReader:
    """It knows what earlier ones read, unless the weights have changed."""
    images, weights, _ = self._read
    now = [np.asarray(x).tobytes() for x in jax.tree.leaves(model.variables)]
    if images is not dataset.images or weights != now:
      self._read = dataset.images, now, {}
    return metrics.BandReader(
      model, dataset, self.resolutions, self.config.model.stride, self._read[2]
    )
