"""
Three real programs, linked with relocations so that BOLT can rewrite them. Each has an input to
profile and a quite different one to time, repeats it for a number of rounds, and prints a checksum
after each round.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from bench.cache import cached, conda
from bench.measure import Command, chosen, run

PROGRAMS = Path(__file__).parent / "programs"
INPUTS = Path(__file__).parent / "inputs"
PYTHON_CONFIG = Path("/usr/lib/python3.11/config-3.11-x86_64-linux-gnu")
STRIPPER = "@swc/wasm-typescript@1.16.2"  # For tests/programs/wasm/strip.js.
UNTIL_KILLED = 0


@dataclass(frozen=True)
class Workload:
    name: str
    binary: Path
    training_input: Path
    test_input: Path

    def train(self, rounds: int = UNTIL_KILLED, binary: Optional[Path] = None) -> Command:
        return [binary or self.binary, self.training_input, rounds]

    def test(self, rounds: int = UNTIL_KILLED, binary: Optional[Path] = None) -> Command:
        return [binary or self.binary, self.test_input, rounds]


def versions(*packages: str) -> str:
    return run("dpkg-query", "--show", *packages).stdout


def link(name: str, package: str, compiler: str, source: Path, *flags: str) -> Path:
    def make(directory: Path) -> None:
        run(compiler, "-O2", source, *flags, "-Wl,-q", "-o", directory / name)

    return cached(name, [versions(package), compiler, source, *flags], make) / name


def compiled(source: Path) -> Path:
    """A program of one C file."""
    return cached(source.stem, [source], lambda directory: run(
        "gcc", "-O2", "-pthread", source, "-o", directory / source.stem)) / source.stem


def go_program() -> Path:
    """It answers HTTP requests with JSON, in memory, until it is killed."""
    source = PROGRAMS / "catalog.go"
    return cached("catalog", [versions("golang-go"), source], lambda directory: run(
        "env", f"GOCACHE={directory / 'cache'}", "go", "build", "-o", directory / "catalog",
        source)) / "catalog"


def rust_program() -> Path:
    """It parses commands and keeps accounts, until it is killed."""
    source = PROGRAMS / "ledger.rs"
    return cached("ledger", [versions("rustc"), source], lambda directory: run(
        "/usr/bin/rustc", "-O", "--edition=2021", "-o", directory / "ledger", source)) / "ledger"


def bitcode(source: Path, clang: str = "clang-22") -> Path:
    """What clang's front end hands to the optimizer at -O2."""
    def make(directory: Path) -> None:
        run(clang, "-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", source,
            "-o", directory / "input.bc")

    return cached(source.stem, [versions(clang, "libstb-dev"), source], make) / "input.bc"


def llvm() -> Workload:
    """LLVM's -O2 pipeline and x86 back end, trained on C++ templates and tested on C codecs."""
    def config(*arguments: str) -> list[str]:
        return run("llvm-config-22", "--link-static", *arguments).stdout.split()

    binary = link("llvm-driver", "llvm-22-dev", "clang-22", PROGRAMS / "llvm_driver.c",
                  "-I" + config("--includedir")[0], "-fuse-ld=lld", "-Wl,--gc-sections",
                  *config("--ldflags", "--libs", "passes", "bitreader", "x86codegen"),
                  "-lstdc++", "-lm", "-lz", "-lzstd")
    return Workload("llvm", binary, bitcode(INPUTS / "llvm_training.cpp"),
                    bitcode(INPUTS / "llvm_test.c"))


def llvm_release(version: str) -> Workload:
    """The same program, from the libraries of one of conda-forge's releases of LLVM."""
    source = PROGRAMS / "llvm_driver.c"

    def make(directory: Path) -> None:
        prefix = conda(f"llvmdev={version}")
        libraries = run(prefix / "bin" / "llvm-config", "--link-static", "--ldflags", "--libs",
                        "passes", "bitreader", "x86codegen").stdout.split()
        run("clang-22", "-O2", source, f"-I{prefix}/include", "-fuse-ld=lld", *libraries,
            f"-Wl,--gc-sections,-q,--build-id,-rpath,{prefix}/lib", prefix / "lib/libstdc++.so.6",
            "-lm", "-lz", "-lzstd", "-o", directory / "llvm-driver")

    # No LLVM reads the bitcode of a later one.
    return Workload(f"llvm-{version}",
                    cached(f"llvm-driver-{version}", [source], make) / "llvm-driver",
                    bitcode(INPUTS / "llvm_training.cpp", "clang-19"),
                    bitcode(INPUTS / "llvm_test.c", "clang-19"))


def sqlite() -> Workload:
    """SQLite in memory, trained on a shop's transactions and tested on a graph's analysis."""
    binary = link("sqlite-driver", "libsqlite3-dev", "gcc", PROGRAMS / "sqlite_driver.c",
                  "-l:libsqlite3.a", "-lm")
    return Workload("sqlite", binary, INPUTS / "sqlite_training.sql", INPUTS / "sqlite_test.sql")


def cpython() -> Workload:
    """CPython 3.11, trained on text and data formats and tested on searches and simulations."""
    binary = link("cpython", "libpython3.11-dev", "gcc", PYTHON_CONFIG / "python.o", "-no-pie",
                  "-Wl,-E", "-l:libpython3.11.a", "-lexpat", "-lz", "-lm")
    return Workload("cpython", binary, INPUTS / "cpython_training.py", INPUTS / "cpython_test.py")


# Calling one builds it, unless it is in the cache.
WORKLOADS: dict[str, Callable[[], Workload]] = chosen(
    "BENCH_WORKLOADS", {"llvm": llvm, "sqlite": sqlite, "cpython": cpython})
