import numpy as np
import pytest
from helpers import bytes_noise, load

from equivariance.data.batches import Examples, Sampler, batches


@pytest.mark.parametrize(
  ('count', 'size'), [(96, 16), (101, 16), (5, 8), (1, 1)]
)
def test_no_example_is_dropped_or_favoured_on_a_staircase(count, size):
  levels = np.random.default_rng(0).geometric(0.4, count + 3)
  sampler = Sampler(Examples(np.arange(3, count + 3), {}, levels), size, seed=0)
  per_epoch = -(-count // size)
  rows = np.array([sampler.rows(step) for step in range(300 * per_epoch)])
  assert (levels[rows] <= sampler.levels).all()
  assert sorted(sampler.levels, reverse=True) == list(sampler.levels)
  assert all(len(set(epoch)) == count for epoch in rows.reshape(300, -1))
  seen = np.bincount(rows.ravel())[3:]
  np.testing.assert_allclose(seen, seen.mean(), rtol=0.07)


def test_sorted_data_is_shuffled_over_the_whole_set():
  sampler = Sampler(Examples(np.arange(10_000), {}), 100, seed=0)
  assert len(set(sampler.rows(0) // 1000)) == 10
  assert set(sampler.rows(0)) != set(sampler.rows(100))


def test_a_stream_resumes_at_the_same_example_and_hosts_read_their_share():
  images = bytes_noise(50, 8, 8, 1)
  dataset = load('', arrays={'image': images}, memory_mb=0)

  def pair(rows, random):
    return np.stack([rows, random.integers(50, size=len(rows))], 1)

  examples = Examples(np.arange(50), {'image': dataset.images}, companions=pair)
  assert examples.streamed
  whole = Sampler(examples, 8, seed=1)
  expected = [images[whole.rows(step)] for step in range(12)]
  share = np.arange(1, 8, 2)
  resumed = batches(examples, Sampler(examples, 8, seed=1), range(5, 12), share)
  for batch, full in zip(resumed, expected[5:], strict=True):
    np.testing.assert_array_equal(batch['image'], full[share])
