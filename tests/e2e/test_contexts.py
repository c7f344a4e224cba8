"""--contexts: exact trees against a single-stepped run, and sampled stacks against known shapes."""

from collections import Counter

import pytest

from bench.cache import conda
from harness import attached, bpfprof, refusal, run, started, tool
from oracle import Rows, check_contexts
from test_exact import BUILDS, CLANG, SQL

EXACT = ["--exact=edges", "--contexts"]
SAMPLED = ["--contexts", "--overhead", "20%"]
BUSY_SQL = ("create table t as with recursive n(i) as (select 1 union all select i + 1 from n "
            "where i < 300000) select i, hex(i * i) h from n; create index x on t(h);"
            "select count(*) from t a join t b on a.h = b.h where a.h like '%3%'")
BUSY_PYTHON = ("import json, re\n"
               "for i in range(4000): sorted(json.loads(json.dumps([*range(300)])),"
               " key=lambda n: re.sub('1', lambda m: 'x', str(n)))")
# The functions of stacks.c that are on the stack as it spins.
SHAPES = {
    "frames": ["_start", "main", "with_realigned_frame", "with_saved_stack_pointer",
               "with_big_frame", "spin"],
    "deep": ["_start", "main", *["recurse"] * 901, "spin"],
    "signal": ["_start", "main", "raise_on_other_stack", "on_signal", "spin"],
    "thread": ["in_thread", "spin"],
    "fork": ["_start", "main", "recurse", "recurse", "spin"],
}


def capture(profile, options, program, *arguments):
    bpfprof("run", *options, "-o", profile, "--", program, *arguments)
    return Rows(profile, program)


def entries(rows):
    chains, counts = rows.named_contexts(), Counter()
    for context, count in rows.tables["context_entries"]:
        counts[chains[context]] += count
    return counts


def samples(rows):
    chains, counts = rows.named_contexts(), Counter()
    for _, context, count, _ in rows.tables["context_times"]:
        counts[chains[context]] += count
    return counts


@pytest.mark.parametrize("source", CLANG)
@pytest.mark.parametrize("variant", ["gcc", "gcc-unoptimized", "clang-lld-small"])
def test_exact_contexts_equal_the_trace(build, profile, source, variant):
    with_clang, flags = BUILDS[variant]
    program = build(source, *flags, compiler=CLANG[source] if with_clang else None)
    rows = capture(profile, EXACT, program)
    assert len(check_contexts(rows, program, [program]).entries) > 5
    assert rows.tables["context_runs"]


def test_exact_contexts_of_real_code(build, profile):
    program = build("query.c", "-l:libsqlite3.a", "-lm")
    rows = capture(profile, EXACT, program, SQL)
    assert len(check_contexts(rows, program, [program, SQL]).entries) > 3000


def test_functions_without_probes_are_passed_over(build, profile):
    program = build("query.c", "-l:libsqlite3.a", "-lm")
    only = ["--only=sqlite3Malloc", "--only=sqlite3DbMallocRaw*", "--only=sqlite3Vdbe*"]
    rows = capture(profile, ["--exact", "--contexts", *only], program, SQL)
    assert len(check_contexts(rows, program, [program, SQL]).entries) > 200


def test_a_call_that_has_returned_is_no_parent(build, profile):
    program = build("stacks.c")
    check_contexts(capture(profile, EXACT, program), program, [program])


def test_each_stack_keeps_its_contexts(build, profile):
    found = entries(capture(profile, EXACT, build("stacks.c"), "coroutine"))
    assert found["unknown", "coroutine", "spin"] == 3
    assert found["_start", "main", "switch_stacks", "recurse", "spin"] == 3


def test_a_child_knows_the_calls_that_it_inherits(build, profile):
    found = entries(capture(profile, (*EXACT, "--hold"), build("stacks.c"), "fork"))
    assert found["_start", "main"] == found["_start", "main", "recurse", "recurse", "spin"] == 1


