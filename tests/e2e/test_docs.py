"""The manual's recipes, run as they are written."""

import re
import shutil

import pytest

from bench.cache import conda
from harness import PROGRAMS, run, run_recipes, tool


@pytest.mark.parametrize("page, rounds, made", [
    ("bolt.md", "200000000", ["app.fast", "app.faster"]),
    ("v8-blocks.md", "1000", ["app.bpfprof"])])
def test_recipes(tmp_path, page, rounds, made):
    (tmp_path / "app.c").write_text((PROGRAMS / "weights.c").read_text().replace("1000", rounds))
    run("gcc", "-O2", "app.c", "-o", "app", cwd=tmp_path)

    run_recipes(page, tmp_path, {name: tool(f"{name}-22") for name in ("clang", "llvm-bolt")})
    assert all((tmp_path / name).stat().st_size for name in made)
    if "app.fast" in made:
        run(tmp_path / "app.fast")


def test_the_pprof_recipes_make_go_inline_and_devirtualize(tmp_path, build):
    tool("micromamba")
    go = conda("go-nocgo=1.25") / "bin" / "go"
    # A new Go has to build its pprof first, which takes long.
    chooser = tmp_path / "go"
    chooser.write_text(f'#!/bin/sh\n[ "$1" = tool ] && exec {tool("go")} "$@"\nexec {go} "$@"\n')
    chooser.chmod(0o755)
    shutil.copy(build("two_callers.c", "-g"), tmp_path / "app")
    shutil.copy(PROGRAMS / "shapes.go", tmp_path / "server.go")

    viewing, optimizing = run_recipes("pprof.md", tmp_path, {"go": chooser})
    assert re.search(r"step \S*two_callers.c:\d+ \(inline\)", viewing.stdout)
    assert "main;heavy;spin " in (tmp_path / "app.folded").read_text()
    plain = run(go, "build", "-pgo=off", "-gcflags=-m", "server.go", cwd=tmp_path).stderr
    for gain in "inlining call to scramble", "PGO devirtualizing interface call s.area":
        assert gain in optimizing.stderr and gain not in plain
    run(tmp_path / "server.fast")
