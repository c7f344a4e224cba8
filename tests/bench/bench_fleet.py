"""What a window weighs, and what it costs to upload one and to merge it from S3."""

import os
import shutil
import time
from pathlib import Path

from bench.captures import attached, report
from bench.measure import BPFPROF, run, running, scratch, sized
from bench.seaweed import Seaweed, seaweed
from bench.table import show_rows
from bench.workloads import WORKLOADS, Workload

# A window's size follows its samples, and 30 s at 20% take as many as ten minutes at 1%.
CPU_SECONDS, OVERHEAD = sized(30, 3), "20%"
COPIES = sized(50, 10)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def capture(workload: Workload, window: Path) -> None:
    with running(workload.train()) as target, attached(
            [BPFPROF, "attach", target.pid, "--no-probes", "--overhead", OVERHEAD, "-o", window]):
        while cpu_seconds(target.pid) < CPU_SECONDS:
            time.sleep(0.1)


def upload(window: Path, store: Path, config: Path) -> float:
    """The daemon's CPU seconds for a backlog of copies."""
    series = store / "profiles" / "app" / "a1"
    series.mkdir(parents=True)
    for number in range(1, COPIES + 1):
        name = time.strftime(f"%Y%m%dT%H%M%SZ_600s_{number}-{number}.bpfprof", time.gmtime())
        shutil.copy(window, series / name)
        (series / f"{name}.pending").touch()
    with running([BPFPROF, "daemon", "--config", config]) as daemon:
        while any(series.glob("*.pending")):
            if daemon.poll() is not None:
                raise RuntimeError("the daemon ended")
            time.sleep(0.1)
        return cpu_seconds(daemon.pid)


def measure(workload: Workload, server: Seaweed) -> list[str]:
    with scratch() as folder:
        window, store, config = folder / "window", folder / "store", folder / "config"
        url = f"s3://fleet/{workload.name}"
        config.write_text(f"[store]\npath = {store}\n[upload]\nto = {url}\n"
                          f"endpoint = {server.endpoint}\ncredentials = {server.credentials}\n")
        capture(workload, window)
        upload_seconds = upload(window, store, config)
        remote, local = (run(BPFPROF, "merge", source, "--config", config, "-o", folder / "sum")
                         for source in (url, str(store)))
        return [workload.name, f"{report(window)['totals']['lookahead_samples']:,}",
                f"{window.stat().st_size / 1e6:.2f} MB", f"{upload_seconds / COPIES * 1e3:.1f} ms",
                f"{remote.cpu_seconds / COPIES * 1e3:.1f} ms",
                f"{remote.cpu_seconds / local.cpu_seconds:.2f}x",
                f"{remote.peak_bytes / 1e6:.0f} MB"]


def main() -> None:
    os.environ["no_proxy"] = "*"
    with scratch() as folder, seaweed(folder) as server:
        rows = [measure(WORKLOADS[name](), server) for name in ("llvm", "sqlite")]
    show_rows(f"A ten-minute window of one busy core, and CPU time for each of {COPIES} copies",
              ["Program", "Samples", "Size", "Upload", "Merge from S3", "Against a folder",
               "Memory to merge"], rows)
