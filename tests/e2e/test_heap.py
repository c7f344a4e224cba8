"""--heap against a program whose allocations are known, with each allocator."""

import os
import re
import signal
from collections import Counter, defaultdict

import pytest

from harness import attached, bpfprof, refusal, report, require, started
from oracle import Rows

ALLOCATORS = {
    "glibc": [],
    "glibc-static": ["-static"],
    "jemalloc": ["-Wl,--no-as-needed", "-l:libjemalloc.so.2"],
    "tcmalloc": ["-Wl,--no-as-needed", "-l:libtcmalloc_minimal.so.4"],
}
SIZES = {
    "by_malloc": 24, "by_big_malloc": 3000000, "by_calloc": 40, "by_big_calloc": 9000,
    "by_memalign": 200, "by_loose_memalign": 208, "by_aligned_alloc": 384, "by_posix_memalign": 500,
    "by_valloc": 600, "by_new": 112, "by_new_array": 700, "by_nothrow_new": 800,
    "by_aligned_new": 1280,
}
COLUMNS = ("samples", "blocks", "bytes", "live_blocks", "live_bytes", "lifetime_us",
           "migrated_blocks", "watched_byte_ms", "access_records", "access_weight")


def sites(rows):
    """The figures of each function that called an allocator."""
    chains, found = rows.named_contexts(), defaultdict(Counter)
    for _, context, *values in rows.tables["heap_sites"]:
        found[chains[context][-1]].update(dict(zip(COLUMNS, values)))
    return found


def capture(profile, program, options, *arguments):
    result = bpfprof("run", "--heap", *options, "-o", profile, "--", program, *arguments)
    return Rows(profile, program), result


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_way_to_allocate(build, profile, allocator):
    require(os.cpu_count() > 1, "two CPUs")
    program = build("allocations.cpp", *ALLOCATORS[allocator])
    rows, result = capture(profile, program, ["--heap-interval", "1"])
    assert result.stdout == "done\n"
    check_every_way(rows)
    found, chains = sites(rows), rows.named_contexts()
    assert found["migrating"]["migrated_blocks"] == 1
    assert sorted(row[2:] for row in rows.tables["heap_cpus"]
                  if chains[row[1]][-1] == "migrating") == [[0, 1, 0], [1, 0, 1]]


def check_every_way(rows):
    """What allocations.cpp does on any machine, even on one CPU."""
    assert not rows.tables["losses"]["heap_events"]
    found = sites(rows)
    assert {name: [found[name][column] for column in COLUMNS[:5]] for name in SIZES} == {
        name: [50, 50, 50 * size, 5, 5 * size] for name, size in SIZES.items()}
    assert [found["by_realloc"][column] for column in COLUMNS[1:5]] == [50, 1275000, 1, 50000]
    assert "failing" not in found
    assert found["long_lived"]["lifetime_us"] >= 300_000 > found["short_lived"]["lifetime_us"]

    chains = rows.named_contexts()
    # The loader's entry point has no symbol, and on x86-64 not even a frame.
    assert all(re.fullmatch(r"_start|\?|func_\w+", chains[row[1]][0])
               for row in rows.tables["heap_sites"])


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_musl_which_has_no_unwind_tables(build, profile, flags):
    program = build("c_allocations.c", *flags, compiler="musl-gcc")
    rows, _ = capture(profile, program, ["--exact"])
    check_ways_of_c(rows, profile)


def check_ways_of_c(rows, profile):
    """What c_allocations.c does."""
    assert not rows.tables["losses"]["heap_events"]
    assert [report(profile)["heap"][key] for key in ("exact", "blocks", "live_blocks")] == [
        True, 550, 51]

    folded = bpfprof("export", profile, "--format", "folded", "-o", "-").stdout
    stacks = [line.rpartition(" ") for line in folded.splitlines()]
    assert "unknown callers" not in folded
    found = {re.search(r"\bby_\w+", stack)[0]: int(size) for stack, _, size in stacks}
    assert found == {"by_strdup": 50 * 8, "by_realloc": sum(100 * i * i for i in range(51)),
                     **{name: 50 * size for name, size in SIZES.items() if "new" not in name}}


@pytest.mark.parametrize("flags", [[], ["-fno-plt"]], ids=str)
def test_jumps_to_an_allocator_are_frames_if_there_is_one_way(build, profile, flags):
    library = build("wrapped_new.cpp", "-DLIBRARY", "-shared", "-fPIC", *flags, name="libwrap.so")
    bpfprof("run", "--heap", "--heap-interval", "1", "-o", profile, "--",
            build("wrapped_new.cpp", library, *flags))
    stacks = bpfprof("export", profile, "--format", "folded", "-o", "-", "--root", "main").stdout
    assert stacks == "main;one_way;wrapper;inner 101\nmain;two_ways 200\n"


