"""A whole run on discs of mixed sizes, with a small random backbone."""

import csv

import jax
import numpy as np
import pytest
import safetensors.numpy
from flax import traverse_util
from helpers import configured, noise, relative_error, trace_step
from PIL import Image

import equivariance as eq
from equivariance.data.decoding import Streamed
from equivariance.inference import saved_model
from equivariance.networks import backbones
from equivariance.scale.masks import config as options
from equivariance.scale.masks.networks import Decoder
from equivariance.training.run import build_method, load_data

_NAMES = {'kernel': 'weight', 'scale': 'weight', 'bias': 'bias'}


def disc(index):
  random = np.random.default_rng(index)
  size = random.integers(14, 30, 2)
  down, across = np.indices(size) / size[:, None, None]
  y, x = random.uniform(0.25, 0.75, 2)
  inside = np.hypot(down - y, across - x) < 0.3
  picture = 60 + 120 * inside + random.integers(30, size=size)
  return np.uint8(picture), np.uint8(3 + inside)


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
  root = tmp_path_factory.mktemp('discs')
  for name in ('images', 'masks'):
    (root / 'data' / name).mkdir(parents=True)
  for index in range(20):
    picture, mask = disc(index)
    mask[0] = 255
    Image.fromarray(picture).save(root / f'data/images/{index}.png')
    Image.fromarray(mask).save(root / f'data/masks/{index}.png')
  init = backbones.find('small').module.init
  shapes = jax.eval_shape(init, jax.random.key(0), noise(1, 16, 16, 3))
  weights = {}
  for key, x in traverse_util.flatten_dict(shapes).items():
    name = '.'.join([*key[1:-1], _NAMES.get(key[-1], f'running_{key[-1]}')])
    values = noise(*x.shape) - 0.5 * (key[-1] != 'var')
    weights[name] = (
      values.transpose(3, 2, 0, 1).copy() if x.ndim > 1 else values
    )
  safetensors.numpy.save_file(weights, root / 'small.safetensors')
  return root


def tiny(folder, **changes):
  return configured(
    'scale_masks',
    {
      'data.source': folder / 'data',
      'data.val_fraction': 0,
      'data.test_fraction': 0.4,
      'backbone.name': 'small',
      'backbone.weights': folder / 'small.safetensors',
      'backbone.size': 32,
      'model.size': 24,
      'model.width': 8,
      'augment.views': 24,
      'train.steps': 100,
      'train.batch_size': 4,
      **{key.replace('__', '.'): value for key, value in changes.items()},
    },
  )


@pytest.fixture(scope='module')
def results(folder):
  return eq.train_and_evaluate(tiny(folder), folder / 'run')


@pytest.fixture(scope='module')
def model(folder, results):
  return eq.load(folder / 'run')


def test_it_learns_and_is_exact(folder, results):
  assert results['mean_iou'] > 0.85 > 0.65 > results['mean_iou_baseline']
  assert results['beats_baseline'] and results['equivariance_error'] < 1e-5
  assert {k for k in results if k.startswith('iou_')} == {'iou_3', 'iou_4'}
  page = (folder / 'run/report.html').read_text()
  assert 'value 255 are ignored' in page and 'masks are enlarged' in page


def test_a_run_does_not_resume_on_corrected_masks(folder, results):
  path = folder / 'data/masks/5.png'
  before = path.read_bytes()
  Image.fromarray(7 - disc(5)[1]).save(path)
  try:
    with pytest.raises(eq.InputError, match=r'other data.* differs in masks'):
      eq.train_and_evaluate(tiny(folder, train__steps=101), folder / 'run')
  finally:
    path.write_bytes(before)


