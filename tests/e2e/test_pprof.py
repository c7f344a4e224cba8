"""The pprof and folded exports, judged by Go's pprof. test_docs.py has Go's compiler."""

import gzip
import random
import re

import pytest

import synthetic
from harness import PROGRAMS, bpfprof, refusal, report, run, tool

pytestmark = pytest.mark.format

ROUNDS = 100


def pprof(path, *flags):
    return run(tool("go"), "tool", "pprof", "-symbolize=none", *flags, path).stdout


def traces(path, metric, *flags):
    """From each stack, outermost first and with its inlined calls, to its value."""
    found = {}
    text = pprof(path, "-traces", f"-sample_index={metric}", "-unit=ns", *flags)
    for trace in re.split(r"-+\+-+\n", text)[1:-1]:
        value, names = re.match(r" *(\d+)\w* +(.*)", trace, re.DOTALL).groups()
        stack = ";".join(name.strip() for name in reversed(names.splitlines()))
        found[stack] = found.get(stack, 0) + int(value)
    return {stack: value for stack, value in found.items() if value}


def innermost(stack):
    """The address and the name of the last frame, in traces made with -addresses."""
    address, name = stack.split(";")[-1].split()[:2]
    return int(address, 16), name


def folded(profile, *options):
    lines = bpfprof("export", profile, "--format", "folded", "-o", "-", *options).stdout
    return {stack: int(value) for stack, value in re.findall(r"(.*) (\d+)\n", lines)}


def through(stacks, frames):
    return sum(value for stack, value in stacks.items() if frames in stack)


@pytest.fixture
def program(build):
    return build("two_callers.c", "-g")


@pytest.fixture
def capture(program, profile):
    def take(*options, rounds=ROUNDS):
        bpfprof("run", *options, "-o", profile, "--", program, rounds)
        return profile

    return take


def test_exact_contexts(program, capture, export):
    profile = capture("--exact", "--contexts")
    expected = {"main": 1, "main;light": ROUNDS, "main;light;spin": ROUNDS,
                "main;heavy": ROUNDS, "main;heavy;spin": 3 * ROUNDS}
    assert folded(profile, "--root", "main") == expected
    assert traces(export(program, profile, "pprof", "--root", "main"), "calls") == expected
    assert folded(profile, "--root", "hea*") == {"heavy": ROUNDS, "heavy;spin": 3 * ROUNDS}
    assert "matches --root" in refusal("export", profile, "--format", "folded", "-o", "-",
                                       "--root", "absent")


def test_exact_calls_without_contexts_have_their_callers(program, capture, export):
    profile = capture("--exact")
    stacks = traces(export(program, profile, "pprof"), "calls")
    assert (stacks["light;spin"], stacks["heavy;spin"]) == (ROUNDS, 3 * ROUNDS)
    assert folded(profile)["spin"] == 4 * ROUNDS
    assert "--contexts" in refusal("export", profile, "--format", "pprof", "-o", "-",
                                   "--root", "main")


@pytest.mark.parametrize("options, outer", [(["--contexts"], "main;"), ([], "")])
def test_time_with_lines_and_inlined_calls(program, capture, export, options, outer):
    profile = capture("--overhead", "20%", *options, rounds=2_000_000)
    path = export(program, profile, "pprof")
    stacks = traces(path, "samples")
    total = sum(stacks.values())

    assert total == sum(folded(profile, "--metric", "samples").values()) > 100
    assert through(stacks, outer + "heavy;spin") / total == pytest.approx(0.75, abs=0.17)
    assert through(stacks, outer + "light;spin") / total == pytest.approx(0.25, abs=0.17)
    # Which of the loop's instructions the samples fall on depends on the CPU.
    leaves = [(*innermost(stack), value)
              for stack, value in traces(path, "samples", "-addresses").items()]
    in_step = sum(value for address, name, value in leaves if name in ("spin", "step") and
                  run(tool("addr2line"), "-fe", program, hex(address)).stdout.startswith("step"))
    assert through(stacks, "spin;step (inline)") == in_step > 0

    source = (PROGRAMS / "two_callers.c").read_text()
    hot_line = source[:source.index("The hot line")].count("\n") + 1
    raw = pprof(path, "-raw")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    assert re.search(rf"step \S*/two_callers\.c:{hot_line} s={hot_line - 2}\b", raw)
    assert re.search(rf"^1: \S+ {program} {build_id} \[FN\]\[FL\]\[LN\]\[IN\]", raw, re.M)
    assert ("no stacks were recorded" in raw) == (not options)


def test_allocations(build, profile, export):
    program = build("hints.cpp", "-g")
    bpfprof("run", "--heap", "-o", profile, "--", program, "briefly")
    path = export(program, profile, "pprof")
    allocated, live = folded(profile), folded(profile, "--metric", "inuse_space")

    assert through(allocated, "main;make_brief()") == 43 << 20
    assert through(live, "make_brief") == 0 and through(live, "main;make_both()") == 46 << 20
    assert through(traces(path, "inuse_objects"), "make_archive();Archive::Archive() (inline)") == 1
    assert "Type: alloc_space" in pprof(path, "-top")


