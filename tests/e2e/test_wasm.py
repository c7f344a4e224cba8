"""--wasm and its export on real Nodes, whose own dumps and traces are the judges."""

import contextlib
import json
import os
import re
import shutil

import jsonschema
import pytest
import yaml

import wasm_modules
from bench import cache
from bench.workloads import STRIPPER
from harness import (BPFPROF, PROGRAMS, ROOT, TIMEOUT, attached, bpfprof, refusal, report,
                     require_root, run, started, tool, wait_until)

HOST = PROGRAMS / "wasm" / "host.js"
DUMP = "--experimental-wasm-pgo-to-file"
TRACE = ["--wasm-num-compilation-tasks=1", "--trace-wasm-compilation-times"]
# Without these, V8 gathers no feedback to dump.
FEEDBACK = {20: ["--wasm-speculative-inlining"], 22: ["--experimental-wasm-inlining"]}


def node_of(version):
    tool("micromamba")
    return cache.conda(f"nodejs={version}") / "bin" / "node"


@pytest.fixture(params=[20, 22, 24, 26])
def version(request):
    return request.param


@pytest.fixture
def node(version):
    return node_of(version)


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    path = tmp_path_factory.mktemp("wasm") / "calls.wasm"
    run(tool("wat2wasm"), "--debug-names", PROGRAMS / "wasm" / "calls.wat", "-o", path)
    return path


def read_until(process, is_enough):
    """What the process prints, up to the line at which the condition holds."""
    text = ""
    while not is_enough(text):
        line = process.stdout.readline()
        assert line, f"it ended with {process.wait()}:\n{text[-3000:]}"
        text += line
    return text


@contextlib.contextmanager
def serving(*command, until="sum ", **options):
    """A process that has printed `until`, and that has ended well once the block is left."""
    with started(*command, **options) as process:
        process.printed = read_until(process, lambda text: until in text)
        yield process
        process.printed += process.communicate(timeout=120)[0]
        assert process.returncode == 0, process.printed[-3000:]


def snapshot(pid, profile):
    bpfprof("attach", pid, "--wasm", "-d", "1ms", "-o", profile)


def export(profile, folder, *options):
    """Returns the flags for node."""
    return bpfprof("export", profile, "--format", "v8-wasm", "-o", folder, *options).stdout.split()


def show(path):
    """The tier bytes of a profile-wasm file, and its slots by function."""
    shown = yaml.load(bpfprof("show", path).stdout, yaml.CSafeLoader)
    ran, optimized = set(shown["Executed"]), set(shown["TieredUp"])
    return ([(index in ran) + 2 * (index in optimized)
             for index in range(shown["DeclaredFunctions"])],
            {entry["Function"]: entry["Slots"] for entry in shown["Feedback"]})


def targets(slots):
    return [slot["Target"] for slot in slots]


def counts(slot):
    return {case["Callee"]: case["Count"] for case in slot["Cases"]}


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return int(stat.read().rpartition(")")[2].split()[11]) / 100


def sample(process, profile, seconds):
    with attached(process.pid, profile, "--wasm", "--overhead", "20%"):
        start = cpu_seconds(process.pid)
        wait_until(lambda: cpu_seconds(process.pid) > start + seconds, "samples")


def sum_of(text):
    return re.search(r"sum (-?\d+)", text)[1]


def optimized_in(trace):
    return set(re.findall(r"(\w+#\d+) using TurboFan", trace))


def check_and_export_loop(profile, version, folder):
    """For an endless run of calls.wat. Returns the flags for node, the file and its slots."""
    found = report(profile)
    jsonschema.validate(found, json.loads((ROOT / "docs" / "report.schema.json").read_text()))
    functions = {function["name"]: function for function in found["wasm"]["functions"]}
    assert {name: function["tier"] for name, function in functions.items()} == {
        **dict.fromkeys(["often", "seldom", "left", "right", "spin"], "optimized"),
        **dict.fromkeys(["once", "main"], "baseline")}
    assert functions["spin"]["samples"] > 20 and functions["once"]["samples"] == 0
    assert found["totals"]["probes"] == 0
    assert re.search(r"\d+ +optimized +7 +spin \[calls\]", bpfprof("report", profile).stdout)

    flags = export(profile, folder)
    [file] = folder.iterdir()
    tiers, slots = show(file)
    assert tiers == [3, 3, 3, 3, 0, 1, 3, 1]
    assert targets(slots[7]) == [1, 2, *["call_indirect"] * (version == 26), 5]
    assert counts(slots[7][0])[1] / counts(slots[7][1])[2] == pytest.approx(3, rel=0.05)
    assert counts(slots[7][-1]) == ({} if version == 26 else {5: 0})
    return flags, file, slots


