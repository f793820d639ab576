"""Estimates paper-size configs on pods, from their operations and bytes.

  python benchmarks/pod.py

No pod is run. A step takes the longer of its share of the products and the ring
all-reduce of its gradients, for chips with the rates below.
"""

from unittest import mock

import jax
import timing

from equivariance.training.step import Stepper

# Assumed: sustained operations and link bytes a second, and seconds a hop.
OPERATIONS, LINK, HOP = 50e12, 45e9, 1e-6
CHIPS = (8, 32, 128, 256)
CONFIGS = {
  'scale_mnist': (),
  'scale_stl10': (),
  'qtae_small_paper': (),
  'cyclic_chairs': ('data.fields.label=label',),
  'parts_celeba': (),
  'views_modelnet40': (),
}


def main():
  print(
    '| Config | GFLOP a step | MB of gradients | Batch |',
    *(f'{n} chips |' for n in CHIPS),
  )
  for name, changes in CONFIGS.items():
    method, dataset = timing.setting(name, changes)
    stepper = Stepper(method, method.examples(dataset))
    batch = method.config.train.batch_size
    state = jax.eval_shape(stepper.initial_state)
    lowered = stepper.lower(state, next(stepper.batches(range(1))))
    operations = lowered.cost_analysis()['flops']
    size = 4 * sum(
      x.size for x in jax.tree.leaves(state['variables']['params'])
    )

    def gain(chips, work=operations / OPERATIONS, size=size):
      exchange = 2 * (chips - 1) * (size / chips / LINK + HOP)
      return work / max(work / chips, exchange)

    gains = (f'{gain(n):.1f}x' if n <= batch else 'no' for n in CHIPS)
    print(
      f'| `{name}`',
      f'{operations / 1e9:,.0f}',
      f'{size / 1e6:.1f}',
      batch,
      *gains,
      sep=' | ',
      end=' |\n',
    )


if __name__ == '__main__':
  # Otherwise the layers take their CPU forms, which have other counts.
  with mock.patch('jax.default_backend', lambda: 'tpu'):
    main()
