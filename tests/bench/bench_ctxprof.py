"""How near clang's weights from a contextual profile come to those from the IR's own counters."""

from pathlib import Path

from bench.ir_truth import Project, agreement
from bench.measure import BPFPROF, run, scratch, sized
from bench.table import Figure, show
from bench.workloads import PROGRAMS

FLAGS = ("-O2", "-g", "-fdebug-info-for-profiling")
EXACT = ("--exact=edges",)


def figures(folder: Path, name: str, source: str, arguments: list[str],
            captures: dict[tuple[str, ...], list[str]]) -> list[Figure]:
    """`captures` has the program's arguments for each set of options."""
    project = Project(folder, [PROGRAMS / source], FLAGS)
    binary, profile = folder / "app", folder / "app.bpfprof"
    ir_map = project.make_map()
    true = project.true_weights(project.true_trees(*arguments))
    run(project.compiler, *FLAGS, *project.sources, "-lm", "-o", binary)

    found = []
    for options, words in captures.items():
        run(BPFPROF, "run", "--contexts", *options, "-o", profile, "--", binary, *words)
        run(BPFPROF, "export", profile, "--format", "ctxprof", "--ir-map", ir_map,
            "-o", folder / "ours")
        ours, title = project.weights(folder / "ours"), f"{name}, {' '.join(options)}"
        found.append(Figure(f"{title}: executed branches sent the true way", agreement(ours, true),
                            "%", agreement({}, true), "even odds"))
        if options == EXACT:
            found.append(Figure(f"{title}: branches of {len(true)} with the very same weights",
                                sum(ours.get(key) == true[key] for key in true) / len(true), "%"))
    return found


def main() -> None:
    once, often = ["1", "1"], ["1", sized("300", "30")]
    with scratch() as codecs, scratch() as documents:
        show("Contextual profiles", [
            *figures(codecs, "stb's codecs", "codecs.c", once,
                     {EXACT: once, ("--exact",): once, ("--overhead", "10%"): often}),
            *figures(documents, "nlohmann's JSON", "documents.cpp", [], {EXACT: []})])
