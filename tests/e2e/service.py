"""A running daemon whose configuration, store and targets are all in one folder of a test."""

import contextlib
import json
import os
import re
import signal
import time

from harness import (BPFPROF, TIMEOUT, bpfprof, fake_clock, report, require_root, run, started,
                     tool, wait_until)


def build_id(program):
    return re.search(r"Build ID: (\w+)", run(tool("readelf"), "-n", program).stdout)[1]


class Service:
    def __init__(self, folder, store=None):
        self.folder, self.store = folder, store or folder / "store"
        self.config, self.log_file = folder / "bpfprof.conf", folder / "log"
        self.metrics_file = folder / "metrics.prom"
        self.programs = folder / "bin"
        self.programs.mkdir()
        self.configure()

    def configure(self, more="", window="1s", target=None):
        """By default the target `app` is whatever runs from self.programs."""
        target = f"[target app]\nexecutable = {self.programs}/*" if target is None else target
        self.config.write_text(
            f"[daemon]\nwindow = {window}\noverhead = 10%\n[store]\npath = {self.store}\n"
            f"[metrics]\nfile = {self.metrics_file}\n{target}\n{more}\n")

    @contextlib.contextmanager
    def running(self, status=0, env=None):
        require_root()
        with (open(self.log_file, "w") as log,
              started(BPFPROF, "daemon", "--config", self.config, stderr=log,
                      env=os.environ | (env or {})) as self.process):
            self.wait_for_log("profiling")
            yield self
            self.process.terminate()
            assert self.process.wait(TIMEOUT) == status, self.log()

    def log(self):
        return self.log_file.read_text()

    def wait_for_log(self, text, times=1):
        wait_until(lambda: self.log().count(text) >= times or self.process.poll() is not None, text)
        assert self.log().count(text) >= times, self.log()

    def reload(self, answer="profiling"):
        times = self.log().count(answer)
        self.process.send_signal(signal.SIGHUP)
        self.wait_for_log(answer, times + 1)

    def metric(self, name):
        """The metric's value, summed over its labels."""
        pattern = rf"^bpfprof_{name}(?:{{.*}})? (\S+)$"
        return sum(map(float, re.findall(pattern, self.metrics_file.read_text(), re.MULTILINE)))

    def wait_for(self, name, least):
        wait_until(lambda: self.metric(name) >= least, f"{name} to reach {least}")

    def copies(self, identity):
        """The store's copies of the binaries that have this build id."""
        return list(self.store.glob(f"binaries/*/{identity}"))

    def windows(self):
        return sorted(self.store.glob("profiles/*/*/*.bpfprof"))

    def list(self, *options):
        return json.loads(bpfprof("list", "--store", self.store, "--json", *options).stdout)

    def report(self, *options):
        return report(f"--store={self.store}", *options)


class Clock:
    """A wall clock for the daemon, which a test sets."""

    def __init__(self, service):
        self.service, self.file = service, service.folder / "offset"
        self.env = fake_clock(FAKETIME_TIMESTAMP_FILE=str(self.file), FAKETIME_NO_CACHE="1",
                              FAKETIME_DONT_FAKE_MONOTONIC="1")
        self.set(0)

    def set(self, offset):
        self.offset = offset
        self.file.with_suffix(".next").write_text(f"{offset:+}\n")
        self.file.with_suffix(".next").rename(self.file)

    def now(self):
        return time.time() + self.offset

    def running(self):
        return self.service.running(env=self.env)
