"""The live view, on a terminal and in a pipe."""

import fcntl
import json
import os
import re
import subprocess
import termios
from pathlib import Path

import jsonschema
import pytest

from harness import BPFPROF, ROOT, TIMEOUT, refusal, require_root, started, wait_until
from pseudo_terminal import on_terminal

QUICK = "--interval", "200ms", "--overhead", "10%"
LONG_MS = 600_000


@pytest.fixture
def busy(target):
    require_root()
    target.send(f"burn {LONG_MS}")
    return target


def is_restored(terminal):
    return (terminal.settings() == terminal.first_settings and not terminal.screen.cursor.hidden and
            terminal.received.count(b"\x1b[?1049h") == terminal.received.count(b"\x1b[?1049l") == 1)


def test_keys_and_resizing(busy):
    with on_terminal("top", busy.pid, *QUICK) as terminal:
        terminal.wait_for(f"puppet ({busy.pid})", "by own time", "  hot", "q quit")
        assert not terminal.settings()[3] & (termios.ECHO | termios.ICANON)
        terminal.press("s")
        terminal.wait_for("by entries")
        terminal.press("\t")
        terminal.wait_for("<- repeat", "[calls]")
        terminal.press("6 ")
        terminal.wait_for("Modules", "(paused)")
        terminal.resize(52, 12)
        wait_until(lambda: re.search(r"(?s)Modules.*puppet.*\nq quit[^\n]*$", terminal.text()),
                   "a frame of the new size")
        terminal.press("\x1aq")
        assert terminal.finish() == 0 and is_restored(terminal)


@pytest.mark.parametrize("end", ["Ctrl-C", "SIGTERM", "the target's exit"])
def test_every_end_restores_the_terminal(busy, end):
    with on_terminal("top", busy.pid, *QUICK, NO_COLOR="1") as terminal:
        terminal.wait_for("  hot")
        {"Ctrl-C": lambda: terminal.press("\x03"), "SIGTERM": terminal.process.terminate,
         "the target's exit": busy.process.kill}[end]()
        assert terminal.finish() == 0 and is_restored(terminal)
        frames, _, summary = terminal.received.partition(b"\x1b[?1049l")
        assert b"  hot" in summary and not re.search(rb"\x1b\[[1-9]\d*m", frames + summary)


def test_the_view_forgets_the_past(target):
    require_root()
    with on_terminal("top", target.pid, *QUICK, "--window", "1s") as terminal:
        terminal.wait_for("was seen to run")
        target.do("burn 300")
        terminal.wait_for("  hot")
        wait_until(lambda: "  hot" not in terminal.text(), "hot to be forgotten")


def test_zeroing_and_hostile_names(target):
    require_root()
    target.do("rename 0 \x1b]0;title\x07")
    with on_terminal("top", target.pid, *QUICK, "--window", "1h") as terminal:
        terminal.wait_for("\\x1b]0;title\\x07")
        target.do("burn 300")
        terminal.wait_for("  hot")
        terminal.press("z")
        wait_until(lambda: "  hot" not in terminal.text(), "the counts to go")
        assert terminal.screen.title == ""


def test_a_pipe_gets_plain_frames_until_its_reader_leaves(busy):
    with started(BPFPROF, "top", busy.pid, *QUICK, "--limit", 1) as top:
        shown = ""
        while shown.count("  hot\n") < 2:
            assert (line := top.stdout.readline())
            shown += line
        top.stdout.close()
        assert top.wait(TIMEOUT) == 0 and "\x1b" not in shown


def test_json_lines_within_the_budget(busy):
    with started(BPFPROF, "top", busy.pid, "--json", "-i", "500ms", "-w", "1h") as top:
        frames = map(json.loads, top.stdout)
        last = next(frame for frame in frames if frame["totals"]["cpu_ns"] >= 3.5e9)
    jsonschema.validate(last, json.loads((ROOT / "docs" / "report.schema.json").read_text()))
    assert last["functions"][0]["name"] == "hot"
    # A capture starts with a few milliseconds of credit.
    assert last["overhead"] <= 0.01 + 5e6 / last["totals"]["cpu_ns"]


def test_a_stalled_reader_does_not_stall_the_capture(busy):
    def has_programs():
        return any("prog_id" in path.read_text()
                   for path in Path(f"/proc/{top.pid}/fdinfo").iterdir())

    def still_captures():
        try:
            return has_programs()
        except FileNotFoundError:
            return True

    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)))
    with started(BPFPROF, "top", busy.pid, *QUICK, "-d", "1s", stdout=writing,
                 stderr=subprocess.PIPE) as top:
        assert "capturing" in top.stderr.readline()
        wait_until(lambda: not still_captures(), "the capture to end on time")
        os.close(reading)
        os.close(writing)
        assert top.wait(TIMEOUT) == 0


def test_refusals(busy):
    assert "not a pid" in refusal("top", "puppet", status=2)
    assert "100ms to 1h" in refusal("top", busy.pid, "-i", "1ms", status=2)
    assert "--exact" in refusal("top", busy.pid, "--exact", status=2)
    with open("/dev/full", "w") as full:
        with started(BPFPROF, "top", busy.pid, *QUICK, stdout=full, stderr=subprocess.PIPE) as top:
            assert "No space left" in top.stderr.read() and top.wait(TIMEOUT) == 1
