"""The default capture and the commands around it, in arm64 guests."""

import json

import pytest

from guest_captures import FAST, capture
from harness import exact, functions, profile_rows, report, run
from vm import arm64

PROLOGUES = "arm64/prologues.c", "-fno-pie", "-no-pie"
# An emulated trap is slow, so only functions that are called seldom can be timed.
SELDOM = *PROLOGUES, "-DWORK=15000"


def symbols(program):
    return {int(address, 16): name for address, _, name
            in map(str.split, run("nm", "--defined-only", program).stdout.splitlines())}


def functions_on_trial(profile, program):
    names = symbols(program)
    return {names.get(location % (1 << 48)) for location, *_
            in profile_rows(profile)["breakpoint_trials"]} - {None}


def busiest_in_user_mode(found):
    """An emulated system call can take longer than all of a program's own work."""
    return max(found["functions"], key=lambda row: row["samples"])["name"]


@pytest.mark.short
def test_breakpoints_harm_neither_the_target_nor_a_bystander(guest, cross_build, profile):
    program, bystander = cross_build(*SELDOM), cross_build(*SELDOM, "-DBYSTANDER")
    assert symbols(program) == symbols(bystander)
    guest.run(f"{guest.put_program(bystander)} 600000 & echo $! >bystander")
    try:
        # A slow run may end before a trial has met its function.
        for ms in 2000, 6000, 18000:
            capture(guest, profile, [FAST], program, ms)
            if "plain" in functions_on_trial(profile, program):
                break
    finally:
        guest.run("kill $(cat bystander)")
    tried, found = functions_on_trial(profile, program), report(profile)
    assert "plain" in tried and not tried & {"system_call", "exclusive", "loops_at_once"}
    assert busiest_in_user_mode(found) == "main" and found["totals"]["branch_records"] > 0
    assert 0 < found["totals"]["kernel_ns"] < found["totals"]["cpu_ns"]


def test_breakpoints_give_true_counts_when_time_passes_by_instructions(
        boot_guest, cross_build, profile):
    with boot_guest("6.12", "plain", icount=True) as guest:
        program = cross_build(*PROLOGUES, "-DWORK=3000")
        calls = int(capture(guest, profile, [FAST], program, 12000).stdout)
    entries = {name: functions(profile)[name]["entries"]
               for name in ("plain", "branches_first", "exclusive", "loops_at_once")}
    # Only plain() can be tried. The long loop around the others may leave them with a share.
    assert entries["plain"]["count"] == pytest.approx(calls, rel=0.1)
    for name, found in entries.items():
        assert found["quality"] == "share" or found["low"] <= calls <= found["high"], name


def test_breakpoints_and_another_tools_uprobes_get_along(guest, cross_build, profile):
    program = guest.put_program(cross_build(*SELDOM))
    guest.run(f"""
        {program} 600000 & target=$!
        bpfprof attach $target {FAST} -o profile & sampler=$!
        for round in 1 2 3; do bpfprof attach $target --exact --only plain -d 2s -o exact; done
        kill $sampler; wait $sampler; kill $target""")
    assert functions(guest.fetch("exact", profile))["plain"]["entries"]["count"] > 0


def test_the_programs_own_counters_give_its_counts(guest, cross_build, profile):
    program = cross_build("arm64/counter.c")
    calls = int(capture(guest, profile, ["--no-probes", FAST], program, 6000).stdout)
    assert profile_rows(profile)["counter_readings"]
    assert 0.5 < functions(profile)["counted"]["entries"]["count"] / calls < 2


def test_run_waits_for_the_libraries_of_a_program_that_a_shell_starts(guest, cross_build, profile):
    program = guest.put_program(cross_build(*SELDOM))
    capture(guest, profile, ["--exact", "--module=libc.so.6", "--only=strtol"],
            "sh", "-c", f"{program} 0; true")
    assert [row["entries"] for row in functions(profile).values() if row["entries"]["count"]] == [
        exact(1)]


def test_doctor(guest):
    shown = guest.run("bpfprof doctor").stdout
    assert " programs load\n" in shown and "they turn samples into counts" in shown
    assert {"6.1": "perf uprobes", "6.12": "uprobe_multi"}[guest.kernel] in shown
    assert "look-ahead" in shown and "BRBE" in shown


def test_top(guest, cross_build):
    shown = guest.run(f"{guest.put_program(cross_build(*SELDOM))} 600000 & target=$!; "
                      f"bpfprof top $target --json -i 2s -d 4s {FAST}; kill $target").stdout
    assert busiest_in_user_mode(json.loads(shown.splitlines()[-1])) == "main"


def test_the_service_records_sqlite(guest, profile):
    guest.put_program(arm64.sysroot() / "usr/bin/sqlite3", "/bin/sqlite3")
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select sum(i) from n"
    guest.run(f"""
        printf '[daemon]\\nwindow = 3s\\noverhead = 10%%\\n[store]\\npath = /root/store\\n' >conf
        printf '[target sql]\\nexecutable = /bin/sqlite3\\n' >>conf
        sqlite3 :memory: '{endless}' & target=$!
        bpfprof daemon --config conf & daemon=$!
        until find store -name '*.bpfprof' | grep -q .; do kill -0 $daemon || break; sleep 1; done
        kill $daemon $target; wait $daemon && bpfprof merge --store store -o profile""")
    found = functions(guest.fetch("profile", profile))
    assert found["sqlite3VdbeExec"]["samples"] > 0


def test_a_32_bit_program_is_refused(guest, tmp_path):
    (tmp_path / "wait.s").write_text(".globl _start\n_start: mov r7, #29; svc #0\n")  # pause()
    run("clang-22", "--target=armv7-linux-gnueabihf", "-fuse-ld=lld", "-nostdlib", "-static",
        tmp_path / "wait.s", "-o", tmp_path / "wait32")
    guest.put({"/bin/wait32": tmp_path / "wait32"})
    attaching = guest.run("""
        wait32 & until grep -q wait32 /proc/$!/comm; do :; done
        bpfprof attach $! -o profile; status=$?; kill $!; exit $status""", status=1)
    running = guest.run("bpfprof run -o profile -- wait32", status=1)
    for refusal in attaching.stderr, running.stderr:
        assert "is a 32-bit program; only 64-bit ones" in refusal and refusal.count("\n") == 1
