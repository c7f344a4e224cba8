"""
How much of instrumentation's gain BOLT gets on LLVM from one minute of a default capture, and from
three. If BPFPROF_PEER is the path of another build of bpfprof, that one is measured too.

To save time, three captures watch each run of the program, and a long profile is a merge of short
ones from three runs. No two profiles of the same length share a sample.
"""

import contextlib
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.captures import attached, wait_until_capturing
from bench.measure import BPFPROF, progress, run, running, scratch, sized
from bench.rewriting import gains, rewritten_by_bpfprof, rewritten_by_instrumentation, rounds_for
from bench.table import Figure, show
from bench.workloads import Workload, llvm

RUN_SECONDS = sized(60, 4)
RUNS = 3
CAPTURES = sized(3, 1)
TIMED_SECONDS = sized(14, 1)
TARGETS = {1: 0.85, RUNS: 0.95}  # By the number of runs in a profile.


def watch(build: Path, workload: Workload, folder: Path) -> list[Path]:
    """The profiles of one run."""
    folder.mkdir()
    profiles = [folder / str(capture) for capture in range(CAPTURES)]
    with running(workload.train(), subprocess.PIPE) as target, contextlib.ExitStack() as stack:
        assert target.stdout
        target.stdout.readline()
        for capture in [stack.enter_context(attached([build, "attach", target.pid, "-o", profile]))
                        for profile in profiles]:
            wait_until_capturing(capture)
        time.sleep(RUN_SECONDS)
    return profiles


def rewritten(build: Path, workload: Workload, profiles: list[Path], output: Path) -> Path:
    merged = output.with_name(f"{output.name}.bpfprof")
    run(build, "merge", *profiles, "-o", merged)
    return rewritten_by_bpfprof(workload, build, merged, output)


def rewrite_all(builds: dict[str, Path], workload: Workload,
                folder: Path) -> dict[tuple[str, int], list[Path]]:
    """A program for each capture, by the name of the build and the number of runs."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        watched = {(name, number): pool.submit(watch, build, workload, folder / f"{name} {number}")
                   for number in range(RUNS) for name, build in builds.items()}
        profiles = {key: future.result() for key, future in watched.items()}
        progress("running BOLT")
        made = {(name, runs): [
            pool.submit(rewritten, build, workload,
                        [profiles[name, (capture + step) % RUNS][capture] for step in range(runs)],
                        folder / f"{name} {runs} {capture}") for capture in range(CAPTURES)]
                for name, build in builds.items() for runs in TARGETS}
    return {key: [future.result() for future in futures] for key, futures in made.items()}


def main() -> None:
    workload, builds = llvm(), {"this build": BPFPROF}
    if peer := os.environ.get("BPFPROF_PEER"):
        builds["the peer"] = Path(peer)
    ideal = rewritten_by_instrumentation(workload)
    with scratch() as folder:
        made = rewrite_all(builds, workload, folder)
        progress("timing the programs")
        # Every share rests on instrumentation's gain, so that is timed twice.
        gain = gains(workload, {"ideal": ideal, "ideal again": ideal,
                                **{path.name: path for paths in made.values() for path in paths}},
                     rounds_for(TIMED_SECONDS, workload, made["this build", RUNS][0]))

    whole = (gain["ideal"] + gain["ideal again"]) / 2
    figures = []
    for (name, runs), paths in made.items():
        shares = [gain[path.name] / whole for path in paths]
        figures.append(Figure(
            f"{runs * RUN_SECONDS} s, {name}: the mean of "
            + ", ".join(f"{share:.0%}" for share in shares), statistics.mean(shares), "%",
            at_least=TARGETS[runs] if name == "this build" else None))
    show(f"BOLT's gain on LLVM, as a share of instrumentation's {gain['ideal']:.1%} and "
         f"{gain['ideal again']:.1%}", figures)