def test_sampled_blocks_are_weighted_to_the_truth(build, profile):
    rows, result = capture(profile, build("allocations.cpp"), ["--heap-interval", "4K"],
                           50_000, 100, 300, 10_000)
    found = sites(rows)["many"]
    # About 1,220 and 3,660 of the small ones are sampled, so these are over five deviations.
    assert found["samples"] == pytest.approx(54_880, abs=400)
    assert found["blocks"] == pytest.approx(150_000, rel=0.06)
    assert found["bytes"] == pytest.approx(50_000 * 10_400, rel=0.005)
    assert found["live_blocks"] == 0 and not rows.tables["losses"]["heap_events"]
    lines = result.stderr.splitlines()
    assert "each allocation will take" in lines[0] and "of CPU time" in lines[-2]


def test_attach_and_a_command_behind_a_shell(build, profile):
    program = build("allocations.cpp")
    with started(program, "wait") as waiting:
        waiting.stdout.readline()
        with attached(waiting.pid, profile, "--heap", "--heap-interval", "1"):
            assert waiting.communicate("\n")[0] == "done\n"
    assert sites(Rows(profile, program))["by_malloc"]["blocks"] == 50

    bpfprof("run", "--exact", "--heap", "-o", profile, "--", "sh", "-c", f"{program}; true")
    found = sites(Rows(profile, program))
    assert found["by_malloc"]["blocks"] == 50 and found["by_malloc"]["watched_byte_ms"] == 0


def test_attach_records_blocks_that_die_young_in_bursts(target, build, profile):
    with attached(target.pid, profile, "--heap", "--overhead", "5%") as capture:
        target.do("burn-heap 5000")
    assert "recorded in bursts" in capture.messages and "--overhead 100%" in capture.messages
    found, rows = report(profile), Rows(profile, build("puppet.c"))
    site = sites(rows)["allocate"]
    assert site["samples"] > 100 and site["live_blocks"] == 0
    assert not rows.tables["losses"]["heap_events"]
    # A burst costs up to a tenth of a second, and the first need not be earned.
    assert 0.1e9 < found["totals"]["allocator_probe_cost_ns"] < 0.35e9
    assert 0 < found["heap"]["recorded_share"] < 0.2


def test_attach_stops_early_once_a_block_outlives_its_burst(target, build, profile):
    with attached(target.pid, profile, "--heap", "--heap-interval", "1") as capture:
        target.do("burn-leak 1000")
    assert "no further" in capture.messages and "add --overhead 100%" in capture.messages
    found = sites(Rows(profile, build("puppet.c")))
    assert found["leak"]["live_blocks"] == found["leak"]["blocks"] > 0
    assert found["allocate"]["blocks"] == pytest.approx(256 * found["leak"]["blocks"], abs=256)
    assert found["allocate"]["live_blocks"] == 0
    assert report(profile)["totals"]["allocator_probe_cost_ns"] < 0.1e9
    assert report(profile)["losses"]["heap_gaps"] == 1


def test_the_heap_is_recorded_anew_after_a_warm_up(target, build, profile):
    with attached(target.pid, profile, "--heap", "--heap-interval", "1") as capture:
        target.do("burn-leak 300")
        assert "no further" in capture.stderr.readline()
        capture.send_signal(signal.SIGUSR1)
        assert "dropped" in capture.stderr.readline()
        target.do("burn-heap 1500")
    assert set(sites(Rows(profile, build("puppet.c")))) == {"allocate"}


def test_the_cost_of_the_heap_can_be_accepted(target, build, profile):
    with attached(target.pid, profile, "--heap", "--overhead", "100%"):
        calls = int(target.do("burn-heap 300"))
    blocks = sites(Rows(profile, build("puppet.c")))["allocate"]["blocks"]
    assert blocks == pytest.approx(calls, rel=0.1)
    assert report(profile)["heap"]["recorded_share"] == 1


@pytest.mark.parametrize("options, cause", [
    (["--heap", "--no-probes"], "needs probes"),
    (["--heap-interval", "1K"], "needs --heap"),
    (["--heap", "--heap-interval", "2G"], "1 byte to 1G"),
])
def test_refusals(options, cause):
    assert cause in refusal("run", *options, "--", "true", status=2)


def test_a_program_without_a_known_allocator_is_told_so(build, profile):
    program = build("allocations.cpp", "-static", "-s")
    assert "no call of malloc" in capture(profile, program, [], 1, 1)[1].stderr
