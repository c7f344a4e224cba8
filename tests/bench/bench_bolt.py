"""The main job: how much faster BOLT makes a program with our profile, and with its peers'."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.cache import cached
from bench.captures import (SECONDS, bpfprof_command, by_bpfprof, by_perf, perf_command, report,
                            take_all)
from bench.measure import BPFPROF, Command, run, scratch, side_by_side, sized
from bench.rewriting import BOLT, USUAL_FLAGS, instrumented, rewrite, rewritten_by_instrumentation
from bench.table import Figure, quantity, show, show_rows
from bench.workloads import WORKLOADS, Workload

TIMED_SECONDS = sized(16, 3)
# Plain samples give BOLT no edges, so it may do better to leave the blocks alone.
PERF_FLAGS = {"perf, usual flags": USUAL_FLAGS,
              "perf, functions only": ("-reorder-functions=cdsort",)}


def rewritten_by_perf(workload: Workload) -> Path:
    samples = by_perf(workload).profile

    def make(directory: Path) -> None:
        converting = run(BOLT, workload.binary, "-aggregate-only", "-nl", "-p", samples,
                         "-o", directory / "fdata")
        (directory / "seconds").write_text(str(converting.wall_seconds))
        for name, flags in PERF_FLAGS.items():
            rewrite(workload.binary, directory / "fdata", directory / name, *flags)

    return cached(f"{workload.name}-by-perf", [str(samples), str(PERF_FLAGS)], make)


def slowdowns(workload: Workload, folder: Path) -> dict[str, float]:
    rounds = max(1, round(TIMED_SECONDS / run(*workload.train(1)).cpu_seconds))
    commands: dict[str, Command] = {
        "none": workload.train(rounds),
        "bpfprof": workload.train(rounds),
        "perf": workload.train(rounds),
        "instrumentation": workload.train(1, instrumented(workload).binary),
    }
    seconds = side_by_side(commands, watchers={
        "bpfprof": lambda pid: bpfprof_command(pid, folder / "slowdown"),
        "perf": lambda pid: perf_command(pid, folder / "slowdown.perf")})
    seconds["instrumentation"] *= rounds
    return {name: value / seconds["none"] for name, value in seconds.items()}


def compare(workload: Workload, folder: Path) -> list[Figure]:
    profile, fdata = by_bpfprof(workload).profile, folder / "fdata"
    exporting = run(BPFPROF, "export", profile, "--format", "bolt", "-o", fdata)
    with ThreadPoolExecutor() as pool:
        peers = pool.submit(rewritten_by_perf, workload)
        rewrite(workload.binary, fdata, folder / "bpfprof", *USUAL_FLAGS, "-stale-threshold=0")
    binaries = {"none": workload.binary, "bpfprof": folder / "bpfprof",
                "instrumentation": rewritten_by_instrumentation(workload),
                **{name: peers.result() / name for name in PERF_FLAGS}}

    expected = run(*workload.test(1))
    if run(*workload.test(1, folder / "bpfprof")).stdout != expected.stdout:
        raise RuntimeError(f"the rewritten {workload.name} gives another result")
    rounds = max(1, round(TIMED_SECONDS / expected.cpu_seconds))
    seconds = side_by_side({name: workload.test(rounds, path) for name, path in binaries.items()})
    gain = {name: seconds["none"] / value - 1 for name, value in seconds.items()}
    slowdown = slowdowns(workload, folder)

    def row(name: str, profiler: str, file: Path, converting: float) -> list[str]:
        return [name, f"{slowdown[profiler]:.3f}x", quantity(file.stat().st_size / 1e6, "MB"),
                quantity(converting, "s"), f"{gain[name]:+.1%}"]

    ideal = instrumented(workload)
    show_rows(f"{workload.name}: {SECONDS} s of one input, then BOLT, timed on another",
              ["Profile", "Slowdown", "Size", "To a BOLT-ready file", "Faster by"],
              [row("bpfprof", "bpfprof", profile, exporting.wall_seconds),
               *(row(name, "perf", by_perf(workload).profile,
                     float((peers.result() / "seconds").read_text())) for name in PERF_FLAGS),
               row("instrumentation", "instrumentation", ideal.training_fdata,
                   ideal.seconds_to_make)])
    return [Figure(f"{workload.name}: faster by", gain["bpfprof"], "%",
                   at_least=0.12 if workload.name == "llvm" else None),
            Figure(f"{workload.name}: beside instrumentation", gain["bpfprof"], "%",
                   gain["instrumentation"], at_least=0.95),
            Figure(f"{workload.name}: overhead, by bpfprof's account",
                   report(profile, "-n", 1)["overhead"], "%", at_most=0.01)]


def main() -> None:
    take_all(by_perf)
    take_all(by_bpfprof)
    figures = []
    for make in WORKLOADS.values():
        with scratch() as folder:
            figures += compare(make(), folder)
    show("BOLT's gain from a default capture", figures)
