"""export --format propeller, judged by the code that clang and lld then make."""

import functools
import re
from itertools import permutations

import pytest

from harness import bpfprof, functions, refusal, run, tool
from linked import C_SOURCES, LAYOUT, callees, follows

MAP = "-fbasic-block-address-map"
THIN = ("-flto=thin", "-Wl,--lto-basic-block-address-map")


def compile_to(output, compiler, *flags):
    tool(f"ld.lld-{compiler[-2:]}")
    sources = ["names.cpp"] if "++" in compiler else C_SOURCES
    # clang leaves the "./" out when it compares a source's name with the one in the profile.
    run(tool(compiler), "-O2", "-ffunction-sections", "-fuse-ld=lld", *flags,
        *(f"./{name}" for name in sources), "-o", output, cwd=LAYOUT)
    return output


def count(binary):
    profile = binary.with_suffix(".bpfprof")
    bpfprof("run", "--exact=edges", "-o", profile, "--", binary)
    return profile


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    @functools.cache
    def make(compiler, *flags):
        binary = compile_to(tmp_path_factory.mktemp("mapped") / "app", compiler, *flags)
        return binary, count(binary)

    return make


def propel(profile, folder, compiler, *flags):
    """Exports into the folder, and returns the program that is built with those files."""
    bpfprof("export", profile, "--format", "propeller", "-o", folder)
    use = ("-Wl,--lto-basic-block-sections=" if "-flto=thin" in flags
           else "-fbasic-block-sections=list=")
    return compile_to(folder / "fast", compiler, *flags, f"{use}{folder}/cc_profile.txt",
                      f"-Wl,--symbol-ordering-file={folder}/ld_profile.txt")


def calls_of(binary, function):
    """For each function of that name, whatever ThinLTO added to it."""
    return sorted(called for name, called in callees(binary)
                  if re.sub(r"\.(llvm|__uniq)\.\d+|^_ZL4(?=twin)|(?<=twin)l", "", name) == function)


def assert_twins_have_their_own_layouts(binary):
    assert calls_of(binary, "twin") == [["left_odd"], ["right_even"]]
    assert calls_of(binary, "twin.cold") == [["idle_left_even"], ["idle_right_odd"]]


@pytest.mark.parametrize("flags", [(MAP,), THIN], ids=["plain", "thinlto"])
@pytest.mark.parametrize("compiler", ["clang-19", "clang-22"])
def test_blocks_are_ordered_and_split(counted, tmp_path, compiler, flags):
    binary, profile = counted(compiler, "-g", *flags)
    fast = propel(profile, tmp_path, compiler, "-g", *flags)

    (before,) = calls_of(binary, "misjudged")
    assert before.index("seldom") < before.index("usual") and "idle_error" in before
    assert calls_of(fast, "misjudged") == [["usual", "seldom"]]
    assert calls_of(fast, "misjudged.cold") == [["idle_error"]]
    assert calls_of(fast, "promoted.cold") == [["idle_promoted"]]
    assert_twins_have_their_own_layouts(fast)
    order = (tmp_path / "ld_profile.txt").read_text().split()
    assert any(".llvm." in name for name in order) == (flags == THIN)
    assert follows(fast, [name for name in order if re.match("mis|run_[lr]|main|prom|usual", name)])
    assert run(fast).stdout == run(binary).stdout


@pytest.mark.format
def test_a_program_that_propeller_made_gives_the_same_layout_again(counted, tmp_path):
    _, profile = counted("clang-22", "-g", MAP)
    again = count(propel(profile, tmp_path / "first", "clang-22", "-g", MAP))
    assert not [name for name, row in functions(again).items()
                if name.endswith(".cold") and row["entries"]["count"]]
    bpfprof("export", again, "--format", "propeller", "-o", tmp_path / "second")

    def clusters(folder):
        return sorted(re.findall(r"(?:m .*\n)?f .*\nc .*", (folder / "cc_profile.txt").read_text()))

    assert clusters(tmp_path / "second") == clusters(tmp_path / "first")


