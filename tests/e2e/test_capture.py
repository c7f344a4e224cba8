"""attach and run: how a capture begins and ends, and what the default one finds."""

import os
import pty
import re
import signal

import pytest

from harness import (BPFPROF, attached, bpfprof, exact, functions, refusal, report, require_root,
                     run, started, wait_for_wakeups, wait_until)
from oracle import Rows

FAST = ("--overhead", "20%")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT,
                                  signal.SIGXCPU])
def test_a_signal_still_writes_the_profile(target, profile, stop):
    target.do("call 5")
    with attached(target.pid, profile, "--exact", stop=stop):
        target.do("call 100")
    assert target.do("call 7") == "7"
    assert functions(profile)["counted"]["entries"] == exact(100)
    assert functions(profile)["idle"]["entries"] == exact(0)


def test_the_targets_exit_ends_the_capture(target, profile):
    with attached(target.pid, profile, "--exact", stop=None):
        target.do("call 12")
        target.send("exit 3")
    assert functions(profile)["counted"]["entries"] == exact(12)


def test_duration_and_default_name(target, tmp_path):
    target.do("rename 0 ../a b\x1b")
    bpfprof("attach", target.pid, "-d", "200ms", cwd=tmp_path)
    [written] = tmp_path.iterdir()
    assert written.name == f"_.._a_b_-{target.pid}.bpfprof"
    assert report(written)["totals"]["wall_ns"] >= 190e6


def test_threads_old_and_new(target, profile):
    target.do("spin 2 600000")
    with attached(target.pid, profile, "--exact", "--only", "counted"):
        target.do("threads 1000 20")
    assert functions(profile)["counted"]["entries"] == exact(20_000)


def test_sigusr1_drops_the_warm_up(target, profile):
    with attached(target.pid, profile, "--exact=edges") as capture:
        target.do("call 1000")
        capture.send_signal(signal.SIGUSR1)
        assert "dropped" in capture.stderr.readline()
        target.do("call 30")
    assert functions(profile)["counted"]["entries"] == exact(30)


def test_threads_caught_in_flight_invent_nothing(target, build, profile):
    target.do("spin 2 600000")
    for _ in range(4):
        with attached(target.pid, profile, "--exact=edges"):
            target.wait_for_work(30)
        rows = Rows(profile, build("puppet.c"))
        [(start, entries, *_, exact_edges)] = [row for row in rows.rows("counted_functions", 1)
                                               if rows.names[row[0]] == "hot"]
        assert exact_edges and entries > 0, rows.notes
        # Each call loops 200 times, and each of the two threads may be cut short at both ends.
        busiest = max(count for _, _, count in rows.rows("counted_runs", 2))
        assert abs(busiest - 200 * entries) <= 2 * 200
        ran = {rows.names[max(a for a in rows.names if a <= first)]
               for first, _, _ in rows.rows("counted_runs", 2)}
        assert ran <= {"hot", "repeat", "burn", "cpu_ms"}


@pytest.mark.parametrize("options", [(), ("--exact",)])
def test_run_passes_on_the_streams_and_the_status(build, profile, options):
    result = bpfprof("run", *options, "-o", profile, "--", build("puppet.c"),
                     input="call 9\nexit 7\n", status=7)
    assert result.stdout == "9\n"
    assert report(profile)["commands"] == ["puppet"]
    bpfprof("run", *options, "-o", profile, "--", "sh", "-c", "kill -SEGV $$", status=128 + 11)


def test_a_run_that_ends_between_two_scheduler_ticks_has_its_cpu_time(build, profile):
    """The program prints the CPU time of its children, which are as short as it is alone."""
    program = build("brief.c")
    for children in 0, 0, 0, 50:
        used_ns = int(bpfprof("run", "-o", profile, "--", program, children).stdout)
        assert report(profile)["totals"]["cpu_ns"] >= max(used_ns, 1)


def test_run_outlives_its_duration_and_forwards_sigterm(build, profile):
    require_root()
    with started(BPFPROF, "run", "--exact", "-d", "50ms", "-o", profile, "--",
                 build("puppet.c")) as process:
        wait_until(profile.exists, "the profile")
        print("threads 2 1", file=process.stdin, flush=True)
        assert process.stdout.readline() == "0\n"
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM


def test_samples_find_hot_code_in_every_thread(target, profile):
    with attached(target.pid, profile, "--no-probes", *FAST):
        calls = int(target.do("burn 300"))
        target.do("burn-threads 3 100")
        assert "[uprobes]" not in open(f"/proc/{target.pid}/maps").read()
    found = report(profile)
    hot = found["functions"][0]
    assert hot["name"] == "hot" and hot["time_share"] > 0.9 and calls > 0
    assert [caller["name"] for caller in hot["callers"]] == ["repeat"]
    assert found["totals"]["probes"] == 0 and found["totals"]["cpu_ns"] >= 600e6
    # The samples stand for the time of all four threads.
    sampled_ns = sum(row[2] for row in Rows(profile, hot_path(found)).tables["sampled_times"])
    assert sampled_ns == pytest.approx(found["totals"]["cpu_ns"], rel=0.2)


