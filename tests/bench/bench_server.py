"""
From a default `attach` to a faster server.

A threaded server on libsqlite3.a is captured for a minute while it runs a shop for four
connections, and `optimize` rewrites it. The old and the new build must give the same answers. They
then run a forum, with other tables and queries, in turns of 30 ms on one CPU, and are compared in
CPU time for each request, the kernel's included. Where its pages happen to lie changes a process's
speed, so each reading is of new processes and new copies of the files.
"""

import contextlib
import shutil
import time
from pathlib import Path

from bench.accounting import cpu_seconds
from bench.captures import attached, bpfprof_command, report, wait_until_capturing
from bench.estimate import mean
from bench.measure import BPFPROF, TURN_SECONDS, run, scratch, sized
from bench.servers import TEST_MIX, TRAINING_MIX, sql_programs, sql_server
from bench.table import Figure, show
from bench.turns import on_the_shared_cpu, player, seconds_per_request

CAPTURE_SECONDS = sized(60, 10)
READINGS = sized(6, 3)
READING_SECONDS = 2


def capture(profile: Path) -> float:
    """Returns the share of a core that bpfprof used, its start included."""
    with sql_server() as server, server.under_load(server.load(4)):
        time.sleep(1)
        with attached(bpfprof_command(server.pid, profile)) as profiler:
            wait_until_capturing(profiler)
            time.sleep(CAPTURE_SECONDS)
            return cpu_seconds(profiler.pid) / CAPTURE_SECONDS


def answers(binary: Path) -> list[str]:
    with sql_server(binary) as server:
        return [server.checksum(mix) for mix in (TRAINING_MIX, TEST_MIX)]


def gain(old: Path, new: Path) -> float:
    with contextlib.ExitStack() as stack:
        players = []
        with on_the_shared_cpu():
            for binary in old, new:
                copy = shutil.copy(binary, stack.enter_context(scratch()) / "server")
                server = stack.enter_context(sql_server(copy))
                players.append(stack.enter_context(player(server, server.load(1, TEST_MIX))))
        before, after = seconds_per_request(players, READING_SECONDS, TURN_SECONDS)
    return before / after - 1


def main() -> None:
    with scratch() as folder:
        profile, old, new = folder / "profile", sql_programs() / "sql_server", folder / "optimized"
        profiler_share = capture(profile)
        run(BPFPROF, "optimize", profile, "-o", new)
        if answers(new) != answers(old):
            raise RuntimeError("the optimized server gives other answers")
        faster = mean([gain(old, new) for _ in range(READINGS)])
        found = report(profile, "-n", 1)
    show(f"A server on SQLite: {CAPTURE_SECONDS} s of one mix, `optimize`, timed on another", [
        Figure("faster by (the target is three standard errors)", faster.value, "%",
               at_least=3 * faster.error, error=faster.error),
        Figure("time in the kernel, while captured",
               found["totals"]["kernel_ns"] / found["totals"]["cpu_ns"], "%"),
        Figure("overhead, by bpfprof's account", found["overhead"], "%", at_most=0.01),
        Figure("bpfprof's share of a core, with its start", profiler_share, "%")])
