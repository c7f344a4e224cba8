"""The part of `make lint` that refuses include cycles."""

import subprocess
import sys

import pytest

from harness import ROOT, TIMEOUT


def check(folder, files):
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(
            f'#include "{line}"\n' if line.endswith(".h") else line + "\n" for line in lines))
    return subprocess.run([sys.executable, ROOT / "scripts" / "include_cycles.py", folder],
                          capture_output=True, text=True, timeout=TIMEOUT)


@pytest.mark.parametrize("files, kind, parts", [
    ({"a.h": ["b.h"], "b.h": ["c.h"], "c.h": ["a.h"]}, "modules", ["a -> b", "b -> c", "c -> a"]),
    ({"a.h": [], "a.c": ["a.h", "b.h"], "b.h": ["a.h"]}, "modules", ["a -> b", "b -> a"]),
    ({"x/a.h": ["b.h"], "x/b.h": ["../x/a.h"]}, "modules", ["x/a -> x/b", "x/b -> x/a"]),
    ({"a.h": ["char *a_name(void);"], "more.c": ["b.h", "char *a_name(void)"], "b.h": ["a.h"]},
     "modules", ["a -> b", "more.c includes b.h"]),
    ({"x/a.h": ["x/y/b.h"], "x/y/b.h": ["x/c.h"], "x/c.h": []}, "folders",
     ["x -> x/y", "x/y -> x", "b.h includes x/c.h"])])
def test_a_cycle_is_named(tmp_path, files, kind, parts):
    result = check(tmp_path, files)
    assert result.returncode == 1 and result.stderr.count("include cycle") == 1
    assert all(part in result.stderr for part in [f"between {kind}", *parts])


def test_layers_pass(tmp_path):
    result = check(tmp_path, {
        "main.c": ["x/a.h", "y/b.h"], "x/a.h": ["y/b.h", "elsewhere.h", "void a_run(void);"],
        "x/x86/a.c": ["x/a.h", "void a_run(void)"], "y/b.h": [], "y/b.c": ["y/b.h"]})
    assert (result.returncode, result.stderr) == (0, "")
