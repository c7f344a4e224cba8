"""Real captures from an arm64 guest, used on this machine."""

import re
from collections import Counter

import pytest

from bench.bench_lookahead import inner_edges
from bench.rewriting import read_fdata
from emulation import FAR_APART
from guest_captures import FAST, capture, protection
from harness import PROGRAMS, ROOT, bpfprof, functions, report, run, tool
from test_compilers import LINES, check_with_clang
from test_memprof import BUSY, COLD, IDLE, IN_CONSTRUCTOR, PLAIN, SHORT_LIVES
from vm import arm64

BENCH = ROOT / "tests" / "bench"
TRAINING = BENCH / "inputs" / "sqlite_training.sql"


def test_a_capture_knows_no_veneers(guest, cross_build, profile):
    program = cross_build("far_call.c", FAR_APART)
    capture(guest, profile, [FAST], program, 20_000_000)
    seen = functions(profile)
    assert [call["symbol"] for call in seen["far"]["callers"]] == ["main"]
    assert [call["symbol"] for call in seen["near"]["callers"]] == ["far"]
    assert seen["far"]["entries"]["count"] == pytest.approx(seen["near"]["entries"]["count"], 0.1)
    assert not [name for name in seen if "Thunk" in name]


def test_clang_uses_the_sample_profile(guest, cross_build, profile, export):
    program = cross_build("weights.c", *LINES, *protection(guest))
    capture(guest, profile, [FAST], program, 5_000_000)
    check_with_clang(export(program, profile, "llvm-sample"), False, *arm64.compiler()[1:])


def test_clang_uses_the_heap_profile(guest, cross_build, profile, export, tmp_path):
    program = cross_build("hints.cpp", "-g")
    capture(guest, profile, ["--heap"], program)
    memprof = export(program, profile, "memprof")
    hinted = arm64.compile_program(
        tmp_path / "hinted", "-O2", "-g", f"-fmemory-profile-use={memprof}", *PLAIN, *SHORT_LIVES,
        PROGRAMS / "hints.cpp", cross_build("hint_printer.cpp", "-c"))
    printed = arm64.run(hinted, "briefly").stdout
    hints = dict(map(int, line.split()) for line in printed.splitlines())
    assert hints[IDLE] == hints[IN_CONSTRUCTOR] == COLD and hints.get(BUSY) != COLD


@pytest.fixture(scope="module")
def instrumented_sqlite(tmp_path_factory):
    """The program, what it prints, and the share of each edge by BOLT's instrumentation."""
    folder = tmp_path_factory.mktemp("sqlite")
    program = arm64.compile_program(folder / "sqlite", BENCH / "programs" / "sqlite_driver.c",
                                    "-O2", "-Wl,-q", "-l:libsqlite3.a", "-lm")
    run(tool("llvm-bolt-22"), program, "-instrument", "-o", folder / "instrumented",
        f"-runtime-instrumentation-lib={arm64.bolt_runtime()}",
        f"-instrumentation-file={folder / 'true.fdata'}",
        f"-instrumentation-binpath={folder / 'instrumented'}")
    printed = arm64.run(folder / "instrumented", TRAINING, "1").stdout
    return program, printed, inner_edges(read_fdata(folder / "true.fdata"))


def test_sqlites_edges_overlap_with_bolts_instrumentation(
        boot_guest, guest_name, instrumented_sqlite, profile, export, tmp_path):
    """With -icount, every instruction takes the same time, as look-ahead's weights assume."""
    program, expected, truth = instrumented_sqlite
    with boot_guest(*guest_name, icount=True) as guest:
        capture(guest, profile, [FAST], program, TRAINING, 1)

    # BOLT instruments no function with a jump table, which says nothing of its edges.
    covered = {function for function, *_ in truth}
    sampled = read_fdata(export(program, profile, "bolt"))
    ours = inner_edges(Counter({key: count for key, count in sampled.items() if key[0] in covered}))
    overlap = sum(min(share, ours.get(edge, 0)) for edge, share in truth.items())
    samples = report(profile)["totals"]["lookahead_samples"]
    print(f"edge overlap: {overlap:.1%}, from {samples} samples")
    assert overlap >= 0.9

    estimate = bpfprof("optimize", profile, "-o", tmp_path / "optimized").stdout
    assert re.search(r"taken branches +-\d", estimate) and "unusable" not in estimate
    assert arm64.run(tmp_path / "optimized", TRAINING, "1").stdout == expected
