"""Estimated calls against the truth: on recorded profiles of real programs, and live."""

from collections import Counter

import pytest

from harness import bpfprof, functions, profile_rows

FAST = ("--overhead", "20%")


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
