"""
The CPU time that servers need for a request, while they take turns on one CPU. A turn is short
enough that all of them meet the same noise from the machine's neighbours.
"""

import contextlib
import os
import random
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bench.accounting import cpu_seconds, family
from bench.measure import Command
from bench.servers import Server

# For a server to finish the request that it has, once its load has stopped.
PAUSE_SECONDS = 0.0003
WARM_UP_SECONDS = 1


@dataclass(frozen=True)
class Player:
    pid: int  # Whose CPU time counts, with that of its descendants.
    driver: "subprocess.Popen[bytes]"  # While this is stopped, nothing happens.
    requests: Callable[[], int]

    def cpu_seconds(self) -> dict[int, float]:
        seconds = {}
        for member in family(self.pid):
            with contextlib.suppress(OSError):
                seconds[member] = cpu_seconds(member)
        return seconds


def stop(pid: int) -> None:
    os.kill(pid, signal.SIGSTOP)
    change = os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    if not change or change.si_code != os.CLD_STOPPED:
        raise RuntimeError(f"process {pid} ended early")


@contextlib.contextmanager
def affinity(cpus: set[int]) -> Iterator[None]:
    """What starts within the block stays on these CPUs."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def on_the_shared_cpu() -> contextlib.AbstractContextManager[None]:
    return affinity({max(os.sched_getaffinity(0))})


@contextlib.contextmanager
def player(server: Server, load: Command) -> Iterator[Player]:
    """Warmed up, and waiting for its turn."""
    with server.under_load(load) as generator:
        time.sleep(WARM_UP_SECONDS)
        stop(generator.pid)
        yield Player(server.pid, generator, server.requests)


def take_turns(pids: Sequence[int], seconds: float, turn_seconds: float) -> None:
    """Lets these stopped children run, one at a time, in rounds of a random order."""
    end = time.monotonic() + seconds
    with affinity({min(os.sched_getaffinity(0))}):
        while time.monotonic() < end:
            for pid in random.sample(pids, len(pids)):
                os.kill(pid, signal.SIGCONT)
                time.sleep(turn_seconds)
                stop(pid)
                time.sleep(PAUSE_SECONDS)


def seconds_per_request(players: Sequence[Player], seconds: float, turn_seconds: float,
                        others: Sequence[int] = ()) -> list[float]:
    """One reading for each player, over turns in which some other processes may also take part."""
    requests = [each.requests() for each in players]
    before = [each.cpu_seconds() for each in players]
    take_turns([*(each.driver.pid for each in players), *others], seconds, turn_seconds)
    after = [each.cpu_seconds() for each in players]
    return [sum(end[pid] - start[pid] for pid in start if pid in end) / (each.requests() - count)
            for each, count, start, end in zip(players, requests, before, after)]
