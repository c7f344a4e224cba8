"""
Programs whose true numbers of calls are known. Each repeats a unit of work and counts its own
units. The calls in one unit come from BOLT's instrumentation, or for a server from --exact.
"""

import contextlib
import math
import signal
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ContextManager

from bench import servers
from bench.captures import attached, report, wait_until_capturing
from bench.measure import BPFPROF, Command, chosen, running, scratch
from bench.rewriting import instrumented, read_fdata
from bench.workloads import Workload, llvm, sqlite

WARMING_SECONDS = 3
EXACT_SECONDS = 10
TOP_FUNCTIONS = 50


@dataclass(frozen=True)
class Subject:
    pid: int
    work: Callable[[float], float]  # Works for about so many seconds, and returns the units done.
    calls_per_unit: dict[str, float]  # By symbol, in the main executable.


def capture(subject: Subject, seconds: float, command: Command) -> dict[str, float]:
    """Runs a profiler around some work, and returns the true calls in it."""
    with attached(command) as profiler:
        wait_until_capturing(profiler)
        units = subject.work(seconds)
    return {symbol: calls * units for symbol, calls in subject.calls_per_unit.items()}


def main_functions(whole: dict[str, Any]) -> list[dict[str, Any]]:
    main = {module["id"] for module in whole["modules"] if module["main"]}
    return [function for function in whole["functions"] if function["module_id"] in main]


@dataclass(frozen=True)
class Verdict:
    counted: int  # These four are of the most called functions.
    median_error: float
    holding: float
    median_width: float
    all_counted: int
    worst_miss: float  # The factor by which a truth lies outside its range, of any function.


def judge(functions: list[dict[str, Any]], truth: dict[str, float]) -> Verdict:
    """Functions that share a name are left out, as the truth does not tell them apart."""
    names = Counter(function["symbol"] for function in functions)
    truth = {name: calls for name, calls in truth.items() if calls and names[name] <= 1}
    counted = {function["symbol"]: function["entries"] for function in functions
               if function["symbol"] in truth and function["entries"]["count"]}
    misses = {name: max(entries["low"] / truth[name], truth[name] / entries["high"])
              for name, entries in counted.items()}
    top = [name for name in sorted(truth, key=lambda name: -truth[name])[:TOP_FUNCTIONS]
           if name in counted]
    if not top:
        return Verdict(0, math.inf, 0, math.inf, len(counted), max(misses.values(), default=0))
    return Verdict(
        len(top), statistics.median(abs(counted[name]["count"] / truth[name] - 1) for name in top),
        statistics.mean(misses[name] <= 1 for name in top),
        statistics.median(counted[name]["high"] / counted[name]["low"] for name in top),
        len(counted), max(misses.values()))


def instrumented_calls(workload: Workload) -> dict[str, float]:
    """
    BOLT instruments no call in a function that it cannot rewrite. So a function was entered at
    least as often as it took its first branch or made its first call.
    """
    calls: Counter[str] = Counter()
    departures: dict[str, Counter[int]] = defaultdict(Counter)
    for (source, start, target, end), count in read_fdata(
            instrumented(workload).training_fdata).items():
        departures[source][start] += count
        if end == 0:
            calls[target] += count
    result: Counter[str] = Counter()
    for name in calls:
        first = departures[name][min(departures[name])] if departures[name] else 0
        result[name.partition("/")[0]] += max(calls[name], first)
    return {name: count for name, count in result.items() if "@PLT" not in name}


@contextlib.contextmanager
def driver(workload: Workload) -> Iterator[Subject]:
    with running(workload.train(), stdout=subprocess.PIPE) as process:
        def work(seconds: float) -> float:
            assert process.stdout
            rounds, end = 0, time.monotonic() + seconds
            process.send_signal(signal.SIGCONT)
            while not rounds or time.monotonic() < end:
                rounds += bool(process.stdout.readline())
            process.send_signal(signal.SIGSTOP)
            return rounds

        work(0)
        yield Subject(process.pid, work, instrumented_calls(workload))


@contextlib.contextmanager
def served(start: Callable[[], ContextManager[servers.Server]]) -> Iterator[Subject]:
    """With one connection, so that a request takes the same calls however fast the server is."""
    with start() as server, running(server.load(1)) as generator, scratch() as folder:
        def load(seconds: float) -> None:
            generator.send_signal(signal.SIGCONT)
            time.sleep(seconds)
            generator.send_signal(signal.SIGSTOP)

        def work(seconds: float) -> float:
            before = server.requests()
            load(seconds)
            return server.requests() - before

        load(WARMING_SECONDS)
        before = server.requests()
        with attached([BPFPROF, "attach", server.pid, "--exact", "-o", folder / "exact"]) as exact:
            wait_until_capturing(exact)
            load(EXACT_SECONDS)
        requests = server.requests() - before
        calls: Counter[str] = Counter()
        for function in main_functions(report(folder / "exact")):
            if function["entries"]["quality"] in ("exact", "at_least"):
                calls[function["symbol"]] += function["entries"]["count"]
        yield Subject(server.pid, work, {name: count / requests for name, count in calls.items()})


SUBJECTS: dict[str, Callable[[], ContextManager[Subject]]] = chosen("BENCH_TARGETS", {
    "llvm": lambda: driver(llvm()),
    "sqlite": lambda: driver(sqlite()),
    "sql-server": lambda: served(servers.sql_server),
    "redis": lambda: served(servers.redis),
    "postgres": lambda: served(servers.postgres),
})
