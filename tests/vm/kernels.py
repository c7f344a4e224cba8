"""Debian's cloud kernels, unpacked into BPFPROF_CACHE. They are never installed."""

import re
import subprocess
from pathlib import Path

from bench.cache import cached

METAPACKAGES = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64"}
KERNELS = list(METAPACKAGES)


def current_package(version: str) -> str:
    depends = subprocess.run(["apt-cache", "depends", METAPACKAGES[version]], capture_output=True,
                             text=True).stdout
    match = re.search(rf"linux-image-{re.escape(version)}\.\S+", depends)
    if not match:
        raise LookupError(f"Debian 12's package lists, with {METAPACKAGES[version]}")
    return match[0]


def kernel_image(version: str) -> Path:
    package = current_package(version)

    def fetch(directory: Path) -> None:
        subprocess.run(["apt-get", "download", "-qq", "-oAPT::Sandbox::User=root", package],
                       cwd=directory, check=True)
        (archive,) = directory.glob("*.deb")
        # The image comes before the modules, so tar stops early and cuts dpkg-deb off.
        with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as contents:
            subprocess.run(["tar", "-x", "--occurrence", "--transform=s/.*/vmlinuz/",
                            "./boot/" + package.replace("linux-image", "vmlinuz")],
                           stdin=contents.stdout, cwd=directory, check=True)
        archive.unlink()

    return cached(f"linux-{version}", [package], fetch) / "vmlinuz"
