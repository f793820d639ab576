import gc
import os
import tempfile
from unittest import mock

import object_store
import pytest

# Tests leave the user's cache alone, and share one among their processes.
if 'JAX_COMPILATION_CACHE_DIR' not in os.environ:
  _CACHE = tempfile.TemporaryDirectory()
  os.environ['JAX_COMPILATION_CACHE_DIR'] = _CACHE.name
os.environ['JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS'] = '0.02'
os.environ['JAX_PLATFORMS'] = 'cpu'
# Each worker has one core, on which a library's threads would only wait.
os.environ['OMP_NUM_THREADS'] = os.environ['OPENBLAS_NUM_THREADS'] = '1'
_HOME = tempfile.TemporaryDirectory()
os.environ['XDG_CACHE_HOME'] = _HOME.name
_TFDS = tempfile.TemporaryDirectory()
os.environ['TFDS_DATA_DIR'] = _TFDS.name
# No test has credentials, and none looks for a bucket beyond loopback.
_EMPTY = tempfile.TemporaryDirectory()
os.environ |= object_store.anonymous(_EMPTY.name) | object_store.addresses(0)

# Most tests spend their time compiling. This setting makes that several times
# quicker, and tests that train for long undo it with `optimised`.
os.environ['JAX_DISABLE_MOST_OPTIMIZATIONS'] = '1'
os.environ['XLA_FLAGS'] = '--xla_cpu_parallel_codegen_split_count=1'
# Tracing makes millions of objects and next to no garbage.
gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
  """Slow files go first, so that the workers finish together."""
  slow = ('devices', 'method', 'faults', 'manual', 'networks', 'stored')
  items.sort(key=lambda item: not item.path.name.startswith(slow))


@pytest.fixture(scope='module')
def optimised():
  import jax

  jax.config.update('jax_disable_most_optimizations', False)
  with mock.patch.dict(os.environ, JAX_DISABLE_MOST_OPTIMIZATIONS='0'):
    yield
  jax.config.update('jax_disable_most_optimizations', True)


@pytest.fixture(scope='session')
def digits():
  from equivariance.data.readers.array_files import read_digits

  return read_digits()


@pytest.fixture
def bucket():
  with (
    object_store.serving() as store,
    mock.patch.dict(os.environ, object_store.addresses(store.server_port)),
  ):
    yield store
  assert not store.strays


@pytest.fixture
def cli(capsys):
  """Runs the command line in this process, and returns its error, if any."""
  from equivariance import main

  def call(*arguments):
    # flagsaver would also drop the flags that a lazy import defines meanwhile.
    for flag in main._OUR_FLAGS:
      main.FLAGS[flag.name].unparse()
    try:
      main.main(main.FLAGS(['', *map(str, arguments)], known_only=True))
    except SystemExit as stop:
      return stop.code
    return None

  return call


@pytest.fixture(scope='session')
def trained(tmp_path_factory):
  """A finished run of `outside_method` on the 40 files in ../pictures."""
  import outside_method
  from helpers import configured, save_pictures

  import equivariance as eq

  root = tmp_path_factory.mktemp('trained')
  names = [f'{label}/{index}.png' for label in 'ab' for index in range(20)]
  source = save_pictures(root / 'pictures', names)
  changes = {'data.source': source, 'train.steps': 2}
  eq.train_and_evaluate(
    configured(outside_method.__file__, changes), root / 'run'
  )
  return root / 'run'
