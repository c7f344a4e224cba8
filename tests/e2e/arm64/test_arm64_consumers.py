"""Profiles of arm64 programs, exported on this machine and judged by the tools that read them."""

import functools
import re

import pytest

from emulation import write_profile
from harness import PROGRAMS, bpfprof, refusal, report, run, tool
from test_bolt import READ_WITH, SQL, SQLITE, bolt, branch_of_work
from test_compilers import LINES, by_profgen, check_with_clang
from vm import arm64

PROTECTION = "-mbranch-protection=standard"
short = pytest.mark.short


@pytest.fixture(scope="module")
def traced(cross_build):
    @functools.cache
    def trace(source, *flags, arguments=()):
        program = cross_build(source, *flags)
        return program, write_profile(program, *arguments, path=program.with_suffix(".bpfprof"))

    return trace


@pytest.fixture
def weights(traced):
    return traced("weights.c", "-Wl,-q", *LINES)


@short
@pytest.mark.parametrize("name", READ_WITH)
def test_bolt_sees_the_true_odds(weights, export, name):
    printed = bolt(weights[0], *READ_WITH[name], export(*weights, name), "-print-cfg",
                   "-print-only=work")
    entries, (rare, common) = branch_of_work(printed)
    assert (rare / entries, common / entries) == (0.25, 0.75)


@pytest.mark.parametrize("name", READ_WITH)
def test_no_function_of_sqlite_is_stale(traced, export, name):
    program, profile = traced(*SQLITE, arguments=(SQL % 20,))
    printed = bolt(program, *READ_WITH[name], export(program, profile, name))
    assert int(re.search(r"(\d+) out of", printed)[1]) > 300


@short
@pytest.mark.parametrize("flags", [(), (PROTECTION,), ("-fno-pie", "-no-pie")], ids=str)
def test_what_optimize_writes_runs_even_when_stripped(traced, tmp_path, flags):
    _, profile = traced("weights.c", "-Wl,-q", *LINES, *flags)
    result = bpfprof("optimize", profile, "-o", tmp_path / "new")
    assert re.search(r"taken branches +-\d", result.stdout) and "unusable" not in result.stdout
    assert "strip" not in result.stderr
    run(tool("llvm-strip-22"), tmp_path / "new", "-o", tmp_path / "stripped")
    for name in "new", "stripped":
        arm64.run(tmp_path / name, cpu="pac-sve")


@pytest.mark.parametrize("source, flags", [
    ("exceptions.cpp", ()), ("exceptions.cpp", (PROTECTION,)), ("switches.c", ()),
    ("switches.c", (PROTECTION,)), ("weights.c", ("-static",))], ids=str)
def test_harder_programs_run_as_before(traced, tmp_path, source, flags):
    program, profile = traced(source, "-Wl,-q", *flags)
    assert "unusable" not in bpfprof("optimize", profile, "-o", tmp_path / "new").stdout
    assert arm64.run(tmp_path / "new", cpu="pac-sve").stdout == arm64.run(program).stdout


def test_sqlite_can_be_optimized_again_and_again(traced, tmp_path):
    program, profile = traced(*SQLITE, arguments=(SQL % 20,))
    for generation in range(2):
        optimized = tmp_path / f"generation-{generation}"
        estimate = bpfprof("optimize", profile, "-o", optimized).stdout
        assert re.search(r"taken branches +-\d", estimate) and "unusable" not in estimate
        assert "sqlite3VdbeExec: BOLT cannot follow an arm64 jump table" in estimate
        assert arm64.run(optimized, SQL % 2000).stdout == arm64.run(program, SQL % 2000).stdout
        profile = write_profile(optimized, SQL % 20, path=tmp_path / f"{generation}.bpfprof")


@short
def test_counts_are_carried_to_another_build_but_not_to_another_machine(
        weights, cross_build, build, tmp_path):
    rebuilt = cross_build("weights.c", "-Wl,-q", PROGRAMS / "plugin.c")
    carried = bpfprof("optimize", weights[1], "--for", rebuilt, "-o", tmp_path / "new").stdout
    assert re.search(r"in unchanged functions +100\.0%", carried)
    foreign = build("weights.c", "-Wl,-q")
    for flag in "--for", "--binary":
        assert "is built for x86-64, but the profile is of an arm64 build" in refusal(
            "optimize", weights[1], flag, foreign, "-o", tmp_path / "new")


@short
def test_clang_derives_the_true_weights(weights, export):
    target = arm64.compiler()[1:]
    check_with_clang(export(*weights, "llvm-sample"), False, *target)
    check_with_clang(by_profgen(weights[0], export(*weights, "llvm-unsymbolized")), False, *target)


@short
def test_a_listing_shows_a64(weights):
    assert report(weights[1])["modules"][0]["machine"] == "arm64"
    shown = bpfprof("report", weights[1], "--function", "work").stdout
    assert re.search(r"\bblr x\d+", shown) and re.search(r"\bstp x29, x30, \[sp", shown)
