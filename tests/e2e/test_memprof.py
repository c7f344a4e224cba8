"""The MemProf exports, judged by the hints that a program built with them gives its allocator."""

import re
import shutil

import pytest
import yaml

import synthetic
from harness import PROGRAMS, bpfprof, refusal, run, run_recipes, tool

pytestmark = pytest.mark.format

COLD, NOT_COLD = 1, 128
SHORT_LIVES = ["-mllvm", "-memprof-ave-lifetime-cold-threshold=1"]
THIN_LTO = ["-flto=thin", "-fuse-ld=lld", "-Wl,-mllvm,-enable-memprof-context-disambiguation",
            "-Wl,-mllvm,-optimize-hot-cold-new,-mllvm,-supports-hot-cold-new"]
PLAIN = ["-mllvm", "-optimize-hot-cold-new"]
# The blocks of hints.cpp, by their mebibytes. The last two come from one `new`.
IDLE, BUSY, IN_CONSTRUCTOR, BRIEF, SPLIT_NAME, SHARED_IDLE, SHARED_BUSY = 41, 5, 42, 43, 39, 40, 4


def hints_of(program):
    return dict(map(int, line.split()) for line in run(program, "briefly").stdout.splitlines())


def cold(hints):
    return {block for block, hint in hints.items() if hint == COLD}


@pytest.fixture
def allocator(build):
    return build("hint_printer.cpp", "-c")


@pytest.fixture
def hints(tmp_path, allocator):
    def rebuild(memprof, *flags, version=22):
        run(tool(f"clang++-{version}"), "-O2", "-g", f"-fmemory-profile-use={memprof}", *flags,
            PROGRAMS / "hints.cpp", allocator, "-o", tmp_path / "hinted")
        return hints_of(tmp_path / "hinted")

    return rebuild


def classes(memprof, *flags):
    """How clang 19 marks each `new` of a fixed size. At run time it passes no hint for not cold."""
    code = run(tool("clang++-19"), "-O2", "-g", f"-fmemory-profile-use={memprof}", *flags, "-S",
               "-emit-llvm", PROGRAMS / "hints.cpp", "-o", "-").stdout
    marks = dict(re.findall(r'attributes (#\d+) = .*"memprof"="(\w+)"', code))
    return {int(size) >> 20: marks[group] for size, group
            in re.findall(r"@_Znam\(i64 noundef (\d+)\) (#\d+)", code) if group in marks}


def test_the_recipe_gives_one_new_a_hint_for_each_caller(tmp_path, allocator, hints):
    shutil.copy(PROGRAMS / "hints.cpp", tmp_path / "app.cpp")
    shutil.copy(allocator, tmp_path / "allocator.o")
    exporting, _ = run_recipes("memprof.md", tmp_path, {
        name: tool(f"{name}-22") for name in ("clang++", "llvm-profdata")})
    found = hints_of(tmp_path / "app.hinted")

    assert cold(found) == {IDLE, IN_CONSTRUCTOR, SPLIT_NAME, SHARED_IDLE}
    assert found[BUSY] == found[SHARED_BUSY] == found[BRIEF] == NOT_COLD
    assert "-memprof-ave-lifetime-cold-threshold=" in exporting.stderr

    for memprof, version in ("app.memprof", 19), ("app.memprof", 22), ("merged.memprof", 22):
        found = hints(tmp_path / memprof, *PLAIN, *SHORT_LIVES, version=version)
        assert cold(found) == {IDLE, IN_CONSTRUCTOR, SPLIT_NAME}
    assert classes(tmp_path / "app.memprof", *SHORT_LIVES)[BUSY] in ("notcold", "hot")


def test_a_profile_of_what_gcc_built(build, profile, export, hints):
    program = build("hints.cpp", "-g")
    bpfprof("run", "--heap", "-o", profile, "--", program)
    memprof, salvage = export(program, profile, "memprof"), "-memprof-salvage-stale-profile"
    found = hints(memprof, *THIN_LTO, *SHORT_LIVES)
    assert cold(found) == {IDLE, IN_CONSTRUCTOR, SHARED_IDLE}
    assert found[BUSY] == found[SHARED_BUSY] == NOT_COLD
    assert salvage in bpfprof("export", profile, "--format", "memprof", "-o", memprof).stderr
    assert SPLIT_NAME in cold(hints(memprof, *PLAIN, *SHORT_LIVES, "-mllvm", salvage))


