"""
Three minutes of each workload's training input, profiled by bpfprof and by perf. Minutes are the
target's CPU time, so several captures can share the machine.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.cache import cached
from bench.measure import BPFPROF, Command, running, sized
from bench.workloads import WORKLOADS, Workload, versions

SECONDS = sized(180, 15)

Profiler = Callable[[int, Path], Command]


def bpfprof_command(pid: int, output: Path) -> Command:
    return [BPFPROF, "attach", pid, "-o", output]


def perf_command(pid: int, output: Path) -> Command:
    return ["perf", "record", "-q", "--no-buildid-cache", "-e", "cpu-clock:u", "-p", pid,
            "-o", output]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def attached(profiler: Profiler, pid: int, output: Path) -> Iterator["subprocess.Popen[str]"]:
    words = [str(word) for word in profiler(pid, output)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            messages = process.communicate()[1]
    if process.returncode not in (0, -signal.SIGINT):
        raise RuntimeError(f"{' '.join(words)} failed:\n{messages}")


def capture(profiler: Profiler, workload: Workload, output: Path) -> None:
    with running(workload.train()) as target:
        time.sleep(1)
        end = cpu_seconds(target.pid) + SECONDS
        with attached(profiler, target.pid, output) as process:
            while process.poll() is None and cpu_seconds(target.pid) < end:
                time.sleep(0.2)


def by_bpfprof(workload: Workload) -> Path:
    """With default options. Benchmarks share it for as long as bpfprof is the same build."""
    def make(directory: Path) -> None:
        capture(bpfprof_command, workload, directory / "training.bpfprof")

    return cached(f"{workload.name}-capture",
                  [BPFPROF, str(workload.binary), workload.training_input, str(SECONDS)],
                  make) / "training.bpfprof"


def by_perf(workload: Workload) -> Path:
    def make(directory: Path) -> None:
        capture(perf_command, workload, directory / "perf.data")

    return cached(f"{workload.name}-perf",
                  [versions("linux-perf"), str(workload.binary), workload.training_input,
                   str(SECONDS)], make) / "perf.data"


def take_all(take: Callable[[Workload], Path]) -> None:
    """Fills the cache for all workloads at once."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(take, [make() for make in WORKLOADS.values()]))
