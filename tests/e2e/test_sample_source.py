"""--source, on a machine with branch hardware or without."""

import re

from harness import bpfprof, refusal, report, require_root

BUSY = ("--overhead", "20%", "--", "sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done")


def totals_from(source, profile):
    bpfprof("run", "-o", profile, "--source", source, *BUSY)
    return report(profile)["totals"]


def test_look_ahead_can_be_demanded(profile):
    totals = totals_from(" Look-Ahead", profile)
    assert totals["lookahead_samples"] > 0 and totals["hardware_samples"] == 0


def test_hardware_works_or_is_refused_as_doctor_says(profile):
    require_root()
    verdict = re.search(r"^(\w+) +branch hardware +(.*)", bpfprof("doctor").stdout, re.M)
    if verdict[1] == "ok":
        totals = totals_from("hardware", profile)
        assert totals["hardware_samples"] > 0 and totals["lookahead_samples"] == 0
    else:
        message = refusal("run", "-o", profile, "--source", "hardware", *BUSY)
        assert verdict[2].split("; ")[-1] + ", or use --source look-ahead" in message
        assert not profile.exists()
        assert totals_from("auto", profile)["lookahead_samples"] > 0