def one_site(program, *, blocks=1, watched_byte_ms, records=0, instructions=10**7,
             kernel_seconds=0):
    """The IDLE block, alive for 300 s. Each record stands for 1,000 accesses."""
    code = run(tool("objdump"), "-d", "--disassemble=_ZL9make_bothv", program).stdout
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    at = 1 << 48 | int(re.search(r"(\w+):.*call", code)[1], 16) + 4
    made = synthetic.Profile(path=program, identity=build_id)
    made.totals["interpreted_instructions"] = instructions
    made.totals |= {"kernel_ns": kernel_seconds * synthetic.SECOND,
                    "kernel_sampled_cpu_ns": made.totals["cpu_ns"]}
    made.add("contexts", at, 0, 2, 0)
    made.add("heap_sites", at, 2, 1, blocks, 64 * blocks, 0, 0, blocks * 300 * 10**6, 0,
             watched_byte_ms, records, 1000 * records)
    return made


def test_a_heap_that_was_recorded_briefly_says_so(build, profile, tmp_path):
    brief = one_site(build("hints.cpp", "-g", compiler="clang++-22"), watched_byte_ms=10**6)
    brief.totals["heap_cpu_ns"] = 10**7
    said = bpfprof("export", brief.write(profile), "--format", "memprof", "-o", tmp_path / "out")
    assert "recorded for only 10 ms" in said.stderr


@pytest.mark.parametrize("evidence, hint", [
    # Three records at four instructions a nanosecond are 12,000 accesses: 0.05 for 240,000 B s.
    ({"watched_byte_ms": 241 * 10**6}, "cold"),
    ({"watched_byte_ms": 239 * 10**6}, "notcold"),
    # With half of the time in the kernel, a record stands for half as many accesses.
    ({"watched_byte_ms": 121 * 10**6, "kernel_seconds": 5}, "cold"),
    ({"watched_byte_ms": 119 * 10**6, "kernel_seconds": 5}, "notcold"),
    ({"watched_byte_ms": 241 * 10**6, "records": 1}, "notcold"),
    ({"watched_byte_ms": 10**12, "records": 1000}, "cold"),
    ({"watched_byte_ms": 10**12, "blocks": 1 << 35}, "cold"),
    ({"watched_byte_ms": 0, "blocks": 1 << 35}, "notcold"),
    ({"watched_byte_ms": 10**12, "instructions": 0}, "notcold"),
    ({"watched_byte_ms": 10, "records": 29}, "notcold"),
    ({"watched_byte_ms": 10, "records": 30}, "hot"),
], ids=str)
def test_cold_and_hot_take_evidence(build, profile, export, evidence, hint):
    program = build("hints.cpp", "-g", compiler="clang++-22")
    one_site(program, **evidence).write(profile)
    assert classes(export(program, profile, "memprof")) == {IDLE: hint}


def test_a_weight_adds_no_evidence(build, profile):
    program = build("hints.cpp", "-g", compiler="clang++-22")
    one_site(program, watched_byte_ms=239 * 10**6).write(profile)
    for weight in 0.01, 100:
        text = bpfprof("export", "--weighted", f"{weight},{profile}", "--format", "memprof-yaml",
                       "-o", "-").stdout
        block = yaml.safe_load(text)["HeapProfileRecords"][0]["AllocSites"][0]["MemInfoBlock"]
        assert block["TotalLifetimeAccessDensity"] >= 5 * block["AllocCount"]
        assert "# make_both()\n" in text


@pytest.mark.parametrize("flags, cure", [((), "build it with -g"),
                                         (("-gline-tables-only",), "-fdebug-info-for-profiling")])
def test_debug_info_that_would_give_no_hints_is_refused(build, profile, flags, cure):
    one_site(build("hints.cpp", *flags, compiler="clang++-22"), watched_byte_ms=1).write(profile)
    assert cure in refusal("export", profile, "--format", "memprof", "-o", "-")


def test_a_profile_without_allocations_is_refused(profile):
    assert "--heap" in refusal("export", synthetic.service().write(profile), "--format", "memprof",
                               "-o", "-")
