"""Running commands, and timing them in a way that a noisy machine disturbs little."""

import contextlib
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, Union

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BPFPROF_BUILD", "build")
BPFPROF = BUILD / "bpfprof"
TOOLS = BUILD / "tests" / "tools"
TURN_SECONDS = 0.03

Command = Sequence[Union[str, int, Path]]
Value = TypeVar("Value")


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "") not in ("", "0")


QUICK = is_set("BENCH_QUICK")


def chosen(variable: str, known: Mapping[str, Value]) -> dict[str, Value]:
    """Those that an environment variable names, or else all."""
    names = os.environ.get(variable, "").replace(",", " ").split() or list(known)
    if unknown := set(names) - set(known):
        raise ValueError(f"{variable} names {min(unknown)}; choose from: {' '.join(known)}")
    return {name: known[name] for name in names}


def sized(full: Value, quick: Value) -> Value:
    """A duration or a number of runs: BENCH_QUICK=1 trades precision for time."""
    return quick if QUICK else full


def progress(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Run:
    cpu_seconds: float  # User and system, with the children that it waited for.
    wall_seconds: float
    peak_bytes: int
    stdout: str
    stderr: str


def run(*command: Union[str, int, Path]) -> Run:
    """Runs a command to its end, which must be a success."""
    words = [str(word) for word in command]
    # A child of ours would start with our own peak memory; a child of `time` does not.
    with (tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr,
          tempfile.NamedTemporaryFile("r") as peak):
        started = time.monotonic()
        with subprocess.Popen(["/usr/bin/time", "-qf", "%M", "-o", peak.name, *words],
                              stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        wall_seconds = time.monotonic() - started
        stdout.seek(0)
        stderr.seek(0)
        result = Run(usage.ru_utime + usage.ru_stime, wall_seconds, int(peak.read()) * 1024,
                     stdout.read().decode(errors="replace"), stderr.read().decode(errors="replace"))
    if process.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} ended with status {process.returncode}:\n"
                           f"{result.stdout[-2000:]}{result.stderr[-2000:]}")
    return result


@contextlib.contextmanager
def running(command: Command,
            stdout: int = subprocess.DEVNULL) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that is ended when the block is left."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                          stdout=stdout) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as directory:
        yield Path(directory)


def interleaved(commands: Mapping[str, Command], repeats: int) -> dict[str, list[Run]]:
    """Runs the commands in turn, forwards and backwards, so that drift falls on all alike."""
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for repeat in range(repeats):
        for name in list(commands)[::-1 if repeat % 2 else 1]:
            runs[name].append(run(*commands[name]))
    return runs


def cpu_ratio(runs: Sequence[Run], peer: Sequence[Run]) -> float:
    """The median ratio of CPU time, over pairs that ran one soon after the other."""
    return statistics.median(a.cpu_seconds / b.cpu_seconds for a, b in zip(runs, peer))


def side_by_side(commands: Mapping[str, Command],
                 watchers: Mapping[str, Callable[[int], Command]] = {}) -> dict[str, float]:
    """
    The CPU seconds of commands that take turns on one CPU until each has ended. A turn is long
    enough to warm the caches, and short enough that all meet the same noise from neighbours.
    A watcher gives the command of a profiler, for the pid of the command of the same name.
    """
    seconds: dict[str, float] = {}
    with contextlib.ExitStack() as stack:
        processes = {}
        for name, command in commands.items():
            processes[name] = stack.enter_context(running(command))
            os.kill(processes[name].pid, signal.SIGSTOP)
            os.sched_setaffinity(processes[name].pid, {max(os.sched_getaffinity(0))})
        for name, watcher in watchers.items():
            stack.enter_context(running(watcher(processes[name].pid)))
            time.sleep(1)
        while waiting := [name for name in commands if name not in seconds]:
            for name in random.sample(waiting, len(waiting)):
                process = processes[name]
                os.kill(process.pid, signal.SIGCONT)
                time.sleep(TURN_SECONDS)
                os.kill(process.pid, signal.SIGSTOP)
                _, status, usage = os.wait4(process.pid, os.WUNTRACED)
                if os.WIFSTOPPED(status):
                    continue
                process.returncode = os.waitstatus_to_exitcode(status)
                if process.returncode != 0:
                    raise RuntimeError(f"{name} ended with status {process.returncode}")
                seconds[name] = usage.ru_utime + usage.ru_stime
    return seconds
