"""V8's basic-block report and log. Node 20's own report is the model for the first."""

import re

import pytest

from harness import refusal, require, run, tool

pytestmark = pytest.mark.format

SCRIPT = """function f(x) { return x % 4 ? x + 1 : -1; }
%PrepareFunctionForOptimization(f); f(1); f(4); %OptimizeFunctionOnNextCall(f);
for (let i = 1; i <= 100; i++) f(i);"""


def read_report(text):
    """Counts by function and block, if the text is laid out exactly as V8 does it."""
    assert re.fullmatch(r"---- Start Profiling Data ----\n"
                        r"(block counts for .+:\n(block B\d+ : [1-9]\d*\n)+\n)+"
                        r"---- End Profiling Data ----\n", text), text
    functions = {}
    for name, lines in re.findall(r"block counts for (.+):\n((?:block B.*\n)+)", text):
        blocks = [(int(block), int(count)) for block, count in re.findall(r"B(\d+) : (\d+)", lines)]
        assert blocks == sorted(blocks, key=lambda item: (-item[1], item[0]))
        functions[name] = dict(blocks)
    return functions


def hints(log, least=100, ratio=2):
    """The rule of V8's get_hints.py: for each lopsided branch, the counts of its two ways."""
    rows = [line.split("\t") for line in log.splitlines()]
    counts = {(row[1], row[2]): int(row[3]) for row in rows if row[0] == "block"}
    assert {row[1] for row in rows if row[0] == "builtin_hash"} == {name for name, _ in counts}
    ways = [(row[1], *sorted(counts.get((row[1], block), 0) for block in row[2:]))
            for row in rows if row[0] == "block_hint"]
    return [way for way in ways if way[2] >= least and way[2] / ratio >= way[1]]


def test_v8s_own_report_has_the_same_layout():
    printed = run(tool("node"), "--allow-natives-syntax", "--turbo-profiling", "-e", SCRIPT).stdout
    require("Start Profiling Data" in printed, "Node 20 or older, which prints the report")
    assert {100, 75, 25} == set(read_report(printed[printed.index("---- Start"):])["f"].values())


@pytest.mark.parametrize("kind", ["edges", "sampled"])
@pytest.mark.parametrize("flags", [(), ("-shared", "-fPIC", "-Wl,-Bsymbolic")])
def test_report_and_log(profiled, export, kind, flags):
    binary, profile = profiled(kind, "weights.c", *flags)
    work = read_report(export(binary, profile, "v8-blocks").read_text())["work"]
    assert work[1] / work[0] == pytest.approx(0.25, abs=0.02)
    [(_, rare, common)] = hints(export(binary, profile, "v8-log", "--function", "work").read_text())
    assert common / rare == pytest.approx(3, rel=0.1)
    assert kind == "sampled" or (work, rare, common) == ({0: 1000, 1: 250, 2: 1000}, 250, 750)


def test_disassembly(profiled, export):
    text = export(*profiled("edges", "weights.c"), "v8-blocks", "--disassemble", "--function",
                  "work").read_text()
    assert "schedule for work (B0 entered 1000 times)" in text
    assert re.search(r"-- B2 start --\n(.*\n)*.* call", text)


def test_coverage_comes_from_exact_counts_only(profiled, export, tmp_path):
    lines = export(*profiled("edges", "weights.c"), "v8-blocks", "--coverage").read_text()
    bitmaps = dict(line.split("\t") for line in lines.splitlines())
    assert bitmaps["work"] == "111" and set(bitmaps["never"]) == {"0"}
    assert "--exact=edges" in refusal("export", profiled("sampled", "weights.c")[1], "--format",
                                      "v8-blocks", "--coverage", "-o", tmp_path / "out")
