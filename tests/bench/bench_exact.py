"""What exact counts cost, beside bpftrace, and how that grows with the number of functions."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

from bench.bench_budget import gaps_program
from bench.cache import cached
from bench.captures import attached, report, wait_until_capturing
from bench.measure import BPFPROF, run, scratch
from bench.table import Figure, show
from bench.workloads import PROGRAMS, versions


def protected(source: str, compiler: str, package: str) -> Path:
    name = Path(source).stem
    return cached(name, [PROGRAMS / source, versions(package)], lambda folder: run(
        compiler, "-O2", "-fcf-protection", PROGRAMS / source, "-lm", "-o", folder / name)) / name


def seconds_of_work(target: "subprocess.Popen[str]") -> float:
    return float(target.communicate("go\n")[0])


def start(program: Path) -> "subprocess.Popen[str]":
    return subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def against_bpftrace(folder: Path, program: Path) -> Figure:
    profile = folder / "profile"
    names = re.findall(r"(?m)^\w+ \w+ [tTW] (?!main$)(\w+)$", run("nm", "-S", program).stdout)
    options = ["--exact", "-o", str(profile), *(f"--only={name}" for name in names)]
    with start(program) as target, attached([BPFPROF, "attach", target.pid, *options]) as capture:
        wait_until_capturing(capture)
        ours = seconds_of_work(target)
    counts = {function["symbol"]: function["entries"]["count"]
              for function in report(profile)["functions"]
              if function["symbol"] in names and function["probe"]}
    ran = [name for name, count in counts.items() if count]
    script = ",".join(f'uprobe:{program}:"{name}"' for name in ran)
    with start(program) as target, subprocess.Popen(
            ["bpftrace", "-p", str(target.pid), "-e",
             f'{script} /pid == {target.pid}/ {{ @ = count(); }} i:ms:100 {{ print("ready"); }}'],
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as peer:
        assert peer.stdout
        next(line for line in peer.stdout if "ready" in line)
        theirs = seconds_of_work(target)
        peer.send_signal(signal.SIGINT)
        counted = int(peer.communicate()[0].rpartition("@: ")[2])
    return Figure(f"{program.name}: run time under bpftrace, on {len(ran)} functions "
                  f"({counted:,} entries; bpfprof: {sum(counts[name] for name in ran):,})",
                  theirs, "s", ours, "bpfprof", at_least=5)


def attach_and_detach(folder: Path, functions: int) -> tuple[float, float, float]:
    """Seconds for each, and peak megabytes, on a target that waits for its input."""
    with subprocess.Popen([gaps_program(functions), "0", "busy"], stdin=subprocess.PIPE) as target:
        began = time.monotonic()
        with subprocess.Popen([BPFPROF, "attach", str(target.pid), "--exact", "-o", folder / "p"],
                              stderr=subprocess.PIPE, text=True) as capture:
            wait_until_capturing(capture)
            counting = time.monotonic()
            capture.send_signal(signal.SIGINT)
            usage = os.wait4(capture.pid, 0)[2]
        return counting - began, time.monotonic() - counting, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    with scratch() as folder:
        few, many = (attach_and_detach(folder, functions) for functions in (5000, 50000))
        show("--exact", [
            against_bpftrace(folder, protected("documents.cpp", "g++", "nlohmann-json3-dev")),
            against_bpftrace(folder, protected("images.c", "gcc", "libstb-dev")),
            Figure("attaching to 50,000 functions", many[0], "s", at_most=2),
            Figure("detaching, and writing the profile", many[1], "s", at_most=1),
            Figure("both, beside 5,000 functions", sum(many[:2]), "s", sum(few[:2]), at_most=10),
            Figure("peak memory, likewise", many[2], "MB", few[2], at_most=10)])
