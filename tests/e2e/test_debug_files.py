"""Names and lines are those of a plain -g build, however symbols and DWARF are shipped."""

import json
import lzma
import os
import re
import shutil

import pytest

from bench.cache import conda
from harness import PROGRAMS, TOOLS, bpfprof, exact, functions, refusal, run, tool

pytestmark = pytest.mark.format

SOURCES = [PROGRAMS / "contexts" / name for name in ("serve.c", "parts.c")]
NO_BUILD_ID = "-Wl,--build-id=none"
EITHER_ID = pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,)], ids=["build-id", "none"])


def sources(program):
    return run(TOOLS / "source_frames", program).stdout


def objcopy(*arguments):
    run("objcopy", *arguments)


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


def move(path, new_path):
    new_path.parent.mkdir(parents=True, exist_ok=True)
    return path.rename(new_path)


def strip(program, link=True):
    """Returns the debug file."""
    debug = program.with_name("symbols")
    objcopy("--only-keep-debug", program, debug)
    objcopy("--strip-all", *[f"--add-gnu-debuglink={debug}"] * link, program)
    return debug


@pytest.fixture
def program(build, tmp_path):
    return tmp_path / shutil.copy(build("containers.cpp", "-g"), tmp_path / "app")


@pytest.mark.parametrize("is_separate", [False, True])
@pytest.mark.parametrize("method, mark", [("zlib", "ZLIB"), ("zlib-gnu", ".zdebug_info"),
                                          ("zstd", "ZSTD")])
def test_compressed_sections(program, method, mark, is_separate):
    plain = sources(program)
    assert "containers.cpp|" in plain
    objcopy(f"--compress-debug-sections={method}", program)
    holder = strip(program) if is_separate else program
    assert mark in run("readelf", "-tW", holder).stdout
    assert sources(program) == plain


def test_a_damaged_compressed_section_is_named(program):
    objcopy("--compress-debug-sections=zstd", program)
    program.write_bytes(program.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"\x28\xb5\x2f\x00"))
    assert ".debug_info is damaged" in run(TOOLS / "source_frames", program, status=1).stderr


@pytest.mark.parametrize("options", [[], ["--dwarf-5"], ["--relative"]], ids=str)
def test_what_dwz_shares_between_programs(program, tmp_path, options):
    plain, shared = sources(program), tmp_path / ".dwz" / "shared"
    shared.parent.mkdir()
    run(tool("dwz"), "-m", shared, *options, program, shutil.copy(program, tmp_path / "other"))
    objcopy("--compress-debug-sections=zstd", shared)
    strip(program)
    assert sources(program) == plain
    shared.unlink()
    os.mkfifo(shared)
    assert "shared, which is missing" in run(TOOLS / "source_frames", program, status=1).stderr


def test_mini_debug_info(build, tmp_path):
    program = shutil.copy(build("calls.c", "-Wl,--export-dynamic-symbol=leaf"), tmp_path)
    plain = run(TOOLS / "source_frames", program, status=1).stdout
    objcopy("--only-keep-debug", program, tmp_path / "mini")
    objcopy("--strip-symbol=leaf", tmp_path / "mini")
    (tmp_path / "xz").write_bytes(lzma.compress((tmp_path / "mini").read_bytes()))
    objcopy("--strip-all", f"--add-section=.gnu_debugdata={tmp_path / 'xz'}", program)
    assert "\nleaf\t" in plain and "\ncompare\t" in plain
    assert run(TOOLS / "source_frames", program, status=1).stdout == plain


def compile_parts(folder, compiler, *flags):
    """Two units of C and one of C++, whose inlined calls have lists of ranges."""
    folder.mkdir(exist_ok=True)
    for source in *SOURCES, PROGRAMS / "templates.cpp":
        run(tool(compiler), "-O2", "-g", *flags, *["-Dmain=unused"] * (source.suffix != ".c"),
            "-c", source, cwd=folder)
    run(tool(compiler), *sorted(folder.glob("*.o")), "-o", "app", cwd=folder)
    return folder / "app"


@pytest.mark.parametrize("compiler, packer, flags", [
    ("gcc", "dwp", ["-gdwarf-4"]),
    # Neither packer takes GCC's DWARF 5.
    ("gcc", None, ["-gdwarf-5", "-ffunction-sections"]),
    ("gcc", None, ["-gdwarf-5", "-fdebug-types-section", "-gz"]),
    ("clang-22", "llvm-dwp-22", ["-gdwarf-4", "-ffunction-sections"]),
    ("clang-22", "llvm-dwp-22", ["-gdwarf-5", "-gz=zstd"])], ids=str)
