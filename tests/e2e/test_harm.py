"""What a capture must not do to its target: by default, and with the probes that are asked for."""

import contextlib
import ctypes
import fcntl
import itertools
import os
import re
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import (BPFPROF, attached, bpfprof, functions, process_status, puppet, refusal,
                     report, require, require_root, started, tool, wait_for_wakeups, wait_until)
from pseudo_terminal import Terminal

FAST = ("--overhead", "20%")
PROBES = ("--probes", "--overhead", "5%")


def is_written(pid):
    """Whether any page of its code is no longer the file's own."""
    mappings = re.findall(r"^\S+ r-xp .*?^Anonymous: +(\d+)", open(f"/proc/{pid}/smaps").read(),
                          re.M | re.S)
    assert mappings
    return any(int(size) for size in mappings) or "[uprobes]" in open(f"/proc/{pid}/maps").read()


@contextlib.contextmanager
def debugger(pid, *commands):
    """gdb, once it has attached and run the commands. It detaches when the block is left."""
    with started(tool("gdb"), "-nx", "-q", "-iex", "set debuginfod enabled off", "-p", pid,
                 stderr=subprocess.STDOUT) as gdb:
        def ask(*lines):
            print(*lines, "echo answered\\n", sep="\n", file=gdb.stdin, flush=True)
            return "".join(itertools.takewhile(lambda line: "answered" not in line, gdb.stdout))

        ask(*commands)
        yield ask
        ask("detach")


@contextlib.contextmanager
def short_of_memory(program):
    """A running puppet whose cgroup has 2 MB to spare."""
    require_root()
    top = Path("/sys/fs/cgroup")
    top, use, limit = ((top / "memory", "memory.usage_in_bytes", "memory.limit_in_bytes")
                       if (top / "memory").exists() else (top, "memory.current", "memory.max"))
    group = top / f"bpfprof-test-{uuid.uuid4().hex}"
    group.mkdir()
    try:
        require((group / limit).exists(), "the memory controller of cgroups")
        with puppet("sh", "-c", f"echo $$ >{group}/cgroup.procs && exec {program}") as target:
            target.do("burn 10")
            (group / limit).write_text(str(int((group / use).read_text()) + (2 << 20)))
            yield target
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text(), "an empty group")
        group.rmdir()


@pytest.mark.parametrize("options", [(), ("--module", "puppet"), ("--contexts",)])
def test_the_default_lets_a_program_check_and_copy_its_code(target, profile, options):
    checksum = target.do("checksum")
    with attached(target.pid, profile, *FAST, *options) as capture:
        target.do("burn 1200")
        assert target.do("checksum") == checksum and not is_written(target.pid)
        assert target.do("call-copy 41") == "42"
    assert report(profile)["totals"]["probes"] == 0
    assert ("add --probes" in capture.messages) == ("--module" in options)


def test_the_default_leaves_a_debugger_its_breakpoints_and_watchpoints(build, profile):
    watches = [f"watch -l ((long *)&barrier)[{i}]" for i in range(3)]
    with puppet(build("puppet.c", "-g")) as target, attached(target.pid, profile, *FAST):
        target.do("spin 1 600000")
        target.do("burn 600")
        with debugger(target.pid, "break rare", "hbreak idle", *watches) as ask:
            target.send("rare 1")
            assert "Breakpoint 1, " in ask("continue")
        assert target.process.stdout.readline() == "1\n"
    assert target.process.returncode == -signal.SIGKILL
    assert functions(profile)["hot"]["samples"] > 0


def test_a_target_near_its_memory_limit(build, profile):
    with short_of_memory(build("puppet.c", "-DSPARSE_FUNCTIONS=2000")) as target:
        for options in ["--probes"], ["--exact"]:
            assert "memory to spare" in refusal("attach", target.pid, "-o", profile, *options)
        with attached(target.pid, profile, *FAST):
            target.do("burn 800")
        with attached(target.pid, profile, "--exact", "--only", "counted"):
            target.do("call 3")
    assert functions(profile)["counted"]["entries"]["count"] == 3


def test_ctrl_s_does_not_hold_a_capture_up(target, profile):
    require_root()
    terminal = Terminal(100, 24)
    with started(BPFPROF, "attach", target.pid, "-o", profile, stderr=terminal.slave) as capture:
        terminal.wait_for("samples")
        terminal.press("\x13")
        wait_for_wakeups(capture.pid, 6)  # Some of these are for the status line.
        capture.send_signal(signal.SIGINT)
        wait_until(profile.exists, "the profile")
        terminal.press("\x11")
        terminal.wait_for("wrote ")
        assert capture.wait() == 0


@pytest.mark.parametrize("options", [["--probes"], ["--exact"], ["--heap"]])
def test_probes_refuse_a_target_that_is_being_debugged(target, profile, options):
    require_root()
    with debugger(target.pid):
        shown = bpfprof("attach", target.pid, "-o", profile, *options, status=1).stderr
        assert "being debugged" in shown.splitlines()[-1] and not is_written(target.pid)
        bpfprof("attach", target.pid, "-o", profile, "-d", "10ms")


