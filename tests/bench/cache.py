"""Things that are slow to build, kept in BPFPROF_CACHE and shared by concurrent runs."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Union

from bench.measure import progress

CACHE = Path(os.environ.get("BPFPROF_CACHE", Path.home() / ".cache" / "bpfprof"))


def cached(name: str, sources: Iterable[Union[str, Path]], make: Callable[[Path], object]) -> Path:
    """A directory that `make` filled. It is made anew when a source, text or file, changes."""
    key = hashlib.sha256()
    for source in sources:
        content = source.read_bytes() if isinstance(source, Path) else source.encode()
        key.update(hashlib.sha256(content).digest())
    directory = CACHE / f"{name}-{key.hexdigest()[:12]}"
    finished = directory / ".finished"

    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            progress(f"making {directory}")
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            make(directory)
            finished.touch()
    return directory


def conda(package: str) -> Path:
    """The prefix of a conda-forge package, such as "nodejs=22", installed with micromamba."""
    def install(directory: Path) -> None:
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--override-channels",
                        "--channel", "conda-forge", "--prefix", directory / "prefix", package],
                       check=True, stdout=subprocess.DEVNULL)

    return cached(package.replace("=", "-"), [package], install) / "prefix"


def npm(package: str, node: Path) -> Path:
    """The folder of an npm package such as "name@1.0", installed by the npm beside this node."""
    def install(directory: Path) -> None:
        subprocess.run([node, node.with_name("npm"), "install", "--silent", "--ignore-scripts",
                        "--no-audit", "--prefix", directory, package], check=True)

    name = package.rpartition("@")[0]
    return cached(Path(name).name, [package], install) / "node_modules" / name


def debian_package(name: str) -> Path:
    """The files of a package whose installation would start a server."""
    def unpack(directory: Path) -> None:
        subprocess.run(["apt-get", "download", "-qq", "-oAPT::Sandbox::User=root", name],
                       cwd=directory, check=True)
        (archive,) = directory.glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", archive, directory], check=True)
        archive.unlink()

    return cached(name, [name], unpack)
