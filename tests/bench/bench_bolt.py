"""
The main job: how much faster BOLT makes a program with our profile, and with its peers'.

BENCH_WORKLOADS picks among llvm, sqlite and cpython. If BPFPROF_PEER is the path of another build
of bpfprof, that takes perf's place: the two builds capture at the same time, each exports its own
profile, and only gains are measured. Their errors are those of timing; another capture by the same
build can differ by a further point.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.cache import cached
from bench.captures import (SECONDS, bpfprof_command, by_bpfprof, by_peer, by_perf, perf_command,
                            report, take_all)
from bench.estimate import mean
from bench.measure import BPFPROF, Command, run, scratch, side_by_side, sized
from bench.rewriting import (BOLT, USUAL_FLAGS, gains, instrumented, rewrite, rewritten_by_bpfprof,
                             rewritten_by_instrumentation, rounds_for)
from bench.table import Figure, quantity, show, show_rows
from bench.workloads import WORKLOADS, Workload

TIMED_SECONDS = sized(16, 3)
READINGS = sized(6, 2)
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


def gain_readings(workload: Workload, binaries: dict[str, Path],
                  ours: Path) -> list[dict[str, float]]:
    rounds = rounds_for(TIMED_SECONDS / READINGS, workload, ours)
    return [gains(workload, binaries, rounds) for _ in range(READINGS)]


def compare(workload: Workload, folder: Path) -> list[Figure]:
    profile, fdata = by_bpfprof(workload).profile, folder / "fdata"
    exporting = run(BPFPROF, "export", profile, "--format", "bolt", "-o", fdata)
    with ThreadPoolExecutor() as pool:
        peers = pool.submit(rewritten_by_perf, workload)
        rewrite(workload.binary, fdata, folder / "bpfprof", *USUAL_FLAGS, "-stale-threshold=0")
    binaries = {"bpfprof": folder / "bpfprof",
                "instrumentation": rewritten_by_instrumentation(workload),
                **{name: peers.result() / name for name in PERF_FLAGS}}

    readings = gain_readings(workload, binaries, folder / "bpfprof")
    gain = {name: mean([reading[name] for reading in readings]) for name in binaries}
    slowdown = slowdowns(workload, folder)
    own_seconds = {"bpfprof": by_bpfprof(workload).cpu_seconds,
                   "perf": by_perf(workload).cpu_seconds, "instrumentation": 0}

    def row(name: str, profiler: str, file: Path, converting: float) -> list[str]:
        return [name, f"{slowdown[profiler]:.3f}x", f"{own_seconds[profiler] / SECONDS:.2%}",
                quantity(file.stat().st_size / 1e6, "MB"), quantity(converting, "s"),
                f"{gain[name].value:+.1%} ± {100 * gain[name].error:.1f}"]

    ideal = instrumented(workload)
    show_rows(f"{workload.name}: {SECONDS} s of one input, then BOLT, timed on another",
              ["Profile", "Slowdown", "The profiler's share of a core", "Size",
               "To a BOLT-ready file", "Faster by"],
              [row("bpfprof", "bpfprof", profile, exporting.wall_seconds),
               *(row(name, "perf", by_perf(workload).profile,
                     float((peers.result() / "seconds").read_text())) for name in PERF_FLAGS),
               row("instrumentation", "instrumentation", ideal.training_fdata,
                   ideal.seconds_to_make)])
    return [Figure(f"{workload.name}: faster by", gain["bpfprof"].value, "%",
                   at_least=0.12 if workload.name == "llvm" else None, error=gain["bpfprof"].error),
            Figure(f"{workload.name}: beside instrumentation", gain["bpfprof"].value, "%",
                   gain["instrumentation"].value, at_least=0.95),
            Figure(f"{workload.name}: overhead, by bpfprof's account",
                   report(profile, "-n", 1)["overhead"], "%", at_most=0.01)]


def compare_builds(peer: Path, workload: Workload, folder: Path) -> list[Figure]:
    with ThreadPoolExecutor() as pool:
        theirs = pool.submit(rewritten_by_bpfprof, workload, peer,
                             by_peer(peer, workload).profile, folder / "peer")
        ours = rewritten_by_bpfprof(workload, BPFPROF, by_bpfprof(workload).profile,
                                    folder / "bpfprof")
    binaries = {"this build": ours, "the peer": theirs.result(),
                "instrumentation": rewritten_by_instrumentation(workload)}
    readings = gain_readings(workload, binaries, ours)
    gain = {name: mean([reading[name] for reading in readings]) for name in binaries}
    lead = mean([reading["this build"] - reading["the peer"] for reading in readings])
    return [*(Figure(f"{workload.name}: faster by, with {name}", found.value, "%",
                     error=found.error) for name, found in gain.items()),
            Figure(f"{workload.name}: this build's gain, less the peer's", lead.value, "%",
                   at_least=-0.01, error=lead.error)]


def main() -> None:
    peer = os.environ.get("BPFPROF_PEER")
    take_all(by_bpfprof, lambda workload: by_peer(Path(peer), workload) if peer
             else by_perf(workload))
    figures = []
    for make in WORKLOADS.values():
        with scratch() as folder:
            figures += (compare_builds(Path(peer), make(), folder) if peer
                        else compare(make(), folder))
    show("BOLT's gain from a default capture", figures)
