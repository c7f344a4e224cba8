"""Naming targets, finding a program behind its launcher, and what run holds."""

import contextlib
import json
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import (BPFPROF, TIMEOUT, Puppet, attached, bpfprof, exact, functions, open_files,
                     process_status, puppet, refusal, report, require, require_root, run, started,
                     tool, wait_until)

LOADER = "/lib64/ld-linux-x86-64.so.2"
MUSL_LOADER = "/lib/ld-musl-x86_64.so.1"
COUNT = ("--exact", "--only", "counted")
UNTRACED = "0 0 1000\n"


@pytest.fixture
def name():
    """A process name that no other has, and that is too long for the kernel to keep."""
    return f"t{uuid.uuid4().hex[:20]}"


@pytest.fixture
def program(build, tmp_path, name):
    return Path(shutil.copy(build("puppet.c"), tmp_path / name))


@contextlib.contextmanager
def cgroup(name, version=2):
    """A new group that has a group "inner" in it. It is removed with all that it then has."""
    require_root()
    mounts = [line.split() for line in open("/proc/mounts")]
    tops = [folder for _, folder, kind, options, *_ in mounts
            if (kind == "cgroup2" if version == 2 else kind == "cgroup" and "pids" in options)]
    if version == 1 and not tops:
        pytest.skip("needs a machine that mounts version 1 of cgroups")
    require(tops, "cgroup v2")
    folder = Path(tops[0]) / name
    (folder / "inner").mkdir(parents=True)
    try:
        yield folder
    finally:
        for group in sorted(folder.glob("**"), reverse=True):
            wait_until(lambda: not (group / "cgroup.procs").read_text(), "an empty group")
            group.rmdir()


def inside(group, *command):
    return "sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh", *command


def announcement(*arguments, **options):
    result = bpfprof("attach", *arguments, "--no-probes", "-d", "10ms", **options)
    return result.stderr.splitlines()[0]


def calls(profile, function="counted"):
    return functions(profile)[function]["entries"]


def main_modules(profile):
    return [module["name"] for module in report(profile)["modules"] if module["main"]]


def tracer_of(pid):
    return int(process_status(pid, "TracerPid"))


def test_several_pids(program, profile):
    with puppet(program) as first, puppet(program) as second, puppet(program) as other:
        with attached(first.pid, profile, second.pid, first.pid, *COUNT) as capture:
            first.do("call 1"), second.do("call 20"), other.do("call 300")
            first.send("exit 0")
            first.process.wait()
            second.do("call 4000")
    assert f"capturing processes {first.pid}, {second.pid}\n" in capture.messages
    assert calls(profile) == exact(4021)


def test_descendants_of_any_executable(program, profile):
    with puppet("timeout", "60", "sh", "-c", f"{program}; true") as target:
        target.do("add-worker")
        top = target.process.pid
        assert announcement(top, "--no-children", "-o", profile) == f"capturing process {top}"
        with attached(top, profile, *COUNT) as capture:
            target.do("call 1"), target.do("finish-workers 20")
    assert f"capturing process {top} with 3 descendants\n" in capture.messages
    assert calls(profile) == exact(21)


def test_no_children_leaves_out_later_ones_too(target, profile):
    with attached(target.pid, profile, "--no-children", "--overhead", "20%"):
        target.do("add-worker"), target.do("finish-workers -300"), target.do("burn-rare 200")
    found = functions(profile)
    assert found["rare"]["samples"] > 0 and not found.get("hot", {}).get("samples")


def test_a_32_bit_descendant_is_passed_over(build, profile):
    narrow = build("puppet.c", "-m32", name="narrow")
    with puppet("sh", "-c", f"{narrow}; true") as target:
        top = target.process.pid
        assert announcement(top, "-o", profile) == f"capturing process {top}"


