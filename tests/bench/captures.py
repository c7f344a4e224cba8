"""Three minutes of each workload's training input, profiled by bpfprof and by perf."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

from bench.cache import cached
from bench.measure import BPFPROF, Command, run, running, sized
from bench.workloads import WORKLOADS, Workload, versions

SECONDS = sized(180, 15)
PERF_HERTZ = 4000  # This is its default.

Profiler = Callable[[int, Path], Command]


def bpfprof_command(pid: int, output: Path) -> Command:
    return [BPFPROF, "attach", pid, "-o", output]


def perf_command(pid: int, output: Path) -> Command:
    return ["perf", "record", "-q", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", PERF_HERTZ,
            "-p", pid, "-o", output]


def report(profile: Path, *options: Union[str, int]) -> Any:
    return json.loads(run(BPFPROF, "report", profile, "--json", *options).stdout)


@contextlib.contextmanager
def attached(command: Command) -> Iterator["subprocess.Popen[str]"]:
    """A profiler that is interrupted when the block is left."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            messages = process.communicate()[1]
    if process.returncode not in (0, -signal.SIGINT):
        raise RuntimeError(f"{' '.join(words)} failed:\n{messages}")


def wait_until_capturing(process: "subprocess.Popen[str]") -> None:
    assert process.stderr
    while "capturing" not in (line := process.stderr.readline()):
        if not line:
            raise RuntimeError("bpfprof did not start")


@dataclass(frozen=True)
class Capture:
    profile: Path
    rounds: int  # Of the training input, all within the capture.
    cpu_seconds: float  # These three are the profiler's own.
    peak_bytes: int
    map_bytes: int


def bytes_in_maps(pid: int) -> int:
    """What the kernel charges for the process's BPF maps and programs."""
    objects = {}
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            fields = dict(
                line.partition(":\t")[::2] for line in descriptor.read_text().splitlines())
            if "memlock" in fields:
                objects[fields.get("map_id"), fields.get("prog_id")] = int(fields["memlock"])
    return sum(objects.values())


def capture(profiler: Profiler, workload: Workload, directory: Path) -> None:
    with running(workload.train(), stdout=subprocess.PIPE) as target:
        assert target.stdout
        target.stdout.readline()
        words = [str(word) for word in profiler(target.pid, directory / "profile")]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
            rounds, end = 0, time.monotonic() + SECONDS
            while time.monotonic() < end:
                rounds += bool(target.stdout.readline())
            map_bytes = bytes_in_maps(process.pid)
            process.send_signal(signal.SIGINT)
            usage = os.wait4(process.pid, 0)[2]
    (directory / "facts").write_text(json.dumps(
        [rounds, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss, map_bytes]))


def cached_capture(name: str, version: Union[str, Path], profiler: Profiler,
                   workload: Workload) -> Capture:
    directory = cached(f"{workload.name}-{name}",
                       [version, str(workload.binary), workload.training_input, str(SECONDS)],
                       lambda directory: capture(profiler, workload, directory))
    return Capture(directory / "profile", *json.loads((directory / "facts").read_text()))


def by_bpfprof(workload: Workload) -> Capture:
    """With default options. Benchmarks share it for as long as bpfprof is the same build."""
    return cached_capture("capture", BPFPROF, bpfprof_command, workload)


def by_peer(peer: Path, workload: Workload) -> Capture:
    """By another build of bpfprof."""
    return cached_capture("peer", peer, lambda pid, output: [peer, "attach", pid, "-o", output],
                          workload)


def by_perf(workload: Workload) -> Capture:
    return cached_capture("perf", versions("linux-perf"), perf_command, workload)


def take_all(*takers: Callable[[Workload], Capture]) -> None:
    """Fills the cache for the chosen workloads, with one capture on each CPU at a time."""
    workloads = [make() for make in WORKLOADS.values()]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for taken in [pool.submit(take, workload) for workload in workloads for take in takers]:
            taken.result()
