"""The report's calling contexts and allocations."""

import json
import re

import jsonschema
import pytest

import synthetic
from harness import ROOT, bpfprof, report, run, tool

pytestmark = pytest.mark.format


def checked(profile, *options):
    found = report(profile, *options)
    jsonschema.validate(found, json.loads((ROOT / "docs" / "report.schema.json").read_text()))
    return found


def names(item):
    return [frame["function"]["name"] for frame in item["stack"]]


def test_what_is_incomplete_or_did_not_fit_is_said(profile):
    contexts = checked(synthetic.with_stacks().write(profile))["contexts"]
    assert [(names(item), item["time_share"]) for item in contexts["hottest"][:2]] == [
        (["compare", "qsort", "parse", "main"], 0.6), (["parse", "[unknown]"], 0.25)]
    assert contexts["hottest"][2]["total_time_share"] == 0.7
    assert (contexts["complete_share"], contexts["unplaced_entries"]) == (0.75, 12)

    shown = bpfprof("report", profile).stdout
    assert re.search(r"60\.0% +60\.0% +compare < qsort\+0x8 < parse < main\+0x8\n", shown)
    assert "75.0% of 100 samples have a complete stack" in shown and "Did not fit: 12" in shown


def test_estimates_of_the_heap_are_marked_and_its_cost_is_shown(profile):
    found = checked(synthetic.with_stacks().write(profile))
    heap = found["heap"]
    assert [(site["bytes"], site["exact"]) for site in heap["top_allocating"]] == [
        (3 << 20, False), (1000, True)]
    assert [names(site) for site in heap["live_at_end"]] == [["qsort", "parse", "main"]]
    assert heap["top_allocating"][0]["cpus"] == [{"cpu": 3, "allocated": 6000, "freed": 4500}]
    assert (heap["slowdown"], found["overhead"]) == (1.25, 0.2)
    assert len(checked(profile, "--module", "libc*")["heap"]["top_allocating"]) == 1

    shown = bpfprof("report", profile).stdout
    assert re.search(r"~3\.0 MiB +~6\.?0*k +6 +2(\.0+)? ms +25\.0% +parse\+0x20 < main\+0x8", shown)
    assert "Live at the end: ~500 bytes" in shown and "about 1.25 times" in shown


def test_contexts_of_a_real_capture(build, profile):
    bpfprof("run", "--exact", "--contexts", "-o", profile, "--", build("two_callers.c", "-g"), 100)
    contexts = checked(profile)["contexts"]
    assert sum(item["entries"] for item in contexts["hottest"]
               if names(item)[:3] == ["spin", "heavy", "main"]) == 300
    assert contexts["complete_share"] > 0.99 and contexts["unplaced_entries"] == 0
    assert "Calling contexts, by entries" in bpfprof("report", profile).stdout


def test_allocations_of_a_real_capture(build, profile):
    bpfprof("run", "--heap", "-o", profile, "--", build("hints.cpp", "-g"), "briefly")
    found = checked(profile)
    heap = found["heap"]
    assert [(names(site)[:2], site["bytes"]) for site in (heap["top_allocating"][0],
                                                          heap["live_at_end"][0])] == [
        (["make_brief()", "main"], 43 << 20), (["make_archive()", "main"], 42 << 20)]
    assert heap["probe_hits"] >= 7 and heap["probe_cost_ns"] > 0 and "contexts" not in found
    assert not heap["exact"] and not any(site["exact"] for site in heap["top_allocating"])


def test_a_merge_says_that_only_some_captures_had_stacks(build, tmp_path):
    both, neither, merged = (tmp_path / name for name in ("both", "neither", "merged"))
    command = "--", build("hints.cpp", "-g"), "briefly"
    bpfprof("run", "--exact", "--contexts", "--heap", "-o", both, *command)
    # A run that ends between two of the scheduler's ticks may be charged no CPU time.
    bpfprof("run", "--exact", "--only", "make_idle", "-o", neither, *command[:-1])
    bpfprof("merge", both, neither, "-o", merged)
    assert checked(both)["heap"]["exact"] and "for only" not in bpfprof("report", both).stdout
    assert checked(merged)["heap"]["slowdown"] == checked(both)["heap"]["slowdown"]
    for said in (bpfprof("report", merged).stdout,
                 bpfprof("export", merged, "--format", "folded", "-o", "-").stderr):
        assert re.findall(r"he ([\w ]+) were recorded for only", said) == [
            "entries by context", "allocations"]


def test_a_heap_that_was_recorded_briefly_says_so(profile, tmp_path):
    brief = synthetic.with_stacks()
    brief.totals |= {"heap_cpu_ns": 10**7, "allocator_probe_cost_ns": 5 * 10**6}
    found = checked(brief.write(profile))
    heap = found["heap"]
    assert (heap["recorded_share"], heap["slowdown"], heap["blocks"]) == (0.001, 2, 6002)
    assert found["overhead"] == 0.0005

    bpfprof("export", profile, "--format", "pprof", "-o", tmp_path / "heap.pb")
    shown = bpfprof("report", profile).stdout
    assert "Allocated while recorded:" in shown and "while they were in place" in shown
    for said in shown, run(tool("go"), "tool", "pprof", "-comments", tmp_path / "heap.pb").stdout:
        assert re.search(r"recorded for only 10\S* ms of the 10\S* s of CPU time \(0.1%\)", said)
