"""Estimated calls and their ranges against the truth, after a default capture."""

import statistics
from pathlib import Path

from bench.captures import report
from bench.measure import BPFPROF, scratch, sized
from bench.table import Figure, show
from bench.true_counts import SUBJECTS, TOP_FUNCTIONS, capture, judge, main_functions

SECONDS = sized(60, 10)
CAPTURES = sized(3, 1)


def figures(name: str, folder: Path) -> list[Figure]:
    verdicts = []
    with SUBJECTS[name]() as subject:
        for number in range(CAPTURES):
            profile = folder / f"{name}-{number}.bpfprof"
            truth = capture(subject, SECONDS, [BPFPROF, "attach", subject.pid, "-o", profile])
            verdicts.append(judge(main_functions(report(profile)), truth))

    def mean(field: str) -> float:
        return statistics.fmean(getattr(verdict, field) for verdict in verdicts)

    return [
        Figure(f"{name}: of the {TOP_FUNCTIONS} most called, with a count", mean("counted"),
               at_least=45),
        Figure(f"{name}: their median error", mean("median_error"), "%", at_most=0.12),
        Figure(f"{name}: their ranges that hold the truth", mean("holding"), "%", at_least=0.9),
        Figure(f"{name}: their median of high / low", mean("median_width"), "x", at_most=2.5),
        Figure(f"{name}: all functions with a count", mean("all_counted")),
        Figure(f"{name}: the furthest that a truth lies outside its range",
               max(verdict.worst_miss for verdict in verdicts), "x", at_most=1.5),
    ]


def main() -> None:
    with scratch() as folder:
        for name in SUBJECTS:
            show(f"Counts of {name}, from {CAPTURES} times {SECONDS} s", figures(name, folder))