def test_split_dwarf(tmp_path, compiler, packer, flags):
    plain = sources(compile_parts(tmp_path, compiler, *flags))
    assert re.search(r"\n\t\w+\t[^\t\n]+\t", plain), "no inlined call"
    program = compile_parts(tmp_path, compiler, *flags, "-gsplit-dwarf")
    assert sources(program) == plain
    if not packer:
        return
    parts = sorted(tmp_path.glob("*.dwo"))
    run(tool(packer), *parts, "-o", tmp_path / "app.dwp")
    for part in parts:
        part.unlink()
    assert sources(program) == plain
    strip(program)
    objcopy("--compress-debug-sections=zstd", tmp_path / "app.dwp")
    assert sources(program) == plain

    compile_parts(tmp_path, compiler, *flags, "-gsplit-dwarf", "-O1")
    for part in parts:
        part.unlink()
    assert "from another build" in run(TOOLS / "source_frames", program, status=1).stderr


def go_sources(program):
    """By address: the function, and the name, file and line of each frame there."""
    found, name = {}, None
    for line in sources(program).splitlines():
        first, *rest = line.split("\t")
        name = first.removesuffix(".abi0") or name
        if not first:
            found[rest[0]] = name, [frame.split("|")[:3] for frame in rest[1:]]
    return found


def go_build(output, *flags, go=None):
    run(go or tool("go"), "build", *flags, "-o", output, PROGRAMS / "shapes.go",
        env={**os.environ, "GOPROXY": "off"})
    return output


@pytest.mark.parametrize("is_new, linking", [(False, "external"), (True, "internal")])
def test_go_needs_neither_symbols_nor_dwarf(tmp_path, is_new, linking):
    go = is_new and tool("micromamba") and conda("go-nocgo=1.25") / "bin" / "go"
    program = go_build(tmp_path / "app", f"-ldflags=-linkmode={linking}", go=go)
    plain = go_sources(program)
    run(tool("llvm-strip-22"), program)
    stripped = go_sources(program)
    own = [address for address, (name, _) in plain.items()
           if name.startswith(("main.", "runtime.mallocgc", "runtime.gcDrain"))]
    assert any(len(plain[address][1]) > 2 for address in own)
    assert {address: stripped[address] for address in own} == {
        address: plain[address] for address in own}


def test_a_stripped_go_program_has_names_and_whole_stacks(tmp_path, profile):
    bpfprof("run", "--contexts", "--overhead", "20%", "-o", profile, "--",
            go_build(tmp_path / "app", "-ldflags=-s -w"))
    hottest = next(iter(functions(profile)))
    assert hottest.startswith("main.")
    assert "shapes.go:" in bpfprof("report", profile, "--function", hottest).stdout
    stacks = bpfprof("export", profile, "--format", "folded", "-o", "-").stdout
    assert re.search(r"^runtime.goexit;runtime.main;main.main;main\.", stacks, re.MULTILINE)


class Release:
    """A profile of a stripped program, and the unstripped one that it came from."""

    def __init__(self, built, folder):
        (folder / "bin").mkdir()
        self.built, self.profile = built, folder / "profile"
        self.program = folder / shutil.copy(built, folder / "bin" / "app")
        self.debug = move(strip(self.program), folder / "kept" / "symbols")
        bpfprof("run", "--exact=edges", "-o", self.profile, "--", self.program)

    def export(self, *options, **more):
        return bpfprof("export", self.profile, "--format", "llvm-sample", "-o", "-", *options,
                       **more).stdout

    def check(self, *options):
        assert functions(self.profile, *options)["work"]["entries"] == exact(1000)
        assert "weights.c:" in bpfprof("report", self.profile, "-f", "work", *options).stdout
        assert "usual:950" in self.export(*options)


@pytest.fixture
def release(build, tmp_path):
    return lambda *flags: Release(build("weights.c", "-g", *flags), tmp_path)


