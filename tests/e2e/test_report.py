"""What report makes of profiles whose content the tests choose."""

import json
import os
import re
import subprocess

import jsonschema
import pytest

import synthetic
from harness import (BPFPROF, DATA, ROOT, bpfprof, estimated, exact, functions, refusal, report,
                     started)
from pseudo_terminal import on_terminal

pytestmark = pytest.mark.format

LEX = "Parser::lex()"


@pytest.fixture
def service(profile):
    return synthetic.service().write(profile)


def test_each_figure_says_how_it_was_obtained(service):
    found = functions(service)
    assert found["main"]["entries"] == found["main"]["external_entries"] == exact(1)
    assert found["late"]["entries"] == {"count": 7, "quality": "at_least"}
    assert found[LEX]["entries"] == estimated(190_000, records=100)
    assert found[LEX]["entries_per_second"] == 9500
    assert found["compare"]["external_entries"]["count"] == 40_000
    assert found["refused"]["entries"] == {"count": None, "quality": "not_counted"}
    assert found["refused"]["note"] == "the kernel refused its probe"


def test_json_follows_its_schema(service):
    schema = json.loads((ROOT / "docs" / "report.schema.json").read_text())
    for profile in service, DATA / "version-1.bpfprof", DATA / "version-2.bpfprof":
        found = report(profile)
        jsonschema.validate(found, schema)
        assert set(found) == set(schema["properties"]) - {"contexts", "heap", "wasm"}


def test_the_terminal_marks_them_too(service):
    shown = bpfprof("report", service).stdout
    assert re.search(r"30\.0% +~190k .*Parser::lex\(\)", shown)
    assert re.search(r">=7 .* late", shown) and re.search(r" 1 +0\.05 +1 +main", shown)
    assert "core::fmt::write" in shown and "reached a system call" in shown


def test_one_function_with_its_callers_and_callees(service):
    [parse] = report(service, "--function", "Parser::parse*")["functions"]
    assert [caller["name"] for caller in parse["callers"]] == ["main"]
    assert [(callee["name"], callee["calls"]["count"]) for callee in parse["callees"]] == [
        (LEX, 190_000), ("core::fmt::write", None)]
    assert LEX in bpfprof("report", service, "--function", "_ZN6Parser5parseEPKci").stdout
    assert "nothing*" in refusal("report", service, "--function", "nothing*")


def test_without_a_scale_there_are_shares_and_no_counts(profile):
    unscaled = synthetic.service()
    del unscaled.totals["scale_entries"]
    entries = functions(unscaled.write(profile))[LEX]["entries"]
    assert (entries["count"], entries["quality"]) == (None, "share")
    assert re.search("Scale +none, so samples give shares", bpfprof("report", profile).stdout)


def test_losses_are_shown(profile):
    lossy = synthetic.service()
    lossy.losses = {"branch_map_full": 1234, "refused_probes": 2}
    shown = bpfprof("report", lossy.write(profile)).stdout
    assert "Lost: 1,234 branch records that did not fit" in shown and "Lost: 2 probes" in shown
    assert report(profile)["losses"]["branch_map_full"] == 1234


def test_nothing_was_lost_only_if_every_function_was_counted(profile):
    whole = synthetic.Profile()
    whole.time(whole.function("main"), 10)
    assert "Nothing was lost" in bpfprof("report", whole.write(profile)).stdout
    shown = bpfprof("report", synthetic.service().write(profile)).stdout
    assert "Nothing was lost" not in shown and "Functions not counted in full: 1." in shown


def test_version_1_cannot_vouch_that_nothing_was_lost_even_after_a_merge(tmp_path, profile):
    old = synthetic.Profile()
    old.time(old.function("main"), 10)
    new = old.write(tmp_path / "new.bpfprof")
    old.version = 1
    bpfprof("merge", old.write(profile), new, "-o", tmp_path / "sum.bpfprof")
    for path in profile, tmp_path / "sum.bpfprof":
        shown = bpfprof("report", path).stdout
        assert "Nothing was lost" not in shown and "No loss is known" in shown
        assert report(path)["totals"]["version_1_captures"] == 1


@pytest.mark.parametrize("samples, records, verdict", [
    (2000, 100, "enough"), (50, 100, "too_short"), (2000, 2, "too_short")])
def test_whether_the_capture_was_long_enough(profile, samples, records, verdict):
    short = synthetic.Profile()
    function = short.function("f")
    short.time(function, samples)
    short.branch(function + 8, function, synthetic.CONDITIONAL, 1000, records=records)
    assert report(short.write(profile))["sufficiency"]["verdict"] == verdict


