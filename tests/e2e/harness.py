"""What end-to-end tests share: running bpfprof and other tools, and building target programs."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BPFPROF_BUILD", "build")
BPFPROF = ROOT / os.environ.get("BPFPROF", BUILD / "bpfprof")
TOOLS = BUILD / "tests" / "tools"
PROGRAMS = ROOT / "tests" / "programs"
DATA = ROOT / "tests" / "data"
TIMEOUT = 180


def require(condition, missing):
    """Skips the test, except in CI, where nothing may be missing."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {missing}")


def tool(name):
    path = shutil.which(name)
    require(path, name)
    return path


def require_root():
    require(os.geteuid() == 0, "root")


def run(*command, status=0, **options):
    """Runs a command to its end, and checks its exit status unless `status` is None."""
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, errors="replace",
        timeout=TIMEOUT, **options)
    assert status in (None, result.returncode), f"{command}\n{result.stdout}\n{result.stderr}"
    return result


def bpfprof(*arguments, **options):
    if arguments and arguments[0] in ("attach", "run"):
        require_root()
    return run(BPFPROF, *arguments, **options)


def refusal(*arguments, status=1, **options):
    """The one line with which bpfprof turns these arguments down."""
    lines = bpfprof(*arguments, status=status, **options).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def report(profile, *arguments):
    return json.loads(bpfprof("report", profile, "--json", *arguments).stdout)


@contextlib.contextmanager
def started(*command, **options):
    """A process with pipes for standard input and output, ended when the block is left."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result
