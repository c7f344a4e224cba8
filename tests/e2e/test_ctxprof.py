"""Contextual profiles and workloads, judged by the IR's own counters, by clang and by ThinLTO."""

import collections
import functools
import hashlib
import json
import re
import shutil

import pytest
import yaml

from bench import ir_truth
from harness import PROGRAMS, attached, bpfprof, puppet, refusal, run, tool

pytestmark = pytest.mark.format

SOURCES = PROGRAMS / "contexts"
C, CXX = ("serve.c", "parts.c"), ("shapes.cpp",)
LANGUAGES = pytest.mark.parametrize("sources", [C, CXX], ids=["C", "C++"])
EDGES, CALLS, SAMPLED = ("--exact=edges",), ("--exact",), ("--overhead", "20%")
THIN = ("-flto=thin", "-fuse-ld=lld")
CALLED_BY_SERVE = {"big", "usual", "unusual", "forward", "rare", "helper"}


def guid(name):
    source, _, static = name.rpartition(";")
    identifier = f"{SOURCES / source};{static}" if source.endswith(".c") else name
    return int.from_bytes(hashlib.md5(identifier.encode()).digest()[:8], "little")


class Program:
    def __init__(self, folder, sources, flags):
        tool("clang-22")
        self.project = ir_truth.Project(folder, [SOURCES / name for name in sources], flags)
        self.map = self.project.make_map()
        self.trees = self.project.true_trees()
        self.weights = self.project.true_weights(self.trees)

    @functools.cache
    def capture(self, options, *flags, compiler=None, arguments=()):
        binary = self.project.folder / f"app-{abs(hash((options, flags, compiler)))}"
        run(compiler or self.project.compiler, *self.project.flags, *flags, *self.project.sources,
            "-o", binary)
        program = binary
        if "-shared" in flags:
            program = binary.with_suffix(".main")
            run("gcc", binary, "-o", program)
            options += ("--module", binary)
        bpfprof("run", "--contexts", *options, "-o", f"{binary}.bpfprof", "--", program, *arguments)
        return f"{binary}.bpfprof", "--binary", binary

    def sample(self):
        return self.capture(SAMPLED, arguments=(10_000_000,))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    @functools.cache
    def make(sources=C, *flags):
        return Program(tmp_path_factory.mktemp("ctxprof"), sources, ("-O2", "-g", *flags))

    return make


Export = collections.namedtuple("Export", "path content messages")


@pytest.fixture
def export(tmp_path):
    """Also checks that the YAML is what LLVM reads in the bitstream."""
    def write(capture, *options):
        path = tmp_path / "app.ctxprof"
        messages = bpfprof("export", *capture, "--format", "ctxprof", "-o", path, *options).stderr
        ours = bpfprof("export", *capture, "--format", "ctxprof-yaml", "-o", "-", *options).stdout
        theirs = run(tool("llvm-ctxprof-util-22"), "toYAML", "--input", path).stdout
        assert yaml.safe_load(ours) == yaml.safe_load(theirs)
        return Export(path, yaml.safe_load(theirs), messages)

    return write


def contexts(entry, path=()):
    """Counters by the whole chain of call sites and GUIDs."""
    found = {(*path, entry["Guid"]): entry["Counters"]}
    for site, callees in enumerate(entry.get("Callsites", [])):
        for callee in callees:
            found |= contexts(callee, (*path, entry["Guid"], site))
    return found


def entries(listed):
    return {entry["Guid"]: entry["Counters"][0] for entry in listed}


def named(counts):
    return {guid(name): count for name, count in counts.items()}


def tree_of(trees, name):
    return next(tree for tree in trees if tree["Guid"] == guid(name))


def indirect_targets(ir):
    return [dict(zip(numbers[1::2], numbers[2::2])) for numbers in
            ([int(number) % 2**64 for number in re.findall(r"i64 (-?\d+)", line)]
             for line in re.findall(r'"VP".*', ir))]


def imported(folder):
    ir = run(tool("llvm-dis-22"), next(folder.glob("serve*.3.import.bc")), "-o", "-").stdout
    return set(re.findall(r"^define available_externally .*?@(\w+)", ir, re.MULTILINE))


