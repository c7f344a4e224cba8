"""
Builds programs for arm64 on any machine, and runs them under QEMU's user-mode emulator.

    program = arm64.compile_program(directory / "calls", PROGRAMS / "calls.c", "-O2")
    print(arm64.run(program, "10").stdout)
"""

import functools
import os
import subprocess
from pathlib import Path
from typing import Union

from bench.cache import cached

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts" / "cross"
TOOLS = ["clang-22", "ld.lld-22", "qemu-aarch64", "apt-get"]
# The first has neither pointer authentication nor SVE. The second has both, and BTI.
CPUS = {"plain": "neoverse-n1", "pac-sve": "max,pauth-impdef=on"}

Word = Union[str, Path]


@functools.cache
def sysroot() -> Path:
    """It has the build's libraries, SQLite (also usr/bin/sqlite3), libstdc++ and BusyBox."""
    return Path(subprocess.check_output([SCRIPTS / "sysroot"], text=True).strip())


def root_of_release(release: str, *packages: str) -> Path:
    """A system root with packages of another release of Debian, such as "trixie"."""
    return Path(subprocess.check_output([SCRIPTS / "sysroot", *packages], text=True,
                                        env={**os.environ, "DEBIAN_RELEASE": release}).strip())


def apt(*command: str) -> list[str]:
    """Turns a command of apt-get or apt-cache into one for Debian's arm64 packages."""
    return [str(SCRIPTS / "apt"), *command]


def package(name: str) -> Path:
    """The files of one arm64 package, without those that it depends on."""
    def unpack(directory: Path) -> None:
        subprocess.run(apt("apt-get", "download", "-qq", name), cwd=directory, check=True)
        (archive,) = directory.glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", archive, directory], check=True)
        archive.unlink()

    return cached(f"{name}-arm64", [name], unpack)


def bolt_runtime() -> Path:
    """The file for `llvm-bolt-22 -instrument -runtime-instrumentation-lib=FILE`."""
    return package("libbolt-22-dev") / "usr/lib/llvm-22/lib/libbolt_rt_instr.a"


def compiler(cxx: bool = False) -> list[str]:
    return ["clang++-22" if cxx else "clang-22", "--target=aarch64-linux-gnu",
            f"--sysroot={sysroot()}", "-fuse-ld=lld", "-Wno-unused-command-line-argument"]


def compile_program(output: Path, *arguments: Word) -> Path:
    """The arguments are sources and flags. A source named *.cpp selects C++."""
    cxx = any(str(word).endswith(".cpp") for word in arguments)
    subprocess.run([*compiler(cxx), "-pthread", *arguments, "-o", output], check=True)
    return output


def emulator(cpu: str = "plain") -> list[str]:
    """The start of a command: QEMU's own options may follow, and then the program."""
    return ["qemu-aarch64", "-L", str(sysroot()), "-cpu", CPUS[cpu]]


def run(*command: Word, cpu: str = "plain") -> "subprocess.CompletedProcess[str]":
    result = subprocess.run([*emulator(cpu), *command], capture_output=True, text=True)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result
