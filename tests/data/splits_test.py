import collections

import numpy as np
import pytest
from helpers import load


def dataset_of(count, columns, **changes):
  arrays = {'image': np.zeros((count, 5, 5, 1), np.uint8), **columns}
  return load('', (5, 5), arrays, **changes)


def counts(dataset):
  return [len(dataset.rows(split)) for split in ('train', 'val', 'test')]


def test_a_drawn_split_is_seeded_and_even_within_classes():
  labels = {'label': np.repeat([0, 1], [900, 100])}
  dataset = dataset_of(1000, labels)
  assert counts(dataset) == [700, 100, 200]
  assert collections.Counter(dataset.split[900:]) == {
    'train': 70,
    'val': 10,
    'test': 20,
  }
  assert (dataset.split == dataset_of(1000, labels).split).all()
  assert (dataset.split != dataset_of(1000, labels, split_seed=1).split).any()


@pytest.mark.parametrize(
  ('count', 'expected'), [(700, [100, 20, 500]), (310, [50, 10, 250])]
)
def test_counts_pool_the_splits_and_shrink_in_proportion(count, expected):
  split = {'split': np.resize(['train', 'test'], count)}
  assert counts(dataset_of(count, split, counts='100,20,500')) == expected


def test_validation_stands_in_for_a_missing_test_split():
  dataset = dataset_of(30, {'split': ['train'] * 20 + ['val'] * 10})
  assert counts(dataset) == [18, 2, 10]
  assert dataset.rows('test').min() == 20


@pytest.mark.parametrize('seed', range(5))
def test_groups_stay_whole_and_every_class_trains(seed):
  groups = np.random.default_rng(seed).integers(40, size=200)
  labels = np.minimum(groups, 15)
  dataset = dataset_of(
    200, {'label': labels, 'object': groups}, split_seed=seed
  )
  assert len(set(zip(groups, dataset.split, strict=True))) == len(set(groups))
  assert set(labels[dataset.rows('train')]) == set(labels)
  assert min(counts(dataset)) > 0


def test_a_group_can_need_two_columns():
  label, number, _ = np.indices((2, 10, 3)).reshape(3, -1)
  columns = {'label': label, 'number': number}
  dataset = dataset_of(60, columns, fields__group='label+number')
  assert len(set(dataset.text('group'))) == 20
  assert len(set(zip(label, number, dataset.split, strict=True))) == 20


def test_select_leaves_other_rows_unused():
  polar = np.resize([45, 90], 40)
  dataset = dataset_of(
    40, {'polar': polar}, select__column='polar', select__keep=90
  )
  np.testing.assert_array_equal(dataset.split == 'unused', polar == 45)
