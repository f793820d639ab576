"""Packaging. The configs live at the top level and ship inside the package."""

from pathlib import Path

from setuptools import find_packages, setup

# These libraries have no build for Python 3.15 yet. All else runs there.
BEFORE_3_15 = 'python_version < "3.15"'
ON_INTEL = 'platform_machine not in "arm64 aarch64"'
ON_ARM = 'platform_machine in "arm64 aarch64"'

setup(
  name='equivariance',
  version='0.1.0',
  description='Image representations that follow a transformation or ignore it',
  long_description=Path(__file__).with_name('README.md').read_text('utf-8'),
  long_description_content_type='text/markdown',
  python_requires='>=3.13',  # Only because hosted Colab is still on 3.13.
  packages=[*find_packages(include=['equivariance*']), 'equivariance.configs'],
  package_dir={'equivariance.configs': 'configs'},
  package_data={
    'equivariance': ['py.typed', 'report/templates/*.html'],
    'equivariance.configs': ['*/*.py'],
  },
  entry_points={'console_scripts': ['equivariance = equivariance.main:run']},
  install_requires=[
    'absl-py>=2.5.1',
    'av>=19.2',
    'chex>=0.1.92',
    'dm-pix>=0.5',
    'DracoPy>=2.2',  # trimesh reads compressed GLB with it.
    'etils[epath,epath-gcs]>=1.15',
    'filelock>=4.7',
    'flatbuffers>=26.12.11',  # jax.export needs it to serialise.
    'flax>=0.12.13',
    'fsspec>=2027.1',
    'huggingface_hub>=2.9',
    'imagecodecs>=2027.1.1',
    'jax>=0.12.1',
    'jinja2>=3.1.6',
    'loky>=3.7',
    'mapbox-earcut>=2.1',
    'matplotlib>=3.11.2',
    'ml-collections>=1.1',
    'mlxtend>=0.25',
    'numpy>=2.6',
    'optax>=0.2.9',
    'orbax-checkpoint>=0.12.13',
    'pandas>=3.1.2',
    'parse>=1.22.4',
    'pillow>=13.1',
    'pillow-heif>=1.10',
    'plyfile>=1.1.5',
    'pyarrow>=27',
    'python-calamine>=0.12',
    'safetensors>=0.8',
    'scikit-learn>=1.10',
    'scipy>=1.18.1',
    'tensorboardX>=2.6.5',
    'threadpoolctl>=3.8',
    'tifffile>=2027.1.6',
    'tqdm>=4.70.2',
    'trimesh>=5.3',
    'xxhash>=4.1',
    f'grain>=0.2.19; {BEFORE_3_15}',
    f'h5py>=3.15.1; {BEFORE_3_15}',  # TensorFlow refuses a later one.
    f'tensorflow-datasets>=4.9.10; {BEFORE_3_15}',
    # tensorflow-datasets needs it and does not say.
    f'importlib_resources>=7.1; {BEFORE_3_15}',
  ],
  extras_require={
    'cuda': ["jax[cuda13]; platform_system == 'Linux'"],
    'cuda12': ["jax[cuda12]; platform_system == 'Linux'"],
    'dev': [
      'build>=1.6.1',
      'furo>=2025.12.19',
      'import-linter>=2.18',
      'ipywidgets>=8.1.9',
      'mypy>=2.5',
      'myst-parser>=5.3',
      'openpyxl>=3.1.5',
      'ott-jax>=0.6',
      'pytest>=9.2',
      'pytest-xdist>=3.9',
      'ruff>=0.17.8',
      f'scikit-image>=0.26; {BEFORE_3_15}',
      'setuptools>=84.2.1',
      'sphinx>=9.2',
    ],
    'tensorflow': [
      f'tensorflow-cpu>=2.22.1; {BEFORE_3_15} and {ON_INTEL}',
      # Apple silicon and Arm have no build of tensorflow-cpu.
      f'tensorflow>=2.22.1; {BEFORE_3_15} and {ON_ARM}',
    ],
    'torch': ['timm>=1.1', 'torch>=2.16', 'torchvision>=0.29.2'],
    'tpu': ["jax[tpu]; platform_system == 'Linux'"],
  },
)
