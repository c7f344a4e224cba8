"""What the tests that capture in an arm64 guest share."""

import shlex
from pathlib import Path

import pytest

FAST = "--overhead=20%"
SQLITE = "query.c", "-l:libsqlite3.a", "-lm"


def protection(guest):
    """Flags for signed return addresses and landing pads, and for `retaa` if the CPU has it."""
    return "-mbranch-protection=standard", *(["-march=armv8.5-a"] if guest.cpu != "plain" else [])


def capture(guest, profile, options, *command):
    """Runs a command under bpfprof in the guest. Each Path in it is copied there first."""
    words = [guest.put_program(word) if isinstance(word, Path) else str(word) for word in command]
    result = guest.run(shlex.join(["bpfprof", "run", *options, "-o", "profile", "--", *words]))
    guest.fetch("profile", profile)
    return result


def require_many_probes(guest):
    if guest.kernel == "6.1":
        pytest.skip("Linux 6.1 allows too few probes")