def test_namesakes_without_debug_info_are_left_alone(counted, tmp_path):
    _, profile = counted("clang-22", MAP)
    warning = bpfprof("export", profile, "--format", "propeller", "-o", tmp_path).stderr
    assert "2 static functions, such as twin" in warning
    fast = propel(profile, tmp_path, "clang-22")
    assert not calls_of(fast, "twin.cold") and calls_of(fast, "misjudged.cold")

    cure = "-funique-internal-linkage-names"
    assert cure in warning
    assert_twins_have_their_own_layouts(
        propel(counted("clang-22", MAP, cure)[1], tmp_path, "clang-22", cure))


def test_namesakes_whose_debug_info_is_missing(tmp_path):
    profile = count(compile_to(tmp_path / "app", "clang-22", MAP, "-g", "-gsplit-dwarf"))
    command = "export", profile, "--format", "propeller", "-o", tmp_path
    assert "static function" not in bpfprof(*command).stderr
    (tmp_path / "app-left.dwo").unlink()
    assert re.search("1 static function.*app-left.dwo", bpfprof(*command).stderr)


def test_a_namesake_with_an_alias_keeps_its_layout_to_itself(counted, tmp_path):
    flags = "-gline-tables-only", "-DWITH_ALIAS"
    fast = propel(counted("clang-22", MAP, *flags)[1], tmp_path, "clang-22", *flags)
    assert calls_of(fast, "twin.cold") == [["idle_left_even"], ["idle_right_odd"]]


@pytest.mark.format
@pytest.mark.parametrize("kept, blocked", permutations(["cc_profile.txt", "ld_profile.txt"]))
def test_both_files_are_replaced_or_neither(counted, tmp_path, kept, blocked):
    (tmp_path / kept).write_text("old")
    (tmp_path / blocked).mkdir()
    profile = counted("clang-22", "-g", MAP)[1]
    assert blocked in refusal("export", profile, "--format", "propeller", "-o", tmp_path)
    assert (tmp_path / kept).read_text() == "old" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("compiler, flags", [("clang++-19", ()),
                                             ("clang++-22", ("-mllvm", "-emit-bb-hash"))])
def test_constructors_and_exceptions(counted, tmp_path, compiler, flags):
    binary, profile = counted(compiler, MAP, *flags)
    fast = propel(profile, tmp_path, compiler)
    (cold,) = calls_of(fast, "_ZN7AccountC2El.cold")
    assert "__cxa_throw@plt" in cold
    assert "__cxa_throw@plt" in calls_of(fast, "_Z13rarely_throwsl")[0]
    assert run(fast).stdout == run(binary).stdout


@pytest.mark.format
def test_refusals(counted, tmp_path):
    def refuse(profile, *options):
        message = refusal("export", profile, "--format", "propeller", "-o", tmp_path / "out",
                          *options)
        assert not (tmp_path / "out").exists()
        return message

    message = refuse(counted("clang-22")[1])
    assert MAP in message and THIN[1] in message

    binary, profile = counted("clang-22", MAP)
    bpfprof("run", "--exact", "-o", tmp_path / "calls", "--", binary)
    assert "only entry counts" in refuse(tmp_path / "calls")

    objcopy, section = tool("llvm-objcopy-22"), ".llvm_bb_addr_map"
    run(objcopy, f"--dump-section={section}={tmp_path}/map", binary, tmp_path / "copy")
    whole = (tmp_path / "map").read_bytes()
    for damaged, cause in [(whole[:-1], "cut short"), (b"\x09" + whole[1:], "version 9"),
                           (b"\x05\x01" + whole[2:], "-pgo-analysis-map")]:
        (tmp_path / "map").write_bytes(damaged)
        run(objcopy, f"--update-section={section}={tmp_path}/map", binary, tmp_path / "copy")
        assert cause in refuse(profile, "--binary", tmp_path / "copy")
