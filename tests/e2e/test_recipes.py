"""The manual's recipes for compilers, run as they are written and judged by what they compile."""

import re
import shlex
import shutil

import pytest

from bench.cache import conda
from harness import PROGRAMS, bpfprof, call_counts, functions, run, run_recipes, tool

ROUNDS = "200000000"


def witness(folder, compiler, flag, *evidence):
    """Wraps a compiler: given that flag, it also runs with extra flags whose output shows what
    it did."""
    script, real = folder / "witness", shlex.quote(str(compiler))
    script.write_text(f'#!/bin/sh\ncase "$*" in *{flag}*) {real} "$@" {shlex.join(evidence)};; esac'
                      f'\nexec {real} "$@"\n')
    script.chmod(0o755)
    return script


def copy_weights(folder, suffix):
    source = (PROGRAMS / f"weights.{suffix}").read_text()
    (folder / f"app.{suffix}").write_text(re.sub("1000|999", ROUNDS, source))


def lesser_odds(ir):
    return [min(int(a), int(b)) / (int(a) + int(b))
            for a, b in re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)}', ir)]


def gcc_16():
    tool("micromamba")
    return conda("gcc_impl_linux-64=16") / "bin" / "x86_64-conda-linux-gnu-gcc"


@pytest.mark.parametrize("heading", ["clang", "clang through llvm-profgen"])
def test_clang(tmp_path, heading):
    copy_weights(tmp_path, "c")
    clang = witness(tmp_path, tool("clang-22"), "sample-use", "-S", "-emit-llvm", "-o", "used.ll")
    run_recipes("compilers.md", tmp_path, {"clang": clang, "llvm-profgen": tool("llvm-profgen-22")},
                heading)
    assert pytest.approx(0.25, abs=0.03) in lesser_odds((tmp_path / "used.ll").read_text())
    run(tmp_path / "app.fast", 1000)


def test_clang_with_calling_contexts(tmp_path):
    (tmp_path / "app.c").write_text(
        (PROGRAMS / "two_ways.c").read_text().replace("1600", "16000000"))
    clang = witness(tmp_path, tool("clang-22"), "sample-use", "-S", "-emit-llvm", "-o", "used.ll")
    run_recipes("compilers.md", tmp_path, {"clang": clang}, "clang with calling contexts (CSSPGO)")
    lefty, righty = (call_counts((tmp_path / "used.ll").read_text(), caller)
                     for caller in ("lefty", "righty"))
    assert lefty["left"] > 3 * lefty["right"] and righty["right"] > 3 * righty["left"]
    run(tmp_path / "app.fast", 1000)


def test_rustc(tmp_path, monkeypatch):
    monkeypatch.delenv("RUSTC_BOOTSTRAP", raising=False)
    copy_weights(tmp_path, "rs")
    rustc = witness(tmp_path, tool("rustc"), "sample-use", "--emit=llvm-ir=used.ll")
    run_recipes("compilers.md", tmp_path, {"rustc": rustc}, "rustc")
    assert pytest.approx(0.1, abs=0.02) in lesser_odds((tmp_path / "used.ll").read_text())
    run(tmp_path / "app.fast")


def dump_of(path, function):
    return path.read_text().partition(f";; Function {function} ")[2].partition(";; Function")[0]


@pytest.mark.parametrize("version", [12, 16])
def test_gcc(tmp_path, version):
    copy_weights(tmp_path, "c")
    gcc = witness(tmp_path, gcc_16() if version == 16 else tool("gcc"), "auto-profile",
                  "-fdump-tree-optimized=used")
    run_recipes("compilers.md", tmp_path, {"gcc": gcc}, "GCC")
    work = dump_of(tmp_path / "used", "work")
    assert "[count: " in work
    assert pytest.approx(25, abs=3) in map(float, re.findall(r"\[([\d.]+)%\]", work))
    run(tmp_path / "app.fast", 1000)


def test_gcc_16_tells_apart_the_blocks_of_a_line_and_adds_up_copies(tmp_path, profile):
    source, afdo = PROGRAMS / "one_line.c", tmp_path / "afdo"
    run(gcc_16(), "-O2", "-g", source, "-o", tmp_path / "app")
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    bpfprof("export", profile, "--format", "gcc-afdo", "-o", afdo)
    run(gcc_16(), "-O2", f"-fauto-profile={afdo}", "-fdump-ipa-afdo=used", "-c", source,
        cwd=tmp_path)
    counts = re.findall(r"count (\d+) in stmt: (rare|usual) ", (tmp_path / "used").read_text())
    assert counts == [("200", "rare"), ("800", "usual")]

    bpfprof("export", profile, "--format", "gcc-afdo", "--gcc", "12.2.0", "-o", afdo)
    run("gcc", "-O2", f"-fauto-profile={afdo}", "-fdump-tree-optimized=used", "-c", source,
        cwd=tmp_path)
    assert "[count: " in dump_of(tmp_path / "used", "work")


def imported(folder):
    ir = run(tool("llvm-dis-22"), next(folder.glob("*serve*.3.import.bc")), "-o", "-").stdout
    return set(re.findall(r"^define available_externally .*?@(\w+)", ir, re.MULTILINE))


def test_contextual_profiles(tmp_path):
    for name in "serve.c", "parts.c", "parts.h":
        shutil.copy(PROGRAMS / "contexts" / name, tmp_path)
    commands = {"llvm-ctxprof-util": tool("llvm-ctxprof-util-22")}

    def follow(heading, flag, *evidence):
        for old in [*tmp_path.glob("*.bc"), *tmp_path.glob("*.o")]:
            old.unlink()
        commands["clang"] = witness(tmp_path, tool("clang-22"), flag, *evidence)
        run_recipes("ctxprof.md", tmp_path, commands, heading)

    # ThinLTO finds `big` too big by itself, and cannot see that `usual` is called.
    follow("Imports", "workload-def", "-save-temps=obj", "-Wl,--save-temps")
    assert imported(tmp_path) >= {"big", "usual"}
    follow("Imports without a map", "thinlto-index=", "-save-temps=obj")
    assert imported(tmp_path) >= {"big", "usual"}
    follow("Branch weights", "app.ctxprof?-c", "-S", "-emit-llvm")
    assert 0.125 in lesser_odds((tmp_path / "serve.s").read_text())
    for name in "app.imported", "app.distributed", "app.fast":
        run(tmp_path / name)


def test_names_for_a_stripped_program(tmp_path):
    copy_weights(tmp_path, "c")
    (result,) = run_recipes("binaries.md", tmp_path, {})
    assert "work" not in functions(tmp_path / "app.bpfprof")
    assert re.search(r"%.* work\n", result.stdout)
