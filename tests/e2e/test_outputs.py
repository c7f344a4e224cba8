"""What every command that writes a file owes its user."""

import os
import re
import stat
import struct

import pytest

from harness import BPFPROF, DATA, ROOT, bpfprof, refusal, require, require_root, run, tool
from pseudo_terminal import on_terminal
from service import Service

SAMPLE = DATA / "version-1.bpfprof"
NOBODY = 65534


def access_of(path):
    status = path.lstat()
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


def make_private(path, mode=0o600):
    require_root()
    path.write_text("old")
    os.chown(path, NOBODY, NOBODY - 1)
    path.chmod(mode)
    return access_of(path)


@pytest.mark.parametrize("command", [
    "run -o {out} -- true", "merge {profile} -o {out}", "report {profile} --html {out}",
    "diff {profile} {profile} --html {out}",
    "export {profile} --format bolt -o {out}", "optimize {profile} -o {out}"])
def test_a_replaced_file_keeps_its_mode_and_owner(profiled, tmp_path, command):
    _, profile = profiled("edges", "calls.c", "-Wl,-q")
    out = tmp_path / "out"
    before = make_private(out, 0o2750 if "optimize" in command else 0o600)
    bpfprof(*command.format(out=out, profile=profile).split())
    assert out.read_bytes() != b"old" and access_of(out) == before


def test_the_metrics_file_keeps_its_mode_and_owner(tmp_path):
    service = Service(tmp_path)
    service.configure(target="")
    before = make_private(service.metrics_file)
    with service.running():
        assert service.metric("config_ok") == 1 and access_of(service.metrics_file) == before


def test_a_replaced_file_keeps_its_acl(profile):
    make_private(profile)
    # The owner may write, user 12345 and the mask may read, and the group and others may not.
    entries = [(1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(profile, "system.posix_acl_access", acl)
    except OSError:
        require(False, "a file system with ACLs")
    bpfprof("merge", SAMPLE, "-o", profile)
    assert os.getxattr(profile, "system.posix_acl_access") == acl


def test_a_group_that_cannot_be_kept_gets_nothing(profile):
    make_private(profile, 0o660)
    bpfprof_without_chown = [tool("setpriv"), "--bounding-set=-chown", "--clear-groups", BPFPROF]
    run(*bpfprof_without_chown, "merge", SAMPLE, "-o", profile)
    assert access_of(profile)[0] == 0o600


def test_a_link_passes_on_no_power(tmp_path, profile):
    make_private(tmp_path / "other", 0o4770)
    profile.symlink_to("other")
    bpfprof("merge", SAMPLE, "-o", profile)
    assert access_of(profile)[:2] == (0o750, 0) and (tmp_path / "other").read_text() == "old"


@pytest.mark.parametrize("caller, access", [("1234", (0o755, 0)), (str(NOBODY), (0o4777, NOBODY))])
def test_in_a_shared_folder_only_the_caller_stays_the_owner(tmp_path, profile, caller, access):
    tmp_path.chmod(0o1777)
    make_private(profile, 0o4777)
    bpfprof("merge", SAMPLE, "-o", profile, env=os.environ | {"SUDO_UID": caller})
    assert access_of(profile)[:2] == access


def test_only_our_own_link_leads_to_a_pipe(tmp_path, profile):
    require_root()
    os.mkfifo(tmp_path / "pipe")
    profile.symlink_to("pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        bpfprof("export", SAMPLE, "--format", "folded", "-o", profile)
        assert b"hot " in pipe.read()
        os.lchown(profile, NOBODY, NOBODY)
        assert "another user's link" in refusal("merge", SAMPLE, "-o", profile)
        assert not pipe.read()


def test_a_disk_is_not_written_over(profile):
    require_root()
    try:
        os.mknod(profile, stat.S_IFBLK, os.makedev(0, 0))  # No driver has this number.
    except PermissionError:
        require(False, "the right to make a device node")
    assert "is a disk" in refusal("merge", SAMPLE, "-o", profile)


def test_a_program_that_replaces_an_empty_file_can_run(profiled, tmp_path):
    (tmp_path / "out").touch(0o600)
    bpfprof("optimize", profiled("edges", "calls.c", "-Wl,-q")[1], "-o", tmp_path / "out")
    assert access_of(tmp_path / "out")[0] == 0o700


@pytest.fixture(scope="module")
def hostile(build, tmp_path_factory):
    """A profile of all that a capture can hold, whose names and paths have terminal commands."""
    folder = tmp_path_factory.mktemp("hostile")
    program = folder / "app\x1b[2J"
    content = build("weights.c", "-g", "-Wl,-q").read_bytes()
    assert content.count(b"work\0") >= 2
    program.write_bytes(content.replace(b"work\0", b"\x1b\x07\xc2\x9b\0"))
    program.chmod(0o755)
    bpfprof("run", "--exact=edges", "--contexts", "--heap", "--heap-interval", "1",
            "-o", folder / "profile", "--", program)
    return folder / "profile"


def test_no_export_holds_a_command_for_a_terminal(hostile, tmp_path):
    schema = (ROOT / "user" / "formats" / "formats.def").read_text()
    spelled_out = set()
    for name in re.findall(r"^FORMAT\((\w+)\)", schema, re.MULTILINE):
        out = tmp_path / name
        result = bpfprof("export", hostile, "--format", name.replace("_", "-"), "-o", out,
                         status=None)
        assert "no format" not in result.stderr
        files = [path.read_bytes() for path in [out, *out.glob("*")] if path.is_file()]
        for content in *files, result.stdout.encode(), result.stderr.encode():
            assert b"\0" in content or not re.search(b"[\x1b\x07]|\xc2\x9b", content), name
            if re.search(rb"\\(u00|x)1[bB]", content):
                spelled_out.add(name)
    assert {"bolt", "bolt_yaml", "llvm_sample", "folded"} <= spelled_out


def test_a_binary_export_is_kept_off_the_terminal(hostile):
    with on_terminal("export", hostile, "--format", "gcc-afdo", "-o", "-") as terminal:
        assert terminal.finish() == 2 and "is not text" in terminal.text()
