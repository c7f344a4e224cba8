"""
Every route from a profile to a faster program, side by side, on SQLite built from source.

One build and one default capture serve all routes but CSSPGO. That one needs pseudo probes, which
rule out a profile by source line, and stacks, so it has a build and a capture of its own. BOLT
after sample PGO is timed both with the first capture and with one of the new build.

Builds are cached by the bytes of what was exported. With BENCH_KEEP_CAPTURES=1, the captures are
kept when bpfprof changes, so that exporters can be compared and the timing can be repeated alone.
"""

import shutil
import time
from pathlib import Path
from typing import Union

from bench.accounting import cpu_seconds
from bench.cache import cached
from bench.captures import SECONDS, attached, bpfprof_command, wait_until_capturing
from bench.estimate import mean
from bench.measure import BPFPROF, ROOT, is_set, progress, run, running, scratch, sized
from bench.rewriting import BOLT, gains, rounds_for
from bench.table import Figure, show
from bench.workloads import INPUTS, PROGRAMS, Workload, versions

CLANG = "clang-22"
# None of these changes an instruction, so the profiled build is also the one to beat.
LINES = ("-gline-tables-only", "-fdebug-info-for-profiling")
BLOCK_MAP = "-fbasic-block-address-map"
PROBES = ("-g", "-fpseudo-probe-for-profiling", "-funique-internal-linkage-names")
READINGS = sized(24, 4)
READING_SECONDS = 0.5


def sources() -> Path:
    """A folder with the amalgamation, made from Debian's source package."""
    def make(directory: Path) -> None:
        package = run(ROOT / "scripts/dist/source", "--fetch", "libsqlite3-dev").stdout.strip()
        run("env", "-C", directory, "sh", f"{package}/configure", "--disable-tcl")
        run("make", "-C", directory, "sqlite3.c")

    return cached("sqlite-source", [versions("libsqlite3-dev")], make)


def compiled(name: str, *flags: str, profile: Union[str, Path] = "") -> Path:
    """A folder of objects. A flag that ends in "=" gets the profile's path."""
    files = [sources() / "sqlite3.c", PROGRAMS / "sqlite_driver.c"]
    words = [f"{flag}{profile}" if flag.endswith("=") else flag for flag in flags]
    return cached(f"routes-{name}-objects", [versions(CLANG), *files, *flags, profile],
                  lambda directory: run("env", "-C", directory, CLANG, "-O2", "-ffunction-sections",
                                        f"-I{sources()}", *words, "-c", *files))


def linked(name: str, objects: Path, order: Union[str, Path] = "") -> Path:
    ordering = [f"-Wl,--symbol-ordering-file={order},--no-warn-symbol-ordering"] if order else []
    return cached(f"routes-{name}", [str(objects), order], lambda directory: run(
        CLANG, "-fuse-ld=lld", "-Wl,--emit-relocs,--build-id", *ordering,
        *sorted(objects.glob("*.o")), "-lm", "-o", directory / "sqlite")) / "sqlite"


def workload_of(binary: Path) -> Workload:
    return Workload("sqlite", binary, INPUTS / "sqlite_training.sql", INPUTS / "sqlite_test.sql")


def captured(name: str, binary: Path, *options: str) -> Path:
    """It lasts for a given CPU time, so that a busy machine gives as many samples."""
    workload = workload_of(binary)

    def make(directory: Path) -> None:
        with running(workload.train()) as target, attached(
                [*bpfprof_command(target.pid, directory / "profile"), *options]) as capture:
            wait_until_capturing(capture)
            end = cpu_seconds(target.pid) + SECONDS
            while capture.poll() is None and cpu_seconds(target.pid) < end:
                time.sleep(0.5)

    build: Union[str, Path] = "kept" if is_set("BENCH_KEEP_CAPTURES") else BPFPROF
    return cached(f"routes-{name}-capture",
                  [build, str(binary), workload.training_input, str(SECONDS), *options],
                  make) / "profile"


def plain_objects() -> Path:
    return compiled("plain", *LINES, BLOCK_MAP)


def plain_build() -> Path:
    return linked("plain", plain_objects())


def probed_build() -> Path:
    return linked("probes", compiled("probes", *PROBES))


def exported(profile: Path, format_name: str, folder: Path) -> Path:
    run(BPFPROF, "export", profile, "--format", format_name, "-o", folder / format_name)
    return folder / format_name


def by_link_order(profile: Path, folder: Path) -> Path:
    return linked("link-order", plain_objects(), exported(profile, "link-order", folder))


def by_samples(profile: Path, folder: Path) -> Path:
    return linked("samples", compiled("samples", *LINES, "-fprofile-sample-use=",
                                      profile=exported(profile, "llvm-sample", folder)))


def by_contexts(folder: Path) -> Path:
    profile = captured("probes", probed_build(), "--contexts")
    return linked("csspgo", compiled("csspgo", *PROBES, "-fprofile-sample-use=",
                                     profile=exported(profile, "csspgo", folder)))


def by_propeller(profile: Path, folder: Path) -> Path:
    files = exported(profile, "propeller", folder)
    objects = compiled("propeller", *LINES, "-fbasic-block-sections=list=",
                       profile=files / "cc_profile.txt")
    return linked("propeller", objects, files / "ld_profile.txt")


def by_bolt(profile: Path, output: Path, *options: Union[str, Path]) -> Path:
    run(BPFPROF, "optimize", profile, "--bolt", shutil.which(BOLT) or BOLT, *options, "-o", output,
        "--", "-update-debug-sections=0")
    return output


def build_all(folder: Path) -> dict[str, Path]:
    profile = captured("plain", plain_build())
    sampled = by_samples(profile, folder)
    return {"link order": by_link_order(profile, folder),
            "sample PGO": sampled,
            "CSSPGO": by_contexts(folder),
            "Propeller": by_propeller(profile, folder),
            "BOLT": by_bolt(profile, folder / "bolt"),
            "sample PGO, then BOLT": by_bolt(profile, folder / "both", "--for", sampled),
            "the same, captured again": by_bolt(captured("samples", sampled), folder / "again")}


def compare(binaries: dict[str, Path]) -> list[Figure]:
    """Each reading starts new processes, so that the errors include the luck of placement."""
    workload = workload_of(plain_build())
    rounds = min(rounds_for(READING_SECONDS, workload, path) for path in binaries.values())
    readings = []
    for _ in range(READINGS):
        readings.append(gains(workload, binaries, rounds))
        progress(" ".join(f"{found:+.1%}" for found in readings[-1].values()))
    gain = {name: mean([reading[name] for reading in readings]) for name in binaries}
    return [*(Figure(f"faster by, with {name}", found.value, "%", at_least=0, error=found.error)
              for name, found in gain.items()),
            Figure("Propeller beside BOLT", gain["Propeller"].value, "%", gain["BOLT"].value,
                   "BOLT", at_least=0.8, error=gain["Propeller"].error)]


def main() -> None:
    with scratch() as folder:
        show(f"SQLite: {SECONDS} s of one input, then each route, timed on another",
             compare(build_all(folder)))