def test_calls_under_way_at_attach_are_callers_but_no_entries(build, profile):
    program = build("stacks.c")
    with started(program, "serve") as server:
        server.stdout.readline()
        with attached(server.pid, profile, *EXACT):
            for depth in 0, 1, 1:
                print(depth, file=server.stdin, flush=True)
                server.stdout.readline()
    outer = "_start", "main", "serve", "recurse"
    assert entries(Rows(profile, program)) == {
        outer: 3, (*outer, "spin"): 1, (*outer, "recurse"): 2, (*outer, "recurse", "spin"): 2}


def test_calls_too_deep_go_to_their_root_and_are_counted(build, profile):
    rows = capture(profile, [*EXACT, "--root", "main"], build("stacks.c"), "too-deep")
    found = entries(rows)
    assert max(map(len, found)) == 1023
    assert sum(count for chain, count in found.items() if chain[-1] == "recurse") == 1501
    assert found["_start", "main", "spin"] == 1
    assert rows.tables["losses"]["context_tree_full"] == 1501 + 1 - (1023 - 2)
    assert [rows.name(row[0]) for row in rows.tables["context_roots"]] == ["main"]


@pytest.mark.parametrize("shape, ours", SHAPES.items())
def test_sampled_stacks(build, profile, shape, ours):
    rows = capture(profile, SAMPLED, build("stacks.c"), shape, 300_000_000)
    [(chain, count)] = samples(rows).most_common(1)
    assert count > 20 and chain[0] != "unknown"
    assert [name for name in chain if name in rows.names.values()] == ours


def test_a_sampled_stack_that_is_cut_says_so(build, profile):
    rows = capture(profile, SAMPLED, build("stacks.c"), "too-deep", 300_000_000)
    assert samples(rows).most_common(1)[0][0] == ("unknown", *["recurse"] * 1022, "spin")


@pytest.mark.parametrize("target", ["sqlite", "python"])
def test_real_stacks_are_complete_without_frame_pointers(build, profile, target):
    command = ([build("query.c", "-l:libsqlite3.a", "-lm"), BUSY_SQL] if target == "sqlite" else
               [tool("python3.11"), "-c", BUSY_PYTHON])
    found = samples(capture(profile, [*SAMPLED, "--no-probes"], *command))
    complete = sum(count for chain, count in found.items() if chain[0] == "_start")
    assert sum(found.values()) > 100 and complete >= 0.99 * sum(found.values())


def test_stacks_pass_through_v8s_builtins(profile):
    node = conda("nodejs=20") / "bin" / "node"
    script = "for (let i = 0; i < 1e6; i++) JSON.stringify({i})"
    found = samples(capture(profile, [*SAMPLED, "--no-probes"], node, "--jitless", "-e", script))
    below = [chain for chain in found.elements() if any("JsonStringify" in name for name in chain)]
    assert len(below) > 10 and sum(chain[0] == "_start" for chain in below) > 0.9 * len(below)


def test_flags_that_need_another_say_which():
    assert "--contexts" in refusal("run", "--root", "main", "--", "true", status=2)


def test_a_root_that_matches_nothing_is_reported(build, profile):
    result = bpfprof("run", *EXACT, "--root", "mian", "-o", profile, "--", build("stacks.c"))
    assert "--root matched no function" in result.stderr


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_function_without_code_takes_neither_the_name_nor_the_rules_of_the_next(
        build, profile, linker):
    program = build("empty_function.c", f"-fuse-ld={linker}", compiler="clang-22")
    addresses = {line.split()[-1]: line[:16] for line in run("nm", program).stdout.splitlines()}
    assert addresses["no"] == addresses["worker"]
    chain = samples(capture(profile, SAMPLED, program, "100000000")).most_common(1)[0][0]
    assert chain[0] == "_start" and chain[-3:] == ("main", "worker", "spin")
    # GNU ld drops the empty rules, after which nothing tells `no` from an alias.
    if linker == "lld":
        bpfprof("run", "--exact", "--only=no", "-o", profile, program, status=1)
