"""What the kernel says of a process and its descendants."""

import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path


def family(pid: int) -> list[int]:
    """The process and those of its descendants that exist now."""
    children = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                children += Path(f"/proc/{pid}/task/{thread}/children").read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def cpu_seconds(pid: int) -> float:
    """Of all its threads, past and present, to the nanosecond."""
    process_clock = ~pid << 3 | 2  # As clock_getcpuclockid() makes it, which Python lacks.
    return time.clock_gettime(process_clock)


@dataclass(frozen=True)
class Times:
    """In seconds. The kernel divides them by where its own ticks fall, some hundreds a second."""

    user: float
    kernel: float

    def __sub__(self, earlier: "Times") -> "Times":
        return Times(self.user - earlier.user, self.kernel - earlier.kernel)

    @property
    def total(self) -> float:
        return self.user + self.kernel

    @property
    def kernel_share(self) -> float:
        return self.kernel / self.total


def family_times(pid: int) -> Times:
    """With the descendants that have ended."""
    user = kernel = 0
    for member in family(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            fields = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
            utime, stime, cutime, cstime = map(int, fields[11:15])
            user += utime + cutime
            kernel += stime + cstime
    return Times(user / os.sysconf("SC_CLK_TCK"), kernel / os.sysconf("SC_CLK_TCK"))
