"""Fails if the includes below a folder form a cycle, between modules or between folders.

A module is X.h with X.c. A source with no header of its own belongs to the header that declares
most of its functions, since that header is what its callers include.
"""

import graphlib
import os
import re
import statistics
import sys
from pathlib import Path

INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
# The formatter starts a line with a name only outside functions.
PUBLIC_FUNCTION = re.compile(r"^(?!static\b|typedef\b)\w[\w *]*?[ *](\w+)\(", re.MULTILINE)

# For each part, the parts that it includes, with one include to show for each.
Graph = dict[str, dict[str, str]]


def modules_of(texts: dict[Path, str]) -> dict[Path, Path]:
    header_of = {
        name: path
        for path, text in texts.items() if path.suffix == ".h"
        for name in PUBLIC_FUNCTION.findall(text)
    }
    modules = {}
    for path, text in texts.items():
        headers = [header_of[name] for name in PUBLIC_FUNCTION.findall(text) if name in header_of]
        stands_alone = path.with_suffix(".h") in texts or not headers
        modules[path] = (path if stands_alone else statistics.mode(headers)).with_suffix("")
    return modules


def graphs_of(root: Path) -> dict[str, Graph]:
    texts = {path.relative_to(root): path.read_text() for path in sorted(root.rglob("*.[ch]"))}
    module_of = modules_of(texts)
    graphs: dict[str, Graph] = {"modules": {}, "folders": {}}

    def add(kind: str, user: Path, used: Path, example: str) -> None:
        if user != used:
            graphs[kind].setdefault(str(user), {}).setdefault(str(used), example)

    for path, text in texts.items():
        for name in INCLUDE.findall(text):
            beside = Path(os.path.normpath(path.parent / name))
            included = beside if beside in texts else Path(name)
            if included in texts:
                example = f"{root / path} includes {name}"
                add("modules", module_of[path], module_of[included], example)
                add("folders", path.parent, included.parent, example)
    return graphs


def take_cycle(graph: Graph) -> list[tuple[str, str]]:
    """Removes a cycle, if there is one, and returns each of its parts with the include after it."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        parts = error.args[1][::-1]
        return [(user, graph[user].pop(used)) for user, used in zip(parts, parts[1:])]
    return []


def main(root: Path) -> int:
    status = 0
    for kind, graph in graphs_of(root).items():
        while cycle := take_cycle(graph):
            names = " -> ".join(part for part, _ in cycle + cycle[:1])
            print(f"include cycle between {kind}: {names}", file=sys.stderr)
            for _, example in cycle:
                print(f"    {example}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