def compile_thin(folder, *flags):
    run(tool("clang-22"), "-O2", "-flto=thin", *flags, "-c", *(SOURCES / name for name in C),
        cwd=folder)
    return "clang-22", "-O2", *THIN, "serve.o", "parts.o"


@LANGUAGES
@pytest.mark.parametrize("flags", [(), ("-fdebug-info-for-profiling",)], ids=["", "discriminators"])
def test_each_context_has_its_true_counters(program, export, sources, flags):
    app = program(sources, *flags)
    exported = export(app.capture(EDGES), "--ir-map", app.map)
    (root,) = exported.content["Contexts"]
    assert root["TotalRootEntryCount"] == 1
    assert contexts(root) == contexts(tree_of(app.trees, "main"))
    assert app.project.weights(exported.path) == app.weights
    assert "warning" not in exported.messages


def test_clang_shows_the_known_odds_and_links(program, export, tmp_path):
    app = program()
    profile = export(app.capture(EDGES), "--ir-map", app.map).path
    serve, parts = app.project.compile(profile, tmp_path / "ir")
    for weights in "i32 1000, i32 1}", "i32 125, i32 875}", "i32 700, i32 100, i32 100, i32 100}":
        assert f'"branch_weights", {weights}' in serve
    assert indirect_targets(serve) == [named({"usual": 950, "unusual": 50})]
    assert '"function_entry_count", i64 1801}' in parts

    flag = f"-use-ctx-profile={profile}"
    run(*compile_thin(tmp_path, "-mllvm", flag), f"-Wl,--save-temps,-mllvm,{flag}",
        "-Wl,-z,keep-text-section-prefix,--export-dynamic", "-o", "app", cwd=tmp_path)
    assert imported(tmp_path) == CALLED_BY_SERVE | {"descend"}
    run(tmp_path / "app")
    symbols = run("objdump", "-t", tmp_path / "app").stdout
    assert re.findall(r" F \.text\.unlikely\s.* (never|usual|big)$", symbols, re.M) == ["never"]


@pytest.mark.parametrize("compiler, flags, least", [
    ("clang-22", THIN, 0.999), ("clang-22", ("-shared", "-fPIC"), 0.999),
    ("clang-22", ("-static", "-gsplit-dwarf"), 0.999), ("clang-22", ("-O0",), 0.999),
    ("gcc", (), 0.9)], ids=["lto", "library", "static", "unoptimized", "gcc"])
def test_the_binary_may_be_built_otherwise(program, export, compiler, flags, least):
    app = program()
    exported = export(app.capture(EDGES, *flags, compiler=compiler), "--ir-map", app.map)
    assert ir_truth.agreement(app.project.weights(exported.path), app.weights) >= least
    assert contexts(tree_of(exported.content["Contexts"], "main")).keys() == contexts(
        tree_of(app.trees, "main")).keys()


@LANGUAGES
def test_samples_give_the_odds(program, export, tmp_path, sources):
    app = program(sources)
    exported = export(app.sample(), "--ir-map", app.map)
    assert ir_truth.agreement(app.project.weights(exported.path), app.weights) > 0.95
    assert entries(exported.content["Contexts"]) == named({"main": 1})
    if sources == C:
        assert contexts(exported.content["Contexts"][0]).keys() <= contexts(
            tree_of(app.trees, "main")).keys()
        (targets,) = indirect_targets(app.project.compile(exported.path, tmp_path / "ir")[0])
        assert targets[guid("usual")] / sum(targets.values()) == pytest.approx(0.95, abs=0.03)


def test_calls_alone_give_true_entries_and_a_warning(program, export):
    app = program()
    exported = export(app.capture(CALLS), "--ir-map", app.map)
    ours, true = (contexts(tree_of(trees, "main"))
                  for trees in (exported.content["Contexts"], app.trees))
    assert {path: ours[path][0] for path in ours} == {path: true[path][0] for path in true}
    assert all(ours[path] == true[path] for path in true if path[-1] == guid("big"))
    assert "branches are guessed" in exported.messages


