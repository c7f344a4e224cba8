"""What exact counts cost, beside bpftrace, and how that grows with the number of functions."""

import os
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



def images_program() -> Path:
    source = PROGRAMS / "images.c"
    return cached("images", [source, versions("libstb-dev")], lambda directory: run(
        "gcc", "-O2", "-fcf-protection", source, "-lm", "-o", directory / "images")) / "images"


def seconds_of_work(target: "subprocess.Popen[str]") -> float:
    return float(target.communicate("go\n")[0])


def start(program: Path) -> "subprocess.Popen[str]":
    return subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def against_bpftrace(folder: Path) -> Figure:
    program, profile = images_program(), folder / "profile"
    names = [line.split()[2] for line in run("nm", program).stdout.splitlines()
             if line.split()[1] in "tT" and "stb" in line and "." not in line]
    with start(program) as target, attached([BPFPROF, "attach", target.pid, "--exact", "-o", profile,
                                             *(f"--only={name}" for name in names)]) as capture:
        wait_until_capturing(capture)
        ours = seconds_of_work(target)
    counts = {function["name"]: function["entries"]["count"]
              for function in report(profile)["functions"] if function["name"] in names}
    ran = [name for name, count in counts.items() if count]

    script = ",".join(f"uprobe:{program}:{name}" for name in ran)
    with start(program) as target, subprocess.Popen(
            ["bpftrace", "-p", str(target.pid), "-e",
             f'{script} /pid == {target.pid}/ {{ @ = count(); }} i:ms:100 {{ print("ready"); }}'],
            stdout=subprocess.PIPE, text=True) as peer:
        assert peer.stdout
        while "ready" not in peer.stdout.readline():
            continue
        theirs = seconds_of_work(target)
        peer.send_signal(signal.SIGINT)
        counted = int(peer.communicate()[0].rpartition("@: ")[2])
    return Figure(f"bpftrace's run time, counting {len(ran)} functions ({counted:,} entries; "
                  f"bpfprof: {sum(counts[name] for name in ran):,})", theirs, "s", ours, "bpfprof",
                  at_least=5)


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
            against_bpftrace(folder),
            Figure("attaching to 50,000 functions", many[0], "s", at_most=2),
            Figure("detaching, and writing the profile", many[1], "s", at_most=1),
            Figure("both, beside 5,000 functions", sum(many[:2]), "s", sum(few[:2]), at_most=10),
            Figure("peak memory, likewise", many[2], "MB", few[2], at_most=10)])
