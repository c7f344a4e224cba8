"""
How far look-ahead's traces run, what they cost, and how well they agree with the truth. If
BPFPROF_PEER is the path of another build of bpfprof, the costs are shown beside that one's.
"""

import contextlib
import json
import os
import statistics
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import servers
from bench.captures import attached, by_bpfprof, report, take_all, wait_until_capturing
from bench.estimate import mean
from bench.measure import BPFPROF, TOOLS, run, running, scratch, sized
from bench.rewriting import Branch, instrumented, read_fdata
from bench.table import Figure, show, show_rows
from bench.workloads import WORKLOADS, Workload, go_program, rust_program, sqlite

PROFILING_SECONDS = sized(2, 0.3)
TOP_FUNCTIONS = 50
STOPS_SECONDS = sized(10, 4)
COST_SECONDS = sized(30, 4)
CAPTURES = 3
CONNECTIONS = 4
GOOD_STOPS = "length", "system_call"


def busy_programs() -> Iterator[tuple[str, int]]:
    """The name and pid of each, which is at work until the next is asked for."""
    for name, start in ("redis", servers.redis), ("postgres", servers.postgres):
        with start() as server, server.under_load(server.load(CONNECTIONS)):
            yield name, server.pid
    commands = {name: make().train() for name, make in WORKLOADS.items()}
    for name, command in (commands | {"go": [go_program()], "rust": [rust_program()]}).items():
        with running(command) as process:
            yield name, process.pid


def count_stops(pid: int) -> Counter[str]:
    with scratch() as folder:
        run(BPFPROF, "attach", pid, "--no-probes", "--source", "look-ahead", "--overhead", "10%",
            "-d", f"{STOPS_SECONDS}s", "-o", folder / "profile")
        return +Counter(report(folder / "profile", "-n", 1)["stops"])


def show_stops() -> None:
    stops = {name: count_stops(pid) for name, pid in busy_programs()}
    reasons = [reason for reason, _ in sum(stops.values(), Counter()).most_common()]
    show_rows("Why traces end", ["Program", "Traces", *reasons],
              [[name, f"{counts.total():,}",
                *(f"{counts[reason] / counts.total():.1%}" for reason in reasons)]
               for name, counts in stops.items()])
    show("Traces of full length, or up to a system call",
         [Figure(name, sum(counts[reason] for reason in GOOD_STOPS) / counts.total(), "%",
                 at_least=0.9) for name, counts in stops.items()])


def costs(build: Path, workload: Workload) -> tuple[float, float]:
    """Nanoseconds for an instruction, and a trace's 99th percentile in microseconds."""
    with scratch() as folder, running(workload.train()) as target:
        with attached([build, "attach", target.pid, "--no-probes",
                       "-o", folder / "profile"]) as capture:
            wait_until_capturing(capture)
            traces = json.loads(run(TOOLS / "lookahead_times", capture.pid, COST_SECONDS).stdout)
    times, instructions = zip(*traces)
    return sum(times) / sum(instructions), statistics.quantiles(times, n=100)[-1] / 1000


def cost_figures(workload: Workload) -> list[Figure]:
    builds = [BPFPROF]
    with contextlib.suppress(KeyError):
        builds.append(Path(os.environ["BPFPROF_PEER"]))
    rounds = [[costs(build, workload) for build in builds] for _ in range(CAPTURES)]
    figures = []
    for column, (name, unit, ratio) in enumerate([("an interpreted instruction", "ns", 0.5),
                                                  ("a trace's 99th percentile", "us", 0.6)]):
        ours, *peers = (mean([taken[column] for taken in series]) for series in zip(*rounds))
        figures.append(Figure(f"{workload.name}: {name}", ours.value, unit,
                              peers[0].value if peers else None, "by the peer",
                              at_most=ratio if peers else None, error=ours.error))
    return figures


def branch_figure(workload: Workload, uprobe_ns: float) -> Figure:
    totals = report(by_bpfprof(workload).profile, "-n", 1)["totals"]
    return Figure(f"{workload.name}: interpreting and counting a taken branch",
                  (totals["sampling_cost_ns"] - totals["interrupt_cost_ns"]) /
                  totals["branch_records"], "ns", uprobe_ns, "empty uprobe", at_most=0.6)


def inner_edges(counts: Counter[Branch]) -> dict[Branch, float]:
    """Shares of the edges within functions. BOLT's instrumentation records calls differently."""
    edges = {key: count for key, count in counts.items() if key[0] == key[2] and key[3] != 0}
    total = sum(edges.values())
    return {key: count / total for key, count in edges.items()}


def overlap_figure(workload: Workload) -> Figure:
    with scratch() as folder, running(workload.train()) as target:
        # Some of any budget is kept in reserve, so this one spends 8.6%.
        run(BPFPROF, "attach", target.pid, "--no-probes", "--overhead", "10%",
            "-d", f"{PROFILING_SECONDS / 0.086:.1f}s", "-o", folder / "profile")
        cost = report(folder / "profile", "-n", 1)["totals"]["sampling_cost_ns"] / 1e9
        run(BPFPROF, "export", folder / "profile", "--format", "bolt", "-o", folder / "fdata")
        sampled = read_fdata(folder / "fdata")
    truth = inner_edges(read_fdata(instrumented(workload).training_fdata))
    # BOLT leaves some hot functions uninstrumented, which says nothing of their edges.
    covered = {function for function, *_ in truth}
    ours = inner_edges(Counter({key: count for key, count in sampled.items() if key[0] in covered}))
    return Figure(f"{workload.name}: edge overlap with instrumentation, from {cost:.1f} s of cost",
                  sum(min(share, ours.get(edge, 0)) for edge, share in truth.items()), "%",
                  at_least=0.95)


def main() -> None:
    workloads = [make() for make in WORKLOADS.values()]
    show_stops()
    show("The cost of a trace, with counting its branches",
         [figure for workload in workloads for figure in cost_figures(workload)])
    take_all(by_bpfprof)
    uprobe_ns = float(run(TOOLS / "empty_uprobe").stdout)
    show("Look-ahead, at the default budget",
         [*(branch_figure(workload, uprobe_ns) for workload in workloads),
          overlap_figure(sqlite())])
