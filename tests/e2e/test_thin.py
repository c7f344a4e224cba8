"""Optimizers take unseen code for cold only if the profile is long enough to tell."""

import functools
import re

import pytest

from harness import PROGRAMS, bpfprof, run, tool

pytestmark = pytest.mark.format

LINES = ("-gline-tables-only", "-fdebug-info-for-profiling")
ADVICE = re.compile(r"too short to tell .* Capture about [\d.]+ \w+ more")
LENGTHS = pytest.mark.parametrize("is_thin", [True, False], ids=["thin", "thick"])


@pytest.fixture(scope="module")
def captured(build, tmp_path_factory):
    """A binary and a profile, which is judged by its number of samples alone."""

    @functools.cache
    def take(is_thin, compiler="clang-22"):
        flags = LINES if compiler == "clang-22" else ("-g",)
        binary = build("unseen.c", *flags, "-Wl,-q", compiler=compiler)
        profile, rounds = tmp_path_factory.mktemp("thin") / "profile", 10**7 if is_thin else 10**8
        while True:
            bpfprof("run", "--overhead", "20%", "-o", profile, "--", binary, rounds)
            samples = int(re.search(r"Samples +([\d,]+)", bpfprof("report", profile).stdout)[1]
                          .replace(",", ""))
            if samples >= (20 if is_thin else 1100):
                return binary, profile
            rounds *= 2

    return take


def exported(profile, name, is_thin):
    path = profile.with_name(name)
    messages = bpfprof("export", profile, "--format", name, "-o", path).stderr
    assert bool(ADVICE.search(messages)) == is_thin, messages
    return path


def is_split(binary):
    return "work.cold" in run("nm", binary).stdout


@LENGTHS
@pytest.mark.parametrize("name, flags", [("bolt", ["-data"]), ("bolt-pa", ["-pa", "-p"]),
                                         ("bolt-yaml", ["-profile-ignore-hash", "-data"])])
def test_bolt_splits_only_what_is_known_to_be_cold(captured, tmp_path, is_thin, name, flags):
    binary, profile = captured(is_thin)
    printed = run(tool("llvm-bolt-22"), binary, *flags, exported(profile, name, is_thin),
                  "-reorder-blocks=ext-tsp", "-split-functions", "-split-all-cold",
                  "-stale-threshold=0", "-o", tmp_path / "new").stdout
    assert re.search(r"[1-9]\d* out of \d+ functions", printed)
    assert is_split(tmp_path / "new") != is_thin


@LENGTHS
def test_so_does_optimize(captured, tmp_path, is_thin):
    messages = bpfprof("optimize", captured(is_thin)[1], "-o", tmp_path / "new").stderr
    assert is_split(tmp_path / "new") != is_thin
    assert bool(ADVICE.search(messages)) == is_thin, messages


@LENGTHS
def test_clang_takes_only_that_for_cold(captured, is_thin):
    samples = exported(captured(is_thin)[1], "llvm-sample", is_thin)
    result = run(tool("clang-22"), "-O2", *LINES, f"-fprofile-sample-use={samples}",
                 "-fsplit-machine-functions", "-Rpass=inline", "-S", PROGRAMS / "unseen.c",
                 "-o", "-")
    assert ".text.hot.work" in result.stdout
    assert bool(re.search(r"\.text\.(split|unlikely)", result.stdout)) != is_thin
    # The compiler does not inline a cold call.
    assert ("'recover' inlined into 'work'" in result.stderr) == is_thin


@LENGTHS
def test_gcc_takes_only_that_for_never_run(captured, tmp_path, is_thin):
    counts = exported(captured(is_thin, "gcc")[1], "gcc-afdo", is_thin)
    run("gcc", "-O2", "-g", f"-fauto-profile={counts}", "-c", PROGRAMS / "unseen.c",
        f"-fdump-tree-optimized={tmp_path / 'dump'}", "-o", "/dev/null")
    work = (tmp_path / "dump").read_text().partition(";; Function work")[2].partition(";; Func")[0]
    block = work.partition("complain (")[0].rpartition("<bb ")[2]
    assert (int(re.match(r"\d+> \[count: (\d+)\]", block)[1]) > 0) == is_thin
