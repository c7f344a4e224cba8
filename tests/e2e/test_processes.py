"""Processes as they really live: forking, loading, exec, namespaces, and other captures."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import (BPFPROF, Puppet, attached, bpfprof, exact, functions, new_probes, puppet,
                     report, require_root, run, started, wait_until)

FAST = ("--overhead", "20%")


def plugin(build, name):
    return build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", name=f"lib{name}.so")


def text_of(pid):
    """The executable's code, as it is in memory."""
    line = next(line for line in open(f"/proc/{pid}/maps") if " r-xp " in line)
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), end - start, start)


def test_workers_that_were_forked_before(target, profile):
    for _ in range(3):
        target.do("add-worker")
    with attached(target.pid, profile, "--exact"):
        assert target.do("finish-workers 50") == "0"
    assert functions(profile)["counted"]["entries"] == exact(150)


def test_a_worker_that_is_forked_meanwhile(target, profile):
    with attached(target.pid, profile, "--exact") as capture:
        with new_probes(capture):
            target.do("add-worker")
        assert target.do("finish-workers 50") == "0"
    # Its first moments had no probes of their own, and the profile says so.
    assert functions(profile)["counted"]["entries"] == {"count": 50, "quality": "at_least"}


def test_run_admits_to_children_that_it_did_not_hold(build, profile):
    bpfprof("run", "--exact", "-o", profile, "--", build("puppet.c"),
            input="add-worker\ncall 1\nburn 50\nfinish-workers 10\n")
    entries = functions(profile)["counted"]["entries"]
    assert entries["quality"] == "at_least" and 1 <= entries["count"] <= 11


def test_run_holds_each_child_until_it_counts(build, profile):
    bpfprof("run", "--hold", "--exact=edges", "-o", profile, "--",
            "sh", "-c", f"{build('puppet.c')}; true",
            input="add-worker\nadd-worker\ncall 1\nfinish-workers 10\n")
    counted = functions(profile)["counted"]
    assert counted["entries"] == exact(21) and counted["probe"]["exact_edges"]


def test_children_are_sampled(target, profile):
    target.do("add-worker")
    with attached(target.pid, profile, *FAST):
        target.do("add-worker")
        target.do("finish-workers -200")
    found = report(profile)
    assert found["functions"][0]["name"] == "hot" and found["totals"]["cpu_ns"] >= 400e6


def test_another_library_at_the_same_address(target, build, profile):
    with attached(target.pid, profile, *FAST):
        address = target.do(f"load 0 {plugin(build, 'first')}")
        target.do("burn-library 400 first")
        target.do("unload")
        assert target.do(f"load 0 {plugin(build, 'second')}") == address
        target.do("burn-library 200 second")
    found = functions(profile)
    assert (found["first"]["module"], found["second"]["module"]) == ("libfirst.so", "libsecond.so")
    assert found["first"]["time_share"] == pytest.approx(2 / 3, abs=0.12)
    assert found["second"]["time_share"] == pytest.approx(1 / 3, abs=0.12)


def test_run_counts_a_library_through_every_load(build, profile):
    session = f"load 0 {plugin(build, 'first')}\ncall-library 11 first\nunload\n"
    bpfprof("run", "--hold", "--exact", "--module", "libfirst*", "-o", profile, "--",
            build("puppet.c"), input=2 * session)
    first = functions(profile)["first"]
    assert first["entries"] == first["external_entries"] == exact(22)


def test_run_admits_to_a_library_that_it_did_not_wait_for(build, profile):
    require_root()
    with started(BPFPROF, "run", "--exact", "--module", "libfirst*", "-o", profile, "--",
                 build("puppet.c")) as capture:
        target = Puppet(capture)
        with new_probes(capture):
            target.do(f"load 0 {plugin(build, 'first')}")
            target.do("call-library 11 first")
        target.do("call-library 5 first")
        capture.communicate()
    entries = functions(profile)["first"]["entries"]
    assert entries["quality"] == "at_least" and 5 <= entries["count"] <= 16


def test_attach_admits_to_finding_a_library_late(target, build, profile):
    with attached(target.pid, profile, "--exact", "--module", "libfirst*") as capture:
        with new_probes(capture):
            target.do(f"load 0 {plugin(build, 'first')}")
        assert "libfirst.so" in capture.stderr.readline()
        target.do("call-library 11 first")
    assert functions(profile)["first"]["entries"] == {"count": 11, "quality": "at_least"}


def test_exec(target, build, profile):
    other = build("puppet.c", "-O1", name="other")
    with attached(target.pid, profile, *FAST):
        target.do("burn 200")
        target.become(other)
        target.do("burn-rare 200")
    found = report(profile)
    assert found["commands"] == ["other", "puppet"]
    modules = {function["name"]: function["module"] for function in found["functions"]
               if function["samples"] > 5}
    assert modules["hot"] == "puppet" and modules["rare"] == "other"


def test_a_main_thread_that_has_exited(target, profile):
    target.do("end-main-thread")
    with attached(target.pid, profile, "--exact") as capture:
        target.do("call 5")
    assert "main thread has exited" in capture.messages
    counted = functions(profile)["counted"]
    assert counted["entries"]["quality"] == "not_counted" and "main thread" in counted["note"]
    with attached(target.pid, profile, *FAST):
        target.do("burn 200")
    assert report(profile)["functions"][0]["name"] == "hot"


