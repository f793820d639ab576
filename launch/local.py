"""Trains with several processes on this machine.

  python launch/local.py --processes=2 -- --config=NAME --workdir=DIR

One process already uses every GPU of a machine. This is for one process per
GPU, and for trying several hosts on a CPU.
"""

import shlex
import signal
import subprocess
import sys

import common


def main() -> int:
  parser = common.parser(__doc__)
  parser.add_argument('--processes', type=int, default=2)
  parser.add_argument('--port', type=int, default=29500)
  parser.add_argument('--gpus', action='store_true', help='give each one GPU')
  options = parser.parse_args()
  running = []
  for index in range(options.processes):
    command = [
      *common.train(options.flags),
      f'--coordinator=127.0.0.1:{options.port}',
      f'--processes={options.processes}',
      f'--process_id={index}',
    ]
    if options.gpus:
      command = ['env', f'JAX_LOCAL_DEVICE_IDS={index}', *command]
    print(shlex.join(command), flush=True)
    if not options.dry_run:
      running.append(subprocess.Popen(command))

  def pass_on(*_: object) -> None:
    for process in running:
      process.terminate()

  # Ctrl-C reaches them from the terminal. They save, and then exit.
  signal.signal(signal.SIGINT, lambda *_: None)
  signal.signal(signal.SIGTERM, pass_on)
  return max([abs(process.wait()) for process in running], default=0)


if __name__ == '__main__':
  sys.exit(main())