def test_a_running_loop_gives_counts_that_v8_uses(node, version, calls, profile, tmp_path):
    # V8 never replaces code that is running, so this loop stays in baseline code.
    with started(node, HOST, "--repeat=100", "--argument=-1", calls) as process:
        read_until(process, lambda text: "started" in text)
        wait_until(lambda: cpu_seconds(process.pid) > 0.3, "a warm-up")
        sample(process, profile, 0.4)

    flags, file, slots = check_and_export_loop(profile, version, tmp_path / "out")
    with serving(node, *flags, *TRACE, "--trace-wasm-inlining", HOST, "--argument=9", calls,
                 cwd=file.parent) as process:
        process.printed += read_until(
            process, lambda text: len(optimized_in(process.printed + text)) == 5)
    assert {name.split("#")[1] for name in optimized_in(process.printed)} == set("12347")
    unaided = run(node, HOST, "--argument=9", calls, input="")
    assert sum_of(process.printed) == sum_of(unaided.stdout)
    if version == 26:
        assert re.search(r"inlining call_indirect #2, case #1, to function \d", process.printed)
    else:
        assert f"count={counts(slots[7][0])[1]}" in process.printed


def test_counts_are_the_real_ones_in_either_tier_and_for_another_node(calls, profile, tmp_path):
    # Node 20 inlines nothing, so every call leaves records.
    for loop in ["--repeat=100", "--argument=-1"], ["--repeat=1e9", "--argument=10000"]:
        with started(node_of(20), HOST, *loop, calls) as process:
            wait_until(lambda: cpu_seconds(process.pid) > 0.3, "a warm-up")
            sample(process, profile, 0.4)
        flags = export(profile, tmp_path / "out", "--node-version", "v26.1.0")
        [file] = (tmp_path / "out").iterdir()
        often, seldom, indirect, _ = map(counts, show(file)[1][7])
        assert often[1] / seldom[2] == pytest.approx(3, rel=0.05)
        # Sampled by time, this ratio reads a few percent high.
        assert indirect[3] / indirect[4] == pytest.approx(3, rel=0.1)
        assert sum(indirect.values()) == pytest.approx(seldom[2], rel=0.05)
    assert f"from file '{file.name}'" in run(node_of(26), *flags, HOST, "--argument=9", calls,
                                             input="", cwd=file.parent).stdout


def test_an_idle_node_still_tells_which_targets_it_had_inlined(calls, profile, tmp_path):
    with serving(node_of(26), "--wasm-num-compilation-tasks=0", HOST, "--argument=100000",
                 "--repeat=20", calls) as process:
        snapshot(process.pid, profile)
    export(profile, tmp_path / "out")
    tiers, slots = show(*(tmp_path / "out").iterdir())
    assert tiers[6] == 3 and set(counts(slots[7][2])) == {3, 4}


def test_every_kind_of_module_at_once(node, version, profile, tmp_path):
    modules = {
        "exceptions": wasm_modules.random_module(1, 150),
        "worker": wasm_modules.random_module(2, 20),
        "one": wasm_modules.module([b""]),
        "twin": wasm_modules.module([b"\x01"]),
        "many": wasm_modules.module([b""] * 30000 + [wasm_modules.call(29999)], exports=[30000])}
    if version > 20:
        modules["gc"] = wasm_modules.random_module(3, 100, "gc", *["try_table"] * (version > 22))
    for name, content in modules.items():
        (tmp_path / name).write_bytes(content)
    host = [*["--experimental-wasm-exnref"] * (version == 24), HOST,
            *(tmp_path / name for name in modules if name != "worker"),
            "--worker", tmp_path / "worker"]
    (tmp_path / "own").mkdir()
    with serving(node, DUMP, *FEEDBACK.get(version, []), "--wasm-tiering-budget=100",
                 "--wasm-num-compilation-tasks=0", *host, "--repeat=30",
                 cwd=tmp_path / "own") as process:
        snapshot(process.pid, profile)

    flags = export(profile, tmp_path / "out")
    files = sorted((tmp_path / "out").iterdir())
    assert len(files) == len(modules)
    same, withheld, marked = 0, 0, 0
    for file in files:
        (tiers, slots), (own_tiers, own_slots) = show(file), show(tmp_path / "own" / file.name)
        assert [tier > 0 for tier in tiers] == [tier > 0 for tier in own_tiers]
        for function, own in own_slots.items():
            if function in slots:
                assert targets(slots[function]) == targets(own), (file, function)
                same += 1
            else:
                assert tiers[function] == 1
                withheld += 1
        marked += tiers.count(3)
    assert same > withheld > 20 and marked > same

    for how in [[], ["--async"]][:1 if version == 20 else 2]:
        with serving(node, *flags, *TRACE, *host, *how, cwd=tmp_path / "out") as process:
            process.printed += read_until(
                process, lambda text: (process.printed + text).count("using TurboFan") >= marked)
        assert process.printed.count("Loading Wasm PGO data") == len(modules)


