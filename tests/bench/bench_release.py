"""
How much of a fresh profile's gain `optimize --for` keeps, from one major release of LLVM to the
next. Both captures take a larger budget for a shorter time, which gives as many samples.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.estimate import mean
from bench.measure import BPFPROF, run, running, scratch, sized
from bench.rewriting import BOLT, gains, rounds_for
from bench.table import Figure, show
from bench.workloads import Workload, llvm_release

OLD, NEW = "21.1.8", "22.1.2"
CAPTURE = ("--overhead", "10%", "-d", sized("40s", "10s"))
SECONDS_A_READING = 8
READINGS = sized(4, 2)


def optimize(profiled: Workload, new: Workload, output: Path) -> str:
    profile = output.with_suffix(".bpfprof")
    with running(profiled.train()) as target:
        run(BPFPROF, "attach", target.pid, *CAPTURE, "-o", profile)
    later = [] if profiled is new else [f"--for={new.binary}"]
    return run(BPFPROF, "optimize", profile, *later, "--bolt", BOLT, "-o", output).stdout


def main() -> None:
    old, new = llvm_release(OLD), llvm_release(NEW)
    with scratch() as folder:
        binaries = {"carried": folder / "carried", "fresh": folder / "fresh"}
        with ThreadPoolExecutor() as pool:
            summary, _ = pool.map(optimize, (old, new), (new, new), binaries.values())
        rounds = rounds_for(SECONDS_A_READING, new, binaries["carried"])
        readings = [gains(new, binaries, rounds) for _ in range(READINGS)]

    carried, fresh = (mean([reading[name] for reading in readings]) for name in binaries)
    shares = re.search(r"([\d.]+)% of the profile still matches.*\n.* ([\d.]+)%", summary)
    assert shares, summary
    show(f"LLVM {NEW}, optimized with a profile of {OLD}", [
        Figure("Of the profile, still matching", float(shares[1]) / 100, "%"),
        Figure("Of the profile, in unchanged functions", float(shares[2]) / 100, "%"),
        Figure("Faster by, with a fresh profile", fresh.value, "%", error=fresh.error),
        Figure("Faster by, with the old one", carried.value, "%", fresh.value, "fresh",
               at_least=0.8, error=carried.error)])