def test_text_that_was_moved_to_anonymous_memory(target, profile):
    target.do("move-text")
    with attached(target.pid, profile, "--exact"):
        target.do("call 5")
    counted = functions(profile)["counted"]
    assert counted["entries"]["quality"] == "not_counted" and "copy" in counted["note"]
    with attached(target.pid, profile, *FAST):
        target.do("burn 200")
    assert report(profile)["functions"][0]["name"] == "hot"


def test_text_that_is_moved_with_its_probes_does_no_harm(build, profile):
    result = bpfprof("run", "--hold", "--exact", "-o", profile, "--", build("puppet.c"),
                     input="move-text\ncall 5\n")
    assert result.stdout == "0\n5\n"
    assert functions(profile)["counted"]["entries"]["quality"] == "not_counted"


def test_generated_code_is_named_from_its_perf_map(target, profile):
    try:
        with attached(target.pid, profile, *FAST):
            target.do("generate 200 JS:*spin \x1b[31m")
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink()
    assert report(profile)["functions"][0]["name"].startswith("JS:*spin ")
    assert "\x1b" not in bpfprof("report", profile).stdout


def test_a_target_under_seccomp(target, profile):
    target.do("confine")
    with attached(target.pid, profile, "--exact=edges"):
        target.do("call 40")
    assert functions(profile)["helper"]["entries"] == exact(80)


def test_two_captures_at_once(target, profile, tmp_path):
    with attached(target.pid, profile, "--exact"):
        target.do("call 1")
        with attached(target.pid, tmp_path / "inner", "--exact=edges"):
            with attached(target.pid, tmp_path / "sampled", *FAST):
                target.do("call 20")
        target.do("call 300")
    assert functions(profile)["counted"]["entries"] == exact(321)
    assert functions(tmp_path / "inner")["counted"]["entries"] == exact(20)


def test_sigkill_leaves_the_code_as_it_was(target, profile):
    before = text_of(target.pid)
    with attached(target.pid, profile, "--exact=edges", stop=signal.SIGKILL):
        assert text_of(target.pid) != before
    wait_until(lambda: text_of(target.pid) == before, "the probes to go")
    assert target.do("call 3") == "3" and list(profile.parent.iterdir()) == []


def test_other_processes_of_the_same_file_are_left_alone(target, build, profile):
    with puppet(build("puppet.c")) as bystander:
        before = text_of(bystander.pid)
        with attached(target.pid, profile, "--exact"):
            bystander.do("call 5")
            assert text_of(bystander.pid) == before
    assert functions(profile)["counted"]["entries"] == exact(0)


def test_a_target_in_its_own_namespaces_on_overlayfs(build, tmp_path, profile):
    require_root()
    for name in "lower", "other", "merged":
        (tmp_path / name).mkdir()
    shutil.copy(build("puppet.c"), tmp_path / "lower" / "my server")
    script = (f"cd {tmp_path} && mount -t overlay overlay -o lowerdir=lower:other merged && "
              "exec 'merged/my server'")
    with puppet("unshare", "--mount", "--pid", "--kill-child", "sh", "-c", script) as inside:
        assert inside.pid == 1
        parent = inside.process.pid
        pid = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
        with attached(pid, profile, "--exact"):
            inside.do("call 8")
    counted = functions(profile)["counted"]
    assert (counted["module"], counted["entries"]) == ("my server", exact(8))


def in_pid_namespace(script, **options):
    require_root()
    return run("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "bash", "-ec", script,
               **options)


def test_bpfprof_in_its_own_namespaces(build, profile):
    in_pid_namespace(f"{BPFPROF} run --hold --exact -o {profile} -- {build('puppet.c')}",
                     input="add-worker\nfinish-workers 4\n")
    assert functions(profile)["counted"]["entries"] == exact(4)


def test_a_reused_pid_is_a_stranger(build, profile, tmp_path):
    """A worker keeps the capture alive after the target's pid has gone to another process."""
    in_pid_namespace(f"""
        cd {tmp_path}; mkfifo commands; exec 3<>commands
        sh -c 'read line <&3; (read line <&3) & exit' & target=$!
        {BPFPROF} attach $target --overhead 20% -o {profile} 2>messages & capture=$!
        until grep -q capturing messages; do sleep 0.05; done
        echo >&3; wait $target
        echo 'burn 200' | {build('with_pid.c')} $target {build('puppet.c')}
        echo >&3; wait $capture""")
    assert report(profile)["commands"] == ["sh"] and "hot" not in functions(profile)


def test_a_library_that_another_process_may_have_run_unseen_is_not_exact(build, profile):
    library = plugin(build, "first")
    linked = build("puppet.c", "-Wl,--no-as-needed", library, name="linked")
    session = f"printf 'load 0 {library}\\ncall-library 11 first\\n' |"
    command = "sh", "-c", f"{session} {linked}; {session} {build('puppet.c')}; true"
    bpfprof("run", "--exact", "--module", "libfirst*", "-o", profile, "--", *command)
    assert functions(profile)["first"]["entries"]["quality"] == "at_least"
    bpfprof("run", "--exact", "--hold", "--module", "libfirst*", "-o", profile, "--", *command)
    assert functions(profile)["first"]["entries"] == exact(22)


def test_a_capture_ends_although_the_notice_of_the_exit_was_lost(target, profile):
    with attached(target.pid, profile, stop=None) as capture:
        capture.send_signal(signal.SIGSTOP)
        target.do("fork-often 13000")
        target.send("exit 0")
        target.process.wait()
        capture.send_signal(signal.SIGCONT)
    assert report(profile)["losses"]["missed_processes"] > 0
