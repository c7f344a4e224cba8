"""Debian's cloud kernels, unpacked into BPFPROF_CACHE. They are never installed."""

import lzma
import re
import subprocess
from pathlib import Path

from bench.cache import cached
from vm import arm64

METAPACKAGES = {"6.1": "linux-image-cloud", "6.12": "linux-image-6.12-cloud"}
KERNELS = list(METAPACKAGES)


def apt(architecture: str, *command: str) -> list[str]:
    return arm64.apt(*command) if architecture == "arm64" else list(command)


def current_package(version: str, architecture: str) -> str:
    metapackage = f"{METAPACKAGES[version]}-{architecture}"
    depends = subprocess.run(apt(architecture, "apt-cache", "depends", metapackage),
                             capture_output=True, text=True).stdout
    match = re.search(rf"linux-image-{re.escape(version)}\.\S+", depends)
    if not match:
        raise LookupError(f"Debian 12's package lists, with {metapackage}")
    return match[0]


def download(package: str, architecture: str, directory: Path) -> Path:
    subprocess.run(apt(architecture, "apt-get", "download", "-qq", "-oAPT::Sandbox::User=root",
                       package), cwd=directory, check=True)
    (archive,) = directory.glob("*.deb")
    return archive


def kernel_image(version: str, architecture: str = "amd64") -> Path:
    package = current_package(version, architecture)

    def fetch(directory: Path) -> None:
        archive = download(package, architecture, directory)
        # The image comes before the modules, so tar stops early and cuts dpkg-deb off.
        with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as contents:
            subprocess.run(["tar", "-x", "--occurrence", "--transform=s/.*/vmlinuz/",
                            "./boot/" + package.replace("linux-image", "vmlinuz")],
                           stdin=contents.stdout, cwd=directory, check=True)
        archive.unlink()

    return cached(f"linux-{version}", [package], fetch) / "vmlinuz"


def kernel_module(version: str, name: str) -> Path:
    """A file for insmod."""
    package = current_package(version, "amd64")

    def fetch(directory: Path) -> None:
        archive = download(package, "amd64", directory)
        with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as contents:
            packed = subprocess.check_output(
                ["tar", "-xO", "--occurrence", "--wildcards", f"*/{name}.ko.xz"],
                stdin=contents.stdout)
        (directory / f"{name}.ko").write_bytes(lzma.decompress(packed))
        archive.unlink()

    return cached(f"linux-{version}-{name}", [package], fetch) / f"{name}.ko"
