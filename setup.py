"""Packaging. The configs live at the top level and ship inside the package."""

from pathlib import Path

from setuptools import find_packages, setup

setup(
  name='equivariance',
  version='0.1.0',
  description='Image representations that follow a transformation or ignore it',
  long_description=Path(__file__).with_name('README.md').read_text('utf-8'),
  long_description_content_type='text/markdown',
  python_requires='>=3.11',
  packages=[*find_packages(include=['equivariance*']), 'equivariance.configs'],
  package_dir={'equivariance.configs': 'configs'},
  package_data={'equivariance': ['py.typed', 'report/templates/*.html']},
  entry_points={'console_scripts': ['equivariance = equivariance.main:run']},
  install_requires=[
    'absl-py>=2.1',
    'chex>=0.1.90',
    'dm-pix>=0.4.3',
    'etils[epath]>=1.13',
    'filelock>=3.13',
    'flax>=0.12.8',
    'flatbuffers>=24',  # jax.export needs it to serialise.
    'grain>=0.2.19',
    'h5py>=3.11',
    'huggingface_hub>=0.34',
    'importlib_resources>=6',  # tensorflow-datasets needs it and does not say.
    'jax>=0.10.2',
    'jinja2>=3.1',
    'loky>=3.5',
    'matplotlib>=3.9',
    'ml-collections>=1.1',
    'mlxtend>=0.23',
    'numpy>=2.1',
    'optax>=0.2.6',
    'orbax-checkpoint>=0.12.13',
    'pillow>=11',
    'safetensors>=0.4',
    'scikit-learn>=1.6',
    'scipy>=1.14',
    'tensorboardX>=2.6',
    'tensorflow-datasets>=4.9.10',
    'threadpoolctl>=3.5',
    'tqdm>=4.66',
    'trimesh>=4.6',
  ],
  extras_require={
    'dev': [
      'build',
      'import-linter',
      'ipywidgets',
      'mypy',
      'ott-jax',
      'pytest',
      'pytest-xdist>=3.8',
      'ruff',
      'setuptools>=69',
    ],
    'tensorflow': ['tensorflow-cpu'],
    'torch': ['torch', 'torchvision'],
  },
)
