"""Rules for the source code of the product and of the tests."""

import re

import pytest

from harness import ROOT

SLEEP = re.compile(r"""(?:\b|_)(?:[um]|nano)?[sS]leep(?:_for)?\s*\(|\bsleep(?: +|", *")[\d$.{]|"""
                   r"\b(?:setTimeout|wait_for_timeout)\(")
SHELL_POLL = re.compile(r"\buntil .*; do .*sleep|\bfor .*&& exit; sleep")
MACHINE_CONDITION = re.compile(
    r"^\s*#\s*(?:el)?if(?:.*\\\n)*.*(?:x86|amd64|i386|aarch64|arm64|__arm|__SSE|__AVX)",
    re.IGNORECASE | re.MULTILINE)


def bare_sleeps(text):
    """The numbers of the lines that sleep, with no shell loop that polls and no reason given."""
    lines = ["", *text.splitlines()]
    return [number for number, line in enumerate(lines)
            if SLEEP.search(line) and not SHELL_POLL.search(line)
            and "Sleeps because" not in lines[number - 1] + line]


def test_tests_wait_for_a_condition_and_not_for_a_fixed_time():
    paths = [path for folder in ("e2e", "unit", "programs", "vm")
             for path in (ROOT / "tests" / folder).rglob("*")
             if path.is_file() and path.suffix != ".pyc" and not path.samefile(__file__)]
    found = [f"{path.relative_to(ROOT)}:{number}" for path in paths
             for number in bare_sleeps(path.read_text(errors="replace"))]
    assert len(paths) > 100
    assert not found, "use wait_until(); if time is the subject, comment 'Sleeps because ...'"


@pytest.mark.parametrize("line", [
    "time.sleep(1)", "g_usleep(5);", "nanosleep(&t, 0);", "time.Sleep(d)", "sleep 4 | node",
    'run("sleep", "1")', "setTimeout(done, 50)", "page.wait_for_timeout(9)"])
def test_the_rule_knows_each_kind_of_sleep(line):
    assert bare_sleeps(f"first\n{line}") == [2]
    assert not bare_sleeps(f"# Sleeps because it must.\n{line}")


def test_only_a_machines_own_folder_asks_which_machine_it_is():
    paths = [path.relative_to(ROOT) for folder in ("bpf", "include", "user", "vmlinux")
             for pattern in ("*.[ch]", "*.def") for path in (ROOT / folder).rglob(pattern)]
    assert len(paths) > 300
    assert not [path for path in paths if not {"x86", "arm64"} & set(path.parts)
                and MACHINE_CONDITION.search((ROOT / path).read_text())]


@pytest.mark.parametrize("text", [
    "#ifdef __x86_64__", "# elif defined(__TARGET_ARCH_arm64)", "#if A && \\\n !__aarch64__"])
def test_the_rule_knows_each_way_to_ask(text):
    assert MACHINE_CONDITION.search(f"first\n{text}\n")
