"""The .bpfprof file: released versions keep opening, and damaged ones are refused."""

import json
import random
import re
import subprocess

import pytest

import synthetic
from harness import DATA, ROOT, bpfprof, exact, functions, profile_rows, refusal, report, tool

pytestmark = pytest.mark.format

SAMPLE = DATA / "version-1.bpfprof"


def test_version_1_opens_whole():
    """It merges an exact capture of calls.c and a default one of puppet.c."""
    expected = json.loads((DATA / "version-1.json").read_text())
    found = report(SAMPLE)
    assert {name: found["totals"][name] for name in expected["totals"]} == expected["totals"]
    assert [module["name"] for module in found["modules"]] == expected["modules"]
    assert len(found["functions"]) == expected["functions"]
    leaf, hot = functions(SAMPLE)["leaf"], functions(SAMPLE)["hot"]
    assert leaf["entries"] == exact(499) and leaf["probe"]["exact_edges"]
    assert hot["samples"] == expected["samples_in_hot"]


def test_version_1_keeps_its_contexts_heap_and_wasm(tmp_path):
    """It merges an exact and a sampled capture of allocations.cpp, and calls.wat on Node 24."""
    sample = DATA / "version-1-stacks-wasm.bpfprof"
    rows = {"contexts": 67, "context_roots": 1, "context_times": 3, "context_entries": 26,
            "context_runs": 88, "heap_sites": 19, "heap_cpus": 20, "wasm_loads": 1, "wasm_tiers": 7,
            "wasm_inlinings": 3}
    tables = profile_rows(sample)
    assert {name: len(tables[name]) for name in rows} == rows

    stacks = bpfprof("export", sample, "--format", "folded", "-o", "-").stdout.splitlines()
    assert {f"main;by_malloc {50 * 24}", f"main;by_new {50 * 112}"} <= set(stacks)
    bpfprof("export", sample, "--format", "v8-wasm", "-o", tmp_path)
    shown = bpfprof("show", tmp_path / "profile-wasm-42144e26").stdout
    assert "Executed: [ 0, 1, 2, 3, 5, 6, 7 ]\nTieredUp: [ 0, 1, 2, 3, 6 ]" in shown


def decoded(path):
    message = subprocess.check_output([tool("zstd"), "-qdc", path])
    return subprocess.check_output([tool("protoc-c"), "--decode=pb.Profile", "-Iinclude",
                                    "profile.proto"], input=message, cwd=ROOT).decode()


def test_version_2_opens_whole():
    """It has kernel time and breakpoint hits. protoc says what the file holds."""
    sample = DATA / "version-2.bpfprof"
    text, found = decoded(sample), report(sample)
    totals = {name: int(value)
              for name, value in re.findall(r'totals {\s+name: "(\w+)"\s+value: (\d+)', text)}
    assert text.startswith("version: 2\n") and totals["breakpoint_hits"] > 0
    assert {name: found["totals"][name] for name in totals} == totals
    assert found["cpu_shares"]["kernel"] == pytest.approx(
        totals["kernel_ns"] / totals["kernel_sampled_cpu_ns"], abs=1e-5)

    column = re.search(r'name: "kernel_times".*?values {(.*?)}', text, re.DOTALL)[1]
    assert sum(function["kernel_samples"] for function in found["functions"]) == sum(
        map(int, re.findall(r"\d+", column))) > 0


def test_other_tools_can_read_it(profile):
    text = decoded(SAMPLE)
    assert text.startswith("version: 1\n") and 'name: "counted_edges"' in text
    bpfprof("merge", SAMPLE, "-o", profile)
    # Version 2 has further columns, which hold zeros here.
    before, after = (re.sub(r"  values \{\n(    cells: 0\n)+  \}\n", "", version)
                     for version in (text, decoded(profile)))
    mark = 'totals {\n  name: "version_1_captures"\n  value: 2\n}\n'
    assert mark in after
    assert after.replace(mark, "") == before.replace("version: 1", "version: 2", 1)


def test_any_damage_is_noticed(tmp_path):
    content, damaged = SAMPLE.read_bytes(), tmp_path / "damaged"
    seeded = random.Random(1)
    for _ in range(15):
        place = seeded.randrange(8, len(content))
        flipped = content[:place] + bytes([content[place] ^ 4]) + content[place + 1:]
        for variant in content[:place], flipped:
            damaged.write_bytes(variant)
            assert str(damaged) in refusal("report", damaged)


@pytest.mark.parametrize("content, cause", [
    (b"", "not"), (b"hello\n", "not"), (synthetic.compress(b"hello"), "not a bpfprof profile")])
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    (tmp_path / "out").write_text("keep me")
    assert cause in refusal("export", tmp_path / "file", "--format", "bolt", "-o", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "keep me"


@pytest.mark.parametrize("flags", ["", "--stream-size=1073741824"])
def test_a_bomb_is_refused(tmp_path, flags):
    subprocess.run(f"head -c 1G /dev/zero | {tool('zstd')} -q -1 {flags} >{tmp_path / 'bomb'}",
                   shell=True, check=True)
    assert "limit of 512 MiB" in refusal("report", tmp_path / "bomb")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *parts):
    return varint(number << 3 | 2) + varint(sum(map(len, parts))) + b"".join(parts)


def many_rows(count):
    ones = b"\x02" * (count - 1)
    return field(8, field(1, b"a1")) + field(
        9, field(1, b"sampled_times"), field(2, field(1, varint(2 << 48), ones)),
        *[field(3, field(1, b"\x02", ones))] * 2)


def many_modules(count):
    return field(8) * count


def many_symbols(count):
    return field(8, field(1, b"a1"), *symbol_fields(count))


def symbol_fields(count):
    schema = (ROOT / "include" / "profile.proto").read_text()
    return [field(int(re.search(rf"symbol_{name} = (\d+)", schema)[1]), cell * count)
            for name, cell in [("addresses", b"\1"), ("sizes", b"\1"), ("flags", b"\0"),
                               ("text", b"f\0\0")]]


@pytest.mark.parametrize("content, count", [
    (many_rows, 30_000_000), (many_rows, 5_000_000), (many_modules, 5_000_000),
    (many_symbols, 1_000_000)])
def test_a_small_file_may_not_expand_without_limit(profile, content, count):
    profile.write_bytes(synthetic.compress(b"\x08\x01" + content(count)))
    assert profile.stat().st_size < 20_000
    assert f"{profile}: it expands as no real one does" in refusal("report", profile)


@pytest.mark.parametrize("content", [many_rows, many_symbols])
def test_a_small_file_may_expand_far(profile, content):
    profile.write_bytes(synthetic.compress(b"\x08\x01" + content(100_000)))
    bpfprof("merge", profile, "-o", profile.with_name("sum"))


def test_a_later_version_asks_for_a_newer_bpfprof(profile):
    later = synthetic.service()
    later.version = 3
    assert "newer" in refusal("report", later.write(profile))


def test_merging_in_any_order_gives_the_same_file(tmp_path):
    first = synthetic.service().write(tmp_path / "a")
    second = synthetic.hostile().write(tmp_path / "b")
    bpfprof("merge", first, second, SAMPLE, "-o", tmp_path / "flat")
    bpfprof("merge", SAMPLE, second, "-o", tmp_path / "part")
    bpfprof("merge", tmp_path / "part", first, "-o", tmp_path / "tree")
    assert (tmp_path / "flat").read_bytes() == (tmp_path / "tree").read_bytes()
    bpfprof("merge", SAMPLE, SAMPLE, "-o", tmp_path / "twice")
    assert functions(tmp_path / "twice")["leaf"]["entries"] == exact(998)
