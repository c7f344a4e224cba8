"""How fast the exports are beside LLVM's own converters, and what a sample profile gains."""

import re
from pathlib import Path

from bench.cache import cached
from bench.captures import by_bpfprof
from bench.measure import BPFPROF, Run, run, scratch, side_by_side, sized
from bench.rewriting import BOLT
from bench.table import Figure, show
from bench.workloads import INPUTS, PROGRAMS, llvm, versions

LINES = ("-gline-tables-only", "-fdebug-info-for-profiling")
CODECS = PROGRAMS / "codecs.c"
TRAINING_ROUNDS = sized(300, 30)


def export(profile: Path, name: str, output: Path, *options: str) -> Run:
    return run(BPFPROF, "export", profile, "--format", name, "-o", output, *options)


def block_counts(path: Path, binary: Path) -> dict[str, int]:
    """By the address of each function, since BOLT may know it by another of its names."""
    addresses: dict[str, list[str]] = {}
    for line in run("nm", "-n", "--defined-only", binary).stdout.splitlines():
        addresses.setdefault(line.split()[2], []).append(line.split()[0])
    counts = {}
    for name, count in re.findall(r"- name: +[\"']?([^\"'\s(]+).*\n(?:.*\n)*? +nblocks: +(\d+)",
                                  path.read_text()):
        symbol, _, number = name.partition("/")
        if symbol in addresses:
            counts[addresses[symbol][int(number or 1) - 1]] = int(count)
    return counts


def bolt_figures(folder: Path) -> list[Figure]:
    workload = llvm()
    profile = by_bpfprof(workload).profile
    ours = export(profile, "bolt", folder / "fdata", "--no-infer")
    inferring = export(profile, "bolt", folder / "inferred")
    export(profile, "bolt-pa", folder / "pa", "--no-infer")
    theirs = run(BOLT, workload.binary, "-aggregate-only", "-pa", "-p", folder / "pa",
                 "-o", folder / "theirs")

    export(profile, "bolt-yaml", folder / "yaml", "--no-infer")
    export(profile, "bolt-yaml", folder / "hashed", "--no-infer", "--hashes")
    # This fails unless every edge and call that we give fits BOLT's blocks.
    run(BOLT, workload.binary, "-data", folder / "yaml", "-profile-ignore-hash",
        "-stale-threshold=0", "-o", "/dev/null")
    own_blocks, bolts_blocks = (block_counts(folder / name, workload.binary)
                                for name in ("yaml", "hashed"))
    same = sum(own_blocks.get(address) == count for address, count in bolts_blocks.items())
    return [Figure("LLVM to fdata, the same data", ours.wall_seconds, "s", theirs.wall_seconds,
                   "perf2bolt", at_most=0.2),
            Figure("LLVM to fdata, with unsampled code inferred", inferring.wall_seconds, "s",
                   theirs.wall_seconds, "perf2bolt"),
            Figure(f"functions of {len(bolts_blocks):,} whose blocks are BOLT's",
                   same / len(bolts_blocks), "%", at_least=0.999),
            Figure("functions sent with other blocks, not left out",
                   sum(address in own_blocks for address in bolts_blocks) - same, at_most=0)]


def sample_figures(folder: Path) -> list[Figure]:
    """Debian's CPython is the largest program at hand that comes with debug info."""
    binary, profile = "/usr/bin/python3.11d", folder / "python.bpfprof"
    run(BPFPROF, "run", "--overhead", "20%", "-o", profile, "--", binary,
        INPUTS / "cpython_training.py", 1)
    ours = export(profile, "llvm-sample", folder / "ours")
    export(profile, "llvm-unsymbolized", folder / "unsymbolized")
    theirs = run("llvm-profgen-22", f"--binary={binary}", "--use-offset=0", "--format=text",
                 f"--unsymbolized-profile={folder / 'unsymbolized'}",
                 f"--output={folder / 'theirs'}")
    return [Figure("CPython to llvm-sample", ours.wall_seconds, "s", theirs.wall_seconds,
                   "llvm-profgen", at_most=1),
            Figure("its peak memory", ours.peak_bytes / 1e6, "MB", theirs.peak_bytes / 1e6,
                   "llvm-profgen", at_most=1)]


def compile_codecs(output: Path, *flags: str) -> Path:
    run("clang-22", "-O2", *LINES, *flags, CODECS, "-lm", "-o", output)
    return output


def instrumented_codecs() -> Path:
    def make(directory: Path) -> None:
        compile_codecs(directory / "plain")
        flag = f"-fprofile-instr-generate={directory}/raw"
        run(compile_codecs(directory / "counting", flag), 1, 3)
        run("llvm-profdata-22", "merge", directory / "raw", "-o", directory / "counts")
        compile_codecs(directory / "optimized", f"-fprofile-instr-use={directory}/counts")

    return cached("codecs", [CODECS, versions("clang-22", "libstb-dev")], make)


def clang_figures(folder: Path) -> list[Figure]:
    peers, profile = instrumented_codecs(), folder / "codecs.bpfprof"
    run(BPFPROF, "run", "--overhead", "10%", "-o", profile,
        "--", peers / "plain", 1, TRAINING_ROUNDS)
    export(profile, "llvm-sample", folder / "samples")
    binaries = {"none": peers / "plain", "instrumented": peers / "optimized",
                "sampled": compile_codecs(folder / "codecs",
                                          f"-fprofile-sample-use={folder}/samples")}
    seconds = side_by_side({name: [binary, 2, TRAINING_ROUNDS // 2]
                            for name, binary in binaries.items()})
    return [Figure("stb's codecs, faster by -fprofile-sample-use",
                   seconds["none"] / seconds["sampled"] - 1, "%",
                   seconds["none"] / seconds["instrumented"] - 1, "-fprofile-instr-use")]


def main() -> None:
    with scratch() as folder:
        show("Exports", [*bolt_figures(folder), *sample_figures(folder), *clang_figures(folder)])