def test_probes_make_way_for_a_debugger_that_comes_later(target, build, profile):
    with attached(target.pid, profile, "--exact") as capture:
        target.do("call 5")
        with debugger(target.pid):
            assert "counts so far are kept" in capture.stderr.readline()
            wait_until(lambda: not has_probe(target, build("puppet.c")), "the probes to go")
        target.do("call 100")
    assert functions(profile)["counted"]["entries"] == {"count": 5, "quality": "at_least"}
    assert report(profile)["losses"]["probe_gaps"] == 1


def has_probe(target, program):
    """Whether rare() has a breakpoint."""
    rare = int(
        re.search(r"(\w+) T rare", subprocess.check_output(["nm", program], text=True))[1], 16)
    base = int(open(f"/proc/{target.pid}/maps").read().partition("-")[0], 16)
    with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), 1, base + rare) == b"\xcc"


def wait_for_probe(target, program):
    """Keeps the target busy until rare() has a probe."""
    def is_planted():
        target.do("burn 100")
        return has_probe(target, program)

    wait_until(is_planted, "a probe on cold code")
    target.do("burn 50")


def test_probes_count_cold_code_and_retire_without_a_slip(target, build, profile):
    with attached(target.pid, profile, *PROBES):
        wait_for_probe(target, build("puppet.c"))
        for _ in range(5):
            target.do("call 1")
        calls = int(target.do("burn-rare 300"))
        for _ in range(5):
            target.do("call 1")
    found = functions(profile)
    # Its neighbours were retired, and its own probe moved to another link meanwhile.
    assert found["counted"]["probe"]["entries"] == 10
    assert found["counted"]["entries"] == {"count": 10, "quality": "at_least"}
    assert report(profile)["totals"]["retired_probes"] >= 1
    assert found["rare"]["probe"]["entries"] < calls / 10
    assert found["rare"]["samples"] > 0
    assert found["idle"]["probe"]["entries"] == 0


def test_ctrl_z_takes_the_probes_out_until_the_job_goes_on(target, build, profile):
    program = build("puppet.c")
    # The kernel does not let job control stop a group that has no parent outside it.
    with attached(target.pid, profile, *PROBES, process_group=0) as capture:
        for _ in range(2):
            wait_for_probe(target, program)
            capture.send_signal(signal.SIGTSTP)
            assert os.waitid(os.P_PID, capture.pid, os.WSTOPPED).si_status == signal.SIGTSTP
            assert not has_probe(target, program)
            capture.send_signal(signal.SIGCONT)
    assert functions(profile)["hot"]["samples"] > 0


def test_only_implies_probes(target, build, profile):
    with attached(target.pid, profile, "--only", "rare"):
        wait_for_probe(target, build("puppet.c"))
    assert report(profile)["totals"]["probes"] == 1


@contextlib.contextmanager
def main_thread_held(pid):
    """Stops bpfprof's main thread, as if it waited for a disk. The other threads run on."""
    seize, interrupt, detach, all_children = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, pid, None, None) == ptrace(interrupt, pid, None, None) == 0
    os.waitpid(pid, all_children)
    try:
        yield
    finally:
        ptrace(detach, pid, None, None)


def test_a_probe_that_turns_hot_goes_while_the_main_loop_is_held_up(target, build, profile):
    program = build("puppet.c")
    with attached(target.pid, profile, *PROBES) as capture:
        wait_for_probe(target, program)
        with main_thread_held(capture.pid):
            assert has_probe(target, program)
            wait_until(lambda: target.do("rare 1000") and not has_probe(target, program), "removal")
    assert report(profile)["totals"]["retired_probes"] > 0


def test_messages_wait_for_a_full_pipe_and_the_capture_does_not(target, profile):
    with attached(target.pid, profile, "--probes", stop=None) as capture:
        with open(f"/proc/{capture.pid}/fd/2", "wb", buffering=0) as messages:
            messages.write(b"\n" * fcntl.fcntl(messages, fcntl.F_GETPIPE_SZ))
        capture.send_signal(signal.SIGUSR1)
        wait_until(lambda: not int(process_status(capture.pid, "ShdPnd"), 16), "the signal")
        capture.send_signal(signal.SIGINT)
        wait_until(profile.exists, "the profile")
    assert "dropped the counts" in capture.messages


def test_a_child_that_inherits_probes_is_followed_despite_no_children(target, profile):
    with attached(target.pid, profile, "--no-children", *PROBES):
        target.do("add-worker")
        target.do("finish-workers -300")
    assert report(profile)["totals"]["cpu_ns"] >= 300e6


def test_a_traced_child_does_not_void_the_counts_so_far(target, profile):
    with attached(target.pid, profile, "--exact") as capture:
        target.do("call 5")
        with main_thread_held(capture.pid), contextlib.ExitStack() as tracing:
            strace = tracing.enter_context(started(tool("strace"), "-f", "-o", "/dev/null", "-p",
                                                   target.pid, stderr=subprocess.PIPE))
            assert "attached" in strace.stderr.readline()
            target.do("add-worker")
            still_tracing = tracing.pop_all()
        with still_tracing:
            assert "trace" in capture.stderr.readline()
    assert functions(profile)["counted"]["entries"] == {"count": 5, "quality": "at_least"}
