"""
How fast a real WebAssembly module warms up with no file, with ours, and with V8's own.

A file moves compiling ahead of the first use; it does not spare it. So the time and the CPU that
pass before that use are shown too, and so is a start that leaves the compiler no time.
"""

import contextlib
import json
import os
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.cache import conda, npm
from bench.measure import BPFPROF, ROOT, Command, interleaved, progress, run, scratch, sized
from bench.table import Figure, quantity, show, show_rows
from bench.workloads import STRIPPER

SCRIPT = ROOT / "tests" / "programs" / "wasm" / "strip.js"
NODES = sized([20, 22, 24, 26], [20, 26])
REPEATS = sized(15, 1)
TRAINING_RUNS = sized(500, 200)
FIRST_RUNS, LATER_RUNS = 10, 100
RUNS_PER_TURN = 5
UNTIMED_TURNS, TIMED_TURNS = TRAINING_RUNS // RUNS_PER_TURN, sized(100, 20)
NOISE = 1.1  # What still counts as "no slower".
NONE, OURS, OWN = "no file", "ours", "V8's"

Starts = dict[str, Command]  # By file: the script's command, up to its number of runs.
Printed = dict[str, list[Any]]  # By file: what each process printed.
Times = dict[str, float]  # By file, in milliseconds.


def train(node: Path, package: Path, folder: Path) -> Starts:
    """Both files come from the same work. Ours is a default capture of a node without flags."""
    script: Command = [SCRIPT, package]
    profile, ours, own = folder / "profile", folder / "ours", folder / "own"
    run(BPFPROF, "run", "--wasm", "-o", profile, "--", node, *script, TRAINING_RUNS)
    flags = run(BPFPROF, "export", profile, "--format", "v8-wasm", "-o", ours).stdout.split()
    own.mkdir()
    run("env", "-C", own, node, *flags, "--experimental-wasm-pgo-to-file", *script, TRAINING_RUNS)
    return {NONE: [node, *script],
            OURS: ["env", "-C", ours, node, *flags, *script],
            OWN: ["env", "-C", own, node, *flags, *script]}


def fresh_processes(starts: Starts, *arguments: str | int) -> Printed:
    runs = interleaved({file: [*start, *arguments] for file, start in starts.items()}, REPEATS)
    printed = {file: [json.loads(each.stdout.splitlines()[-1]) for each in runs[file]]
               for file in runs}
    assert all("Loading Wasm PGO" in each.stdout for each in runs[OURS] + runs[OWN])
    assert len({line["length"] for lines in printed.values() for line in lines}) == 1
    return printed


def median(printed: Printed, figure: Callable[[Any], Any]) -> Times:
    return {file: statistics.median(map(figure, lines)) for file, lines in printed.items()}


def take_turn(process: "subprocess.Popen[str]") -> float:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    return float(statistics.median(json.loads(process.stdout.readline())["times"]))


def take_turns(processes: dict[str, "subprocess.Popen[str]"], rounds: int) -> list[Times]:
    return [{file: take_turn(process) for file, process in processes.items()}
            for _ in range(rounds)]


def steady_run(starts: Starts) -> Times:
    """The three processes take short turns on one CPU, so that all meet the same noise."""
    with contextlib.ExitStack() as stack:
        processes = {}
        for file, start in starts.items():
            process = processes[file] = stack.enter_context(subprocess.Popen(
                [str(word) for word in (*start, RUNS_PER_TURN)], text=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            assert process.stdout and any(line.startswith("{") for line in process.stdout)
        take_turns(processes, UNTIMED_TURNS)
        for process in processes.values():
            os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
        rounds = take_turns(processes, TIMED_TURNS)
    # Noise comes in long spells, so only turns of the same round are compared.
    scale = statistics.median(times[NONE] for times in rounds)
    return {file: scale * statistics.median(times[file] / times[NONE] for times in rounds)
            for file in starts}


def when_idle(starts: Starts) -> dict[str, Times]:
    printed = fresh_processes(starts, FIRST_RUNS, "--when-idle")
    return {"Load": median(printed, lambda line: line["load"]),
            "Wait": median(printed, lambda line: line["wait"]),
            "CPU of both": median(printed, lambda line: line["cpu"]),
            "First run": median(printed, lambda line: line["times"][0]),
            "Warm-up": median(printed, lambda line: sum(line["times"]))}


def at_once(starts: Starts) -> dict[str, Times]:
    printed = fresh_processes(starts, LATER_RUNS)
    return {f"No wait, {runs} runs":
            median(printed, lambda line: line["load"] + sum(line["times"][:runs]))
            for runs in (FIRST_RUNS, LATER_RUNS)}


def targets(version: int, warm_up: Times, steady: Times) -> list[Figure]:
    def compare(name: str, times: Times, file: str, peer: str, **bound: float) -> Figure:
        return Figure(f"Node {version}, {name}, {file}", times[file], "ms", times[peer], peer,
                      **bound)

    return [compare("warm-up", warm_up, NONE, OURS, at_least=3),
            compare("warm-up", warm_up, OURS, OWN, at_most=NOISE),
            compare("steady run", steady, OURS, NONE, at_most=NOISE)]


def main() -> None:
    package = npm(STRIPPER, conda("nodejs=26") / "bin" / "node")
    rows, figures = [], []
    for version in NODES:
        progress(f"Node {version}")
        with scratch() as folder:
            starts = train(conda(f"nodejs={version}") / "bin" / "node", package, folder)
            columns = {**when_idle(starts), **at_once(starts), "Steady run": steady_run(starts)}
        rows += [[str(version), file,
                  *(quantity(round(times[file], 2), "") for times in columns.values())]
                 for file in starts]
        figures += targets(version, columns["Warm-up"], columns["Steady run"])
    show_rows(f"{STRIPPER}, in ms. Warm-up is the first {FIRST_RUNS} runs, after loading and a "
              "wait until node is idle; \"no wait\" includes loading", ["Node", "File", *columns],
              rows)
    show("WebAssembly, first used once node is idle", figures)
