"""The manual's recipes, run as they are written."""

import os
import re

import pytest

from harness import BPFPROF, PROGRAMS, ROOT, require_root, run, tool


@pytest.mark.parametrize("page, rounds, made", [
    ("bolt.md", "200000000", ["app.fast", "app.faster"]),
    ("compilers.md", "200000000", ["app.fast", "app.prof", "app.afdo"]),
    ("ctxprof.md", "1000", ["app.imported", "app.ctxprof", "app.fast"]),
    ("v8-blocks.md", "1000", ["app.bpfprof"])])
def test_recipes(tmp_path, page, rounds, made):
    require_root()
    commands = tmp_path / "bin"
    commands.mkdir()
    (commands / "bpfprof").symlink_to(BPFPROF)
    for name in "clang", "llvm-bolt", "llvm-ctxprof-util", "llvm-profgen":
        (commands / name).symlink_to(tool(f"{name}-22"))
    (commands / "rustc").symlink_to(tool("rustc"))
    for suffix in "c", "rs":
        source = (PROGRAMS / f"weights.{suffix}").read_text()
        (tmp_path / f"app.{suffix}").write_text(re.sub("1000|999", rounds, source))
    run("gcc", "-O2", "app.c", "-o", "app", cwd=tmp_path)

    for recipe in re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        run("sh", "-ec", 'sudo() { "$@"; }\n' + recipe, cwd=tmp_path,
            env={**os.environ, "PATH": f"{commands}:{os.environ['PATH']}"})
    assert all((tmp_path / name).stat().st_size for name in made)
    if "app.fast" in made:
        run(tmp_path / "app.fast")
