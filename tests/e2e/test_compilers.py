"""Sample profiles, judged by what clang, rustc, GCC and llvm-profgen make of them."""

import os
import re
import shutil

import pytest

from harness import PROGRAMS, bpfprof, refusal, run, tool

pytestmark = pytest.mark.format

LINES = ("-gline-tables-only", "-fdebug-info-for-profiling")
LIBRARY = ("-shared", "-fPIC", "-Wl,-Bsymbolic")
KINDS = pytest.mark.parametrize("kind", ["edges", "sampled"])
BINARIES = pytest.mark.parametrize("flags", [(), LIBRARY], ids=["executable", "library"])


def check_with_clang(samples, is_exact, *flags):
    result = run(tool("clang-22"), "-O2", *flags, *LINES, f"-fprofile-sample-use={samples}", "-S",
                 "-emit-llvm", "-Rpass=pgo-icall-prom", PROGRAMS / "weights.c", "-o", "-")
    weights = [(int(a), int(b)) for a, b in
               re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)', result.stdout)]
    assert any(a / (a + b) == pytest.approx(0.25, abs=0.02) for a, b in weights), weights
    count, total = re.search(r"indirect call to usual with count (\d+) out of (\d+)",
                             result.stderr).groups()
    assert int(count) / int(total) == pytest.approx(0.95, abs=0.02)
    assert not is_exact or ((250, 750) in weights and (count, total) == ("950", "1000"))


def by_profgen(binary, unsymbolized):
    samples = unsymbolized.with_suffix(".profgen")
    run(tool("llvm-profgen-22"), f"--binary={binary}", f"--unsymbolized-profile={unsymbolized}",
        "--use-offset=0", "--format=text", f"--output={samples}")
    return samples


@KINDS
@BINARIES
def test_clang_derives_the_true_weights(profiled, export, kind, flags):
    binary, profile = profiled(kind, "weights.c", *LINES, *flags)
    check_with_clang(export(binary, profile, "llvm-sample"), kind == "edges")
    check_with_clang(by_profgen(binary, export(binary, profile, "llvm-unsymbolized")),
                     kind == "edges")


@pytest.mark.parametrize("source, compiler, flags", [
    ("calls.c", "clang-22", (*LINES, "-gdwarf-4")), ("calls.c", "clang-22", (*LINES, "-gdwarf-5")),
    ("calls.c", "clang-22", ("-g", "-gsplit-dwarf", "-gdwarf-4", "-fdebug-info-for-profiling")),
    ("calls.c", "clang-22", ("-g", "-gsplit-dwarf", "-fdebug-info-for-profiling")),
    ("exceptions.cpp", "clang++-22", LINES), ("containers.cpp", "clang++-22", LINES),
    ("containers.cpp", "g++", ("-g",))])
def test_llvm_profgen_agrees(profiled, export, source, compiler, flags):
    binary, profile = profiled("edges", source, *flags, compiler=compiler)
    theirs = by_profgen(binary, export(binary, profile, "llvm-unsymbolized"))
    printed = run(tool("llvm-profdata-22"), "overlap", "--sample",
                  export(binary, profile, "llvm-sample"), theirs).stdout
    assert float(re.search(r"profile similarity: ([\d.]+)%", printed)[1]) >= 99, printed


@pytest.mark.parametrize("flags", [(), ("-funique-internal-linkage-names",)], ids=str)
def test_a_coroutine_gets_the_weights_of_its_parts(profiled, export, flags):
    flags = ("-std=c++20", *LINES, *flags)
    binary, profile = profiled("edges", "coroutine.cpp", *flags, compiler="clang++-22")
    samples = export(binary, profile, "llvm-sample")
    assert re.search(r"^_ZL4bodyl[^:]*:\d+:1$", samples.read_text(), re.MULTILINE)
    ir = run("clang++-22", "-O2", *flags, f"-fprofile-sample-use={samples}", "-S", "-emit-llvm",
             PROGRAMS / "coroutine.cpp", "-o", "-").stdout
    for name, calls in ("rare", 100), ("usual", 900):
        node = re.search(rf"call void @{name}\(.*!prof (!\d+)", ir)[1]
        assert int(re.search(rf"\n{node} = .* (\d+)}}", ir)[1]) == pytest.approx(calls, abs=2)


