"""What the daemon uses, and stores, over 20 minutes of 200 processes that come and go."""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

from bench.measure import BPFPROF, QUICK, run, running, scratch, sized
from bench.table import Figure, show
from bench.workloads import PROGRAMS, cpython

PROCESSES = 200
LIFE_SECONDS = sized(60, 20)  # The quick form has three times the turnover, and its cost.
LOAD_CORES = 0.4
WINDOWS = 20
WINDOW_SECONDS = sized(60, 5)  # A tenth of the default, so that a leak for each window would show.
READINGS_PER_WINDOW = 4
# Descriptors vary with the share of workers that happen to have run exec.
NOISE = {"Memory": 1.05, "Descriptors": 1.2, "Map entries": 1.05}
DAY_SECONDS = 86400
MB = 1e6


def read_daemon(pid: int) -> dict[str, float]:
    """Its memory is what it has resident, plus all that the kernel holds for its maps."""
    descriptors = list(Path(f"/proc/{pid}/fdinfo").iterdir())
    maps = {}
    for descriptor in descriptors:
        try:
            fields = dict(re.findall(r"(\w+):\s+(\S+)", descriptor.read_text()))
        except FileNotFoundError:
            continue
        if "map_id" in fields:
            maps[fields["map_id"]] = fields
    hashed = [number for number, fields in maps.items() if fields["map_type"] in ("1", "9")]
    kib = dict(re.findall(r"(Vm\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    in_maps = sum(int(fields["memlock"]) for fields in maps.values())
    return {
        "Memory": (int(kib["VmRSS"]) * 1024 + in_maps) / MB,
        "Peak": (int(kib["VmHWM"]) * 1024 + in_maps) / MB,
        "Descriptors": len(descriptors),
        "Map entries": sum(len(json.loads(run("bpftool", "-j", "map", "dump", "id", number).stdout))
                           for number in hashed),
    }


def metric(path: Path, name: str) -> float:
    return float(re.findall(rf"^bpfprof_{name}\b\S* (\S+)$", path.read_text(), re.MULTILINE)[0])


def merged_kb(windows: list[Path], folder: Path) -> float:
    run(BPFPROF, "merge", *windows, "-o", folder / "merged")
    return (folder / "merged").stat().st_size / 1e3


def watch(folder: Path) -> list[dict[str, float]]:
    program = shutil.copy(cpython().binary, folder / "service")
    (folder / "conf").write_text(
        f"[daemon]\nwindow = {WINDOW_SECONDS}s\n[store]\npath = {folder}/store\n"
        f"[metrics]\nfile = {folder}/metrics\n[target service]\nexecutable = {program}\n")
    service = subprocess.Popen([program, "-S", PROGRAMS / "workers.py", str(PROCESSES),
                                str(LIFE_SECONDS), str(LOAD_CORES)], start_new_session=True)
    try:
        with running([BPFPROF, "daemon", "--config", folder / "conf"]) as daemon:
            started, readings = time.monotonic(), []
            for reading in range(1, WINDOWS * READINGS_PER_WINDOW + 1):
                due = started + reading * WINDOW_SECONDS / READINGS_PER_WINDOW
                time.sleep(max(0, due - time.monotonic()))
                if daemon.poll() is not None:
                    raise RuntimeError("the daemon ended")
                readings.append({**read_daemon(daemon.pid),
                                 "Processes": metric(folder / "metrics", "processes")})
            daemon.terminate()
            if daemon.wait() != 0:
                raise RuntimeError("the daemon failed")
            return readings
    finally:
        os.killpg(service.pid, signal.SIGKILL)
        service.wait()


def main() -> None:
    with scratch() as folder:
        readings = watch(folder)
        own, targets, overhead = (metric(folder / "metrics", f"{name}_seconds_total")
                                  for name in ("daemon_cpu", "target_cpu", "overhead"))
        windows = sorted(folder.glob("store/profiles/*/*/*.bpfprof"))
        half, whole = merged_kb(windows[:WINDOWS // 2], folder), merged_kb(windows, folder)
        binaries = metric(folder / "metrics", "store_binary_bytes")

    def median(name: str, quarter: int) -> float:
        length = len(readings) // 4
        return statistics.median(r[name] for r in readings[(quarter - 1) * length:quarter * length])

    seconds = WINDOWS * WINDOW_SECONDS
    show(f"The daemon, for {seconds} s with {PROCESSES} CPython processes that come and go", [
        Figure("Processes followed", median("Processes", 4)),
        Figure("Their CPU time, of a core", targets / seconds, "%"),
        Figure("What they paid, of that", overhead / targets, "%", at_most=0.01),
        Figure("The daemon's CPU time, of a core", own / seconds, "%",
               at_most=None if QUICK else 0.005),
        Figure("Its most memory", max(r["Peak"] for r in readings), "MB", at_most=150),
        *(Figure(f"{name}, last quarter", median(name, 4), unit, median(name, 2), "in the second",
                 at_most=NOISE[name])
          for name, unit in [("Memory", "MB"), ("Descriptors", ""), ("Map entries", "")]),
        Figure(f"A profile of {seconds // 2} s", half, "kB"),
        Figure(f"A profile of {seconds} s", whole, "kB"),
        Figure(f"Store per target per day, in unmerged windows of {seconds // 2} s",
               half / 1e3 * 2 * DAY_SECONDS / seconds, "MB"),
        Figure("Binaries kept, once per build", binaries / MB, "MB"),
    ])
