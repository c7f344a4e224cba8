"""The archive and the package for arm64, as an x86-64 machine builds them."""

import filecmp
import json
import re
import shutil
import sys
import tarfile

import pytest

from guest_captures import FAST
from harness import ARM64_BUILD, BUILD, DATA, ROOT, bpfprof, make, require_root, run, tool
from vm import arm64


@pytest.fixture(scope="module")
def version():
    return bpfprof("--version").stdout.split()[1]


@pytest.fixture(scope="module")
def archive(version):
    make("dist", "ARCH=aarch64")
    return BUILD / f"bpfprof-{version}-aarch64.tar.gz"


@pytest.fixture(scope="module")
def unpacked(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    run("tar", "-xf", archive, "--strip-components=1", "-C", folder)
    return folder


@pytest.mark.short
def test_the_archive_has_the_same_files_and_needs_no_library(archive, unpacked, version):
    def names(path):
        with tarfile.open(path) as opened:
            return [name.partition("/")[2] for name in opened.getnames()]

    make("dist")
    assert names(archive) == names(BUILD / f"bpfprof-{version}-x86_64.tar.gz")
    # Without a system root, the emulator has no loader and no library to offer.
    arguments = "report", DATA / "version-1.bpfprof"
    assert (run("qemu-aarch64", unpacked / "bin/bpfprof", *arguments).stdout ==
            bpfprof(*arguments).stdout)


@pytest.mark.short
def test_all_that_was_linked_has_its_licence(unpacked):
    listed = {"c", "gcc", "gcc_eh", "bpfprof"} | set(
        re.findall(r"^(\w\S*)", (ROOT / "scripts/dist/contents.txt").read_text(), re.M))
    link_map = (ARM64_BUILD / "static/bpfprof.map").read_text()
    linked = set(re.findall(r"/lib([\w.-]+)\.a\(", link_map))
    assert "gnutls" in linked and linked <= listed
    readme = (unpacked / "share/doc/bpfprof/licenses/README").read_text()
    assert run("dpkg-query", f"--admindir={arm64.sysroot()}/var/lib/dpkg", "-W", "-f",
               "${source:Package}=${source:Version}", "libc6-dev").stdout in readme


@pytest.mark.short
def test_the_image_is_the_same_each_time_and_has_both_machines(archive, version, tmp_path):
    require_root()
    make("image")
    image = BUILD / f"bpfprof-{version}-image.tar"
    run("unshare", "--net", sys.executable, ROOT / "scripts/packaging/image.py", version,
        tmp_path / "again", BUILD / f"bpfprof-{version}-x86_64.tar.gz", archive)
    assert (tmp_path / "again").read_bytes() == image.read_bytes()
    for architecture, machine in ("amd64", "X86-64"), ("arm64", "AArch64"):
        # Copying checks every digest.
        run(tool("skopeo"), "--insecure-policy", "--override-arch", architecture, "copy",
            f"oci-archive:{image}", f"dir:{tmp_path / architecture}")
        shown = json.loads(run("skopeo", "inspect", f"dir:{tmp_path / architecture}").stdout)
        assert shown["Architecture"] == architecture
        layer = tmp_path / architecture / shown["Layers"][0].removeprefix("sha256:")
        run("tar", "-xf", layer, "-C", tmp_path, "opt/bpfprof/bin/bpfprof")
        assert machine in run("readelf", "-h", tmp_path / "opt/bpfprof/bin/bpfprof").stdout


def test_the_man_pages_describe_the_arm64_program(unpacked):
    """They are made from the help of the x86-64 one."""
    for page in (unpacked / "share/man/man1").glob("bpfprof-*.1"):
        command = page.stem.removeprefix("bpfprof-")
        assert (arm64.run(unpacked / "bin/bpfprof", command, "--help").stdout ==
                bpfprof(command, "--help").stdout)


def test_the_static_program_captures(guest, unpacked, cross_build):
    guest.put({"/opt/bpfprof": unpacked})
    program = guest.put_program(cross_build("arm64/counter.c"))
    shown = guest.run("PATH=/opt/bpfprof/bin; "
                      f"bpfprof run {FAST} -o profile -- {program} 1500 >&2 && "
                      "bpfprof report profile --sort entries --json").stdout
    assert json.loads(shown)["functions"][0]["name"] == "counted"


def test_a_build_in_another_folder_gives_the_same_archive(archive, tmp_path):
    copy = shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".git", "build"))
    make("-j2", "all", source=copy)
    make("-j2", "dist", "ARCH=aarch64", source=copy)
    assert filecmp.cmp(archive, copy / "build" / archive.name, shallow=False)


def test_the_package_names_its_architecture_and_libraries(version, tmp_path):
    make("deb", "ARCH=aarch64")
    package = BUILD / f"bpfprof_{version}_arm64.deb"
    assert run("dpkg-deb", "--field", package, "Architecture").stdout == "arm64\n"
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ("libbpf1", "libc6", "libcurl", "libzydis"))
    run("dpkg-deb", "--extract", package, tmp_path)
    assert version in arm64.run(tmp_path / "usr/bin/bpfprof", "--version").stdout
    (BUILD / package.name).unlink()


def test_debian_has_every_build_package_for_an_arm_machine():
    packages = (ROOT / "scripts/packages/build.txt").read_text().split()
    plan = run(*arm64.apt("apt-get", "--simulate", "install", *packages)).stdout
    assert "Inst libbpf-dev" in plan
