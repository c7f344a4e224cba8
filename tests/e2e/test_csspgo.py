"""Context-sensitive sample profiles, judged by what clang and llvm-profgen make of them."""

import collections
import re

import pytest

from harness import PROGRAMS, bpfprof, call_counts, refusal, run, tool

pytestmark = pytest.mark.format

PROBES = ("-fpseudo-probe-for-profiling", "-gline-tables-only")
EQUAL_NAMES = "-fno-unique-internal-linkage-names"
TWO_WAYS = PROGRAMS / "two_ways.c"


def used(compiler, samples, *flags):
    """The IR that clang makes with a profile, which it must find to fit every function."""
    result = run(tool(compiler), "-O2", *PROBES, *flags, f"-fprofile-sample-use={samples}",
                 "-mllvm", "-report-profile-staleness", "-S", "-emit-llvm", "-o", "-")
    assert re.match(r"\(0/[1-9]\d*\) of functions' profile are invalid", result.stderr)
    assert "warning" not in result.stderr
    return result.stdout


def sides(ir, caller):
    calls = call_counts(ir, caller)
    return calls["left"], calls["right"]


@pytest.mark.parametrize("compiler, flags", [
    ("clang-22", ("-g",)), ("clang++-19", ("-Wno-deprecated",))])
def test_each_context_has_its_own_weights(profiled, export, compiler, flags):
    """clang++ compiles the C file as C++."""
    binary, profile = profiled("context-edges", TWO_WAYS, *PROBES, *flags, compiler=compiler)
    ir = used(compiler, export(binary, profile, "csspgo"), *flags, TWO_WAYS)
    assert sides(ir, "lefty") == (1500, 100)
    assert sides(ir, "righty") == (100, 1500)
    assert sides(ir, "leaf") == (1600, 1600)
    assert {"add", "subtract"} & call_counts(ir, "lefty").keys() == {"add"}
    assert {"add", "subtract"} & call_counts(ir, "righty").keys() == {"subtract"}


def test_sampled_stacks_tell_the_contexts_apart(profiled, export):
    binary, profile = profiled("contexts", TWO_WAYS, *PROBES, arguments=(3_000_000,))
    ir = used("clang-22", export(binary, profile, "csspgo"), TWO_WAYS)
    for caller, share in ("lefty", 15 / 16), ("righty", 1 / 16), ("leaf", 1 / 2):
        left, right = sides(ir, caller)
        assert left / (left + right) == pytest.approx(share, abs=0.1)
    assert "add" in call_counts(ir, "lefty") and "subtract" in call_counts(ir, "righty")


