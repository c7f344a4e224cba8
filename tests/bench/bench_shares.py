"""
Whether a default capture puts time where it was spent.

A program does equal work in its main thread, in threads of 2 ms and in children of 2 ms, so each of
three functions has a third. Redis and PostgreSQL run under load, and their share of time in the
kernel is compared with /proc's, which comes from the kernel's own ticks. The errors are those of
counting samples.
"""

import subprocess
import time
from pathlib import Path

from bench import servers
from bench.accounting import family_times
from bench.captures import attached, bpfprof_command, report, wait_until_capturing
from bench.measure import ROOT, scratch, sized
from bench.table import Figure, show
from bench.workloads import compiled

SECONDS = sized(20, 3)
TOLERANCE = 0.05  # About three standard errors.
ROUND_SECONDS = 0.006
PLACES = {"in_main": "the main thread", "in_thread": "short threads", "in_child": "short children"}


def counting_error(share: float, samples: int) -> float:
    return float((share * (1 - share) / samples)**0.5)


def thirds(children: str, profile: Path) -> list[Figure]:
    program = compiled(ROOT / "tests" / "programs" / "thirds.c")
    with subprocess.Popen([program, children, str(round(SECONDS / ROUND_SECONDS))],
                          stdin=subprocess.PIPE) as target:
        with attached(bpfprof_command(target.pid, profile)) as capture:
            wait_until_capturing(capture)
            target.communicate(b"\n")
            capture.wait()
    found = [function for function in report(profile)["functions"] if function["name"] in PLACES]
    shares = {function["name"]: function["time_share"] for function in found}
    error = counting_error(1 / 3, sum(function["samples"] for function in found))
    return [Figure(f"{children}: {place}", shares.get(name, 0) / sum(shares.values()), "%",
                   at_least=1 / 3 - TOLERANCE, at_most=1 / 3 + TOLERANCE, error=error)
            for name, place in PLACES.items()]


def kernel_share(server: servers.Server, profile: Path) -> Figure:
    with server.under_load(server.load(8)):
        time.sleep(1)
        with attached(bpfprof_command(server.pid, profile)) as capture:
            wait_until_capturing(capture)
            start = family_times(server.pid)
            time.sleep(SECONDS)
            times = family_times(server.pid) - start
    totals = report(profile, "-n", 1)["totals"]
    share = totals["kernel_ns"] / totals["cpu_ns"]
    return Figure(f"{type(server).__name__}: time in the kernel", share, "%", times.kernel_share,
                  "by /proc", at_least=1 - TOLERANCE / times.kernel_share,
                  at_most=1 + TOLERANCE / times.kernel_share,
                  error=counting_error(share, totals["lookahead_samples"]
                                       + totals["hardware_samples"]))


def main() -> None:
    with scratch() as folder:
        profile = folder / "profile"
        figures = [*thirds("fork", profile), *thirds("exec", profile)]
        for start in servers.redis, servers.postgres:
            with start() as server:
                figures.append(kernel_share(server, profile))
    show("Where a default capture puts the time", figures)
