"""What a capture takes from a target, as seen from inside it, and what bpfprof itself needs."""

import contextlib
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.bystander import bystander
from bench.cache import cached
from bench.captures import attached, by_bpfprof, report, wait_until_capturing
from bench.estimate import mean
from bench.measure import BPFPROF, run, running, scratch, sized
from bench.table import Figure, show
from bench.workloads import PROGRAMS, llvm

SECONDS = sized(16, 3)
QUIET_SECONDS = sized(4, 1)
READING_SECONDS = 0.5
TURN_SECONDS = 0.02


class Gaps:
    def __init__(self, process: "subprocess.Popen[str]"):
        assert process.stdin and process.stdout
        self.pid, self.requests, self.answers = process.pid, process.stdin, process.stdout

    def read(self, command: str = "") -> tuple[float, float]:
        """Seconds spent working, and lost in gaps, since the last reading."""
        print(command, file=self.requests, flush=True)
        worked, lost = map(float, self.answers.readline().split())
        return worked, lost

    def lost_share(self, seconds: float) -> float:
        self.read()
        time.sleep(seconds)
        worked, lost = self.read()
        return lost / worked


def gaps_program(functions: int = 32768) -> Path:
    source = PROGRAMS / "gaps.c"
    return cached("gaps", [source, str(functions)], lambda directory: run(
        "gcc", "-O2", "-pthread", f"-DFUNCTIONS={functions}", source, "-o", directory / "gaps")
    ) / "gaps"


@contextlib.contextmanager
def gaps(threads: int, pattern: str) -> Iterator[Gaps]:
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[-threads:]))
    with subprocess.Popen(["taskset", "-c", cpus, gaps_program(), str(threads), pattern],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        target = Gaps(process)
        try:
            target.read()
            yield target
        finally:
            process.kill()


def budget_figure(folder: Path, percent: float, threads: int = 1, pattern: str = "busy") -> Figure:
    """
    The target adds up the gaps in its clock, and those of a control on the same CPUs are taken off.
    The timer of each CPU interrupts the control too, so what a bystander there loses is added back.
    """
    def excess(captured: bool) -> float:
        target.read()
        control.read()
        with other.reading(captured):
            time.sleep(READING_SECONDS)
        (worked, lost), (control_worked, control_lost) = target.read(), control.read()
        usual = control_lost / control_worked
        return (lost / worked - usual) / (1 - usual)

    def readings(seconds: float, captured: bool) -> list[float]:
        return [excess(captured) for _ in range(round(seconds / READING_SECONDS))]

    with gaps(threads, pattern) as target, gaps(threads, pattern) as control, bystander() as other:
        os.sched_setaffinity(other.pid, {max(os.sched_getaffinity(0))})
        readings(QUIET_SECONDS, captured=False)
        with attached([BPFPROF, "attach", target.pid, "--overhead", f"{percent}%",
                       "-o", folder / "profile"]) as capture:
            wait_until_capturing(capture)
            beyond_control = mean(readings(SECONDS, captured=True))
        readings(QUIET_SECONDS, captured=False)
    taken = beyond_control + other.loss()
    own = report(folder / "profile", "-n", 1)["overhead"]
    return Figure(f"--overhead {percent}%, {threads} {pattern} (bpfprof's own account: {own:.2%})",
                  taken.value, "%", at_most=percent / 100, error=taken.error)


def seconds_to_recover(folder: Path) -> float:
    """From the moment that probed functions turn hot, until the last slow turn has ended."""
    with gaps(1, "busy") as target, attached([BPFPROF, "attach", target.pid, "--probes",
                                              "-o", folder / "p"]):
        usual = target.lost_share(SECONDS / 2)
        target.read("turn")
        start = recovered = time.monotonic()
        while time.monotonic() < start + 0.5:
            time.sleep(TURN_SECONDS / 2)
            worked, lost = target.read()
            if worked and lost / worked > usual + 0.1:
                recovered = time.monotonic()
    return recovered - start


def seconds_to_first_sample(folder: Path) -> float:
    """An upper bound: the capture is ended this long after the command, and must hold a sample."""
    with running(llvm().train()) as target:
        time.sleep(0.5)
        start = time.monotonic()
        with attached([BPFPROF, "attach", target.pid, "-o", folder / "p"]) as capture:
            wait_until_capturing(capture)
            time.sleep(0.05)
            seconds = time.monotonic() - start
    return seconds if report(folder / "p")["totals"]["lookahead_samples"] else float("inf")


def main() -> None:
    capture = by_bpfprof(llvm())
    wall_seconds = report(capture.profile, "-n", 1)["totals"]["wall_ns"] / 1e9
    with scratch() as folder:
        show("Time taken from the target", [
            *(budget_figure(folder, percent) for percent in (0.1, 1, 5, 20)),
            budget_figure(folder, 1, threads=8), budget_figure(folder, 1, pattern="bursty"),
            Figure("back within the budget, after cold code turns hot",
                   statistics.median(seconds_to_recover(folder) for _ in range(3)), "s",
                   at_most=0.1)])
        show("bpfprof itself, on the LLVM program", [
            Figure("CPU, as a share of a core", capture.cpu_seconds / wall_seconds, "%",
                   at_most=0.003),
            Figure("peak memory, plus all BPF maps", (capture.peak_bytes + capture.map_bytes) / 1e6,
                   "MB", at_most=100),
            Figure("from the command to the first sample",
                   statistics.median(seconds_to_first_sample(folder) for _ in range(5)), "s",
                   at_most=0.5)])
