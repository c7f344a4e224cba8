"""
Each write, sync, rename, removal and send fails in turn, or is where the process dies. After that,
all that was acknowledged must open whole, and nothing may count twice. A run takes a seeded sample
of those faults; BPFPROF_FAULTS=all takes every one, and BPFPROF_SEED another sample.
"""

import base64
import contextlib
import fcntl
import hashlib
import http.server
import os
import random
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

import synthetic
from bench.seaweed import write_credentials
from harness import (BPFPROF, DATA, TIMEOUT, functions, puppet, report, require_root,
                     started, wait_until)
from service import Service, build_id

FAULTS = "fail", "stick", "tear", "kill"
TAKES_ALL = os.environ.get("BPFPROF_FAULTS") == "all"
KILLED = -signal.SIGKILL
HOUR = 3600


class Trial:
    """One run of a scenario, in which only the files below `disk` meet the fault."""

    def __init__(self, folder, library, fault="", at=0):
        self.folder, self.fault = folder, fault
        self.disk, self.log = folder / "disk", folder / "calls"
        self.disk.mkdir(parents=True)
        self.log.touch()
        self.env = {"LD_PRELOAD": str(library), "FAULT_FOLDER": str(self.disk), "FAULT": fault,
                    "FAULT_AT": str(at), "FAULT_LOG": str(self.log), "TMPDIR": str(folder)}

    def calls(self):
        return [line.split() for line in self.log.read_text().splitlines()]

    def has_struck(self):
        return " 1\n" in self.log.read_text()


def check_against_power_loss(calls):
    """A file is synced before it is renamed, and its folder before anything else is removed."""
    synced, unsynced_folders = set(), set()
    for call, path, _ in calls:
        if call == "sync":
            synced.add(path)
            unsynced_folders.discard(path)
        elif call == "write":
            synced.discard(path)
        elif call == "rename" and "/.bpfprof-" in path:
            assert path in synced
            unsynced_folders.add(os.path.dirname(path))
        elif call == "remove" and path.endswith(".bpfprof"):
            assert not unsynced_folders
    assert synced and not unsynced_folders


@pytest.fixture
def inject(build, tmp_path, record_property):
    """inject(scenario, count) runs it without a fault, and then with that many."""
    require_root()
    library = build("faults.c", "-shared", "-fPIC", "-U_FORTIFY_SOURCE")

    def run_trials(scenario, count):
        clean = Trial(tmp_path / "clean", library)
        scenario(clean)
        check_against_power_loss(clean.calls())
        faults = [(fault, at) for at in range(1, len(clean.calls()) + 1) for fault in FAULTS]
        if not TAKES_ALL:
            faults = random.Random(os.environ.get("BPFPROF_SEED", "1")).sample(
                faults, min(count, len(faults)))
        struck = 0
        for fault, at in faults:
            print(f"{fault} at call {at}, which was: {clean.calls()[at - 1]}")
            trial = Trial(tmp_path / f"{fault}-{at}", library, fault, at)
            scenario(trial)
            struck += trial.has_struck()
            shutil.rmtree(trial.folder)
        # Threads may take their turns in another order, and so make fewer calls.
        assert struck >= 0.75 * len(faults)
        record_property("calls", len(clean.calls()))
        record_property("faults", struck)

    return run_trials


def test_a_capture(inject, target):
    old = (DATA / "version-1.bpfprof").read_bytes()

    def scenario(trial):
        out = trial.disk / "out.bpfprof"
        out.write_bytes(old)
        with started(BPFPROF, "attach", target.pid, "--exact", "--only", "counted", "-o", out,
                     stderr=subprocess.PIPE, env=os.environ | trial.env) as capture:
            if has_begun := any("capturing" in line for line in capture.stderr):
                target.do("call 9")
            if has_begun and TAKES_ALL:
                wait_until(lambda: trial.has_struck() or out.read_bytes() != old, "a checkpoint")
            was_replaced = out.read_bytes() != old
            capture.terminate()
            messages = capture.communicate(timeout=TIMEOUT)[1]

        assert (capture.returncode == KILLED) == (trial.fault in ("tear", "kill"))
        if not has_begun:
            assert capture.returncode != 0 and out.read_bytes() == old
        elif capture.returncode == 1:
            out = Path(re.findall(r"the profile is in (\S+) instead", messages)[-1])
        if capture.returncode == 0 or was_replaced or out.read_bytes() != old:
            assert functions(out)["counted"]["entries"]["count"] == 9
        assert capture.returncode != 0 or not list(trial.folder.glob("rescued-*"))

    inject(scenario, 6)