@pytest.mark.parametrize("version", [20, 26] if os.environ.get("CI") else [20, 22, 24, 26])
def test_tiers_of_a_real_module_agree_with_v8s_own_dump(node, version, profile, tmp_path):
    strip = [PROGRAMS / "wasm" / "strip.js", cache.npm(STRIPPER, node_of(26))]
    with serving(node, DUMP, *strip, 30, until="times", cwd=tmp_path) as process:
        def is_idle():
            before = cpu_seconds(process.pid)
            snapshot(process.pid, profile)
            return cpu_seconds(process.pid) == before
        wait_until(is_idle, "the optimizer")

    flags = export(profile, tmp_path / "out")
    [file] = (tmp_path / "out").iterdir()
    (tiers, slots), (own_tiers, own_slots) = show(file), show(tmp_path / file.name)
    assert own_tiers.count(3) > 50 and tiers.count(3) > 0.9 * own_tiers.count(3)
    assert sum(ours == own for ours, own in zip(tiers, own_tiers)) >= 0.99 * len(own_tiers)
    for function in slots.keys() & own_slots.keys():
        assert targets(slots[function]) == targets(own_slots[function])
    again = run(node, *flags, *strip, 30, input="", cwd=file.parent).stdout
    assert "Loading Wasm PGO data" in again
    assert re.search(r'"length":\d+', again)[0] in process.printed


def test_run_keeps_the_modules_of_a_child_that_has_exited_unsampled(calls, profile, tmp_path):
    def has_read_the_module():
        modules = report(profile).get("wasm", {}).get("modules") if profile.exists() else None
        return modules and modules[0]["ran"] == 7 and modules[0]["bytes"]

    require_root()
    script = f"{node_of(24)} {HOST} --argument=9 {calls}; exit 3"
    with started(BPFPROF, "run", "--wasm", "--overhead", "0.1%", "-o", profile, "--",
                 "sh", "-c", script) as capture:
        # A checkpoint reads nothing itself, so it shows what the capture found along the way.
        wait_until(has_read_the_module, "a checkpoint with the module", interval=0.2)
        capture.communicate(timeout=TIMEOUT)
    assert capture.returncode == 3
    [module] = report(profile)["wasm"]["modules"]
    assert (module["name"], module["ran"], module["v8"]) == ("calls", 7, "13.6")
    assert module["bytes"] == calls.stat().st_size


def test_a_module_in_several_code_spaces(profile, tmp_path):
    (tmp_path / "big").write_bytes(wasm_modules.module([b""] + [wasm_modules.call(0) * 100] * 900))
    with serving(node_of(26), "--wasm-max-initial-code-space-reservation=1", HOST,
                 tmp_path / "big") as process:
        snapshot(process.pid, profile)
    [module] = report(profile)["wasm"]["modules"]
    assert (module["functions"], module["ran"]) == (901, 901) and module["bytes"]


def test_code_without_its_bytes(build, calls, profile, tmp_path):
    lookalike = build("wasm/lookalike.c", "-rdynamic")
    with serving(lookalike, "oooonbob", "b", "o", until="started") as process:
        snapshot(process.pid, profile)
    arguments = ["export", profile, "--format", "v8-wasm", "-o", tmp_path / "out"]
    messages = bpfprof(*arguments, status=1).stderr
    assert messages.count("could not be paired with its bytes") == 3 and "--wasm-module" in messages
    assert not (tmp_path / "out").exists()
    assert "not recovered" in bpfprof("report", profile).stdout

    assert bpfprof(*arguments, "--wasm-module", calls).stderr.count("could not be paired") == 2
    [file] = (tmp_path / "out").iterdir()
    tiers, slots = show(file)
    assert tiers == [3, 3, 3, 3, 0, 1, 3, 1]
    assert list(map(counts, slots[7])) == [{1: 10000}, {2: 10000}, {5: 0}]
    # Node 26 wants the targets of the indirect call, which nothing shows.
    shutil.rmtree(tmp_path / "out")
    bpfprof(*arguments, "--wasm-module", calls, "--node-version", "26")
    tiers, slots = show(*(tmp_path / "out").iterdir())
    assert tiers == [3, 3, 3, 3, 0, 1, 1, 1] and 7 not in slots

    other = tmp_path / "other.wasm"
    run(tool("wat2wasm"), "-", "-o", other, input='(module (import "a" "b" (func)) (func))')
    assert "fits both" in refusal(*arguments, "--wasm-module", other)
    other.write_bytes(wasm_modules.module([b""]))
    assert "is not a module that the profile lacks" in refusal(*arguments, "--wasm-module", other)
    other.write_bytes(calls.read_bytes() + b"\0\2\1x")
    assert "two files fit" in refusal(*arguments, "--wasm-module", calls, "--wasm-module", other)
    other.write_bytes(calls.read_bytes()[:100])
    assert "cut off" in refusal(*arguments, "--wasm-module", other)


def test_other_programs_and_unknown_v8s_are_refused(build, target, profile, tmp_path):
    assert "has no V8" in refusal("attach", target.pid, "--wasm", "-o", profile)
    future = build("wasm/lookalike.c", "-rdynamic", "-DMAJOR=99")
    with serving(future, "o", until="started") as process:
        assert "V8 99.6 is an unknown" in refusal("attach", process.pid, "--wasm", "-o", profile)
    assert not profile.exists()
    assert "V8 99.6" in bpfprof("run", "--wasm", "-o", profile, "--", future, input="").stderr
    assert "V8 99.6" in refusal("export", profile, "--format", "v8-wasm", "-o", tmp_path / "out")