def test_a_separate_debug_file(profiled, export, tmp_path):
    binary, profile = profiled("edges", "weights.c", *LINES)
    stripped = tmp_path / "stripped"
    run("objcopy", "--only-keep-debug", binary, tmp_path / "debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path / 'debug'}", binary, stripped)
    check_with_clang(export(stripped, profile, "llvm-sample"), True)


@KINDS
@BINARIES
def test_gcc_derives_the_true_odds(profiled, export, tmp_path, kind, flags):
    binary, profile = profiled(kind, "weights.c", "-g", *flags, compiler="gcc")
    run("gcc", "-O2", "-g", *flags[1:2], f"-fauto-profile={export(binary, profile, 'gcc-afdo')}",
        f"-fdump-tree-optimized={tmp_path / 'dump'}", "-c", PROGRAMS / "weights.c", "-o",
        "/dev/null")
    work = (tmp_path / "dump").read_text().partition(";; Function work")[2].partition(";; Func")[0]
    assert any(
        float(share) == pytest.approx(25, abs=2) for share in re.findall(r"\[([\d.]+)%\]", work))


def test_rustc_derives_the_true_weights(export, tmp_path, profile):
    """RUSTC_BOOTSTRAP lets a stable compiler take the flags that only nightly documents."""
    def rustc(*flags):
        run(tool("rustc"), "-O", "-Cdebuginfo=1", *flags, PROGRAMS / "weights.rs", cwd=tmp_path,
            env={**os.environ, "RUSTC_BOOTSTRAP": "1"})

    rustc()
    bpfprof("run", "--exact=edges", "--only", "weights::*", "-o", profile, "--",
            tmp_path / "weights")
    rustc(f"-Zprofile-sample-use={export(tmp_path / 'weights', profile, 'llvm-sample')}",
          "--emit=llvm-ir")
    weights = re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)',
                         (tmp_path / "weights.ll").read_text())
    assert any(min(int(a), int(b)) == pytest.approx(100, abs=2) and
               max(int(a), int(b)) == pytest.approx(900, abs=2) for a, b in weights), weights


@pytest.mark.parametrize("name", ["llvm-sample", "llvm-unsymbolized", "gcc-afdo"])
@pytest.mark.parametrize("kind, flags, cure", [
    ("calls", LINES, "--exact=edges"), ("edges", (), "-g"),
    ("edges", ("-gline-tables-only",), "-fdebug-info-for-profiling")])
def test_what_would_mislead_is_refused(profiled, tmp_path, name, kind, flags, cure):
    _, profile = profiled(kind, "weights.c", *flags)
    assert cure in refusal("export", profile, "--format", name, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_debug_strings_without_an_end_are_refused(profiled, tmp_path):
    binary, profile = profiled("edges", "weights.c", *LINES)
    strings, damaged = tmp_path / "strings", tmp_path / "damaged"
    run("objcopy", f"--dump-section=.debug_line_str={strings}", binary, damaged)
    strings.write_bytes(strings.read_bytes()[:-1] + b"x")
    run("objcopy", f"--update-section=.debug_line_str={strings}", damaged)
    assert "no usable debug info" in refusal("export", profile, "--format", "llvm-sample",
                                             "--binary", damaged, "-o", tmp_path / "out")


def test_pseudo_probes_go_by_llvm_profgen(profiled, export, tmp_path):
    binary, profile = profiled("edges", "weights.c", "-g", "-fpseudo-probe-for-profiling")
    assert "llvm-unsymbolized" in refusal("export", profile, "--format", "llvm-sample",
                                          "-o", tmp_path / "out")
    assert "usual:950" in by_profgen(binary, export(binary, profile,
                                                    "llvm-unsymbolized")).read_text()


def test_a_missing_dwo_file_is_named(profile, tmp_path):
    shutil.copy(PROGRAMS / "weights.c", tmp_path)
    run(tool("clang-22"), "-O2", "-g", "-gsplit-dwarf", "weights.c", "-o", "weights", cwd=tmp_path)
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "weights")
    [dwo] = tmp_path.glob("*.dwo")
    dwo.unlink()
    assert dwo.name in refusal("export", profile, "--format", "llvm-sample", "-o", tmp_path / "out")
