"""V8's WebAssembly profiles as files: their names, their bytes, and reading them back."""

import hashlib
import itertools

import pytest
import yaml

import synthetic
import wasm_modules
from harness import bpfprof, refusal, report
from wasm_modules import ZERO, call

pytestmark = pytest.mark.format

V8 = {20: (11, 3), 22: (12, 4), 24: (13, 6), 26: (14, 6)}
SMALLEST = bytes.fromhex("0061736d01000000010401600000030201000a040102000b")
# Function 0 calls function 1, at offset 3, and then through the table, at offset 9.
CALLER = wasm_modules.module([call(1) + ZERO * 2 + b"\x11\0\0"] + [b""] * 6)
SOUND = bytes.fromhex("01 04 02 0101e807 0201f40302f403 02 01 feffffff0f 03030003")


def add_module(profile, content, functions, node=26, name="app.wasm", optimized=(0,), informed=0):
    """Returns a function that gives the location of each of the module's functions."""
    module = profile.module(name, "wasm-" + hashlib.sha256(content).hexdigest()[:40])
    module.wasm = content
    profile.add("wasm_loads", module.number << 48, *V8.get(node, (node, 0)), 0, functions, 1)

    def locate(index):
        return module.function(f"f{index}", (index + 1) << 24)

    for index in optimized:
        profile.add("wasm_tiers", locate(index), 0, 1, informed)
    return locate


def arguments(path, *options):
    return ["export", path, "--format", "v8-wasm", "-o", path.with_name("out"), *options]


def exported(profile, path, *options):
    bpfprof(*arguments(profile.write(path), *options))
    return {file.name: file for file in path.with_name("out").iterdir()}


def shown(file):
    return yaml.safe_load(bpfprof("show", file).stdout)


@pytest.mark.parametrize("node, name", [(" V20 ", "4fc362d2"), ("26.10.0", "7b507332")])
def test_the_smallest_module(profile, node, name):
    content = synthetic.Profile()
    add_module(content, SMALLEST, 1, node=24)
    files = exported(content, profile, "--node-version", node)
    assert {key: file.read_bytes() for key, file in files.items()} == {
        f"profile-wasm-{name}": b"\0\3"}


@pytest.mark.parametrize("records, callees, inlined, cases", [
    (100, [2, 3], [], [(3, 3000), (2, 2000)]),
    (100, [2, 3], [2, 4], [(4, 10000), (3, 3000), (2, 2000)]),
    (100, [2, 3, 4, 5, 6], [], []),
    (1, [2, 3], [], None),
    (100, [7], [], None)])
def test_targets_of_an_indirect_call(profile, records, callees, inlined, cases):
    content = synthetic.Profile()
    locate = add_module(content, CALLER, 7, optimized=range(7))
    content.branch(locate(0) + 3, locate(1), synthetic.CALL, 64)
    for callee in callees:
        content.branch(locate(0) + 9, locate(callee), synthetic.INDIRECT_CALL, callee * 1000,
                       records)
    for callee in inlined:
        content.add("wasm_inlinings", locate(0) + 9, locate(callee), 1)
    found = shown(*exported(content, profile).values())
    assert (0 in found["TieredUp"]) == (cases is not None) and 0 in found["Executed"]
    assert found["Feedback"] == ([] if cases is None else [{"Function": 0, "Slots": [
        {"Target": 1, "Cases": [{"Callee": 1, "Count": 64}]},
        {"Target": "call_indirect",
         "Cases": [{"Callee": callee, "Count": count} for callee, count in cases]}]}])


def test_counts_too_large_for_v8_keep_their_proportions(profile):
    content = synthetic.Profile()
    locate = add_module(content, CALLER, 7, optimized=range(7))
    content.branch(locate(0) + 3, locate(1), synthetic.CALL, 2**32)
    for callee, count in (2, 2**30), (3, 2**31):
        content.branch(locate(0) + 9, locate(callee), synthetic.INDIRECT_CALL, count, 100)
    [entry] = shown(*exported(content, profile).values())["Feedback"]
    assert [(case["Callee"], case["Count"]) for slot in entry["Slots"]
            for case in slot["Cases"]] == [(1, 2**27 - 1), (3, 2**26 - 1), (2, 2**25 - 1)]


def test_a_call_that_v8_chose_not_to_inline_needs_no_targets(profile):
    content = synthetic.Profile()
    add_module(content, CALLER, 7, informed=1)
    found = shown(*exported(content, profile).values())
    assert found["TieredUp"] == [0] and found["Feedback"][0]["Slots"][1]["Cases"] == []


