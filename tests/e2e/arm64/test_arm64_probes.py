"""Exact counts, --probes and the places where no probe may go, with x86-64's checks."""

import re
import struct
from collections import Counter

import pytest

from guest_captures import FAST, SQLITE, capture, protection, require_many_probes
from harness import PROGRAMS, TOOLS, functions, run, tool
from oracle import ContextTrace, Rows, check_calls, check_contexts, check_edges, code_of, trace
from test_contexts import EXACT, entries
from test_exact import SQL, names_that_ran, own_functions
from vm import arm64

BUILDS = {
    "unoptimized": ("-O0",),
    "small-fixed-address": ("-Os", "-fno-pie", "-no-pie", "-fomit-frame-pointer"),
}
PLANS = "entries", "calls", "edges", "heap"
# The kernel refuses these, or would run them wrongly.
NEVER_PROBED = re.compile(r"(ld|st)[al]?x[rp][bh]?|casp.*|(set|cpy)[fg]?[pme].*|bc\..*|(pac|aut).*|"
                          r"(ret|bl?r)a[ab]z?|msr|svc|yield|wfe|brk|udf|\.word")


@pytest.fixture(scope="module")
def hazards(cross_build):
    """The program, which is not guarded by BTI, and its library, which is."""
    library = cross_build("arm64/hazards.c", "-DLIBRARY", "-shared", "-nostdlib",
                          "-mbranch-protection=standard", name="libguarded.so")
    assert "BTI" in run(tool("readelf"), "--notes", library).stdout
    program = cross_build("arm64/hazards.c", library,
                          "-Wl,--section-start=.far=0x100000,--section-start=.text=0x10000000")
    assert any("Thunk" in name for name in code_of(program).names.values())
    return program, library


def calls_by_name(rows, code, callees):
    calls = Counter()
    for site, target, _, count in rows.rows("counted_calls", 2):
        if site and rows.names.get(target) in callees:
            calls[code.family(site), rows.names[target]] += count
    return calls


def planned_sites(path, kind):
    return [int(word, 16) for word in run(TOOLS / "probe_plan", path, kind).stdout.split()]


@pytest.mark.short
@pytest.mark.parametrize("kind", PLANS[:3])
def test_no_probe_is_planned_on_a_hazard(hazards, tmp_path, kind):
    program, code = hazards[0], code_of(hazards[0])
    run(tool("llvm-objcopy-22"), f"--dump-section=.no_probes={tmp_path / 'ranges'}", program,
        tmp_path / "copy")
    ranges = list(struct.iter_unpack("<QQ", (tmp_path / "ranges").read_bytes()))
    sites = planned_sites(program, kind)
    assert len(ranges) > 10 and code.family(ranges[0][0]) == "adds_exclusively"
    assert not [f"{site:x} in {code.family(site)}" for site in sites
                if any(start <= site < end for start, end in ranges)]
    assert {"branches_in_sequence", "calls_in_sequence", "hints_at_branch", "authenticates"} <= {
        code.family(site) for site in sites}


@pytest.mark.short
def test_no_probe_is_planned_on_a_literal_of_a_stripped_file(tmp_path):
    """Nothing says that the call never returns, and the literal reads as a branch and a return."""
    (tmp_path / "code.s").write_text("""
        .globl _start
        _start: .cfi_startproc; ldr q0, 1f; bl 2f
        1: .word 0x54000041, 0x10000009, 0x10000009, 0xd65f03c0; .cfi_endproc
        2: .cfi_startproc; b 2b; .cfi_endproc\n""")
    program = arm64.compile_program(tmp_path / "code", "-nostdlib", "-static", "-s",
                                    "-Wl,-Ttext=0x400000", tmp_path / "code.s")
    sites = set(planned_sites(program, "edges"))
    assert 0x400004 in sites and not sites & set(range(0x400008, 0x400018))


