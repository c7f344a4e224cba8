"""report --function: code with its counts and source lines, from real captures."""

import json
import os
import re
import shutil

import jsonschema
import pytest

import oracle
import timed_lines
from harness import PROGRAMS, ROOT, bpfprof, exact, functions, refusal, report, run, tool


def instructions(function):
    return [each for block in function["code"]["blocks"] for each in block["instructions"]]


def edges(function):
    return [edge for block in function["code"]["blocks"] for edge in block["edges"]]


@pytest.fixture
def weights(profiled):
    return profiled("edges", "weights.c", "-g", compiler="gcc")


@pytest.mark.parametrize("source, compiler", [("calls.c", "gcc"), ("exceptions.cpp", "g++")])
def test_counts_are_those_of_single_stepping(profiled, source, compiler):
    binary, profile = profiled("edges", source, "-g", compiler=compiler)
    truth, found = oracle.trace(binary), report(profile, "--function", "*", "--module", binary)
    jsonschema.validate(found, json.loads((ROOT / "docs" / "report.schema.json").read_text()))
    counted = [function for function in found["functions"]
               if function["code"] and function["code"]["quality"] == "exact"]
    assert len(counted) > 5
    for function in counted:
        for each in instructions(function):
            assert each["count"] == exact(truth.executions[each["address"]]), function["name"]
        for edge in edges(function):
            if truth.code.mnemonics[edge["from"]].startswith("j"):
                assert edge["count"] == exact(truth.pairs[edge["from"], edge["to"]])
    assert source == "calls.c" or any(function["kind"] == "cold_part" for function in counted)


def test_source_lines_are_those_of_addr2line(weights):
    binary, profile = weights
    text = (PROGRAMS / "weights.c").read_text().splitlines()
    for each in instructions(functions(profile, "--function", "work")["work"]):
        lines = run(tool("addr2line"), "-ie", binary, hex(each["address"])).stdout
        assert [(frame["line"], frame["text"]) for frame in reversed(each["source"])] == [
            (int(line), text[int(line) - 1].strip()) for line in re.findall(r":(\d+)", lines)]


def test_the_terminal_shows_them_together(weights):
    shown = bpfprof("report", weights[1], "--function", "work").stdout
    assert re.search(r"1,000 +block 0\n.* weights\.c:22 in sometimes +if \(x % 4 == 0\)\n"
                     r".* test .* 750 +-> block \d, (not )?taken 75\.0%.* 250 +block \d\n"
                     r".* call .* 950 +-> usual\n +50 +-> unusual\n", shown, re.DOTALL)
    narrow = bpfprof("report", weights[1], "-f", "work", env={**os.environ, "COLUMNS": "40"})
    assert max(map(len, narrow.stdout.splitlines())) <= 40


@pytest.mark.format
def test_lines_and_blocks_have_their_times(tmp_path):
    shown = bpfprof("report", timed_lines.write(tmp_path)[0], "--function", "main").stdout
    assert re.search(r"Hottest lines\n +50\.0% +scale\.h:3  return x \* factor;\n"
                     r" +30\.0% +10\.0% +app\.c:6 .*\n +10\.0% +app\.c:5 .*\n\n"
                     r".* inlined there\n +60\.0% +app\.c:5 .*\n +30\.0% +10\.0% +app\.c:6 ", shown)
    assert re.search(r"60\.0% +block 1\n.* 30\.0% +10\.0% +block 3\n", shown, re.DOTALL)


def test_files_of_one_name_are_told_apart(tmp_path, profile):
    (tmp_path / "app.c").write_text("volatile int x;\nint main(void) {\n" + "".join(
        f'#line 1 "{folder}/util.h"\nx++;\n' for folder in "ab") + "}\n")
    run(tool("gcc"), "-g", "app.c", "-o", "app", cwd=tmp_path)
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    shown = bpfprof("report", profile, "-f", "main").stdout
    assert "a/util.h:1\n" in shown and "b/util.h:1\n" in shown and " app.c:2 " in shown


def test_a_name_is_found_as_the_terminal_shows_it(profiled):
    _, profile = profiled("edges", "containers.cpp", "-g", compiler="g++")
    shown = bpfprof("report", profile, "-f", "main", env={**os.environ, "COLUMNS": "70"}).stdout
    callees = {name for name in re.findall(r" -> (.*)", shown) if ".." in name}
    assert any("_M_emplace_hint_unique" in name for name in callees)
    for name in callees:
        assert functions(profile, "--function", name)


