"""Merging a fleet's profiles, beside BOLT's merge-fdata on the same data."""

from pathlib import Path

from bench.captures import report
from bench.measure import BPFPROF, interleaved, run, running, scratch, sized
from bench.table import Figure, show
from bench.workloads import Workload, llvm, sqlite

PROFILES = sized(1000, 100)
CAPTURES = sized(10, 4)


def make_fleet(workload: Workload, folder: Path) -> None:
    """Each capture has the samples of a minute at the default budget, and stands for many hosts."""
    with running(workload.train()) as target:
        for number in range(CAPTURES):
            run(BPFPROF, "attach", target.pid, "-d", "3s", "--overhead", "20%",
                "-o", folder / f"{number:04}.bpfprof")
    for profile in list(folder.iterdir()):
        # Inferred counts would be data that the profile does not hold.
        run(BPFPROF, "export", profile, "--format", "bolt", "--no-infer",
            "-o", profile.with_suffix(".fdata"))
    for number in range(CAPTURES, PROFILES):
        for suffix in "bpfprof", "fdata":
            (folder / f"{number:04}.{suffix}").hardlink_to(
                folder / f"{number % CAPTURES:04}.{suffix}")


def figures(workload: Workload, repeats: int) -> list[Figure]:
    with scratch() as fleet, scratch() as results:
        make_fleet(workload, fleet)
        runs = interleaved({
            "all": [BPFPROF, "merge", fleet, "-o", results / "all"],
            "tenth": [BPFPROF, "merge", *sorted(fleet.glob("*.bpfprof"))[:PROFILES // 10],
                      "-o", results / "tenth"],
            "peer": ["merge-fdata-22", *sorted(fleet.glob("*.fdata")), "-o", results / "peer"],
        }, repeats)
        if report(results / "all", "--limit", 1)["totals"]["captures"] != PROFILES:
            raise RuntimeError("the merge lost profiles")

    ours, tenth, peer = (min(each, key=lambda one: one.wall_seconds) for each in runs.values())
    name = workload.name
    return [Figure(f"{name}: wall time", ours.wall_seconds, "s", peer.wall_seconds, "merge-fdata",
                   at_most=0.2),
            Figure(f"{name}: CPU time", ours.cpu_seconds, "s", peer.cpu_seconds, "merge-fdata"),
            Figure(f"{name}: peak memory", ours.peak_bytes / 1e6, "MB", tenth.peak_bytes / 1e6,
                   "for a tenth as many", at_most=1.5)]


def main() -> None:
    show(f"Merging {PROFILES:,} profiles", [*figures(llvm(), 2), *figures(sqlite(), 3)])
