"""The arm64 bpfprof reads a profile from an x86-64 machine just as the x86-64 bpfprof does."""

import pytest

from harness import ARM64_BPFPROF, DATA, bpfprof
from vm import arm64

pytestmark = pytest.mark.short


def assert_same_output(*arguments):
    expected = bpfprof(*arguments).stdout
    assert len(expected) > 100 and arm64.run(ARM64_BPFPROF, *arguments).stdout == expected


@pytest.mark.parametrize("name", ["version-1", "version-1-stacks-wasm", "counts/sqlite-20s"])
def test_stored_profiles_give_the_same_report(name):
    assert_same_output("report", DATA / f"{name}.bpfprof", "--json")


@pytest.mark.parametrize("kind", ["edges", "sampled"])
def test_reports_and_exports_have_the_same_bytes(profiled, tmp_path, kind):
    _, profile = profiled(kind, "weights.c", "-g")
    assert_same_output("report", profile)
    assert_same_output("report", profile, "--function", "main")
    for name in "bolt", "bolt-yaml", "llvm-sample", "gcc-afdo", "pprof":
        export = "export", profile, "--format", name, "-o"
        bpfprof(*export, tmp_path / "x86")
        arm64.run(ARM64_BPFPROF, *export, tmp_path / "arm64")
        assert (tmp_path / "arm64").read_bytes() == (tmp_path / "x86").read_bytes(), name
