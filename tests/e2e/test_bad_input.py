"""Each mistake gets one clear line, a status, and no damage."""

import os
import shutil
from pathlib import Path

import pytest

from harness import BPFPROF, bpfprof, refusal, require, require_root, run, started

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


@pytest.fixture
def precious(profile):
    profile.write_text("keep me")
    yield profile
    assert profile.read_text() == "keep me"
    assert list(profile.parent.glob("*bpfprof*")) == [profile]


def test_a_flag_of_another_format_is_explained():
    assert "bolt has no --hashes; leave it out, or choose one that has: bolt-yaml" in refusal(
        "export", "any", "--format", "bolt", "--hashes", "-o", "-", status=2)
    assert "after --format: bolt-yaml" in refusal("export", "any", "--hashes", status=2)


def test_no_such_process(precious):
    pid = int(Path("/proc/sys/kernel/pid_max").read_text()) + 1
    assert f"there is no process {pid}" in refusal("attach", pid, "-o", precious)


def test_a_kernel_thread(precious):
    require(Path("/proc/2/comm").exists() and Path("/proc/2/comm").read_text() == "kthreadd\n",
            "the machine's own pid namespace")
    assert "kernel thread" in refusal("attach", 2, "-o", precious)


def test_a_thread(target, precious):
    target.do("spin 1 600000")
    [thread] = {int(name) for name in os.listdir(f"/proc/{target.pid}/task")} - {target.pid}
    assert f"thread of process {target.pid}" in refusal("attach", thread, "-o", precious)


def test_a_32_bit_program(build, precious):
    program = build("wait.c", "-m32")
    with started(program) as process:
        process.stdout.readline()
        assert "32-bit" in refusal("attach", process.pid, "-o", precious)
    assert "32-bit" in refusal("run", "-o", precious, "--", program)


def test_no_privileges(target, build):
    require_root()
    with open(BPFPROF) as ours, open(build("wait.c")) as theirs:
        options = {"pass_fds": [ours.fileno(), theirs.fileno()], "status": 1, "cwd": "/"}
        program = (*NOBODY, f"/proc/self/fd/{ours.fileno()}")
        for command in ("attach", target.pid), ("run", "--", f"/proc/self/fd/{theirs.fileno()}"):
            [line] = run(*program, command[0], "-o", "/dev/null", *command[1:],
                         **options).stderr.splitlines()
            assert "sudo" in line
        assert "sudo" in run(*program, "doctor", **options).stdout


@pytest.mark.parametrize("path", ["/nowhere/x.bpfprof", "/proc/x.bpfprof", "/tmp"])
def test_an_unwritable_output_is_found_first(target, tmp_path, path):
    assert path in refusal("attach", target.pid, "-o", path)
    assert path in refusal("run", "-o", path, "--", "touch", tmp_path / "ran")
    assert not (tmp_path / "ran").exists()


def test_a_program_or_a_profile_is_only_replaced_by_its_own_kind(profiled, tmp_path):
    originals = profiled("edges", "calls.c", "-Wl,-q")
    program, profile = (shutil.copy(path, tmp_path) for path in originals)
    for path, commands in {
        program: [["export", profile, "--format", "bolt"], ["merge", profile], ["run", program]],
        profile: [["export", profile, "--format", "bolt"], ["optimize", profile]],
    }.items():
        for name, *arguments in commands:
            assert "would be lost" in refusal(name, "-o", path, *arguments)
    assert [Path(path).read_bytes() for path in (program, profile)] == [
        path.read_bytes() for path in originals]


@pytest.mark.parametrize("flag", ["--only", "--module"])
def test_a_capture_of_nothing_replaces_nothing(build, precious, flag):
    result = bpfprof("run", "--exact", flag, "typo", "-o", precious, build("calls.c"), status=1)
    assert "was not written" in result.stderr


def test_calls_added_to_edges_are_not_exported(profiled):
    both = [profiled(kind, "calls.c", "-Wl,-q")[1] for kind in ("calls", "edges")]
    assert "leave out the --exact ones" in refusal("export", *both, "--format", "bolt", "-o", "-")
    assert "Not fit to optimize" in bpfprof("report", *both).stdout
    assert bpfprof("export", both[1], both[1], "--format", "bolt", "-o", "-").stdout


def test_a_command_that_does_not_exist(precious):
    assert "No such file" in refusal("run", "-o", precious, "--", "/no/such/program")


@pytest.mark.parametrize("arguments, named", [
    (["--frobnicate"], "--frobnicate"), (["-d", "30"], "30"), (["-d", "-1s"], "-1s"),
    (["-d", "soon"], "soon"), (["-d", "9999d"], "-d"), (["--overhead", "50%"], "20%"),
    (["--overhead", "150%"], "20%"),
    (["--overhead", "much"], "much"), (["--exact=all"], "--exact=edges"),
    (["--exact", "--no-probes"], "--no-probes"), (["--exact", "--overhead", "2%"], "--overhead"),
    (["again"], "not a pid")])
def test_wrong_options(target, precious, arguments, named):
    assert named in refusal("attach", target.pid, "-o", precious, *arguments, status=2)


@pytest.mark.parametrize("pid", ["nginx", "0", "12 13", "99999999999"])
def test_not_a_pid(precious, pid):
    assert "not a pid" in refusal("attach", pid, "-o", precious, status=2)


@pytest.mark.parametrize("mode", [[], ["--exact"]])
def test_only_matches_nothing(target, precious, mode):
    assert "--only matches no" in refusal("attach", target.pid, "-o", precious, "--only", "x",
                                          *mode)


@pytest.mark.format
def test_a_binary_of_another_build(build, tmp_path, precious):
    program = shutil.copy(build("calls.c"), tmp_path / "program")
    bpfprof("run", "--exact=edges", "-o", tmp_path / "taken", "--", program)
    export = ("export", tmp_path / "taken", "--format", "bolt", "-o", precious)
    assert "build id" in refusal(*export, "--binary", build("calls.c", "-O0"))
    assert "not an ELF" in refusal(*export, "--binary", __file__)
    shutil.copy(build("calls.c", "-O0"), program)
    assert "build id" in refusal(*export)
    os.unlink(program)
    assert "--binary" in refusal(*export)
