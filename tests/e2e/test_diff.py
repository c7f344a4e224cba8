"""Comparing profiles, within a build and across builds."""

import json
import re

import jsonschema
import pytest

import synthetic
from harness import ROOT, bpfprof, refusal

chosen = pytest.mark.format


def timed(path, samples, identity="a1", flags=0, libraries={}):
    """Each function has branches in step with its time."""
    profile = synthetic.Profile(path=f"/srv/app-{identity}", identity=identity)
    modules = [(profile.main, samples)] + [
        (profile.module(name, f"{identity}{number}"), own)
        for number, (name, own) in enumerate(libraries.items())]
    for module, own in modules:
        for name, count in own.items():
            function = module.function(name, flags=flags)
            profile.time(function, count)
            profile.branch(function + 8, function + 4, synthetic.CONDITIONAL, 100 * count)
    return profile.write(path)


def diff(*arguments):
    found = json.loads(bpfprof("diff", *arguments, "--json").stdout)
    jsonschema.validate(found, json.loads((ROOT / "docs" / "diff.schema.json").read_text()))
    return found


def changes(found):
    return {function["name"]: function["change"] for function in found["functions"]}


@pytest.fixture
def shifted(tmp_path):
    return (timed(tmp_path / "a", {"parse": 5000, "lex": 3000, "gone": 1000, "same": 1000}),
            timed(tmp_path / "b", {"same": 2000, "new": 2000, "lex": 10_000, "parse": 6000}, "b2"))


@chosen
def test_what_got_hotter_and_colder(shifted):
    found = diff(*shifted)
    assert (found["overlap"], found["overlap_measure"], found["measure"]) == (
        0.7, "branches", "time")
    assert changes(found) == {"lex": 0.2, "parse": -0.2, "new": 0.1, "gone": -0.1, "same": 0}
    shown = bpfprof("diff", *shifted).stdout
    assert re.search(r"Overlap: 70\.0%.*Hotter.*"
                     r"\+20\.0% +30\.0% +29\.2-30\.8% +50\.0% +49\.4-50\.6% +lex.*new.*Colder.*"
                     r"-20\.0% +50\.0% +\S+ +30\.0% +\S+ +parse.*gone", shown, re.DOTALL)
    assert "same" not in shown and "gone" not in bpfprof("diff", *shifted, "-n", 1).stdout


@pytest.mark.parametrize("samples, is_real", [(2, False), (8, True)])
def test_a_stray_sample_in_a_short_profile_is_noise(tmp_path, samples, is_real):
    """Of thousands of rare functions, some have both of their two samples on the short side."""
    found = diff(timed(tmp_path / "a", {"usual": 10_000}),
                 timed(tmp_path / "b", {"usual": 500, "rare": samples}))
    assert [each["significant"] for each in found["functions"] if each["name"] == "rare"] == [
        is_real]


@chosen
def test_min_overlap_fails_a_stale_profile(shifted):
    bpfprof("diff", *shifted, "--min-overlap", "70%")
    bpfprof("diff", shifted[0], shifted[0], "--min-overlap", "100%")
    stale = bpfprof("diff", *shifted, "--min-overlap", " 70.1 %", "--json", status=1)
    assert "70.00% is below 70.1%" in stale.stderr and "stale" in stale.stderr
    assert json.loads(stale.stdout)["overlap"] == 0.7
    for value in "0.8", "101%", "most":
        refusal("diff", *shifted, "--min-overlap", value, status=2)


@chosen
def test_names_outlast_clones_hashes_and_versions(tmp_path):
    before = timed(tmp_path / "a", {
        "_Z4workv": 900, "_Z4workv.cold": 100, "step.isra.0": 500, "local.llvm.123": 500,
        "_ZN4core3fmt5write17h0123456789abcdefE": 500,
    }, libraries={"/lib/libz.so.1.2.11": {"deflate@@ZLIB_1": 500}, "/lib/libv-2.1.so": {"v": 9}})
    after = timed(tmp_path / "b", {
        "_ZN4core3fmt5write17hfedcba9876543210E": 500, "local.llvm.987": 500,
        "step.constprop.1.part.0": 500, "_Z4workv": 1000,
    }, "b2", libraries={"/usr/lib/libz.so.1.3": {"deflate": 500}, "/lib/libv-2.2.so": {"v": 9}})
    assert diff(before, after)["overlap"] == 1
    assert list(changes(diff(before, after, "--module", "libz*"))) == ["deflate"]


@chosen
def test_stripped_builds_are_not_called_stale(tmp_path):
    paths = [timed(tmp_path / identity, {"func_1000": 5000}, identity, synthetic.UNNAMED)
             for identity in ("a1", "b2")]
    assert "keep its symbols" in refusal("diff", *paths, "--min-overlap", "50%")
    assert diff(paths[0], paths[0])["overlap"] == 1


@chosen
def test_chance_is_no_change(tmp_path):
    paths = timed(tmp_path / "a", {"f": 55, "g": 45}), timed(tmp_path / "b", {"f": 45, "g": 55})
    assert "No function got measurably" in bpfprof("diff", *paths).stdout
    found = diff(*paths, "--by", " Time")
    assert not any(function["significant"] for function in found["functions"])
    assert 0.9 < found["overlap_if_unchanged"] < 0.95
    assert "few samples" in refusal("diff", *paths, "--min-overlap", "95%")


@chosen
def test_a_change_of_entries_is_real_only_beyond_the_ranges(tmp_path):
    def capture(name, weight, records):
        profile = synthetic.Profile(scale=1)
        main, counted, sampled = map(profile.function, ["main", "counted", "sampled"])
        profile.time(main, 100_000)
        profile.probe(counted, 10_000)
        profile.branch(main + 8, sampled, synthetic.CALL, weight, records)
        return profile.write(tmp_path / name)

    def judge(weight, records):
        found = diff(capture("a", 10_000, records), capture("b", weight, records), "--by=entries")
        for change in found["functions"]:
            for side in "before", "after":
                bounds = change[f"{side}_range"]
                assert bounds["low"] < change[side] < bounds["high"]
        return [change["significant"] for change in found["functions"]]

    assert judge(20_000, records=3) == [False, False]
    assert judge(10**6, records=1000) == [True, True]


@chosen
def test_what_one_side_did_not_count_is_left_out(tmp_path):
    counted = synthetic.Profile()
    for name, entries in ("Parser::lex()", 95), ("core::fmt::write", 5):
        counted.probe(counted.function(name), entries)
    for name in "compare", "Parser::parse(char const*, int)", "main", "late":
        counted.function(name, note="the kernel refused its probe")
    paths = counted.write(tmp_path / "a"), synthetic.service().write(tmp_path / "b")
    found = diff(*paths)
    assert (found["measure"], found["overlap"]) == ("entries", 1)
    assert "first profile has no sampled time" in refusal("diff", *paths, "--by", "time")


@chosen
def test_names_from_a_target_stay_text(tmp_path):
    paths = synthetic.service().write(tmp_path / "a"), synthetic.hostile().write(tmp_path / "b")
    shown = bpfprof("diff", *paths).stdout
    assert "line\\x0abreak" in shown and not re.search("[\x00-\x09\x0b-\x1f\u202e]", shown)


def test_real_captures_of_two_builds(profiled):
    (_, first), (_, second) = (profiled("calls", "weights.c", level) for level in ("-O1", "-O2"))
    assert diff(first, second)["overlap"] > 0.99
    assert diff(first, profiled("sampled", "weights.c")[1])["overlap"] > 0.9
    assert diff(first, profiled("calls", "calls.c")[1])["overlap"] < 0.05