@pytest.mark.parametrize("kind", PLANS)
def test_no_probe_is_planned_on_a_hazard_of_glibc(kind):
    library = arm64.sysroot() / "lib/aarch64-linux-gnu/libc.so.6"
    code, sites = code_of(library), planned_sites(library, kind)
    loads = [address for address, (name, _) in code.texts.items() if re.match("lda?x[rp]", name)]
    inside = set()
    for address in loads:
        while not re.match("stl?x[rp]", code.texts[address][0]):
            inside.add(address := address + 4)
    assert len(loads) > 10 and len(sites) > 20 and not inside & set(sites)
    assert not [code.texts[site] for site in sites if NEVER_PROBED.fullmatch(code.texts[site][0]) or
                re.match(r"ldr\w* \w+, 0x", " ".join(code.texts[site]))]


@pytest.mark.short
def test_hazards_are_counted_or_explained_and_never_harmed(guest, hazards, profile):
    program, library = hazards
    has_protection = guest.cpu == "pac-sve"
    guest.put_program(library)
    result = capture(guest, profile, ["--exact=edges", "--only=[a-z]*"], program)
    assert result.stdout == arm64.run(program).stdout

    rows, truth = Rows(profile, program), trace(program)
    counted = {rows.names[row[0]]: row[1] for row in rows.rows("counted_functions", 1)}
    expected = {"adds_exclusively": 10, "branches_in_sequence": 10, "calls_in_sequence": 10,
                "begins_sequence": 10, "holds_data": 10 + 20 * has_protection,
                "authenticates": 10 * has_protection, "tests_everything": 10, "far_away": 10,
                "reuses_link_register": 10, "near_leaf": 10, "called_in_sequence": None,
                "only_returns": None if has_protection else 10}
    assert {name: counted.get(name) for name in expected} == expected
    assert all("safe" in rows.notes[name] for name, count in expected.items() if count is None)

    # An interrupt can make a sequence try again, so only the ways out of one are steady.
    counts = {address: count for start, last, count in rows.rows("counted_runs", 2)
              for address in truth.code.between(start, last)}
    steady = [address for address, name in truth.code.mnemonics.items()
              if truth.code.family(address) in ("tests_everything", "far_away") or name == "ret" and
              truth.code.family(address) in ("adds_exclusively", "branches_in_sequence")]
    assert [counts.get(address, 0) for address in steady] == [
        truth.executions[address] for address in steady]

    calls = calls_by_name(rows, truth.code, {"far_away", "near_leaf", "reuses_link_register"})
    assert calls == {("main", "far_away"): 10, ("far_away", "near_leaf"): 10,
                     ("main", "reuses_link_register"): 10}


def probeable(rows, source, code):
    """With BTI, a function that is a lone `ret` has no safe place unless its file has pads."""
    return own_functions(rows, source) - {
        name for start, name in code.names.items()
        if name in rows.notes and code.mnemonics.get(start) == "ret"}


def check_against_the_trace(guest, profile, source, program):
    capture(guest, profile, EXACT, program)
    rows, truth = Rows(profile, program), trace(program)
    check_calls(rows, truth)
    exact = check_edges(rows, truth)
    assert probeable(rows, source, truth.code) <= exact, rows.notes
    assert names_that_ran(truth) <= exact | set(rows.notes)
    assert len(check_contexts(rows, program, [program]).entries) > 5
    assert rows.tables["context_runs"]


@pytest.mark.parametrize("source, variant", [
    pytest.param("calls.c", "protected", marks=pytest.mark.short),
    *(("calls.c", variant) for variant in BUILDS),
    ("exceptions.cpp", "protected"), ("exceptions.cpp", "small-fixed-address")])
def test_counts_and_contexts_equal_the_trace(guest, cross_build, profile, source, variant):
    flags = BUILDS.get(variant, protection(guest))
    check_against_the_trace(guest, profile, source, cross_build(source, *flags))


def test_tables_that_omit_epilogues_mislead_no_context(guest, tmp_path, profile):
    run(tool("clang-14"), *arm64.compiler()[1:], "-O2", "-c", PROGRAMS / "calls.c", "-o",
        tmp_path / "calls.o")
    program = arm64.compile_program(tmp_path / "calls", tmp_path / "calls.o")
    check_against_the_trace(guest, profile, "calls.c", program)


