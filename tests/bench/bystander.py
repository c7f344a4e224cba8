"""
What a capture's interrupts take from a process that is not its target.

programs/bystander.c adds up the gaps in its clock, during captures and between them, and the loss
is the difference. On a VM the gaps that are always there take 1-3% of its time and vary widely, so
two things are left out: the kernel's own ticks, which come at known times, and the highest and the
lowest quarter of the readings. That suits timers, whose cost is steady. It does not see rare
stalls, cold caches, or any cost that a capture adds to every context switch.
"""

import contextlib
import struct
import time
from collections.abc import Iterator
from pathlib import Path

from bench.estimate import Estimate, interquartile_mean
from bench.measure import running, scratch
from bench.workloads import PROGRAMS, compiled

SUMS = struct.Struct("2Q")


class Bystander:
    def __init__(self, pid: int, sums: Path):
        self.pid, self.sums = pid, sums
        self.quiet: list[float] = []
        self.captured: list[float] = []

    @contextlib.contextmanager
    def reading(self, captured: bool) -> Iterator[None]:
        """The block, of about half a second, is one of the readings that loss() uses."""
        before = SUMS.unpack(self.sums.read_bytes())
        yield
        elapsed, lost = (now - then for now, then
                         in zip(SUMS.unpack(self.sums.read_bytes()), before))
        (self.captured if captured else self.quiet).append(lost / elapsed)

    def loss(self) -> Estimate:
        return interquartile_mean(self.captured) - interquartile_mean(self.quiet)


@contextlib.contextmanager
def bystander() -> Iterator[Bystander]:
    with scratch() as folder:
        (folder / "sums").write_bytes(bytes(SUMS.size))
        with running([compiled(PROGRAMS / "bystander.c"), folder / "sums"]) as process:
            time.sleep(0.1)
            yield Bystander(process.pid, folder / "sums")
