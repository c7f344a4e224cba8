"""What checkpoints add to bpfprof's own CPU time, and how old the output gets between them."""

import os
import signal
import subprocess
import time
from pathlib import Path

from bench.accounting import cpu_seconds
from bench.measure import BPFPROF, running, scratch, sized
from bench.table import Figure, show
from bench.workloads import Workload, llvm, sqlite

# At 20% that takes the samples of 20 minutes at the default budget, and so gives a large profile.
WARM_UP_SECONDS = sized(60, 35)
SECONDS = sized(100, 50)
POLL_SECONDS = 0.1


def figures(workload: Workload) -> list[Figure]:
    """The peer writes to a device, which gets no checkpoints. The target rests meanwhile."""
    with scratch() as folder, running(workload.train()) as target:
        profile = folder / "profile"
        captures = [subprocess.Popen([BPFPROF, "attach", str(target.pid), "--overhead", "20%",
                                      "-o", path], stderr=subprocess.DEVNULL)
                    for path in (profile, Path(os.devnull))]
        try:
            time.sleep(WARM_UP_SECONDS)
            target.send_signal(signal.SIGSTOP)
            time.sleep(30)
            before = [cpu_seconds(capture.pid) for capture in captures]
            oldest, end = 0.0, time.monotonic() + SECONDS
            while time.monotonic() < end:
                oldest = max(oldest, time.time() - profile.stat().st_mtime)
                time.sleep(POLL_SECONDS)
            ours, peer = ((cpu_seconds(capture.pid) - used) / SECONDS
                          for capture, used in zip(captures, before))
            size = profile.stat().st_size
        finally:
            for capture in captures:
                capture.kill()
                capture.wait()
    name = workload.name
    return [Figure(f"{name}: size of the profile", size / 1e6, "MB"),
            Figure(f"{name}: own CPU time, of a core", ours, "%", peer, "without checkpoints"),
            Figure(f"{name}: greatest age of the output", oldest, "s", at_most=30)]


def main() -> None:
    show("Checkpoints", [*figures(llvm()), *figures(sqlite())])
