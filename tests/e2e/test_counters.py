"""Which of a program's words are taken for its counters."""

from harness import bpfprof, profile_rows

FEWEST_READINGS_EACH = 8
ROUNDS = 3_000_000


def test_a_sum_whose_terms_are_mostly_one_is_no_counter(build, profile):
    bpfprof("run", "--no-probes", "--overhead", "20%", "-o", profile, "--", build("sums.c"), ROUNDS)
    rises = [rise for _, counters, readings, rise, _ in profile_rows(profile)["counter_readings"]
             if readings >= FEWEST_READINGS_EACH * counters]
    assert len(rises) == 1 and 0 < rises[0] <= ROUNDS, rises