def hot_path(found):
    return next(module["path"] for module in found["modules"] if module["main"])


def test_weights_stay_true_when_the_rate_changes(target, profile):
    """These loops cost far less to trace than the first guess, so the sampling rate changes."""
    with attached(target.pid, profile, "--no-probes", "--overhead", "10%"):
        target.do("burn 400")
        target.do("burn-rare 400")
    found = functions(profile)
    assert found["hot"]["time_share"] == pytest.approx(0.5, abs=0.1)


def test_a_terminal_shows_the_status_and_then_a_summary(target, profile):
    require_root()
    target.do("spin 1 600000")
    ours, theirs = pty.openpty()
    with started(BPFPROF, "attach", target.pid, "-o", profile, *FAST, stderr=theirs) as capture:
        os.close(theirs)
        shown = b""
        while not re.search(rb"\d m?s +[\d,]{2,} samples +[\d.]+% overhead", shown):
            shown += os.read(ours, 4096)
        capture.send_signal(signal.SIGINT)
        with pytest.raises(OSError):
            while True:
                shown += os.read(ours, 4096)
    assert re.search(rb"%.* hot\r\n", shown) and b"next: bpfprof report" in shown


def test_an_idle_target_costs_nothing(target, profile):
    with attached(target.pid, profile) as capture:
        wait_for_wakeups(capture.pid, 3)
    totals = report(profile)["totals"]
    assert totals["lookahead_samples"] == totals["probe_hits"] == 0


def test_doctor(target):
    require_root()
    shown = bpfprof("doctor").stdout
    assert re.search(r"^ok +samples", shown, re.M) and "Ready to capture." in shown
    assert re.search(r"^ok +breakpoints", shown, re.M)


def test_breakpoints_turn_samples_into_counts(build, profile, tmp_path):
    """The entry of step() shares a cache line with the hottest loop, which slows some CPUs."""
    steady = build("steady.c", "-DLEAVES_PER_STEP=1000")
    parts, steps = [], 0
    # The range of one short capture is often too wide for a count.
    for number in range(5):
        parts.append(tmp_path / f"{number}.bpfprof")
        steps += int(bpfprof("run", *FAST, "-o", parts[-1], "--", steady, 4000).stdout) / 1000
        bpfprof("merge", *parts, "-o", profile)
        entries = functions(profile)["step"]["entries"]
        if entries["quality"] == "estimated":
            break
    found = report(profile)
    assert found["totals"]["breakpoint_hits"] > 0 and found["totals"]["probes"] == 0
    assert entries["quality"] == "estimated"
    assert entries["low"] / 1.5 < steps < entries["high"] * 1.5


def test_no_probes_uses_no_breakpoints_either(build, profile):
    bpfprof("run", "--no-probes", *FAST, "-o", profile, "--", build("steady.c"), 1000)
    assert report(profile)["totals"]["breakpoint_hits"] == 0
    assert functions(profile)["leaf"]["entries"]["quality"] == "share"


def test_without_breakpoints_it_says_so_and_gives_shares(build, profile):
    require_root()
    result = run(build("without_debug_registers.c"), BPFPROF, "run", *FAST, "-o", profile, "--",
                 build("steady.c"), 600)
    assert "every debug register is taken, so calls are given as shares" in result.stderr
    assert functions(profile)["leaf"]["entries"]["quality"] == "share"


def test_kernel_time_goes_to_the_code_that_entered_it(target, profile):
    with attached(target.pid, profile, *FAST):
        target.do("burn 300")
        target.do("burn-kernel 300")
        target.do("burn-faults 300")
    totals, found = report(profile)["totals"], functions(profile)
    assert totals["kernel_ns"] / totals["cpu_ns"] == pytest.approx(2 / 3, abs=0.12)
    assert found["enter_kernel"]["kernel_cpu_share"] == pytest.approx(1 / 3, abs=0.12)
    assert found["touch_pages"]["kernel_cpu_share"] > 0.1 > found["hot"]["kernel_cpu_share"]


def test_ticks_of_other_processes_are_dropped(target, build, profile):
    with attached(target.pid, profile, *FAST):
        run(build("steady.c"), 300)
    found = report(profile)
    assert found["functions"] == [] and found["totals"]["sampling_cost_ns"] == 0


@pytest.mark.parametrize("options, cause", [
    (["--source", "lbr"], "auto, look-ahead or hardware"),
    (["--source", "hardware", "--heap"], "look-ahead sees"),
    (["--source", "look-ahead", "--exact"], "no samples"),
    (["--probes", "--no-probes"], "need probes"),
    (["--only", "main", "--no-probes"], "need probes"),
    (["--overhead", "100%"], "with --heap"),
])
def test_options_that_contradict(options, cause):
    assert cause in refusal("run", *options, "--", "true", status=2)
