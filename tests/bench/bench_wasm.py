"""How soon a real WebAssembly module is fast: with no profile, with ours, and with V8's own."""

import json
import statistics
from collections.abc import Callable
from pathlib import Path

from bench.cache import conda, npm
from bench.measure import BPFPROF, ROOT, Command, interleaved, run, scratch, sized
from bench.table import Figure, show
from bench.workloads import STRIPPER

SCRIPT = ROOT / "tests" / "programs" / "wasm" / "strip.js"
NODES = sized([20, 22, 24, 26], [20, 26])
REPEATS = sized(3, 1)
RUNS, FIRST_RUNS = 250, 10
PAUSE_MS = 1000  # Between loading the module and its first use, as in a server.
NOISE = 1.1


def in_folder(folder: Path, *command: str | int | Path) -> Command:
    folder.mkdir(exist_ok=True)
    return ["env", "-C", folder, *command]


def write_our_file(node: Path, package: Path, folder: Path) -> list[str]:
    """From a default capture of a node without flags. Returns the flags that load it."""
    profile = folder.with_suffix(".bpfprof")
    run(BPFPROF, "run", "--wasm", "-o", profile, "--", node, SCRIPT, package, 0, 4 * RUNS)
    return run(BPFPROF, "export", profile, "--format", "v8-wasm", "-o", folder).stdout.split()


def measure(version: int, package: Path, folder: Path) -> list[Figure]:
    node = conda(f"nodejs={version}") / "bin" / "node"
    flags = write_our_file(node, package, folder / "ours")
    run(*in_folder(folder / "own", node, *flags, "--experimental-wasm-pgo-to-file", SCRIPT, package,
                   0, 4 * RUNS))

    def timed(pause_ms: int, runs: int) -> dict[str, list[list[float]]]:
        """For each process, the time to load the module, and then that of each run."""
        results = interleaved({
            name: in_folder(folder / name, node, *(flags if name != "none" else []), SCRIPT,
                            package, pause_ms, runs) for name in ("none", "ours", "own")}, REPEATS)
        printed = {name: [json.loads(result.stdout.splitlines()[-1]) for result in results[name]]
                   for name in results}
        assert len({line["length"] for lines in printed.values() for line in lines}) == 1
        for result in results["ours"] + results["own"]:
            assert "Loading Wasm PGO" in result.stdout
        return {name: [[line["load"], *line["times"]] for line in lines]
                for name, lines in printed.items()}

    def median(times: dict[str, list[list[float]]],
               figure: Callable[[list[float]], float]) -> dict[str, float]:
        return {name: statistics.median(map(figure, times[name])) for name in times}

    paused = timed(PAUSE_MS, RUNS)
    first_run = median(paused, lambda times: times[1])
    warm_up = median(paused, lambda times: sum(times[1:1 + FIRST_RUNS]))
    steady = median(paused, lambda times: statistics.quantiles(times[-RUNS // 2:], n=10)[0])
    at_once = median(timed(0, FIRST_RUNS), sum)
    first = f"Node {version}, first {FIRST_RUNS} runs"
    return [
        Figure(f"Node {version}, first run, no file", first_run["none"], "ms", first_run["ours"],
               "ours", at_least=3),
        Figure(f"{first}, no file", warm_up["none"], "ms", warm_up["ours"], "ours", at_least=3),
        Figure(f"{first}, ours", warm_up["ours"], "ms", warm_up["own"], "V8's", at_most=NOISE),
        Figure(f"Node {version}, steady run, ours", steady["ours"], "ms", steady["none"], "no file",
               at_most=NOISE),
        Figure(f"{first} and loading, with no pause, ours", at_once["ours"], "ms", at_once["none"],
               "no file")]


def main() -> None:
    package = npm(STRIPPER, conda("nodejs=26") / "bin" / "node")
    figures = []
    for version in NODES:
        with scratch() as folder:
            figures += measure(version, package, folder)
    show(f"WebAssembly warm-up of {STRIPPER}, {PAUSE_MS} ms after loading it", figures)