@pytest.mark.parametrize("source, compiler, fewest", [
    ("calls.c", "clang-22", 15), ("exceptions.cpp", "clang++-22", 5)])
def test_counts_equal_those_of_x86(guest, build, cross_build, profile, source, compiler, fewest):
    # These calls stay calls on both machines, whatever else their code generators decide.
    flags = "-fno-optimize-sibling-calls", "-fno-inline"
    program = cross_build(source, *flags)
    peer = build(source, *flags, compiler=compiler)
    capture(guest, profile, ["--exact", "--contexts"], program)
    rows, truth = Rows(profile, program), trace(peer)
    names, code = truth.code.names, code_of(program)
    ours = probeable(rows, source, code)

    assert {rows.names[row[0]]: row[1:3] for row in rows.rows("counted_functions", 1)
            if rows.names[row[0]] in ours and row[1]} == {
        name: [truth.entries[start], truth.external[start]]
        for start, name in names.items() if name in ours and truth.entries[start]}
    calls = calls_by_name(rows, code, ours)
    for (site, target), count in truth.calls.items():
        if site and names[target] in ours:
            calls[truth.code.family(site), names[target]] -= count
    assert len(calls) > fewest and not any(calls.values()), calls

    contexts = Counter()
    for chain, count in entries(rows).items():
        if chain[-1] in ours:
            contexts[tuple(name for name in chain if name in ours)] += count
    starts = {start for start, name in names.items() if name in ours}
    for chain, count in ContextTrace(peer, [peer], starts).entries.items():
        contexts[tuple(names[start] for _, start in chain)] -= count
    assert len(contexts) > fewest and not any(contexts.values()), contexts


def test_a_library_whose_pages_are_guarded(guest, cross_build, tmp_path, profile):
    library = cross_build("calls.c", "-shared", "-fPIC", "-nostartfiles", "-Wl,-z,now",
                          "-mbranch-protection=standard", name="libcalls.so")
    assert "BTI" in run(tool("readelf"), "--notes", library).stdout
    program = arm64.compile_program(tmp_path / "program", library)
    guest.put_program(library)
    capture(guest, profile, ["--exact=edges", "--module", "libcalls.so"], program)
    rows, truth = Rows(profile, library), trace(library, program)
    check_calls(rows, truth)
    assert own_functions(rows, "calls.c") <= check_edges(rows, truth)


def test_real_code(guest, cross_build, profile):
    require_many_probes(guest)
    program = cross_build(*SQLITE)
    capture(guest, profile, EXACT, program, SQL)
    rows, truth = Rows(profile, program), trace(program, program, SQL)
    assert len(check_calls(rows, truth)) > 2000
    ran = names_that_ran(truth)
    assert len(ran) > 300 and len(ran - check_edges(rows, truth)) <= 3, rows.notes
    assert len(check_contexts(rows, program, [program, SQL]).entries) > 3000


def test_probes_count_cold_code(guest, cross_build, profile):
    require_many_probes(guest)
    program = cross_build("puppet.c", "-mbranch-protection=standard")
    guest.put_program(program)
    # The kernel gives a process that has probes its own copy of their pages.
    guest.run(f"""
        rm -f commands answers; mkfifo commands answers
        {program} <commands >answers & target=$!
        exec 3>commands 4<answers
        ask() {{ echo "$1" >&3; read -r answer <&4; }}
        ask pid
        bpfprof attach $target --probes {FAST} -o profile 3>&- & capture=$!
        until grep -A 20 'r-xp.*puppet' /proc/$target/smaps | grep -q 'Anonymous: *[1-9]'; do
            kill -0 $capture || exit; ask 'burn 200'
        done
        ask 'burn 2000'; ask 'call 3'; ask 'burn 200'
        kill -TERM $capture; wait $capture; status=$?; kill $target; exit $status""")
    found = functions(guest.fetch("profile", profile), "--binary", program)
    assert [found[name]["probe"]["entries"] for name in ("counted", "idle")] == [3, 0]
    assert found["hot"]["samples"] > 0
