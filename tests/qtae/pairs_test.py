import jax
import numpy as np
import pytest
from helpers import bytes_noise, configured

import equivariance as eq
from equivariance.qtae import Factor, pairs
from equivariance.training.run import build_method, load_data

NO_WARPS = {'warps.rotation.bins': 0, 'warps.scale.bins': 0}


def build(changes, **columns):
  config = configured('qtae_demo', changes)
  count = len(next(iter(columns.values()), range(20)))
  dataset = load_data(config, {'image': bytes_noise(count, 8, 8), **columns})
  return build_method(config, dataset), dataset


def test_uneven_and_categorical_columns_with_gaps():
  grid = [
    (o, t, c)
    for o in range(10)
    for t in (0, 10, 25, 40)
    for c in ('lit', 'dim', 'off')
  ]
  kept = np.random.default_rng(0).permutation(len(grid))[:100]
  objects, tilt, lamp = (np.array(c)[kept] for c in zip(*grid, strict=True))
  changes = NO_WARPS | {
    'columns.ordered': 'tilt',
    'columns.categorical': 'lamp',
  }
  method, dataset = build(changes, object=objects, tilt=tilt, lamp=lamp)
  examples = method.examples(dataset)
  first, second = examples.companions(
    np.tile(examples.rows, 20), np.random.default_rng(0)
  ).T
  assert (objects[first] == objects[second]).all()
  assert 0 < (first == second).mean() < 0.2
  assert set(second) == set(dataset.rows('train'))
  assert not set(objects[first]) & set(objects[dataset.rows('test')])

  change = examples.fields['pose'][second] - examples.fields['pose'][first]
  by_tilt, by_lamp = method.factors
  np.testing.assert_allclose(
    by_tilt.to_bins(tilt[second] - tilt[first]), change[:, 0], atol=1e-5
  )
  assert by_lamp.to_bins((lamp[first[0]], lamp[second[0]])) == change[0, 1]
  with pytest.raises(eq.InputError, match='dim, lit, off'):
    by_lamp.to_bins(('lit', 'on'))


@pytest.mark.parametrize(
  ('changes', 'message'),
  [
    (
      NO_WARPS | {'columns.ordered': 'tilt', 'data.fields.group': 'row'},
      "'row' gives no .* pairs",
    ),
    (NO_WARPS | {'columns.ordered': 'tilt'}, 'has no groups'),
    (NO_WARPS | {'columns.ordered': 'tlit'}, 'tilt, row'),
    (NO_WARPS, 'Give config.warps some bins'),
    ({'holdout': "{'spin': (0, 9)}"}, 'rotation, scale'),
    ({'warps.hue.bins': 6}, 'is grey'),
    ({'warps.x.bins': 33, 'warps.y.bins': 33}, '1,182,816 numbers.*additive'),
  ],
)
def test_bad_setups_are_refused(changes, message):
  with pytest.raises(eq.InputError, match=message):
    build(changes, tilt=np.arange(20) % 4, row=np.arange(20))


def test_poses_are_uniform_and_avoid_what_is_held_out():
  rules = "[{'rotation': (330, 30), 'scale': (1.1, 1.21)}]"
  method, _ = build({'holdout': rules})
  keys = jax.random.split(jax.random.key(0), 20_000)

  def counts(*arguments):
    poses = pairs.draw_poses(
      keys, method.factors, np.zeros((len(keys), 1, 0)), *arguments
    )
    turn, size = np.rint(poses).astype(int).reshape(-1, 2).T
    return np.bincount(turn % 24 * 5 + size, minlength=120).reshape(24, 5)

  np.testing.assert_allclose(counts(), 40_000 / 120, rtol=0.2)
  held = np.zeros((24, 5), bool)
  held[[22, 23, 0, 1, 2], 3:] = True
  np.testing.assert_array_equal(counts(0.5, method.held_out) <= 1, held)


def test_a_pose_is_rendered_in_its_units():
  factors = (
    Factor('rotation', 'periodic', 4, 90.0, warp=True),
    Factor('x', 'ordered', 3, 2.0, -2.0, warp=True),
  )
  image = np.pad(bytes_noise(4, 4) / 255, 2)
  drawn = pairs.render(
    image[None, None, ..., None], np.array([[[1.0, 2.0]]]), factors
  )
  np.testing.assert_allclose(
    drawn[0, 0, ..., 0], np.roll(np.rot90(image), 2, 1), atol=1e-5
  )
