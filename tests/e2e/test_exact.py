"""--exact and --exact=edges against a single-stepped run of the same program."""

import os

import pytest

from harness import BPFPROF, bpfprof, exact, report, require, run
from oracle import Rows, check_calls, check_edges, trace

CLANG = {"calls.c": "clang-22", "exceptions.cpp": "clang++-22"}
BUILDS = {
    "gcc": (False, []),
    "gcc-fixed-address": (False, ["-fno-pie", "-no-pie"]),
    "gcc-unoptimized": (False, ["-O0"]),
    "gcc-cf-protection": (False, ["-fcf-protection"]),
    "gcc-static": (False, ["-static"]),
    "clang-lld": (True, ["-fuse-ld=lld"]),
    "clang-lld-small": (True, ["-fuse-ld=lld", "-Os", "-fno-pie", "-no-pie", "-fcf-protection"]),
}
SQL = ("create table t(a, b); create index i on t(b); insert into t values (1, 'x'), (2.5, 'yz');"
       "select upper(b), sum(a) from t where b like '%' group by b order by 2 desc")


def capture(tmp_path, path, *options, command=None):
    result = bpfprof("run", *options, "-o", tmp_path / "profile", "--", *(command or [path]))
    return Rows(tmp_path / "profile", path), result


def names_that_ran(truth):
    return {truth.code.family(address) for address in truth.executions
            if address and "plt" not in truth.code.family(address)}


def own_functions(rows, source):
    words = ("leaf", "recurse", "jump_", "compare", "dive", "choose", "interpret", "with_cold",
             "on_signal", "leave", "never_called",
             "work") if source == "calls.c" else ("_ZN6shapes", )
    return {name for name in rows.names.values()
            if name == "main" or name.startswith(words) and ".cold" not in name and "@" not in name}


# A static program sorts all its unwind tables at the first throw, which takes minutes to step.
@pytest.mark.parametrize("source, variant", [
    (source, variant) for source in CLANG for variant in BUILDS
    if (source, variant) != ("exceptions.cpp", "gcc-static")])
def test_counts_equal_the_trace(build, tmp_path, source, variant):
    with_clang, flags = BUILDS[variant]
    program = build(source, *flags, compiler=CLANG[source] if with_clang else None)
    # A static libc takes other paths when threads contend, so only our own code repeats itself.
    only = [
        f"--only={name}" for name in ("main", "leaf", "other_leaf", "jump_*", "compare*", "dive",
                                      "choose", "interpret", "with_cold_part", "recurse", "work",
                                      "on_signal", "leave", "never_called") if "-static" in flags
    ]
    truth = trace(program)

    rows, _ = capture(tmp_path, program, "--exact", *only)
    counted = {rows.names[address] for address in check_calls(rows, truth)}
    assert own_functions(rows, source) <= counted
    assert not any(".cold" in name for name in counted)

    rows, _ = capture(tmp_path, program, "--exact=edges", *only)
    check_calls(rows, truth)
    exact = check_edges(rows, truth)
    assert own_functions(rows, source) <= exact, rows.notes
    assert only or names_that_ran(truth) <= exact | set(rows.notes)


def test_gcc_splits_off_the_cold_parts_that_the_tests_rely_on(build):
    assert {"with_cold_part.cold", "choose.cold"} <= set(
        trace(build("calls.c")).code.names.values())


def test_real_code(build, tmp_path):
    program = build("query.c", "-l:libsqlite3.a", "-lm")
    truth = trace(program, program, SQL)
    rows, _ = capture(tmp_path, program, "--exact=edges", command=[program, SQL])
    assert len(check_calls(rows, truth)) > 2000
    ran = names_that_ran(truth)
    assert len(ran) > 300 and len(ran - check_edges(rows, truth)) <= 3, rows.notes


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_shared_library(build, tmp_path, linker):
    library = build("calls.c", "-shared", "-fPIC", "-Wl,-z,now", f"-fuse-ld={linker}",
                    compiler="clang-22", name="libcalls.so")
    program = tmp_path / "program"
    run("gcc", library, "-o", program)
    rows, _ = capture(tmp_path, library, "--exact=edges", "--module", "libcalls*",
                      command=[program])
    truth = trace(library, program)
    # The trace begins after the library's constructors have run.
    for name in "_init", "frame_dummy", "register_tm_clones":
        [address] = [address for address, found in rows.names.items() if found == name]
        rows.forget(address, truth.code)
    check_calls(rows, truth)
    assert own_functions(rows, "calls.c") <= check_edges(rows, truth)


def test_only_some_functions_still_know_their_tail_callers(build, tmp_path):
    program = build("calls.c")
    rows, _ = capture(tmp_path, program, "--exact=edges", "--only", "jump_directly", "--only",
                      "call_indirectly")
    assert len(check_calls(rows, trace(program))) == 2
    functions = {
        function["name"]: function
        for function in report(tmp_path / "profile")["functions"]
    }
    callers = {caller["name"]: caller["calls"] for caller in functions["jump_directly"]["callers"]}
    assert callers == {"work": exact(120), "jump_twice": exact(120)}
    assert {callee["name"]: callee["calls"]["count"]
            for callee in functions["call_indirectly"]["callees"]} == {
        "leaf": 42, "other_leaf": 39, "labs": 39}


def test_a_program_that_ends_before_bpfprof_runs_again_has_its_libraries_named(build, tmp_path):
    # On a shared CPU, a real-time program runs to its end as soon as it is let go.
    run("taskset", "-c", min(os.sched_getaffinity(0)), BPFPROF, "run", "--exact=edges", "--only",
        "call_indirectly", "-o", tmp_path / "profile", "--", "chrt", "--fifo", 1, build("calls.c"))
    (caller,) = (function for function in report(tmp_path / "profile")["functions"]
                 if function["name"] == "call_indirectly")
    assert {callee["name"] for callee in caller["callees"]} == {"leaf", "other_leaf", "labs"}


def test_odd_functions_are_counted_or_explained_and_never_harmed(build, tmp_path):
    require("avx" in open("/proc/cpuinfo").read(), "a CPU with AVX")
    program = build("oddities.c")
    rows, result = capture(tmp_path, program, "--exact=edges")
    assert result.stdout == run(program).stdout
    entries = {rows.names[row[0]]: row[1] for row in rows.rows("counted_functions", 1)}
    expected = {"loops_to_start": 10, "starts_with_avx": 10, "starts_with_lock": 10,
                "swaps_first": 10, "holds_data": 10, "jumps_conditionally": 10, "has_no_size": 15,
                "reads_table": 10, "has_alias": 20, "implementation": 10, "resolve": 1}
    assert {name: entries.get(name) for name in expected} == expected
    assert "only_avx_before_loop" not in entries and "safe" in rows.notes["only_avx_before_loop"]
    assert "holds_data" in rows.notes


def test_an_alias_can_be_chosen(build, tmp_path):
    rows, _ = capture(tmp_path, build("oddities.c"), "--exact", "--only", "the_alias")
    assert [row[1] for row in rows.rows("counted_functions", 1)] == [20]


def test_the_cost_is_stated_first(build, tmp_path):
    _, result = capture(tmp_path, build("calls.c"), "--exact")
    assert "a hit takes" in result.stderr.splitlines()[0]
