"""Merging a fleet's profiles, beside BOLT's merge-fdata on the same data."""

from pathlib import Path

from bench.captures import report
from bench.measure import BPFPROF, Run, run, running, scratch, sized
from bench.table import Figure, show
from bench.workloads import sqlite

PROFILES = sized(1000, 100)
CAPTURES = sized(20, 4)
REPEATS = 3


def make_fleet(folder: Path) -> None:
    """Each capture has the samples of a minute at the default budget, and stands for many hosts."""
    with running(sqlite().train()) as target:
        for number in range(CAPTURES):
            profile = folder / f"{number:04}.bpfprof"
            run(BPFPROF, "attach", target.pid, "-d", "3s", "--overhead", "20%", "-o", profile)
            run(BPFPROF, "export", profile, "--format", "bolt", "--no-infer",
                "-o", profile.with_suffix(".fdata"))
    for number in range(CAPTURES, PROFILES):
        for suffix in "bpfprof", "fdata":
            (folder / f"{number:04}.{suffix}").hardlink_to(
                folder / f"{number % CAPTURES:04}.{suffix}")


def fastest(runs: list[Run]) -> Run:
    return min(runs, key=lambda each: each.wall_seconds)


def main() -> None:
    with scratch() as fleet, scratch() as results:
        make_fleet(fleet)
        ours, theirs = [], []
        for _ in range(REPEATS):
            ours.append(run(BPFPROF, "merge", fleet, "-o", results / "all"))
            theirs.append(run("merge-fdata-22", *sorted(fleet.glob("*.fdata")),
                              "-o", results / "fdata"))
        few = run(BPFPROF, "merge", *sorted(fleet.glob("*.bpfprof"))[:CAPTURES],
                  "-o", results / "few")
        records = [report(results / name, "--limit", 1)["totals"]["branch_records"]
                   for name in ("all", "few")]
        if records[0] != records[1] * (PROFILES // CAPTURES):
            raise RuntimeError("the merge lost branch records")

    merge, peer = fastest(ours), fastest(theirs)
    show(f"Merging {PROFILES:,} profiles of SQLite", [
        Figure("wall time", merge.wall_seconds, "s", peer.wall_seconds, "merge-fdata", at_most=0.2),
        Figure("CPU time", merge.cpu_seconds, "s", peer.cpu_seconds, "merge-fdata", at_most=0.2),
        Figure("peak memory", merge.peak_bytes / 1e6, "MB", peer.peak_bytes / 1e6, "merge-fdata"),
        Figure("peak memory, for the same result", merge.peak_bytes / 1e6, "MB",
               few.peak_bytes / 1e6, f"from {CAPTURES} inputs", at_most=1.2)])