@pytest.mark.parametrize("node, is_hot, informed, is_inlined, count", [
    (26, True, 0, False, 10000), (26, False, 0, False, None), (26, True, 1, False, None),
    (26, True, 1, True, 10000), (22, True, 1, False, 10000), (20, False, 0, False, 0)])
def test_only_node_26_gets_no_case_for_a_direct_call_not_worth_inlining(
        profile, node, is_hot, informed, is_inlined, count):
    content = synthetic.Profile()
    locate = add_module(content, wasm_modules.module([call(1), b""]), 2,
                        optimized=range(1 + is_hot), informed=informed)
    if is_inlined:
        content.add("wasm_inlinings", locate(0) + 3, locate(1), 1)
    found = shown(*exported(content, profile, "--node-version", node).values())
    assert found["Feedback"] == [{"Function": 0, "Slots": [
        {"Target": 1, "Cases": [] if count is None else [{"Callee": 1, "Count": count}]}]}]


def test_large_modules_of_one_size_would_share_a_file(profile):
    content = synthetic.Profile()
    for name, body in ("a", b"\x01"), ("b", b"\x0f"):
        add_module(content, wasm_modules.module([body], padding=20000), 1, name=name)
    messages = bpfprof(*arguments(content.write(profile)), status=1).stderr
    assert messages.count("add a custom section") == 2
    assert "for b too" in bpfprof(*arguments(profile, "--module", "a")).stderr
    assert "for a too" in bpfprof(*arguments(profile, "--module", "b")).stderr


def test_refusals(profile):
    assert "capture with --wasm" in refusal(*arguments(synthetic.service().write(profile)))
    content = synthetic.Profile()
    add_module(content, SMALLEST, 1, node=99)
    assert "V8 99.0 is an unknown version" in refusal(*arguments(content.write(profile)))
    assert "matches 'x'" in refusal(*arguments(profile, "--module", "x"))
    for version in "23", "", "24x", "13.6":
        assert "20, 22, 24 and 26" in refusal(*arguments(profile, "--node-version", version),
                                              status=2)
    assert not profile.with_name("out").exists()


def test_merging_in_any_order(tmp_path):
    parts = []
    for index, node in enumerate([20, 24, 24]):
        content = synthetic.Profile()
        add_module(content, CALLER, 7, node, optimized=[index + 1])
        content.modules[-1].wasm = CALLER if index else b""
        parts.append(content.write(tmp_path / f"part{index}"))
    merged, results = tmp_path / "merged", set()
    for first, second, third in itertools.permutations(parts):
        bpfprof("merge", first, second, "-o", tmp_path / "pair")
        bpfprof("merge", third, tmp_path / "pair", "-o", merged)
        results.add(merged.read_bytes())
    assert len(results) == 1
    assert [module["optimized"] for module in report(merged)["wasm"]["modules"]] == [3]
    assert "both Node 20 and Node 24" in refusal(*arguments(merged))
    bpfprof(*arguments(merged, "--node-version", "22"))
    assert shown(*(tmp_path / "out").iterdir())["TieredUp"] == [1, 2, 3]


def test_show_needs_no_name(tmp_path):
    (tmp_path / "renamed").write_bytes(SOUND)
    assert shown(tmp_path / "renamed") == {
        "Feedback": [{"Function": 4, "Slots": [
            {"Target": 1, "Cases": [{"Callee": 1, "Count": 1000}]},
            {"Target": "call_indirect",
             "Cases": [{"Callee": 1, "Count": 500}, {"Callee": 2, "Count": 500}]}]}],
        "DeclaredFunctions": 4, "Executed": [0, 1, 3], "TieredUp": [0, 1, 3]}


@pytest.mark.parametrize("content, fault", [
    (b"", "cut off"), (SOUND[:9], "cut off"), (b"\xff\xff\xff\xff\x0f", "cut off"),
    (SOUND + b"\x04", "tier byte of 4"), (b"\1\4\1\x7f", "-1 cases"),
    (b"\2\4\0\0\4\0\0\1\1", "repeated"), (b"\1\4\0\1\1\1", "more slots than targets")])
def test_show_names_the_fault(tmp_path, content, fault):
    (tmp_path / "profile-wasm-0").write_bytes(content)
    assert fault in refusal("show", tmp_path / "profile-wasm-0")
