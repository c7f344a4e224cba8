"""What the tests of probes, stacks and the heap on arm64 share."""

import shlex

import pytest

SQLITE = "query.c", "-l:libsqlite3.a", "-lm"


def protection(guest):
    """Flags for signed return addresses and landing pads, and for `retaa` if the CPU has it."""
    return "-mbranch-protection=standard", *(["-march=armv8.5-a"] if guest.cpu != "plain" else [])


def capture(guest, profile, options, program, *arguments):
    """Runs a program under bpfprof in the guest, where it has the same path as here."""
    command = ["bpfprof", "run", *options, "-o", "profile", "--", guest.put_program(program),
               *arguments]
    result = guest.run(shlex.join(map(str, command)))
    guest.fetch("profile", profile)
    return result


def require_many_probes(guest):
    if guest.kernel == "6.1":
        pytest.skip("Linux 6.1 allows too few probes")
