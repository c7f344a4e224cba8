"""
Keeps an arm64 guest running between commands, for work on the port. Its files are in FOLDER.

    export PYTHONPATH=tests
    python3 -m vm FOLDER boot --kernel 6.1 --cpu pac-sve &
    python3 -m vm FOLDER put build/aarch64/bpfprof /bin/bpfprof
    python3 -m vm FOLDER run 'bpfprof doctor'
    python3 -m vm FOLDER get /root/a.bpfprof a.bpfprof
    python3 -m vm FOLDER stop
"""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from vm import arm64, kernels, machine


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m vm", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    commands = parser.add_subparsers(dest="command", required=True)
    boot = commands.add_parser("boot", help="print 'ready', and run until stopped")
    boot.add_argument("--kernel", choices=kernels.KERNELS, default="6.1")
    boot.add_argument("--cpu", choices=arm64.CPUS, default="plain")
    boot.add_argument("--cpus", type=int, default=1)
    boot.add_argument("--icount", action="store_true", help="let time pass by instructions")
    put = commands.add_parser("put", help="copy a folder, or a file with its libraries")
    put.add_argument("source", type=Path)
    put.add_argument("path", nargs="?", help="by default, the same as here")
    get = commands.add_parser("get", help="copy a file out")
    get.add_argument("path")
    get.add_argument("destination", type=Path)
    commands.add_parser("run", help="run a shell script").add_argument("script")
    commands.add_parser("stop")
    return parser.parse_args()


def keep_running(arguments: argparse.Namespace, link: Path) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    link.parent.mkdir(parents=True, exist_ok=True)
    board = machine.arm64_board(arguments.cpu, arguments.icount, arguments.cpus)
    with tempfile.TemporaryDirectory(dir=link.parent) as folder:
        with machine.boot(arguments.kernel, machine.Image(Path(folder), board), megabytes=2048):
            Path(folder, "pid").write_text(str(os.getpid()))
            link.unlink(missing_ok=True)
            link.symlink_to(folder)
            print("ready", flush=True)
            os.wait()


def main() -> int:
    arguments = parse_arguments()
    link = arguments.folder.resolve() / "guest"
    if arguments.command == "boot":
        keep_running(arguments, link)
        return 0
    if not link.exists():
        sys.exit(f"no guest is ready in {arguments.folder}; boot one, and wait for 'ready'")
    guest = machine.Machine(link, "arm64")
    if arguments.command == "put":
        guest.put_program(arguments.source.absolute(), arguments.path)
    elif arguments.command == "get":
        guest.fetch(arguments.path, arguments.destination)
    elif arguments.command == "stop":
        os.kill(int((link / "pid").read_text()), signal.SIGTERM)
    else:
        result = guest.run(arguments.script, status=None)
        sys.stdout.write(result.stdout)
        sys.stderr.write(result.stderr)
        return result.returncode
    return 0


if __name__ == "__main__":
    sys.exit(main())
