"""
What a default capture costs a server, and a process beside it.

Two instances of a target and a bystander take turns of 5 ms on one CPU. Each server shares that
CPU with its load generator, over one connection, so that each request has two context switches.
One instance is profiled, and the two are compared in CPU time for each request, twice a second.
They swap roles in the order ABBA, which cancels any lasting difference between them.

The timer of each CPU interrupts the other instance too, so that comparison leaves out what any
process loses. The bystander measures that part (bystander.py), and the target's loss is the sum.

BENCH_TARGETS picks among token, redis and postgres. BENCH_NULL=1 starts no profiler, to check the
method: every loss should then be zero, within about two standard errors.
"""

import contextlib
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from bench import servers
from bench.accounting import cpu_seconds
from bench.bystander import Bystander, bystander
from bench.captures import attached, bpfprof_command, report, wait_until_capturing
from bench.estimate import Estimate, average, mean
from bench.measure import chosen, is_set, running, scratch, sized
from bench.table import Figure, show
from bench.turns import Player, on_the_shared_cpu, player, seconds_per_request, stop
from bench.workloads import PROGRAMS, compiled

CAPTURE_SECONDS = sized(17, 4)
QUIET_SECONDS = sized(2.5, 1)
READING_SECONDS = 0.5
TURN_SECONDS = 0.005

Target = Callable[[], contextlib.AbstractContextManager[Player]]


@contextlib.contextmanager
def token() -> Iterator[Player]:
    with scratch() as folder:
        trips = folder / "trips"
        trips.write_bytes(bytes(8))
        with running([compiled(PROGRAMS / "token.c"), trips]) as process:
            time.sleep(0.2)
            stop(process.pid)
            yield Player(process.pid, process, lambda: int.from_bytes(trips.read_bytes(), "little"))


@contextlib.contextmanager
def redis() -> Iterator[Player]:
    with servers.redis() as server, player(server, server.load(1)) as ready:
        yield ready


@contextlib.contextmanager
def postgres() -> Iterator[Player]:
    with servers.postgres() as server, player(server, server.load(1)) as ready:
        yield ready


TARGETS: dict[str, Target] = {"token": token, "redis": redis, "postgres": postgres}


@dataclass(frozen=True)
class Phase:
    """One capture."""

    excess: Estimate  # What the profiled instance loses beyond the other.
    stated: float = 0
    profiler_share: float = 0  # Of a core, once it has started.


def play(pair: Sequence[Player], other: Bystander, captured: bool) -> Estimate:
    """The share of the first instance's CPU time that the second does not need."""
    ratios = []
    for _ in range(round((CAPTURE_SECONDS if captured else QUIET_SECONDS) / READING_SECONDS)):
        with other.reading(captured):
            first, second = seconds_per_request(pair, READING_SECONDS, TURN_SECONDS, [other.pid])
        ratios.append(math.log(first / second))
    # The mean of logarithms, unlike that of ratios, favours neither instance.
    found = mean(ratios)
    return Estimate(-math.expm1(-found.value), found.error * math.exp(-found.value))


def capture_the_first(pair: Sequence[Player], other: Bystander, profile: Path) -> Phase:
    if is_set("BENCH_NULL"):
        return Phase(play(pair, other, captured=True))
    with attached(bpfprof_command(pair[0].pid, profile)) as capture:
        wait_until_capturing(capture)
        start, used = time.monotonic(), cpu_seconds(capture.pid)
        excess = play(pair, other, captured=True)
        profiler_share = (cpu_seconds(capture.pid) - used) / (time.monotonic() - start)
    return Phase(excess, report(profile, "-n", 1)["overhead"], profiler_share)


def measure(name: str, target: Target) -> list[Figure]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(scratch())
        with on_the_shared_cpu():
            a, b = (stack.enter_context(target()) for _ in range(2))
            other = stack.enter_context(bystander())
        stop(other.pid)
        phases = []
        play((a, b), other, captured=False)
        for pair in (a, b), (b, a), (b, a), (a, b):
            phases.append(capture_the_first(pair, other, folder / "profile"))
            play(pair, other, captured=False)

    anyone = other.loss()
    loss = anyone + average([phase.excess for phase in phases])
    stated = statistics.mean(phase.stated for phase in phases)

    def figure(label: str, found: Estimate, most: float, least: Optional[float] = None) -> Figure:
        return Figure(f"{name}: {label}", found.value, "%", at_least=least, at_most=most,
                      error=found.error)

    return [figure("the target loses", loss, 0.015),
            figure(f"that, less the stated {stated:.2%}", loss - Estimate(stated, 0),
                   most=0.005, least=-0.005),
            figure("another process loses", anyone, 0.003),
            figure("bpfprof's share of a core, once started",
                   mean([phase.profiler_share for phase in phases]), 0.003)]


def main() -> None:
    for name, target in chosen("BENCH_TARGETS", TARGETS).items():
        show(f"What a default capture costs: {name}", measure(name, target))