@pytest.mark.parametrize("is_chosen_early", [False, True])
def test_what_is_outside_the_roots_is_flat(program, export, is_chosen_early):
    app, roots = program(), ("--root", "ser*", "--root", "descend")
    capture = app.capture(EDGES + roots * is_chosen_early)
    exported = export(capture, "--ir-map", app.map, *roots * (not is_chosen_early))
    assert entries(exported.content["Contexts"]) == named({"serve": 1, "descend": 1})
    assert entries(exported.content["FlatProfiles"]) == named(
        {"main": 1, "big": 1, "compare": 1, "parts.c;helper": 1})
    assert "4 flat profiles (4 calls)" in exported.messages
    assert app.project.weights(exported.path) == app.weights


def test_a_process_that_was_running_already(build, export, profile, tmp_path):
    project = ir_truth.Project(tmp_path, [PROGRAMS / "puppet.c"], ("-O2", "-g", "-D_GNU_SOURCE"))
    with puppet(build("puppet.c", "-g", compiler="clang-22")) as target:
        with attached(target.pid, profile, "--contexts", *EDGES):
            target.do("call 700")
    content = export([profile], "--ir-map", project.make_map()).content
    assert [counters for path, counters in contexts(tree_of(content["Contexts"], "main")).items()
            if path[-1] == guid("counted")] == [[700]]


def test_a_callback_is_unhandled(program, export):
    app = program()
    for options in ("--imports-only",), ("--ir-map", app.map):
        exported = export(app.capture(EDGES), *options)
        assert entries(tree_of(exported.content["Contexts"], "main")["Unhandled"]) == named(
            {"compare": 1, "parts.c;helper": 1})
        assert "2 unhandled functions (2 calls)" in exported.messages


def test_without_a_map_there_are_only_entries(program, export):
    exported = export(program().capture(CALLS), "--imports-only", "--root", "serve")
    counts = collections.Counter()
    for path, (count,) in contexts(*exported.content["Contexts"]).items():
        counts[path[2::2]] += count
    assert counts == {tuple(map(guid, path.split())): count for path, count in {
        "": 1, "rare": 100, "serve.c;helper": 100, "forward": 100, "forward big": 100,
        "forward big parts.c;helper": 50, "big": 1700, "big parts.c;helper": 500,
        "usual": 950, "unusual": 50}.items()}


def test_paths_can_be_respelled(program, export):
    exported = export(program().capture(CALLS), "--imports-only", "--path-map", "/nowhere=x",
                      "--path-map", f"{SOURCES}/parts.c=./parts.cc")
    assert guid("./parts.cc;helper") in entries(exported.content["Contexts"][0]["Unhandled"])


@pytest.mark.parametrize("kind", ["counted", "inlined", "sampled"])
def test_thinlto_imports_the_workload(program, tmp_path, kind):
    app = program()
    capture = app.sample() if kind == "sampled" else app.capture(CALLS, *THIN * (kind == "inlined"))
    bpfprof("export", *capture, "--format", "thinlto-workload", "--root", "serve",
            "-o", tmp_path / "w.json")
    assert list(json.loads((tmp_path / "w.json").read_text())) == ["serve"]
    link = compile_thin(tmp_path)
    run(*link, "-Wl,--save-temps", cwd=tmp_path)
    assert not imported(tmp_path) & {"big", "usual"}
    run(*link, "-Wl,--save-temps,-mllvm,-thinlto-workload-def=w.json", cwd=tmp_path)
    # Two statics have the name "helper", and the workload cannot say which it means.
    assert imported(tmp_path) | {"helper"} == CALLED_BY_SERVE
    run(tmp_path / "a.out")


def test_thinlto_imports_the_tree_without_a_map(program, export, tmp_path):
    profile = export(program().capture(CALLS), "--imports-only", "--root", "serve").path
    run(*compile_thin(tmp_path), f"-Wl,--thinlto-index-only,-mllvm,-use-ctx-profile={profile}",
        cwd=tmp_path)
    run("clang-22", "-O2", "-xir", "-c", "serve.o", "-fthinlto-index=serve.o.thinlto.bc",
        "-save-temps=obj", "-o", "serve.native", cwd=tmp_path)
    assert imported(tmp_path) == CALLED_BY_SERVE