def test_names(program, name, profile, tmp_path):
    link = tmp_path / f"l{name}"
    link.symlink_to(program)
    with puppet(link) as target:
        found = f"capturing process {target.pid}"
        for glob in name, f" {name[:12]}* ", link.name, link.name[:15], program:
            assert announcement("--name", glob, "-o", profile) == found
        assert "no process matches" in refusal("attach", "--name", name[:12], "-o", profile)
        target.do(f"rename 0 r{name[:10]}")
        assert announcement("--name", f"r{name[:10]}", "--name", name, cwd=tmp_path) == found
        assert (tmp_path / f"r{name[:10]}-{target.pid}.bpfprof").exists()


@pytest.mark.parametrize("version", [1, 2])
def test_cgroups(program, name, profile, version):
    with cgroup(name, version) as group, puppet(*inside(group, program)) as outer, \
            puppet(*inside(group / "inner", program)) as inner, \
            cgroup(f"{name}2", version) as beside, puppet(*inside(beside, program)):
        both = "capturing processes {}, {}".format(*sorted([outer.pid, inner.pid]))
        for path in group, f"/{name}/", name, f"/sys/fs/cgroup/{name}":
            assert announcement("--cgroup", path, "-o", profile) == both
        assert announcement("--cgroup", f"{name}/in*", "-o", profile) == \
            f"capturing process {inner.pid}"


def test_a_unit_with_a_pid(program, name, profile, target):
    with cgroup(f"{name}.service") as group, puppet(*inside(group / "inner", program)) as server:
        assert announcement("--unit", name, "-o", profile) == f"capturing process {server.pid}"
        with attached(target.pid, profile, "--unit", f"{name}.service", *COUNT):
            server.do("call 1"), target.do("call 20")
    assert sum(function["entries"]["count"] for function in report(profile)["functions"]
               if function["name"] == "counted") == 21


def test_bpfprof_and_its_starters_are_no_match(name, profile):
    with cgroup(name) as group:
        attach = f"timeout 60 {BPFPROF} attach --cgroup {name} -d 10ms -o {profile}; exit $?"
        assert "no process matches" in run(*inside(group, "sh", "-c", attach), status=1).stderr


def test_a_successor_is_picked_up_and_then_the_capture_ends(program, name, profile, tmp_path):
    (tmp_path / "next").mkdir()
    successor = shutil.copy(program, tmp_path / "next")
    with puppet(program) as first, \
            attached(f"--name={name}", profile, "--overhead", "20%", stop=None) as capture:
        first.send("exit 0")
        first.process.wait()
        with puppet(successor) as second:
            wait_until(lambda: successor in open_files(capture.pid), "the capture to find it")
            second.do("burn 300")
    assert report(profile)["functions"][0]["name"] == "hot"


def test_top_takes_the_same_targets(program, name):
    require_root()
    with puppet(program) as target:
        target.do("spin 1 600000")
        with started(BPFPROF, "top", "--name", name, "--json", "--overhead", "20%", "-i", "200ms",
                     stderr=subprocess.PIPE) as top:
            assert top.stderr.readline() == f"capturing process {target.pid}\n"
            wait_until(lambda: [row["name"] for row in json.loads(
                top.stdout.readline())["functions"]][:1] == ["hot"], "the hot function")


@pytest.mark.parametrize("flag, cure", [
    ("--unit", "systemctl status"), ("--cgroup", "/proc/PID/cgroup"), ("--name", "ps -e")])
def test_each_flag_must_match(target, name, profile, flag, cure):
    message = refusal("attach", target.pid, flag, name, "-o", profile)
    assert f"no process matches {flag} {name}" in message and cure in message
    assert not profile.exists()


def test_nothing_is_no_target(profile):
    assert "--unit" in refusal("attach", "-o", profile, status=2)
    assert "is empty" in refusal("attach", "--name", " ", "-o", profile, status=2)


@pytest.mark.parametrize("launcher", [("sh", "-c", '"$0"; true'), ("timeout", "60"), (LOADER,),
                                      ("timeout", "60", LOADER)], ids=" ".join)
