"""What end-to-end tests share: running bpfprof and other tools, and building target programs."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from unittest.mock import ANY

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BPFPROF_BUILD", "build")
BPFPROF = ROOT / os.environ.get("BPFPROF", BUILD / "bpfprof")
TOOLS = BUILD / "tests" / "tools"
ARM64_BUILD = BUILD / "aarch64"
ARM64_BPFPROF = ARM64_BUILD / "bpfprof"
PROGRAMS = ROOT / "tests" / "programs"
DATA = ROOT / "tests" / "data"
TIMEOUT = int(os.environ.get("BPFPROF_TEST_TIMEOUT", 180))
# No test may talk to a container runtime that it did not start.
NO_RUNTIMES = {"DOCKER_HOST": "unix:///nonexistent/docker.sock",
               "CONTAINER_RUNTIME_ENDPOINT": "unix:///nonexistent/cri.sock"}


def require(condition, missing):
    """Skips the test, except in CI, where nothing may be missing."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {missing}")


def tool(name):
    """Finds a program. Debian's own is preferred, as that is what the set-up script installs."""
    path = shutil.which(name, path="/usr/bin") or shutil.which(name)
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


def make(*arguments, source=ROOT):
    """Runs make as a user with a strict umask would, apart from the make that runs the tests."""
    build = [f"BUILD={os.path.relpath(BUILD, ROOT)}"] if source == ROOT else []
    environment = {name: value for name, value in os.environ.items()
                   if name not in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS")}
    # Tests in other processes may want the archive at the same time.
    lock = ["flock", source / "Makefile"] if {"dist", "image"} & set(arguments) else []
    run(*lock, "make", "-C", source, *build, *arguments, env=environment, umask=0o077)


def bpfprof(*arguments, **options):
    if arguments and arguments[0] in ("attach", "run"):
        require_root()
    return run(BPFPROF, *arguments, **options)


def refusal(*arguments, status=1, **options):
    """Checks that bpfprof refuses these arguments with one line, and returns that line."""
    lines = bpfprof(*arguments, status=status, **options).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def report(profile, *arguments):
    return json.loads(bpfprof("report", profile, "--json", *arguments).stdout)


def profile_rows(profile):
    """A profile's modules, losses and the rows of each table, by name."""
    return json.loads(run(TOOLS / "profile_rows", profile).stdout)


@contextlib.contextmanager
def started(*command, **options):
    """A process with pipes for standard input and output, ended when the block is left."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def attached(pid, profile, *options, stop=signal.SIGINT, prefix=(), status=0, **popen_options):
    """A capture that is counting, and that has written `profile` when the block is left."""
    require_root()
    with started(*prefix, BPFPROF, "attach", pid, "-o", profile, *options,
                 stderr=subprocess.PIPE, **popen_options) as capture:
        capture.messages = ""
        while "capturing process" not in capture.messages:
            line = capture.stderr.readline()
            assert line, capture.messages
            capture.messages += line
        yield capture
        if stop:
            capture.send_signal(stop)
        capture.messages += capture.communicate(timeout=TIMEOUT)[1]
        assert capture.returncode == (-stop if stop == signal.SIGKILL else status), (
            capture.messages)


class Puppet:
    """A running tests/programs/puppet.c: a target that does what each line of input says."""

    def __init__(self, process):
        self.process = process
        self.pid = int(self.do("pid"))

    def send(self, command):
        print(command, file=self.process.stdin, flush=True)

    def do(self, command):
        self.send(command)
        answer = self.process.stdout.readline()
        assert answer, f"the target died of '{command}': {self.process.wait()}"
        return answer.strip()

    def become(self, program):
        """Waits for the exec, since the old program would swallow a command sent before it."""
        self.send(f"exec 0 {program}")
        wait_until(lambda: os.path.samefile(f"/proc/{self.pid}/exe", program), "the exec")

    def cpu_ns(self):
        """The CPU time of all its threads, from the clock that clock_getcpuclockid() would give."""
        return time.clock_gettime_ns(~self.pid << 3 | 2)

    def wait_for_work(self, ms):
        goal = self.cpu_ns() + ms * 10**6
        wait_until(lambda: self.cpu_ns() >= goal, f"{ms} ms of CPU time")


@contextlib.contextmanager
def puppet(*command):
    with started(*command) as process:
        yield Puppet(process)


def functions(profile, *arguments):
    """The report's functions, by name."""
    return {function["name"]: function for function in report(profile, *arguments)["functions"]}


def call_counts(ir, caller):
    """How often, by the weights in LLVM's IR, a function calls each other one by name."""
    body = re.search(rf"^define [^@]*@(?:_ZL?\d+)?{caller}\w*\(.*?^}}", ir, re.M | re.S)[0]
    counts = {}
    for callee, node in re.findall(r"call [^@%]*@(\w+)\(.*!prof (!\d+)", body):
        name = re.sub(r"^_Z\d+(\w+)v$", r"\1", callee)
        counts[name] = int(re.search(rf"^{node} = .* (\d+)}}", ir, re.M)[1])
    return counts


def run_recipes(page, folder, commands, heading=None):
    """Runs each shell block of a page or a section. `commands` leads from names to programs."""
    require_root()
    shutil.rmtree(folder / "bin", ignore_errors=True)
    (folder / "bin").mkdir()
    for name, path in {"bpfprof": BPFPROF, **commands}.items():
        (folder / "bin" / name).symlink_to(path)
    text = (ROOT / "docs" / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].partition("\n## ")[0]
    recipes = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    return [run("sh", "-ec", 'sudo() { "$@"; }\n' + recipe, cwd=folder,
                env={**os.environ, "PATH": f"{folder / 'bin'}:{os.environ['PATH']}"})
            for recipe in recipes]


def fake_clock(**settings):
    """The variables that give a program libfaketime's clocks, with these settings of it."""
    library = run(tool("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD").stdout.strip()
    return {"LD_PRELOAD": library, "NO_FAKE_STAT": "1",
            "ASAN_OPTIONS": "verify_asan_link_order=0", **settings}


def exact(count):
    return {"count": count, "quality": "exact"}


def estimated(count, **more):
    """Matches an estimated figure with this count, whatever its range."""
    return {"count": count, "low": ANY, "high": ANY, "quality": "estimated", **more}


def wait_until(condition, what, seconds=TIMEOUT, interval=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(interval)  # Sleeps because it polls.
    return result


def process_status(pid, field):
    return re.search(rf"^{field}:\s*(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def open_files(pid):
    """What each descriptor of the process leads to."""
    files = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files.append(os.readlink(link))
    return files


def wait_for_wakeups(pid, count):
    """Waits until the main thread has blocked that many more times. A capture blocks at each
    tick."""
    goal = int(process_status(pid, "voluntary_ctxt_switches")) + count
    wait_until(lambda: int(process_status(pid, "voluntary_ctxt_switches")) >= goal, "wake-ups")


def bpf_links(pid):
    ids = set()
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            ids.update(re.findall(r"^link_id:\s*(\d+)", info.read_text(), re.MULTILINE))
    return ids


@contextlib.contextmanager
def new_probes(capture):
    """When the block is left, waits until the capture has attached more probes, and is idle."""
    # Old links are closed in the background, so their number can stay the same.
    before = bpf_links(capture.pid)
    yield
    wait_until(lambda: bpf_links(capture.pid) - before, "new probes")
    wait_until(lambda: "poll" in Path(f"/proc/{capture.pid}/wchan").read_text(), "the main loop")
