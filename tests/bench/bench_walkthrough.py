"""Runs docs/walkthrough.md as it is written, on Debian's source of Redis, and gives its gain."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from bench.cache import cached
from bench.estimate import mean
from bench.measure import BPFPROF, ROOT, run, scratch, sized
from bench.table import Figure, show
from bench.workloads import versions

READINGS = sized(6, 3)
CAPTURE_TIME = f"-d {sized(180, 20)}s"
CPU_TIMES = re.compile(r"^redis-server\S* used_cpu_sys:(\S+) used_cpu_user:(\S+)$", re.MULTILINE)


def built_source(build_step: str) -> Path:
    def make(directory: Path) -> None:
        source = run(ROOT / "scripts/dist/source", "--fetch", "redis-tools").stdout.strip()
        shutil.copytree(source, directory, dirs_exist_ok=True)
        subprocess.run(["sh", "-ec", build_step], cwd=directory, check=True, capture_output=True)

    return cached("redis-source", [versions("redis-tools"), build_step], make)


def follow(steps: list[str], folder: Path) -> str:
    """Runs the steps in one shell, and returns what they print."""
    script = "\n".join(['sudo() { "$@"; }', *steps]).replace("-d 3m", CAPTURE_TIME)
    try:
        return subprocess.run(["bash", "-ec", script], cwd=folder, check=True, text=True,
                              stdout=subprocess.PIPE,
                              env={**os.environ,
                                   "PATH": f"{BPFPROF.resolve().parent}:{os.environ['PATH']}"}
                              ).stdout
    finally:
        # A server removes this file when it shuts down, so one that is left means a failed step.
        for pid_file in folder.glob("*.pid"):
            os.kill(int(pid_file.read_text()), signal.SIGKILL)


def main() -> None:
    page = (ROOT / "docs" / "walkthrough.md").read_text()
    build_step, *steps, measuring = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    with scratch() as folder:
        shutil.copytree(built_source(build_step) / "src", folder / "src")
        printed = follow(steps + [measuring] * READINGS, folder)
    times = [(float(kernel), float(user)) for kernel, user in CPU_TIMES.findall(printed)]
    pairs = list(zip(times[::2], times[1::2]))
    whole = mean([sum(old) / sum(new) - 1 for old, new in pairs])
    user = mean([old[1] / new[1] - 1 for old, new in pairs])
    show(f"Redis, by the manual's walk-through, in {len(pairs)} readings", [
        Figure("faster by (the target is three standard errors)", whole.value, "%",
               at_least=3 * whole.error, error=whole.error),
        Figure("the same, in user time alone", user.value, "%", error=user.error)])
