"""The BPF programs, as each supported clang builds them."""

import os
import re

import pytest

from harness import BUILD, ROOT, functions, make, require_root, run, tool


def count_programs(build):
    """Functions in .text are called by programs; those in any other section are programs."""
    objects = [build / "bpf" / source.with_suffix(".o").name for source in ROOT.glob("bpf/*.bpf.c")]
    return len(re.findall(r" F (?!\.text\s)", run(tool("llvm-objdump-22"), "-t", *objects).stdout))


def rebuild(folder, compiler):
    """Starts from the ordinary build, so that only what embeds a BPF program is compiled anew."""
    ordinary = os.path.relpath(BUILD, ROOT)
    folder.mkdir()
    run("cp", "-a", BUILD / "gen", BUILD / "user", BUILD / "bpf", folder)
    for rules in folder.rglob("*.d"):
        rules.write_text(re.sub(rf"(?<!\S){re.escape(ordinary)}/", f"{folder}/", rules.read_text()))
    for stale in (folder / "bpf").iterdir():
        os.utime(stale, (1, 1))
    make("-j2", f"BUILD={folder}", f"BPF_CC={tool(compiler)}", "CFLAGS=-O0")
    return folder


@pytest.mark.parametrize("version", [14, 19, 22])
def test_every_program_loads_and_the_sampler_works(build, profile, tmp_path, version):
    require_root()
    is_ordinary = f"clang version {version}.".encode() in (BUILD / "bpf/breaker.bpf.o").read_bytes()
    folder = BUILD if is_ordinary else rebuild(tmp_path / "build", f"clang-{version}")
    assert f"clang version {version}.".encode() in (folder / "bpf/sampler.bpf.o").read_bytes()

    shown = run(folder / "bpfprof", "doctor", env={**os.environ, "BPFPROF_DEBUG": "1"})
    assert f"all {count_programs(folder)} programs load" in shown.stdout, shown.stderr[-3000:]
    run(folder / "bpfprof", "run", "--overhead", "20%", "--contexts", "-o", profile, "--",
        build("steady.c"), 500)
    assert "leaf" in functions(profile)
