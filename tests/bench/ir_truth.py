"""
The judge of contextual profiles. It runs a program's IR map with the instrumentation made real, to
learn the true counters, and asks clang for the branch weights that a profile gives.
"""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

from bench.measure import run

RUNTIME = Path(__file__).parents[1] / "programs" / "ir_counts.c"
FUNCTION = re.compile(r'^define [^@\n]*(@"[^"]*"|@[^(]*)\(.*\n(?:.*\n)*?}\n', re.MULTILINE)
INTRINSIC = re.compile(r"@llvm\.instrprof\.([a-z.]+)\(ptr [^,]*, i64 -?\d+, i32 (\d+), ([^)]*)\)")

Entry = dict[str, Any]
Weights = dict[tuple[str, int], list[int]]


def from_yaml(profile: object, path: Path) -> Path:
    path.with_suffix(".yaml").write_text(json.dumps(profile))
    run("llvm-ctxprof-util-22", "fromYAML", "--input", path.with_suffix(".yaml"), "--output", path)
    return path


def metadata(ir: str) -> dict[str, str]:
    return dict(re.findall(r"^(!\d+) = !\{(.*)\}$", ir, re.MULTILINE))


def guids(ir: str) -> dict[str, int]:
    nodes = metadata(ir)
    return {name: int(nodes[node].split()[1]) % 2**64 for name, node in
            re.findall(r"^define [^@\n]*@([^(]*)\(.* !guid (!\d+)", ir, re.MULTILINE)}


def make_real(ir: str) -> str:
    known = guids(ir)

    def call(found: re.Match[str]) -> str:
        step = ", i64 1" * (found[1] == "increment")
        return f"@ir_{found[1].removesuffix('.step')}(ptr %ir.context, {found[3]}{step})"

    def function(found: re.Match[str]) -> str:
        header, body = found[0].split("\n", 1)
        sizes = [size for kind, size, _ in INTRINSIC.findall(body) if kind == "increment"]
        if not sizes:
            return found[0]
        return (f"{header}\n  %ir.context = call ptr @ir_enter(ptr {found[1]}, "
                f"i64 {known[found[1][1:]]}, i32 {sizes[0]})\n{INTRINSIC.sub(call, body)}")

    return FUNCTION.sub(function, re.sub(r"^\^.*\n", "", ir, flags=re.MULTILINE)) + """
        declare ptr @ir_enter(ptr, i64, i32)
        declare void @ir_increment(ptr, i32, i64)
        declare void @ir_callsite(ptr, i32, ptr)"""


@dataclass(frozen=True)
class Project:
    """Sources and flags, and a folder for all that is made of them."""

    folder: Path
    sources: Sequence[Path]
    flags: Sequence[str] = ("-O2", "-g")

    @property
    def compiler(self) -> str:
        return "clang++-22" if self.sources[0].suffix == ".cpp" else "clang-22"

    def compile(self, profile: Path, output: Path) -> list[str]:
        """The IR of each source, as it is when the profile has been applied."""
        output.mkdir(exist_ok=True)
        paths = [output / f"{source.stem}.ll" for source in self.sources]
        for source, path in zip(self.sources, paths):
            run(self.compiler, *self.flags, "-flto=thin", "-mllvm", f"-use-ctx-profile={profile}",
                "-S", "-emit-llvm", source, "-o", path)
        return [path.read_text() for path in paths]

    def make_map(self) -> Path:
        self.compile(from_yaml({}, self.folder / "empty.ctxprof"), self.folder / "map")
        return self.folder / "map"

    def true_trees(self, *arguments: str) -> list[Entry]:
        """Needs the map. There is a tree for each function that code without counters called."""
        real = []
        for path in sorted((self.folder / "map").glob("*.ll")):
            real.append(self.folder / path.name)
            real[-1].write_text(make_real(path.read_text()))
        program, counts = self.folder / "counting", self.folder / "counts"
        run(self.compiler, "-w", *real, "-xc", RUNTIME, "-lm", "-o", program)
        run("env", f"IR_COUNTS={counts}", program, *arguments)

        entries: list[Entry] = [{"Callsites": [[]]}]
        for line in counts.read_text().splitlines():
            caller, site, guid, *counters = map(int, line.split())
            entries.append({"Guid": guid, "Counters": counters})
            sites = entries[caller].setdefault("Callsites", [])
            sites += [[] for _ in range(site + 1 - len(sites))]
            sites[site] = sorted([*sites[site], entries[-1]], key=itemgetter("Guid"))
        return [{**root, "TotalRootEntryCount": 1} for root in entries[0]["Callsites"][0]]

    def weights(self, profile: Path) -> Weights:
        """Of each branch that ran, by its function and its place among that one's branches."""
        found = {}
        for ir in self.compile(profile, self.folder / "weighted"):
            nodes = metadata(ir)
            for function in FUNCTION.finditer(ir):
                branches = re.findall(r"^(?:  br i1|  \]| +to label).*", function[0], re.MULTILINE)
                for number, branch in enumerate(branches):
                    if node := re.search(r"!prof (!\d+)", branch):
                        found[function[1][1:], number] = [
                            int(weight) % 2**32
                            for weight in re.findall(r"i32 (-?\d+)", nodes[node[1]])]
        return found

    def true_weights(self, trees: list[Entry]) -> Weights:
        return self.weights(from_yaml({"Contexts": trees}, self.folder / "true.ctxprof"))


def agreement(ours: Weights, true: Weights) -> float:
    """The share of all executed branches that our odds send the way that they really went."""
    def overlap(key: tuple[str, int]) -> float:
        given = ours.get(key, [1] * len(true[key]))
        return sum(min(weight, sum(true[key]) * guess / sum(given))
                   for weight, guess in zip(true[key], given))

    return math.fsum(map(overlap, true)) / sum(sum(weights) for weights in true.values())