@pytest.mark.parametrize("same_targets", [False, True])
def test_a_large_callee_is_nested_only_if_its_contexts_differ(export, profile, tmp_path,
                                                              same_targets):
    source = TWO_WAYS.read_text().replace("16 == 0", "16 != 0")
    (tmp_path / "app.c").write_text(source.replace("[1]);", "[0]);") if same_targets else source)
    run(tool("clang-22"), "-O2", *PROBES, "app.c", "-o", "app", cwd=tmp_path)
    bpfprof("run", "--contexts", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    samples = export(tmp_path / "app", profile, "csspgo").read_text()
    assert (": leaf:" in samples) != same_targets


def test_a_callee_in_another_source_file(export, profile, tmp_path):
    """ThinLTO inlines it with each context's weights. Without that, it keeps all its counts."""
    callees, mark, callers = TWO_WAYS.read_text().partition("APART void lefty")
    (tmp_path / "callees.c").write_text(callees)
    (tmp_path / "callers.c").write_text(
        callees.partition("volatile unsigned")[0] + "extern volatile unsigned long sink;\n"
        "extern void (*volatile operations[])(void);\nvoid leaf(int, void (*)(void));\n" +
        mark + callers)
    build = (tool("clang-22"), "-O2", *PROBES, "-flto=thin", "-fuse-ld=lld", "callees.c",
             "callers.c")
    run(*build, "-o", "app", cwd=tmp_path)
    bpfprof("run", "--contexts", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    samples = export(tmp_path / "app", profile, "csspgo")
    assert sides(used("clang-22", samples, tmp_path / "callees.c"), "leaf") == (1600, 1600)

    run(*build, f"-fprofile-sample-use={samples}", "-save-temps=obj", "-Wl,--save-temps", "-o",
        "fast", cwd=tmp_path)
    ir = run(tool("llvm-dis-22"), next(tmp_path.glob("callers*.4.opt.bc")), "-o", "-").stdout
    assert sides(ir, "lefty") == (1500, 100)
    assert sides(ir, "righty") == (100, 1500)


def probe_counts(text, with_nested):
    """The checksum of each function, and the count of each of its probes that ran."""
    checksums, counts, names = {}, collections.Counter(), []
    for indent, line in re.findall(r"^( *)(.+)$", text, re.MULTILINE):
        depth = len(indent)
        if head := re.fullmatch(r"(?:\d+: )?([^\d !][^: ]*)(:\d+)+", line):
            names[depth:] = [head[1]]
        elif line.startswith("!CFGChecksum") and line.split()[1] != "0":
            checksums[names[depth - 1]] = line
        elif not line.startswith("!") and (with_nested or depth == 1):
            probe, count = line.split()[:2]
            counts[names[depth - 1], probe] += int(count)
    return checksums, +counts


@pytest.mark.parametrize("source, compiler, flags", [
    ("calls.c", "clang-19", ()), ("containers.cpp", "clang++-22", ()),
    ("exceptions.cpp", "clang++-22", ("-fuse-ld=lld", "-ffunction-sections", "-Wl,--gc-sections"))])
def test_llvm_profgen_agrees_on_the_sum_of_all_contexts(profiled, export, source, compiler, flags):
    binary, profile = profiled("context-edges", source, *PROBES, "-g", *flags, compiler=compiler)
    samples = export(binary, profile, "csspgo")
    raw = export(binary, profile, "llvm-unsymbolized")
    run(tool("llvm-profgen-22"), f"--binary={binary}", f"--unsymbolized-profile={raw}",
        "--use-offset=0", "--format=text", f"--output={raw}.text")
    checksums, ours = probe_counts(samples.read_text(), False)
    their_checksums, theirs = probe_counts(raw.with_name(f"{raw.name}.text").read_text(), True)
    assert len(theirs) > 10
    assert {name: checksums[name] for name, _ in theirs} == {
        name: their_checksums[name] for name, _ in theirs}
    assert {key: ours[key] for key in theirs} == theirs
    used(compiler, samples, PROGRAMS / source)


def test_a_coroutine_gets_the_weights_of_its_parts(profiled, export):
    binary, profile = profiled("context-edges", "coroutine.cpp", *PROBES, "-std=c++20",
                               compiler="clang++-22")
    ir = used("clang++-22", export(binary, profile, "csspgo"), "-std=c++20",
              PROGRAMS / "coroutine.cpp")
    calls = call_counts(ir, r"body\S*\.resume")
    assert (calls["rare"], calls["usual"]) == (100, 900)


@pytest.mark.parametrize("flags", [(), (EQUAL_NAMES,)], ids=str)
def test_static_functions_of_one_name_are_never_mixed(profile, tmp_path, flags):
    for number in 1, 2:
        (tmp_path / f"{number}.c").write_text(
            f"#define NUMBER {number}\n" + (PROGRAMS / "twins.c").read_text())
    run(tool("clang-22"), "-O2", *PROBES, *flags, "1.c", "2.c", "-o", "app", cwd=tmp_path)
    bpfprof("run", "--contexts", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    result = bpfprof("export", profile, "--format", "csspgo", "-o", "-")
    entries = sorted(re.findall(r"^\S*twin\S*:(\d+)$", result.stdout, re.MULTILINE))
    assert entries == ([] if flags else ["10", "20"])
    assert (EQUAL_NAMES in result.stderr) == bool(flags)


def test_a_stripped_binary_needs_its_symbols(profiled, export, tmp_path):
    binary, profile = profiled("context-edges", TWO_WAYS, *PROBES, "-g")
    whole, stripped = export(binary, profile, "csspgo").read_text(), tmp_path / "stripped"
    run("objcopy", "--strip-all", binary, stripped)
    assert "unstripped" in refusal("export", profile, "--format", "csspgo", "--binary", stripped,
                                   "-o", "-")
    run("objcopy", "--only-keep-debug", binary, tmp_path / "debug")
    run("objcopy", f"--add-gnu-debuglink={tmp_path / 'debug'}", stripped)
    assert export(stripped, profile, "csspgo").read_text() == whole


@pytest.mark.parametrize("section", [".pseudo_probe", ".pseudo_probe_desc"])
def test_a_section_that_is_cut_short_is_refused(profiled, tmp_path, section):
    binary, profile = profiled("context-edges", TWO_WAYS, *PROBES, "-g")
    part, damaged = tmp_path / "part", tmp_path / "damaged"
    run(tool("llvm-objcopy-22"), f"--dump-section={section}={part}", binary, damaged)
    part.write_bytes(part.read_bytes()[:-1])
    run(tool("llvm-objcopy-22"), f"--update-section={section}={part}", damaged)
    assert f"{section} is damaged" in refusal("export", profile, "--format", "csspgo", "--binary",
                                              damaged, "-o", "-")


@pytest.mark.parametrize("kind, flags, name, cure", [
    ("context-edges", ("-g",), "csspgo", "-fpseudo-probe-for-profiling"),
    ("context-edges", PROBES[:1], "csspgo", "-gline-tables-only"),
    ("edges", (*PROBES, "-g"), "csspgo", "--contexts"),
    ("context-calls", PROBES, "csspgo", "--exact=edges"),
    ("context-edges", (*PROBES, "-g"), "llvm-sample", "--format csspgo")])
def test_what_would_mislead_is_refused(profiled, tmp_path, kind, flags, name, cure):
    _, profile = profiled(kind, TWO_WAYS, *flags)
    assert cure in refusal("export", profile, "--format", name, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()
