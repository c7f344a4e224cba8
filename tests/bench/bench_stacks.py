"""How complete sampled stacks are, and what --heap costs beside bcc's memleak."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from bench.bench_exact import protected, seconds_of_work, start
from bench.captures import attached, report, wait_until_capturing
from bench.measure import BPFPROF, running, scratch, sized
from bench.table import Figure, show
from bench.workloads import Workload, cpython, sqlite


def completeness(workload: Workload, profile: Path) -> list[Figure]:
    with running(workload.train()) as target:
        with attached([BPFPROF, "attach", target.pid, "--contexts", "-o", profile]) as capture:
            wait_until_capturing(capture)
            time.sleep(sized(30, 5))
    found = report(profile)
    contexts = found["contexts"]
    return [Figure(f"{workload.name}: complete stacks, of {contexts['samples']:,}",
                   contexts["complete_share"], "%", at_least=0.99),
            Figure(f"{workload.name}: overhead, as bpfprof timed it", found["overhead"], "%",
                   at_most=0.01)]


def alone(program: Path) -> float:
    with start(program) as target:
        return seconds_of_work(target)


def under_bpfprof(program: Path, profile: Path) -> float:
    with start(program) as target:
        # Without a budget, so that it sees every allocation, as memleak does.
        with attached([BPFPROF, "attach", target.pid, "--heap", "--overhead", "100%",
                       "-o", profile]) as capture:
            wait_until_capturing(capture)
            return seconds_of_work(target)


def under_memleak(program: Path) -> float:
    # bcc compiles its program at each start. Nothing in it depends on the kernel's version.
    headers = max(Path("/usr/src").glob("linux-headers-*-amd64"))
    modules = Path("/lib/modules") / headers.name.removeprefix("linux-headers-")
    environment = {**os.environ, "BCC_KERNEL_SOURCE": str(modules / "source"),
                   "CPATH": f"{headers}/include:{headers}/arch/x86/include/generated:"
                            f"{headers}/arch/x86/include/generated/uapi:"
                            f"{headers}/include/generated/uapi"}
    with start(program) as target, subprocess.Popen(
            ["/usr/bin/python3", "-u", "/usr/sbin/memleak-bpfcc", "-p", str(target.pid), "1"],
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment) as peer:
        assert peer.stdout
        try:
            next(line for line in peer.stdout if "Top 10 stacks" in line)
            return seconds_of_work(target)
        finally:
            peer.kill()


def heap_cost(profile: Path) -> list[Figure]:
    program = protected("documents.cpp", "g++", "nlohmann-json3-dev")
    # In turns, so that the machine's drift falls on all alike.
    rounds = [(alone(program), under_bpfprof(program, profile), under_memleak(program))
              for _ in range(sized(11, 1))]
    plain, ours, theirs = (float(statistics.median(times)) for times in zip(*rounds))
    stated = report(profile)["heap"]["probe_cost_ns"] / 1e9
    return [Figure(f"a JSON parser's slowdown under --heap ({plain * 1000:.0f} ms alone)",
                   ours / plain, "x", theirs / plain, "memleak", at_most=0.5),
            Figure("the cost that bpfprof states", stated, "s", ours - plain, "real")]


def main() -> None:
    with scratch() as folder:
        profile = folder / "profile"
        show("Stacks", [*completeness(sqlite(), profile), *completeness(cpython(), profile),
                        *heap_cost(profile)])
