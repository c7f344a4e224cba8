"""What a linker made of tests/programs/layout, as binutils show it."""

import re

from harness import PROGRAMS, run, tool

LAYOUT = PROGRAMS / "layout"
C_SOURCES = ["main.c", "left.c", "right.c"]


def placed(binary):
    """The name and address of each function, in the order of their addresses."""
    rows = [line.split() for line in run(tool("nm"), "-n", binary).stdout.splitlines()]
    return [(row[2], int(row[0], 16)) for row in rows if len(row) == 3 and row[1] in "tT"]


def callees(binary):
    """For each function, its name and the names that it calls, in the order of their addresses."""
    listing = run(tool("objdump"), "-d", "--no-show-raw-insn", binary).stdout
    return [(name, re.findall(r"\t(?:call|bl)\s.*<(.*)>", code))
            for name, code in re.findall(r"^\w+ <(.*)>:\n((?:.+\n)*)", listing, re.M)]


def idle_among_hot(binary, hot):
    """The functions that never run, and yet lie between the first and the last that do."""
    names = [name for name, _ in placed(binary)]
    ranks = [rank for rank, name in enumerate(names) if name in hot]
    assert {names[rank] for rank in ranks} == set(hot)
    return [name for name in names[ranks[0]:ranks[-1]]
            if "idle_" in name or (name.endswith(".cold") and name not in hot)]


def follows(binary, order):
    """Whether the functions are in that order. Of several with one name, the first counts."""
    addresses = dict(reversed(placed(binary)))
    found = [addresses[name] for name in order]
    return len(found) > 1 and found == sorted(found)