def test_a_source_missing_from_the_map_is_left_out(program, export, tmp_path):
    app = program()
    shutil.copy(app.map / "serve.ll", tmp_path)
    exported = export(app.capture(EDGES), "--ir-map", tmp_path)
    assert "8 functions that ran, such as big, cannot be found" in exported.messages
    assert str(guid("big")) not in str(exported.content)


def test_a_source_that_changed_is_named(program, export, tmp_path):
    app = program()
    shutil.copy(app.map / "parts.ll", tmp_path)
    (tmp_path / "serve.ll").write_text(
        (app.map / "serve.ll").read_text().replace("DILocation(line: ", "DILocation(line: 1"))
    assert "such as main, had other lines" in export(
        app.capture(EDGES), "--ir-map", tmp_path).messages


def test_the_map_may_be_nested_and_saved_otherwise(program, export, tmp_path):
    app = program(CXX)
    (tmp_path / "a b").mkdir()
    ir = run(app.project.compiler, "-O2", "-g", "-flto=thin", "-fno-discard-value-names", "-mllvm",
             f"-use-ctx-profile={app.project.folder}/empty.ctxprof", "-S", "-emit-llvm",
             *app.project.sources, "-o", "-").stdout
    (tmp_path / "a b" / "shapes.ll").write_bytes(ir.replace("\n", "\r\n").encode())
    assert export(app.capture(EDGES), "--ir-map", tmp_path).content == export(
        app.capture(EDGES), "--ir-map", app.map).content


@pytest.mark.parametrize("fault, damage", [
    ("it has no counters", lambda ir: re.sub(".*llvm.instrprof.*\n", "", ir)),
    ("it has no debug info", lambda ir: re.sub("!llvm.dbg.cu.*\n", "", ir)),
    ("cut short", lambda ir: ir[:ir.index("\n}")]),
    ("cut short", lambda ir: ir[:ir.index("\n!0 = ")]),
    ("not LLVM's IR as text", lambda ir: "BC\xc0\xde"),
    ("impossible counter", lambda ir: ir.replace(", i32 1, i32 0)", ", i32 2000000, i32 0)")),
    ("block that it lacks", lambda ir: ir.replace("label %", "label %9")),
    ("same sources", lambda ir: ir.replace("DILocation(line: ", "DILocation(line: 1")),
    ("has no function of the call trees", lambda ir: re.sub("@(main|_Z)", "@other", ir))])
def test_a_wrong_map_is_refused(program, tmp_path, fault, damage):
    app = program(CXX)
    (tmp_path / "shapes.ll").write_text(damage((app.map / "shapes.ll").read_text()))
    assert fault in refusal("export", *app.capture(EDGES), "--format", "ctxprof",
                            "--ir-map", tmp_path, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_refusals(program, profiled, tmp_path):
    def refused(capture, *options, name="ctxprof", status=1):
        return refusal("export", *capture, "--format", name, *options, "-o", "-", status=status)

    app = program()
    capture = app.capture(CALLS)
    for name, *options in ("ctxprof", "--imports-only"), ("thinlto-workload",):
        assert "--contexts" in refused(profiled("calls", "weights.c")[1:], *options, name=name)
        assert "matches no function" in refused(capture, *options, "--root", "never", name=name)
    for name in "ctxprof", "ctxprof-yaml":
        assert "--ir-map, or --imports-only" in refused(capture, name=name, status=2)
    assert "leave out" in refused(capture, "--imports-only", "--ir-map", app.map, status=2)
    assert "No such file" in refused(capture, "--ir-map", tmp_path / "absent")
    assert "has no .ll file" in refused(capture, "--ir-map", tmp_path)
    assert "build it with -g" in refused(app.capture(CALLS, "-g0"), "--ir-map", app.map)
    assert "have no names" in refused(app.capture(CALLS, "-s"), "--imports-only")
    assert "OLD=NEW" in refused(capture, "--imports-only", "--path-map", "src", status=2)
