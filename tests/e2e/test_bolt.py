"""BOLT's three formats and `optimize`, judged by what llvm-bolt makes of them."""

import re

import pytest
import yaml

import synthetic
from harness import PROGRAMS, bpfprof, refusal, run, tool

pytestmark = pytest.mark.format

RELOCATIONS = "-Wl,-q"
LIBRARY = ("-shared", "-fPIC", "-Wl,-Bsymbolic")
READ_WITH = {"bolt": ["-data"], "bolt-pa": ["-pa", "-p"],
             "bolt-yaml": ["-profile-ignore-hash", "-data"]}
SQLITE = ("query.c", RELOCATIONS, "-l:libsqlite3.a", "-lm")
SQL = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < %d) "
       "select count(*), max(printf('%%d-%%s', i, hex(i))) from n group by i %% 7")


def bolt(binary, *flags):
    result = run(tool("llvm-bolt-22"), binary, "-o", "/dev/null", "-stale-threshold=0",
                 "-report-stale", *flags)
    printed = result.stdout + result.stderr
    assert re.search(r"[1-9]\d* out of \d+ functions", printed), printed
    assert not re.search(r"mismatching disassembled function contents: [1-9]", printed), printed
    assert not re.search(r"profile for ([2-9]|\d\d+) objects was ignored", printed), printed
    return printed


def quality(printed):
    return [float(re.search(rf"{name} ([\d.]+)%", printed)[1]) for name in
            ("CFG discontinuity", "call graph flow conservation gap", "CFG flow conservation gap")]


def branch_of_work(printed):
    """How often work() ran, and the counts of its one branch, as BOLT has them."""
    counts = re.search(r"Successors: \S+ \(mispreds: \d+, count: (\d+)\), "
                       r"\S+ \(mispreds: \d+, count: (\d+)\)", printed)
    return int(re.search(r"Exec Count +: (\d+)", printed)[1]), sorted(map(int, counts.groups()))


@pytest.mark.parametrize("name", READ_WITH)
@pytest.mark.parametrize("kind", ["edges", "sampled"])
@pytest.mark.parametrize("flags", [(), LIBRARY], ids=["executable", "library"])
def test_bolt_sees_the_true_odds(profiled, export, name, kind, flags):
    binary, profile = profiled(kind, "weights.c", RELOCATIONS, *flags)
    printed = bolt(binary, *READ_WITH[name], export(binary, profile, name), "-print-cfg",
                   "-print-only=work")
    entries, (rare, common) = branch_of_work(printed)
    if kind == "edges":
        assert (entries, rare, common) == (1000, 250, 750)
    assert rare / (rare + common) == pytest.approx(0.25, abs=0.02)
    assert entries == pytest.approx(rare + common, rel=0.05)