def test_sampled_counts_keep_the_odds_and_say_what_they_are(profiled):
    work = functions(profiled("sampled", "weights.c")[1], "--function", "work")["work"]
    first, second = work["code"]["blocks"][0]["edges"]
    assert min(first["share"], second["share"]) == pytest.approx(0.25, abs=0.02)
    assert first["count"]["quality"] in ("estimated", "share") and first["count"]["records"] > 100
    assert sum(each["time_share"] for each in instructions(work)) == pytest.approx(
        work["time_share"], abs=1e-4)
    assert "no usable debug info" in work["code"]["notes"][-1]


def test_blocks_that_were_not_counted_in_full_say_so(profiled, weights, tmp_path):
    calls = tmp_path / "calls"
    bpfprof("run", "--exact", "-o", calls, "--", weights[0])
    for inputs, count, quality in [([calls], None, "not_counted"),
                                   ([calls, weights[1]], 1000, "at_least"),
                                   ([f"--weighted=2,{weights[1]}"], 2000, "estimated")]:
        [first, *_] = functions(*inputs, "-f", "work")["work"]["code"]["blocks"]
        bounds = {"low": count, "high": count} if quality == "estimated" else {}
        assert first["count"] == {"count": count, "quality": quality, **bounds}
    assert functions(weights[1], "-f", "never")["never"]["code"]["blocks"][0]["count"] == exact(0)


def test_a_binary_that_has_moved(weights, build, tmp_path, profile):
    shutil.copy(weights[0], tmp_path / "app")
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    shutil.copy(build("calls.c"), tmp_path / "app")
    assert "--binary" in functions(profile, "-f", "work")["work"]["code_note"]
    assert "No disassembly" in bpfprof("report", profile, "-f", "work").stdout
    assert "block 0" in bpfprof("report", profile, "-f", "work", "--binary", weights[0]).stdout
    assert "build id" in refusal("report", profile, "-f", "work", "--binary", tmp_path / "app")


def test_only_source_files_are_quoted_and_they_stay_text(tmp_path, profile):
    (tmp_path / "private").write_text("password\n")
    (tmp_path / "link.c").symlink_to("private")
    (tmp_path / "odd.c").write_bytes(b"\tquoted \x1b[2J\r\n")
    os.mkfifo(tmp_path / "pipe.c")
    (tmp_path / "app.c").write_text("volatile int x;\nint main(void) {\n" + "".join(
        f'#line 1 "{name}"\nx++;\n' for name in ("private", "link.c", "pipe.c", "odd.c")) + "\n}\n")
    run(tool("gcc"), "-g", "app.c", "-o", "app", cwd=tmp_path)
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    shown = bpfprof("report", profile, "-f", "main").stdout
    assert "link.c:1\n" in shown and "password" not in shown
    assert "odd.c:1  quoted \\x1b[2J\n" in shown


@pytest.mark.parametrize("mode, rounds", [("--exact=edges", 1000), ("--overhead=20%", 10**8)])
def test_branches_that_went_only_one_way_are_lopsided(tmp_path, profile, mode, rounds):
    (tmp_path / "app.c").write_text(f"""volatile int x; int main(void) {{
        for (int i = 0; i < {rounds}; i++) {{ if (x) x = 2; if (!x) x = 0; if (i & 1) x = 0; }}
    }}""")
    run(tool("gcc"), "app.c", "-o", "app", cwd=tmp_path)
    bpfprof("run", mode, "-o", profile, "--", tmp_path / "app")
    assert sorted(round(branch["taken_share"], 2) for branch in
                  report(profile, "--module", "app")["lopsided_branches"]) == [0, 1, 1]


def test_a_long_function_folds_what_did_not_run(tmp_path, profile):
    (tmp_path / "app.c").write_text(
        f"volatile int x;\nint main(void) {{ if (x) {{ {'x ^= 0x7777;' * 100} }} return 0; }}\n")
    run(tool("gcc"), "app.c", "-o", "app", cwd=tmp_path)
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    folded, whole = (bpfprof("report", profile, "-f", "main", *more).stdout
                     for more in ([], ["--limit", 0]))
    assert "block 1: never ran" in folded and "0x7777" not in folded
    assert whole.count("0x7777") == 100