@EITHER_ID
def test_a_report_says_how_to_get_names_and_each_way_works(release, tmp_path, flags):
    shipped = release(*flags)
    bare = " ".join(bpfprof("report", shipped.profile).stdout.split())
    assert "app is stripped" in bare and "--binary" in bare and "--debug-dir" in bare
    assert "--debug-dir" in refusal("export", shipped.profile, "--format", "llvm-sample", "-o", "-")

    shipped.check("--binary", shipped.built)
    assert "app is" not in bpfprof("report", shipped.profile, "--binary", shipped.built).stdout
    shipped.check("--binary", shipped.debug)
    shipped.check("--debug-dir", tmp_path / "kept", "--debug-dir", tmp_path / "bin")

    shipped.program.unlink()
    shipped.check("--binary", shipped.built)
    shutil.copy(shipped.built, tmp_path / "kept" / "app")
    shipped.check("--debug-dir", tmp_path / "kept")


def test_layouts_of_debug_folders(release, tmp_path):
    shipped = release()
    id, debug = build_id(shipped.program), shipped.debug
    for place in (f"usr/lib/debug/.build-id/{id[:2]}/{id[2:]}.debug", f"{id}/debuginfo",
                  f"{id}.debug", "out/v1/app.dbg", "app.debug"):
        debug = move(debug, tmp_path / "debug" / place)
        shipped.check("--debug-dir", tmp_path / "debug")
    shipped.program.unlink()
    for option in ("--debug-dir", tmp_path / "debug"), ("--binary", debug):
        assert functions(shipped.profile, *option)["work"]["entries"] == exact(1000)
    assert "no code" in refusal("export", shipped.profile, "--format", "llvm-sample", "-o", "-",
                                "--binary", debug)
    assert "No such file" in refusal("report", shipped.profile, "--debug-dir", tmp_path / "none",
                                     status=2)


def test_a_sysroot_whose_links_lead_within_it(release, tmp_path):
    shipped, root = release(), tmp_path / "root"
    id = build_id(shipped.program)
    move(shipped.program, root / shipped.program.relative_to("/"))
    move(shipped.debug, root / "elsewhere" / "file")
    link = root / f"usr/lib/debug/.build-id/{id[:2]}/{id[2:]}.debug"
    link.parent.mkdir(parents=True)
    link.symlink_to("/elsewhere/file")
    assert "--sysroot" in refusal("export", shipped.profile, "--format", "llvm-sample", "-o", "-")
    shipped.check("--sysroot", root)


def test_a_debug_folder_gives_a_capture_names_to_probe(release, tmp_path, profile):
    bpfprof("run", "--exact", "--only", "usual", "--debug-dir", tmp_path / "kept", "-o", profile,
            "--", release().program)
    assert functions(profile)["usual"]["entries"] == exact(950)


def test_a_file_without_a_build_id_is_optimized_from_its_unstripped_copy(release, tmp_path):
    shipped = release(NO_BUILD_ID, "-Wl,-q")
    bpfprof("optimize", shipped.profile, "--binary", shipped.built.parent, "-o", tmp_path / "fast")
    assert ".bolt.org.text" in run("readelf", "-SW", tmp_path / "fast").stdout
    run(tmp_path / "fast")


def test_stripped_builds_are_compared_by_name(release, tmp_path):
    profile = release().profile
    compared = bpfprof("diff", profile, profile, "--json", "--debug-dir", tmp_path / "kept")
    assert '"work"' in compared.stdout and '"work"' not in bpfprof("diff", profile, profile,
                                                                   "--json").stdout


def test_files_without_build_ids_are_not_confused(release, tmp_path):
    shipped = release(NO_BUILD_ID)
    other = tmp_path / "other" / "app"
    other.parent.mkdir()
    code = shipped.built.read_bytes()
    changed = code.replace((1000).to_bytes(4, "little"), (1001).to_bytes(4, "little"))
    assert changed != code
    other.write_bytes(changed.replace(b"weights.c", b"heights.c"))
    objcopy("--only-keep-debug", other, other.with_name("symbols"))

    for wrong in other, other.with_name("symbols"):
        assert "--binary" in refusal("report", shipped.profile, "--binary", wrong)
        assert "not the build" in refusal("export", shipped.profile, "--format", "llvm-sample",
                                          "-o", "-", "--binary", wrong)
    result = bpfprof("report", shipped.profile, "--json", "--debug-dir", other.parent)
    assert "another build" in result.stderr
    assert "work" not in {function["name"] for function in json.loads(result.stdout)["functions"]}

    bpfprof("merge", shipped.profile, shipped.profile, "-o", tmp_path / "merged")
    assert "work" in functions(tmp_path / "merged", "--binary", shipped.built)