@pytest.mark.parametrize("name", ["bolt", "bolt-yaml"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-22"])
def test_exact_edges_are_flawless(profiled, export, name, compiler):
    binary, profile = profiled("edges", *SQLITE, compiler=compiler, arguments=(SQL % 20,))
    assert quality(bolt(binary, *READ_WITH[name], export(binary, profile, name))) == [0, 0, 0]


@pytest.mark.parametrize("name", READ_WITH)
@pytest.mark.parametrize("source, compiler", [("calls.c", "gcc"), ("exceptions.cpp", "g++"),
                                              ("exceptions.cpp", "clang++-22")])
def test_cold_parts_and_landing_pads_are_not_stale(profiled, export, name, source, compiler):
    binary, profile = profiled("edges", source, RELOCATIONS, compiler=compiler)
    printed = bolt(binary, *READ_WITH[name], export(binary, profile, name), "-print-cfg",
                   "-print-only=.*relay.*")
    # BOLT's continuity check has no edges to landing pads, so their counts are checked instead.
    if source == "calls.c":
        assert "stale" not in printed
    else:
        assert re.search(r"Landing Pads: \S+ \(count: 2\)", printed)


@pytest.mark.parametrize("name", READ_WITH)
def test_samples_of_real_code_are_not_stale(profiled, export, name):
    binary, profile = profiled("sampled", *SQLITE, arguments=(SQL % 500_000,))
    printed = bolt(binary, *READ_WITH[name], export(binary, profile, name))
    assert int(re.search(r"(\d+) out of", printed)[1]) > 30


@pytest.mark.parametrize("first, last, inferred", [
    (0, 2, {"_start 2 _start 6", "_start 6 callee 0"}),
    (4, 5, {"_start 2 _start 4", "_start 5 _start 6", "_start 6 callee 0"})],
    ids=["the jump", "the block that it skips"])
def test_inference_adds_one_path_through_what_ran(tmp_path, profile, export, first, last, inferred):
    (tmp_path / "app.s").write_text("""
        .globl _start, callee
        .type _start, @function
        .type callee, @function
        _start: test %eax, %eax; jz 1f; nop; nop
        1: call callee; ret
        .size _start, . - _start
        callee: ret
        .size callee, 1\n""")
    run(tool("gcc"), "-nostdlib", "-static", "-Wl,--build-id=0xa1b2c3d4,-Ttext=0x10000", "app.s",
        "-o", "app", cwd=tmp_path)
    made = synthetic.Profile(path=str(tmp_path / "app"), identity="a1b2c3d4")
    start = made.function("_start", 0x10000, 12)
    made.add("sampled_runs", start + first, start + last, 100, 1000)
    if first == 0:
        made.branch(start + 2, start + 6, synthetic.CONDITIONAL, 1000)
        made.time(start, 1000)
    made.write(profile)

    def branches(*options):
        lines = export(tmp_path / "app", profile, "bolt", *options).read_text().splitlines()
        return {" ".join(words[1:3] + words[4:6]) for words in map(str.split, lines)
                if words[0] == "1"}

    # The call returns, which BOLT is told as an edge to the next instruction.
    assert branches() - {"_start 6 _start b"} == inferred
    if first == 0:
        assert branches("--no-infer") == {"_start 2 _start 6"}


def test_external_entries_and_call_targets_are_in_the_yaml(profiled, export):
    binary, profile = profiled("edges", "weights.c", RELOCATIONS)
    functions = {function["name"]: function for function in
                 yaml.safe_load(export(binary, profile, "bolt-yaml").read_text())["functions"]}
    assert (functions["main"]["exec"], functions["main"]["extern"]) == (1, 1)
    assert {(call["fid"], call["cnt"]) for block in functions["work"]["blocks"]
            for call in block.get("calls", [])} == {(functions["usual"]["fid"], 950),
                                                    (functions["unusual"]["fid"], 50)}


def test_hashes_survive_a_rebuild(profiled, export, build):
    binary, profile = profiled("edges", "weights.c", RELOCATIONS)
    rebuilt = build("weights.c", RELOCATIONS, PROGRAMS / "plugin.c", compiler="clang-22")
    printed = bolt(rebuilt, "-data", export(binary, profile, "bolt-yaml", "--hashes"), "-print-cfg",
                   "-print-only=work")
    assert branch_of_work(printed) == (1000, [250, 750])


def test_pseudo_probes(profiled, export, tmp_path):
    binary, profile = profiled("edges", "weights.c", RELOCATIONS, "-g",
                               "-fpseudo-probe-for-profiling")
    written = export(binary, profile, "bolt-yaml", "--pseudo-probes")
    assert all(key in written.read_text()
               for key in ("probes:", "inline_tree:", "pseudo_probe_desc:"))
    bolt(binary, "-data", written, "-infer-stale-profile", "-stale-matching-with-pseudo-probes")
    assert "-fpseudo-probe-for-profiling" in refusal(
        "export", profiled("edges", "weights.c", RELOCATIONS)[1], "--format", "bolt-yaml",
        "--pseudo-probes", "-o", tmp_path / "out")


def test_zst_is_compressed(profiled, export, tmp_path):
    binary, profile = profiled("edges", "weights.c", RELOCATIONS)
    bpfprof("export", profile, "--format", "bolt", "-o", tmp_path / "out.zst")
    assert run(tool("zstd"), "-dc", tmp_path / "out.zst").stdout == export(binary, profile,
                                                                           "bolt").read_text()


@pytest.mark.parametrize("name", READ_WITH)
def test_entry_counts_alone_are_refused(profiled, tmp_path, name):
    _, profile = profiled("calls", "weights.c", RELOCATIONS)
    assert "--exact=edges" in refusal("export", profile, "--format", name, "-o", tmp_path / "out")


def test_the_loop_can_run_for_ever(profiled, tmp_path):
    query = SQL % 300_000
    binary, profile = profiled("sampled", *SQLITE, arguments=(SQL % 500_000,))
    expected = run(binary, query).stdout
    for generation in range(3):
        optimized = tmp_path / f"generation {generation}"
        estimate = bpfprof("optimize", profile, "-o", optimized).stdout
        assert re.search(r"taken branches +-\d", estimate) and "unusable" not in estimate
        profile = tmp_path / f"{generation}.bpfprof"
        assert bpfprof("run", "--overhead", "20%", "-o", profile, "--", optimized,
                       query).stdout == expected
    assert "--format bolt-pa" in refusal("export", profile, "--format", "bolt", "-o",
                                         tmp_path / "x")


def test_optimize_suits_its_flags_to_entry_counts(profiled, tmp_path):
    result = bpfprof("optimize",
                     profiled("calls", "weights.c", RELOCATIONS)[1], "-o", tmp_path / "new")
    assert "only functions are reordered" in result.stderr and "cold" not in result.stdout
    run(tmp_path / "new")


@pytest.mark.parametrize("flags, cure", [((), "--emit-relocs"), (("-s",), "without -s")])
def test_optimize_names_the_missing_link_flag(profiled, tmp_path, flags, cure):
    assert cure in refusal("optimize",
                           profiled("edges", "weights.c", *flags)[1], "-o", tmp_path / "new")


def test_optimize_without_bolt(profiled, tmp_path):
    profile = profiled("edges", "weights.c", RELOCATIONS)[1]
    assert "install" in refusal("optimize", profile, "-o", tmp_path / "new",
                                env={"PATH": "/nowhere"})