def test_a_short_capture_is_told_how_much_longer_would_do(profile):
    def judge(samples, rare_weight):
        short = synthetic.Profile()
        function = short.function("f")
        short.time(function, samples)
        short.branch(function + 8, function, synthetic.CONDITIONAL, 1000 - rare_weight)
        short.branch(function + 16, function, synthetic.CONDITIONAL, rare_weight, samples=1)
        return report(short.write(profile))["sufficiency"]["missing_cpu_ns"] / synthetic.SECOND

    assert judge(2000, 10) == 0
    assert 0 < judge(2000, 60) < 10 < judge(2000, 200)
    assert 30 <= judge(250, 10) <= 40  # 10 s gave a quarter of the samples.
    assert re.search(r"about\s+3\d\.\d\s+s\s+more", bpfprof("report", profile).stdout)


def test_names_from_a_target_stay_text(profile):
    synthetic.hostile().write(profile)
    for options in [], ["--function", "*"]:
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]",
                             bpfprof("report", profile, *options).stdout)
    assert synthetic.HOSTILE_NAMES[0].decode() in functions(profile)


def test_calls_through_a_stub_reach_the_real_callee(service):
    assert [caller["name"] for caller in functions(service)["qsort"]["callers"]] == ["main"]


def test_outside_entries_dominant_targets_lopsided_branches_and_unused_code(service):
    found, shown = report(service), bpfprof("report", service).stdout
    assert [(site["target"]["name"], site["share"]) for site in found["dominant_targets"]] == [
        (LEX, 0.95), ("compare", 1)]
    assert [branch["taken_share"] for branch in found["lopsided_branches"]] == [0.99]
    assert found["not_entered"] == {"functions": 1, "exact_functions": 1, "bytes": 0x80}
    assert re.search(r"Entered from another module\n.*\n +~40k +\S+ +compare +qsort \[libc", shown)
    assert re.search(r"Never entered: 1 function, 128 bytes\n.*\n +128 +never\n\n", shown)


def test_code_that_ran_without_an_entry_is_not_unused(profile):
    loops = synthetic.Profile()
    counted, sampled, unused = map(loops.function, ["counted", "sampled", "unused"])
    for function in counted, sampled, unused:
        loops.probe(function, 0)
    loops.add("counted_runs", counted + 8, counted + 16, 1000)
    loops.branch(sampled + 16, sampled + 8, synthetic.CONDITIONAL, 1000)
    assert re.search(r"Never entered: 1 function.*\n.*\n.* unused\n",
                     bpfprof("report", loops.write(profile)).stdout)


def test_sorting_limits_and_filters(service):
    assert list(functions(service, "--sort", "entries", "--limit", 2)) == [LEX, "compare"]
    assert list(functions(service, "--sort", "External", "--limit", 1)) == ["compare"]
    assert list(functions(service, "--module", "libc*")) == ["qsort"]
    assert list(functions(service, "-m", "libc*", "-m", "app")) == list(functions(service))
    assert list(functions(service, "-f", "late", "-f", "l*e", "-f", "compare")) == [
        "compare", "late"]
    assert "libz*" in refusal("report", service, "-m", "app", "-m", "libz*")
    assert "nothing" in refusal("report", service, "-f", "nothing", "-f", "late")
    assert "choose time" in refusal("report", service, "--sort", "size", status=2)


def test_a_value_may_touch_its_short_option(service):
    assert list(functions(service, "-sentries", "-n2")) == [LEX, "compare"]
    for options in ["-kflate"], ["-fk", "late"]:
        assert list(functions(service, *options)) == ["late"]
    assert "no function '-n1'" in refusal("report", service, "--function", "-n1")
    assert "cannot open -n1" in refusal("report", "--", "-n1")


@pytest.mark.parametrize("columns", [40, 80])
def test_it_fits_the_terminal(profile, columns):
    synthetic.hostile().write(profile)
    for options in [], ["--function", "*"]:
        with on_terminal("report", profile, *options, columns=columns, rows=500) as terminal:
            assert terminal.finish() == 0
            assert terminal.screen.cursor.y == terminal.received.count(b"\n")
            assert b"\x1b[1m" in terminal.received


def test_a_long_name_loses_its_outer_scopes_first(profile):
    long = synthetic.Profile()
    long.time(long.function("void outer::middle::Container<int>::insert<char>(char const*)"), 1)
    shown = bpfprof("report", long.write(profile), env={"COLUMNS": "54"}).stdout
    assert "  ..::Container<..>::insert<..>(..)\n" in shown


def test_no_color(service):
    with on_terminal("report", service, NO_COLOR="1") as terminal:
        assert terminal.finish() == 0
        assert b"Modules" in terminal.received and b"\x1b" not in terminal.received


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_no_error(service, options):
    reading, writing = os.pipe()
    os.close(reading)
    for command in ["report", service], ["diff", service, service]:
        with started(BPFPROF, *command, *options, stdout=writing, stderr=subprocess.PIPE) as child:
            assert (child.stderr.read(), child.wait()) == ("", 0)
    os.close(writing)
