"""Running BOLT on a workload, and timing the result. What instrumentation gives is cached."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Union

from bench.cache import cached
from bench.measure import Run, run, side_by_side
from bench.workloads import Workload, versions

BOLT = "llvm-bolt-22"
# The flags of BOLT's own manual, which its peers are given.
USUAL_FLAGS = ("-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
               "-split-all-cold", "-split-eh", "-dyno-stats")

Branch = tuple[str, int, str, int]


def rewrite(binary: Path, fdata: Path, output: Path, *flags: str) -> Run:
    return run(BOLT, binary, "-data", fdata, "-o", output, *flags)


def read_fdata(path: Path) -> Counter[Branch]:
    counts: Counter[Branch] = Counter()
    for line in path.read_text().splitlines():
        _, source, start, _, target, end, _, count = line.split()
        counts[source, int(start, 16), target, int(end, 16)] += int(count)
    return counts


@dataclass(frozen=True)
class Instrumented:
    binary: Path
    training_fdata: Path
    test_fdata: Path
    seconds_to_make: float  # Of CPU time, for BOLT to instrument the program.


def instrumented(workload: Workload) -> Instrumented:
    def make(directory: Path) -> None:
        binary, written = directory / workload.name, directory / "written.fdata"
        making = run(BOLT, workload.binary, "-instrument", f"-instrumentation-file={written}",
                     "-o", binary)
        (directory / "seconds").write_text(json.dumps(making.cpu_seconds))
        for name, command in ("training", workload.train), ("test", workload.test):
            run(*command(1, binary))
            written.rename(directory / f"{name}.fdata")

    sources: list[Union[str, Path]] = [
        versions("bolt-22"),
        str(workload.binary), workload.training_input, workload.test_input
    ]
    directory = cached(f"{workload.name}-instrumented", sources, make)
    return Instrumented(directory / workload.name, directory / "training.fdata",
                        directory / "test.fdata", json.loads((directory / "seconds").read_text()))


def rewritten_by_instrumentation(workload: Workload) -> Path:
    fdata = instrumented(workload).training_fdata

    def make(directory: Path) -> None:
        rewrite(workload.binary, fdata, directory / workload.name, *USUAL_FLAGS)

    return cached(f"{workload.name}-ideal", [str(fdata), *USUAL_FLAGS], make) / workload.name


def rewritten_by_bpfprof(workload: Workload, build: Path, profile: Path, output: Path) -> Path:
    fdata = output.with_name(f"{output.name}.fdata")
    run(build, "export", profile, "--format", "bolt", "-o", fdata)
    rewrite(workload.binary, fdata, output, *USUAL_FLAGS, "-stale-threshold=0")
    return output


def rounds_for(seconds: float, workload: Workload, rewritten: Path) -> int:
    """How many rounds of the test input take this long. It also checks the rewritten program."""
    expected = run(*workload.test(1))
    if run(*workload.test(1, rewritten)).stdout != expected.stdout:
        raise RuntimeError(f"the rewritten {workload.name} gives another result")
    return max(1, round(seconds / expected.cpu_seconds))


def gains(workload: Workload, binaries: dict[str, Path], rounds: int) -> dict[str, float]:
    seconds = side_by_side({name: workload.test(rounds, path)
                            for name, path in {"none": workload.binary, **binaries}.items()})
    return {name: seconds["none"] / seconds[name] - 1 for name in binaries}
