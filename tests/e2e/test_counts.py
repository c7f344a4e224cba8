"""Estimated calls against the truth: on recorded profiles of real programs, and live."""

import json
from collections import Counter

import pytest

from bench.true_counts import judge, main_functions
from harness import DATA, bpfprof, functions, profile_rows, report, run, tool

FAST = ("--overhead", "20%")

# Default captures, of a minute unless the name says otherwise. Each comes with
# the true calls that bench.true_counts gave for it.
RECORDED = DATA / "counts"


def printed_calls(text):
    calls = Counter()
    for name, count in map(str.split, text.splitlines()):
        calls[name] += int(count)
    return calls


def assert_no_count_is_far_off(profile, truth):
    found = functions(profile)
    for name, calls in truth.items():
        entries = found[name]["entries"] if name in found else {"count": None}
        assert not entries["count"] or entries["low"] / 1.5 <= calls <= entries["high"] * 1.5, name


def recorded_truth(name):
    return json.loads(run(tool("zstd"), "-dc", RECORDED / f"{name}.json.zst").stdout)


@pytest.mark.format
@pytest.mark.parametrize("name, fewest, most_error, most_width", [
    ("redis", 45, 0.12, 2.5), ("postgres", 45, 0.25, 2.5), ("sql-server", 45, 0.2, 2.7),
    ("llvm", 40, 0.25, 5)])
def test_recorded_profiles_give_the_true_counts(name, fewest, most_error, most_width):
    verdict = judge(main_functions(report(RECORDED / f"{name}.bpfprof")), recorded_truth(name))
    assert verdict.counted >= fewest and verdict.holding >= 0.9 and verdict.worst_miss <= 1.5
    assert verdict.median_error <= most_error and verdict.median_width <= most_width


@pytest.mark.format
@pytest.mark.parametrize("name", ["postgres-20s", "sqlite-20s"])
def test_a_short_capture_on_a_busy_machine_shows_only_the_counts_that_it_knows(name):
    truth = recorded_truth(name)
    holds = [function["entries"]["low"] <= truth[function["symbol"]] <= function["entries"]["high"]
             for function in main_functions(report(RECORDED / f"{name}.bpfprof"))
             if function["entries"]["count"] and truth.get(function["symbol"])]
    assert len(holds) >= 10 and sum(holds) >= 0.88 * len(holds)


@pytest.mark.format
def test_a_merge_of_a_slow_and_a_fast_program_gives_each_its_own_counts(profile):
    bpfprof("merge", RECORDED / "llvm.bpfprof", RECORDED / "redis.bpfprof", "-o", profile)
    found = main_functions(report(profile))
    for name, module in ("llvm", "llvm-driver"), ("redis", "redis-check-rdb"):
        own = [function for function in found if function["module"] == module]
        verdict = judge(own, recorded_truth(name))
        assert verdict.counted >= 25 and verdict.holding >= 0.9 and verdict.worst_miss <= 1.5


@pytest.mark.parametrize("mode, name", [("plain", "fast"), ("slow", "slow")])
def test_counters_in_the_program_give_its_counts(build, profile, mode, name):
    result = bpfprof("run", "--no-probes", *FAST, "-o", profile, "--",
                     build("paces.c", "-DCOUNTERS"), mode, 1500)
    truth = printed_calls(result.stdout)
    assert 0.75 < functions(profile)[name]["entries"]["count"] / truth[name] < 1.33
    assert_no_count_is_far_off(profile, truth)


def test_a_counter_that_processes_share_is_not_read(build, profile):
    bpfprof("run", "--no-probes", *FAST, "-o", profile, "--", build("paces.c", "-DCOUNTERS"),
            "shared", 700)
    rows = profile_rows(profile)
    assert rows["sampled_branches"] and not rows["counter_readings"]
