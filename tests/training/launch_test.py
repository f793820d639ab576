"""The launchers, against stand-ins for sbatch, srun and gcloud."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

AWKWARD = "--config.data.source=my photos/it's $(here); `ok`"
TPU = (
  '--name=pod',
  '--zone=z',
  '--accelerator=a',
  '--version=v',
  '--wheel=d/e.whl',
)
STAND_IN = """
import json, os, sys
with open(os.environ['CALLS'], 'a+') as log:
  log.write(json.dumps([os.path.basename(sys.argv[0]), *sys.argv[1:]]) + '\\n')
  log.seek(0)
  calls = log.read()
if 'describe' in sys.argv:
  print(os.environ['STATES'].split(',')[calls.count('"describe"') - 1])
if sys.argv[-1].startswith('--wrap='):
  os.execvp('sh', ['sh', '-c', sys.argv[-1][7:]])
training = 'ssh' in sys.argv and 'coordinator' in sys.argv[-1]
sys.exit(training and calls.count('coordinator') == 1)
"""


@pytest.fixture
def launch(tmp_path):
  for name in ('sbatch', 'srun', 'gcloud'):
    (tmp_path / name).write_text(f'#!{sys.executable}{STAND_IN}')
    (tmp_path / name).chmod(0o755)
  (log := tmp_path / 'calls').touch()

  def call(script, *arguments, states=''):
    done = subprocess.run(
      [
        sys.executable,
        Path(__file__).parents[2] / 'launch' / script,
        *arguments,
      ],
      env={
        'PATH': f'{tmp_path}:{os.defpath}',
        'CALLS': str(log),
        'STATES': states,
      },
      capture_output=True,
      text=True,
    )
    return done, [json.loads(line) for line in log.read_text().splitlines()]

  return call


@pytest.mark.parametrize(
  'command', [['local.py'], ['slurm.py'], ['tpu.py', *TPU]]
)
def test_a_dry_run_only_prints(launch, command):
  done, calls = launch(
    *command, '--dry_run', '--', '--workdir=gs://b/r', AWKWARD
  )
  assert (done.returncode, calls) == (0, [])
  words = shlex.split(
    [s for s in done.stdout.splitlines() if 'photos' in s][-1]
  )
  assert AWKWARD in (words if 'local.py' in command else shlex.split(words[-1]))


def test_slurm_hands_the_flags_to_each_task_unchanged(launch):
  _, (sbatch, srun) = launch('slurm.py', '--nodes=2', '--gpus=4', '--', AWKWARD)
  assert {'--nodes=2', '--ntasks-per-node=4', '--requeue'} <= set(sbatch)
  assert srun[-3:] == ['train', AWKWARD, '--coordinator=auto']


def test_a_preempted_pod_is_made_again(launch):
  flags = *TPU, '--pause=0', '--', '--workdir=gs://b/r'
  done, calls = launch('tpu.py', *flags, states=',PREEMPTED,PREEMPTED')
  sitting = ['create', 'scp', 'ssh', 'ssh']
  verbs = [call[4] for call in calls if call[4] != 'describe']
  assert (done.returncode, verbs) == (0, [*sitting, 'delete', *sitting])


def test_a_failing_run_is_not_repeated_and_its_pod_is_kept(launch):
  flags = *TPU, '--pause=0', '--', '--workdir=gs://b/r'
  done, calls = launch('tpu.py', *flags, states='READY,READY')
  assert done.returncode == 1
  assert [call[4] for call in calls] == [
    'describe',
    'scp',
    'ssh',
    'ssh',
    'describe',
  ]


def test_a_pod_needs_a_bucket(launch):
  done, calls = launch('tpu.py', *TPU, '--', '--workdir=here')
  assert 'gs://BUCKET' in done.stderr
  assert not calls