def test_every_size_adds_its_own_ring(model):
  assert model.sizes == (12, 18, 24)
  x = noise(2, 24, 24, 1)
  whole = model.logits(x)
  for size in model.sizes[:-1]:
    low = eq.scale.downsample(x, size)
    expected = eq.scale.downsample(whole, size)
    assert relative_error(model.logits(low), expected) < 1e-5
  # The top size reads its own pixels, and does not only draw more finely.
  blurred = model.logits(eq.scale.resample(low, 24))
  assert relative_error(blurred, whole) > 1e-3


def test_the_plain_model_has_the_same_weights_and_is_not_exact(folder, results):
  config, facts, variables = saved_model.read(folder / 'run')
  config.model.kind = 'plain'
  method = eq.method.find_method(config.method)(config, facts)
  logits, x = method.model(variables).logits, noise(2, 24, 24, 1)
  assert eq.audit.measure(logits, x, eq.audit.ideal_rescale(12)).error > 1e-3


def test_segment_and_apply_agree_at_each_pictures_size(folder, model, cli):
  pictures = [disc(index)[0] for index in range(20)]
  with pytest.warns(UserWarning, match='more than the 24 pixels'):
    found = model.segment(pictures)
  assert [m.shape for m in found] == [p.shape for p in pictures]
  flags = f'--input={folder / "data/images"}', f'--output={folder / "out"}'
  assert cli('apply', f'--workdir={folder / "run"}', *flags) is None
  with (folder / 'out/masks.csv').open() as file:
    rows = list(csv.DictReader(file))
  assert len(rows) == 20
  for row in rows:
    mask = found[int(row['file'].removesuffix('.png'))]
    np.testing.assert_array_equal(
      Image.open(folder / 'out' / row['mask']), mask
    )
    assert float(row['share_4']) == pytest.approx((mask == 4).mean(), abs=1e-6)


def test_pictures_that_stream_give_the_same_examples(folder):
  def examples(memory):
    config = tiny(folder, data__memory_mb=memory, augment__views=0)
    dataset = load_data(config)
    return build_method(config, dataset).examples(dataset)

  pytest.importorskip('grain')
  held, streamed = examples(100), examples(0)
  assert isinstance(streamed.fields['image'], Streamed)
  rows = streamed.rows.reshape(2, -1)
  np.testing.assert_array_equal(
    streamed.fields['mask'][rows], held.fields['mask'].reshape(2, -1, 24, 24)
  )
  a, b = (e.fields['features'][e.rows].astype(float) for e in (streamed, held))
  assert relative_error(a, b) < 0.05


def test_many_classes_share_maps_and_a_sample_of_pixels(folder):
  mask = np.arange(200).repeat(4).reshape(20, 40)
  arrays = {'image': noise(6, 20, 40, 3), 'mask': np.stack([mask] * 6)}
  config = tiny(folder, model__size=64, augment__views=0)
  assert trace_step(config, arrays)['decoder'].shape == (1,)
  inputs = noise(1, 2, 2, 4), noise(1, 16, 16, 3)
  init = Decoder(200, 16).init_with_output
  assert jax.eval_shape(init, jax.random.key(0), *inputs)[0].shape[3] == 200


@pytest.mark.parametrize(('side', 'top'), [(20, 96), (190, 192), (4000, 320)])
def test_the_pictures_choose_the_top_size(side, top):
  sizes = np.array([[10, side]] * 19 + [[5000, 5000]])
  assert options.top_size(options.defaults(), sizes) == top


@pytest.mark.parametrize(
  ('key', 'value', 'cause'),
  [
    ('model.size', 100, 'multiple of 8'),
    ('model.kind', 'cnn', 'lifted or plain'),
    ('masks.ignore', 'void', 'numbers and colours'),
    ('data.fields.mask', 'none', 'has no masks'),
  ],
)
def test_bad_input_is_refused_before_any_work(folder, key, value, cause):
  with pytest.raises(eq.InputError, match=cause):
    eq.train_and_evaluate(tiny(folder, **{key: value}), folder / 'bad')
  assert not (folder / 'bad').exists()