@contextlib.contextmanager
def daemon(service, env):
    """Gives a wait for a condition that also ends if the daemon dies, and stops it afterwards."""
    with (open(service.log_file, "w") as log,
          started(BPFPROF, "daemon", "--config", service.config, stderr=log,
                  env=os.environ | env) as service.process):
        def wait(condition):
            wait_until(lambda: service.process.poll() is not None or condition(), "the daemon")
            return service.process.poll() is None

        wait(lambda: "profiling" in service.log())
        yield wait
        service.process.terminate()
        assert service.process.wait(TIMEOUT) in (0, 1, KILLED), service.log()


def recover(service, is_done):
    with daemon(service, {}) as wait:
        assert wait(is_done)
    assert service.process.returncode == 0 and not list(service.store.rglob(".bpfprof-*"))


def test_windows(inject, build):
    def scenario(trial):
        service = Service(trial.folder, trial.disk / "store")
        service.configure(window="1h")
        app = shutil.copy(build("puppet.c"), service.programs / "app")
        with puppet(app) as target, daemon(service, trial.env) as wait:
            target.do("burn 20")
            service.process.send_signal(signal.SIGHUP)
            wait(lambda: service.log().count("profiling") == 2)
            wait(lambda: trial.has_struck() or service.windows())
            target.do("burn 20")
        status, calls = service.process.returncode, trial.calls()
        # Syncing its folder is what acknowledges a window.
        acknowledged = sum(call == "sync" and path.endswith(build_id(app)) and spoilt == "0"
                           for call, path, spoilt in calls)
        if "profiling" in service.log() and trial.fault in ("", "fail"):
            assert status == 0, service.log()

        service.configure(target="")
        recover(service, lambda: True)
        windows = [report(path) for path in service.windows()]
        assert len({window["start_time_ns"] for window in windows}) == len(windows) >= acknowledged
        assert status != 0 or len(windows) == 2
        copies = [path.read_bytes() for path in service.copies(build_id(app))]
        assert copies in ([], [Path(app).read_bytes()])
        assert copies or not (status == 0 or (status == KILLED and windows))

    inject(scenario, 6)


@pytest.fixture(scope="module")
def old_windows(tmp_path_factory):
    """Two hours of windows. Each has its own power of two as its samples, so a sum shows which
    are in it."""
    folder, hour = tmp_path_factory.mktemp("old"), time.time() // HOUR * HOUR - 5 * HOUR
    for number, end in enumerate([600, 1200, HOUR + 600, HOUR + 1200], 1):
        profile = synthetic.Profile()
        profile.time(profile.function("main"), 16**number)
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(hour + end))
        profile.write(folder / "profiles/app/a1" / f"{stamp}_600s_{number}-{number}.bpfprof")
    return folder


def old_store(trial, old_windows, more=""):
    service = Service(trial.folder, shutil.copytree(old_windows, trial.disk / "store"))
    service.configure(more, window="1h", target="")
    return service


def holds_all(found):
    return found["totals"]["lookahead_samples"] == 0x11110


def test_a_compaction(inject, old_windows):
    def scenario(trial):
        service = old_store(trial, old_windows)

        def is_merged():
            return [path.stem[-3:] for path in service.windows()] == ["1-2", "3-4"]

        with daemon(service, trial.env) as wait:
            wait(lambda: trial.has_struck() or is_merged())
        assert holds_all(service.report())
        recover(service, is_merged)
        assert holds_all(service.report())

    inject(scenario, 30)


class Bucket(http.server.BaseHTTPRequestHandler):
    """As S3, it keeps only what has arrived whole."""

    def do_PUT(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        is_whole = base64.b64decode(self.headers["Content-MD5"]) == hashlib.md5(content).digest()
        if is_whole:
            self.server.objects[self.path] = content
        with contextlib.suppress(OSError):
            self.send_response(200 if is_whole else 400)
            self.send_header("ETag", "0")
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def bucket():
    with http.server.HTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_an_upload(inject, old_windows, bucket):
    def scenario(trial):
        keys, bucket.objects = write_credentials(trial.folder / "keys"), {}
        service = old_store(trial, old_windows, f"[upload]\nto = s3://fleet\ncredentials = {keys}"
                            f"\nendpoint = http://127.0.0.1:{bucket.server_port}")
        contents = {path: path.read_bytes() for path in service.windows()}
        for path in contents:
            Path(f"{path}.pending").touch()

        def is_sent():
            return not list(service.store.rglob("*.pending"))

        # A reader puts off merging, which would make the calls differ from run to run.
        reader = os.open(service.store / "profiles", os.O_RDONLY)
        fcntl.flock(reader, fcntl.LOCK_SH)
        with daemon(service, trial.env) as wait:
            wait(lambda: trial.has_struck() or is_sent())
        os.close(reader)
        for path, content in contents.items():
            assert Path(f"{path}.pending").exists() or content in bucket.objects.values()
        recover(service, is_sent)
        assert sorted(bucket.objects.values()) == sorted(contents.values())
        assert holds_all(service.report())

    inject(scenario, 16)
