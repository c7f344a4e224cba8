"""Real captures from an arm64 guest, used on this machine."""

import re
from collections import Counter

import pytest

from bench.bench_lookahead import inner_edges
from bench.rewriting import read_fdata
from emulation import FAR_APART
from harness import PROGRAMS, ROOT, bpfprof, functions, report, run, tool
from test_memprof import BUSY, COLD, IDLE, IN_CONSTRUCTOR, PLAIN, SHORT_LIVES
from vm import arm64

BENCH = ROOT / "tests" / "bench"


def capture(guest, options, program, *arguments, into):
    command = " ".join([guest.put_program(program), *map(str, arguments)])
    guest.run(f"bpfprof run {options} -o /tmp/taken.bpfprof -- {command}")
    return guest.fetch("/tmp/taken.bpfprof", into)


def test_a_capture_knows_no_veneers(guest, cross_build, profile):
    program = cross_build("far_call.c", FAR_APART)
    capture(guest, "--overhead 20%", program, 20_000_000, into=profile)
    seen = functions(profile)
    assert [call["symbol"] for call in seen["far"]["callers"]] == ["main"]
    assert [call["symbol"] for call in seen["near"]["callers"]] == ["far"]
    assert seen["far"]["entries"]["count"] == pytest.approx(seen["near"]["entries"]["count"], 0.1)
    assert not [name for name in seen if "Thunk" in name]


def test_clang_uses_the_heap_profile(guest, cross_build, profile, export, tmp_path):
    program = cross_build("hints.cpp", "-g")
    memprof = export(program, capture(guest, "--heap", program, into=profile), "memprof")
    hinted = arm64.compile_program(
        tmp_path / "hinted", "-O2", "-g", f"-fmemory-profile-use={memprof}", *PLAIN, *SHORT_LIVES,
        PROGRAMS / "hints.cpp", cross_build("hint_printer.cpp", "-c"))
    printed = arm64.run(hinted, "briefly").stdout
    hints = dict(map(int, line.split()) for line in printed.splitlines())
    assert hints[IDLE] == hints[IN_CONSTRUCTOR] == COLD and hints.get(BUSY) != COLD


def test_sqlites_edges_overlap_with_bolts_instrumentation(boot_guest, profile, export, tmp_path):
    """With -icount, every instruction takes the same time, as look-ahead's weights assume."""
    program = arm64.compile_program(tmp_path / "sqlite", BENCH / "programs" / "sqlite_driver.c",
                                    "-O2", "-Wl,-q", "-l:libsqlite3.a", "-lm")
    training = BENCH / "inputs" / "sqlite_training.sql"
    run(tool("llvm-bolt-22"), program, "-instrument", "-o", tmp_path / "instrumented",
        f"-runtime-instrumentation-lib={arm64.bolt_runtime()}",
        f"-instrumentation-file={tmp_path / 'true.fdata'}",
        f"-instrumentation-binpath={tmp_path / 'instrumented'}")
    expected = arm64.run(tmp_path / "instrumented", training, "1").stdout
    with boot_guest("6.12", "plain", icount=True) as guest:
        guest.put({"/tmp/training.sql": training})
        capture(guest, "--overhead 20%", program, "/tmp/training.sql", 1, into=profile)

    truth = inner_edges(read_fdata(tmp_path / "true.fdata"))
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
    assert arm64.run(tmp_path / "optimized", training, "1").stdout == expected
