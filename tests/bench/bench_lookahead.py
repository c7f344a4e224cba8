"""How far look-ahead's traces run, what they cost, and how well they agree with the truth."""

import statistics
from collections import Counter

from bench.captures import by_bpfprof, report, take_all
from bench.measure import BPFPROF, TOOLS, run, running, scratch, sized
from bench.rewriting import Branch, instrumented, read_fdata
from bench.table import Figure, show
from bench.workloads import WORKLOADS, Workload, sqlite

PROFILING_SECONDS = sized(2, 0.3)
TOP_FUNCTIONS = 50


def trace_figures(workload: Workload, uprobe_ns: float) -> list[Figure]:
    found = report(by_bpfprof(workload).profile, "-n", 1)
    totals, stops = found["totals"], found["stops"]
    return [Figure(f"{workload.name}: traces of full length, or up to a system call",
                   (stops["length"] + stops["system_call"]) / totals["lookahead_samples"], "%",
                   at_least=0.9),
            Figure(f"{workload.name}: interpreting and counting a taken branch",
                   (totals["sampling_cost_ns"] - totals["interrupt_cost_ns"]) /
                   totals["branch_records"], "ns", uprobe_ns,
                   "empty uprobe", at_most=0.6)]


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
        ours = inner_edges(read_fdata(folder / "fdata"))
    truth = inner_edges(read_fdata(instrumented(workload).training_fdata))
    return Figure(f"{workload.name}: edge overlap with instrumentation, from {cost:.1f} s of cost",
                  sum(min(share, ours.get(edge, 0)) for edge, share in truth.items()), "%",
                  at_least=0.9)


def call_rate_figure(workload: Workload) -> Figure:
    capture = by_bpfprof(workload)
    truth: Counter[str] = Counter()
    for (_, _, target, offset), count in read_fdata(instrumented(workload).training_fdata).items():
        if offset == 0 and "@PLT" not in target and target != "[unknown]":
            truth[target.partition("/")[0]] += count * capture.rounds
    ours: Counter[str] = Counter()
    for function in report(capture.profile, "--module", workload.binary.name)["functions"]:
        ours[function["symbol"]] += function["entries"]["count"] or 0
    errors = [abs(ours[name] / count - 1) for name, count in truth.most_common(TOP_FUNCTIONS)]
    return Figure(
        f"{workload.name}: median error in the calls of the top {TOP_FUNCTIONS} functions",
        statistics.median(errors), "%", at_most=0.15)


def main() -> None:
    take_all(by_bpfprof)
    uprobe_ns = float(run(TOOLS / "empty_uprobe").stdout)
    workloads = [make() for make in WORKLOADS.values()]
    show("Look-ahead, at the default budget",
         [*(figure for workload in workloads for figure in trace_figures(workload, uprobe_ns)),
          overlap_figure(sqlite()), *map(call_rate_figure, workloads)])