def test_the_launched_program_is_the_main_module(program, name, profile, launcher):
    bpfprof("run", *COUNT, "-o", profile, "--", *launcher, program, input="call 7\n")
    assert calls(profile) == exact(7)
    with puppet(*launcher, program) as target:
        with attached(target.process.pid, profile.with_suffix(".attached"), *COUNT):
            target.do("call 9")
        assert announcement("--name", name, cwd=profile.parent) == \
            f"capturing process {target.pid}"
    assert calls(profile.with_suffix(".attached")) == exact(9)
    assert main_modules(profile) == main_modules(profile.with_suffix(".attached")) == [name]


@pytest.mark.parametrize("compiler, loader, flags", [
    ("gcc", LOADER, ()), ("gcc", LOADER, ("-no-pie",)), ("musl-gcc", MUSL_LOADER, ())])
def test_a_default_run_sees_through_the_loader(build, profile, compiler, loader, flags):
    bpfprof("run", "-o", profile, "--", loader, build("traced.c", *flags, compiler=compiler))
    assert main_modules(profile) == ["traced"]


@pytest.mark.parametrize("compiler, flags, options", [
    ("gcc", (), ()), ("gcc", (), ("--contexts",)), ("gcc", (), ("--heap",)),
    ("gcc", ("-static",), ("--heap",)), ("musl-gcc", (), ("--contexts",)),
    ("musl-gcc", ("-Wl,-z,norelro",), ("--contexts",)), ("musl-gcc", ("-static",), ("--heap",))])
def test_a_program_is_let_go_before_it_can_notice(build, profile, compiler, flags, options):
    program = build("traced.c", *flags, compiler=compiler)
    result = bpfprof("run", "--exact", "--only", "work", *options, "-o", profile, "--",
                     "sh", "-c", f"{program}; exec {program}")
    assert result.stdout == 2 * UNTRACED and calls(profile, "work") == exact(2000)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_a_program_is_held_until_its_libraries_have_probes(build, profile, compiler):
    library = build("traced.c", "-shared", "-fPIC", compiler=compiler, name="libtraced.so")
    program = library.with_name("program")
    run(tool(compiler), library, "-o", program)
    result = bpfprof("run", "--exact", "--module", "libtraced*", "-o", profile, "--", program)
    assert result.stdout == UNTRACED
    assert calls(profile, "work") == exact(1000) and calls(profile, "look_early") == exact(1)


def test_programs_that_use_ptrace_work(build, profile):
    bpfprof("run", "--exact", "--only", "work", "-o", profile, "--",
            build("traced.c", "-fsanitize=address"), env={"ASAN_OPTIONS": "detect_leaks=1"})
    # The leak check runs in a child that nothing holds, so this may be a lower bound.
    assert calls(profile, "work")["count"] == 1000
    result = bpfprof("run", "--exact", "-o", profile, "--", "timeout", "60", tool("strace"),
                     build("traced.c"))
    assert "+++ exited with 0 +++" in result.stderr


@pytest.mark.parametrize("options", [(), ("--hold",)])
def test_the_end_of_the_capture_lets_go_of_everything(build, profile, options):
    require_root()
    script = f"echo $$; {build('puppet.c')}; exit 3"
    with started(BPFPROF, "run", *COUNT, *options, "-o", profile, "--", "sh", "-c", script,
                 stderr=subprocess.PIPE) as capture:
        shell = int(capture.stdout.readline())
        target = Puppet(capture)
        target.do("spin 2 1")
        assert tracer_of(shell) == capture.pid
        assert tracer_of(target.pid) == (capture.pid if options else 0)
        capture.send_signal(signal.SIGXCPU)  # It ends the capture, and is not passed on.
        assert any("wrote" in line for line in capture.stderr)
        assert tracer_of(shell) == tracer_of(target.pid) == 0
        assert target.do("call 2") == "2"
        capture.communicate(timeout=TIMEOUT)
    assert capture.returncode == 3