def test_sharing_time_among_callers_loses_none(profile, tmp_path):
    made = synthetic.Profile()
    callee, *callers = map(made.function, ["callee", "often", "seldom", "hardly"])
    for offset, samples in enumerate([7, 1, 62, 30]):
        made.time(callee + offset, samples, ns_each=333)
    for caller, weight in zip(callers, [9000, 1000, 1]):
        made.branch(caller + 8, callee, synthetic.CALL, weight)
    made.time(callers[0], 5, ns_each=333)
    result = bpfprof("export", made.write(profile), "--format", "pprof", "-o", tmp_path / "out")

    assert traces(tmp_path / "out", "cpu") == {
        "often;callee": 90 * 333, "seldom;callee": 10 * 333, "often": 5 * 333}
    assert "--contexts" in result.stderr and "--binary" in result.stderr


@pytest.mark.parametrize("samples", [[400, 1600, 80, 720], [1] * 64])
def test_each_caller_gets_its_share_of_each_part_of_a_function(profile, tmp_path, samples):
    made = synthetic.Profile()
    callee, often, seldom = map(made.function, ["callee", "often", "seldom"])
    for offset, count in enumerate(samples):
        made.time(callee + offset, count, ns_each=333)
    made.branch(often + 8, callee, synthetic.CALL, 3000)
    made.branch(seldom + 8, callee, synthetic.CALL, 1000)
    bpfprof("export", made.write(profile), "--format", "pprof", "-o", tmp_path / "out")

    stacks = traces(tmp_path / "out", "samples", "-addresses")
    start, quarter = min(innermost(stack)[0] for stack in stacks), len(samples) // 4
    for first in range(0, len(samples), quarter):
        part = {stack: value for stack, value in stacks.items()
                if first <= innermost(stack)[0] - start < first + quarter}
        total = sum(samples[first:first + quarter])
        assert (through(part, "often"), through(part, "seldom")) == (total * 3 / 4, total / 4)


def test_gaps_in_stacks_are_shown(profile):
    synthetic.with_stacks().write(profile)
    assert folded(profile, "--metric", " Samples") == {
        "main;parse": 10, "main;parse;qsort;compare": 60, "[unknown];parse": 25,
        "main;[unknown];compare": 5}
    assert folded(profile, "--module", "libc*", "--metric", "alloc_space") == {
        "main;parse;qsort": 1000}
    assert "choose one of: samples, cpu, alloc_objects" in refusal(
        "export", profile, "--format", "folded", "-o", "-", "--metric", "calls", status=2)


def test_symbol_versions_are_no_part_of_a_frames_name(profile):
    made = synthetic.Profile()
    for samples, name in enumerate(["memcpy@@GLIBC_2.14", "memcpy@GLIBC_2.2.5", "memcpy@PLT",
                                    "_Znwm@@GLIBCXX_3.4", "JS:run node@v22"], 1):
        made.time(made.function(name), samples)
    assert folded(made.write(profile), "--metric", "samples") == {
        "memcpy": 3, "memcpy@PLT": 3, "operator new(unsigned long)": 4, "JS:run node@v22": 5}


def test_hostile_names_stay_text(profile, tmp_path):
    made = synthetic.hostile()
    made.time(made.function("two;frames 7"), 1)
    stacks = folded(made.write(profile))
    assert len(stacks) == len(synthetic.HOSTILE_NAMES) + 1
    assert not re.search("[;\x00-\x1f\u202e]", "".join(stacks))

    bpfprof("export", profile, "--format", "pprof", "-o", tmp_path / "out")
    assert b"window.hacked" in gzip.decompress((tmp_path / "out").read_bytes())
    assert "\x1b" not in pprof(tmp_path / "out", "-raw")


@pytest.mark.parametrize("seed", range(4))
def test_any_rows_keep_their_sums(profile, tmp_path, seed):
    """Parents may be missing or form circles, and chains may be deeper than any capture's."""
    chance, made = random.Random(seed), synthetic.Profile()
    places = [0, 1 << 48, *(made.function(f"f{i}") + offset for i, offset in enumerate([0, 4] * 4))]
    count = 1500 if seed == 0 else 60
    for context in range(2, count):
        parent = chance.randrange(count + 5) if seed else context - 1
        made.add("contexts", chance.choice(places), chance.choice(places), context, parent)
    for context in chance.sample(range(count + 5), 40):
        made.add("context_times", chance.choice(places), context, 1, 2**64 - 1)
        made.add("heap_sites", chance.choice(places), context,
                 *(chance.choice([1, 2**64 - 1]) for _ in range(10)))
    bpfprof("export", made.write(profile), "--format", "pprof", "-o", tmp_path / "out")
    assert sum(folded(profile, "--metric", "samples").values()) == 40
    assert "samples have a complete stack" in bpfprof("report", profile).stdout
    assert report(profile)["heap"]["stacks"] == 40


def test_an_empty_profile_is_refused(profile):
    assert "no samples" in refusal("export", synthetic.Profile().write(profile), "--format",
                                   "pprof", "-o", "-")
