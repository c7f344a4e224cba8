"""`optimize` as a release engineer uses it: later builds, libraries, strip, and older BOLTs."""

import functools
import os
import re
import shutil

import pytest

from harness import PROGRAMS, bpfprof, refusal, run, run_recipes, tool

SOURCES = PROGRAMS / "release"
RELOCATIONS = "-Wl,-q,--build-id"
LIBRARY = "libengine.so.1"
DEBUG = {**os.environ, "BPFPROF_DEBUG": "1"}
VERSIONS = [16, 19, 22]
sanitized = pytest.mark.format


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """release(2) is a folder with that release of the program and its library."""

    @functools.cache
    def link(number, *library_flags):
        folder = tmp_path_factory.mktemp("release")
        gcc = (tool("gcc"), "-O2", f"-DRELEASE={number}")
        run(*gcc, SOURCES / "engine.c", "-shared", "-fPIC", f"-Wl,-soname,{LIBRARY}",
            *(library_flags or [RELOCATIONS]), "-o", folder / f"{LIBRARY}.{number}")
        (folder / LIBRARY).symlink_to(f"{LIBRARY}.{number}")
        run(*gcc, SOURCES / "app.c", RELOCATIONS, folder / LIBRARY, "-Wl,-rpath,$ORIGIN",
            "-o", folder / "app")
        return folder

    return link


def count_edges(folder, profile):
    bpfprof("run", "--exact=edges", "--module", "app", "--module", "libengine*", "-o", profile,
            "--", folder / "app")
    return profile


@pytest.fixture(scope="module")
def first(release, tmp_path_factory):
    """A profile of release 1."""
    return count_edges(release(1), tmp_path_factory.mktemp("first") / "1.bpfprof")


def bolt_sees(function, *arguments):
    """The function's entries and edges, once BOLT has taken the profile with nothing stale."""
    printed = bpfprof("optimize", *arguments, "--", "-stale-threshold=0", "-print-cfg",
                      f"-print-only={function}", env=DEBUG).stderr
    return (int(re.search(r"Exec Count +: (\d+)", printed)[1]),
            [int(count) for count in re.findall(r"mispreds: \d+, count: (\d+)", printed)])


@sanitized
@pytest.mark.parametrize("function", ["handle", "mix.*", "audit.*"],
                         ids=["changed", "renamed and changed", "new"])
def test_carried_counts_are_those_of_a_fresh_profile(release, first, tmp_path, function):
    fresh = count_edges(release(2), tmp_path / "2.bpfprof")
    entries, edges = bolt_sees(function, first, "--for", release(2) / LIBRARY, "-o", tmp_path / "a")
    truth = bolt_sees(function, fresh, "--module", "libengine*", "-o", tmp_path / "b")
    # New code that may run is given a small count, so that it stays near.
    assert (entries, [count if count > entries / 16 else 0 for count in edges]) == truth


@sanitized
@pytest.mark.parametrize("source, compiler", [("calls.c", "gcc"), ("exceptions.cpp", "g++")])
def test_cold_parts_and_landing_pads_are_carried(profiled, build, tmp_path, source, compiler):
    _, profile = profiled("edges", source, "-Wl,-q", compiler=compiler)
    new = build(source, "-Wl,-q", "-fstack-protector-all", "-fno-omit-frame-pointer")
    said = bpfprof("optimize", profile, "--for", new, "-o", tmp_path / "new", "--",
                   "-stale-threshold=0").stdout
    assert float(re.search(r"in changed functions +([\d.]+)%", said)[1]) > 25
    assert run(tmp_path / "new").stdout == run(new).stdout


@sanitized
def test_the_share_that_matches_is_told(release, first, tmp_path):
    def shares(new):
        said = bpfprof("optimize", first, "--for", new / LIBRARY, "-o", tmp_path / "new").stdout
        return [float(share) for share in re.findall(r"([\d.]+)%", said)[:3]]

    assert shares(release(1)) == [100, 100, 0]
    matching, unchanged, changed = shares(release(3))
    assert 50 < matching < 100 and unchanged < 1 and changed == pytest.approx(matching, abs=1)


@sanitized
def test_a_profile_of_another_program_is_refused(first, build, tmp_path):
    for other in "weights.c", "calls.c":
        assert "another program" in refusal("optimize", first, "--for", build(other, RELOCATIONS),
                                            "-o", tmp_path / "new")
    assert not (tmp_path / "new").exists()


@sanitized
def test_the_new_build_must_be_as_the_linker_left_it(release, first, tmp_path):
    bpfprof("optimize", first, "-o", tmp_path / "fast")
    run(tool("strip"), release(2) / "app", "-o", tmp_path / "stripped")
    for new, cure in ("fast", "linker's output"), ("stripped", "unstripped file with --for"):
        assert cure in refusal("optimize", first, "--for", tmp_path / new, "-o", tmp_path / "new")
    assert "original" in refusal("optimize", first, "--for", release(2) / "app", "-o",
                                 release(2) / "app", status=2)


@sanitized
@pytest.mark.parametrize("number", [1, 2], ids=["the same build", "a later one"])
def test_a_folder_gets_the_program_and_its_libraries(release, first, tmp_path, number):
    later = ["--for", release(2)] if number == 2 else []
    bpfprof("optimize", first, *later, "-o", f"{tmp_path}/fast/")
    files = sorted((tmp_path / "fast").iterdir())
    assert [file.name for file in files] == ["app", LIBRARY, f"{LIBRARY}.{number}"]
    assert all(b".bolt.org.text" in file.read_bytes() for file in files)
    assert run(tmp_path / "fast/app").stdout == run(release(number) / "app").stdout


@sanitized
def test_a_module_gets_nothing_of_a_larger_profile_before_it(release, tmp_path, profile):
    bpfprof("run", "--exact=edges", "--module", "app", "--module", "libengine*", "--only", "main",
            "--only", "serve", "--only", "scramble", "-o", profile, "--", release(1) / "app")
    spy = tmp_path / "bolt"
    spy.write_text(f'#!/bin/sh\n[ "$2" = -data ] && cp "$3" {tmp_path}/last\n'
                   f'exec {tool("llvm-bolt-22")} "$@"\n')
    spy.chmod(0o755)
    bpfprof("optimize", profile, "--bolt", spy, "-o", f"{tmp_path}/fast/")
    assert (tmp_path / "last").read_text() == bpfprof(
        "export", profile, "--module", "libengine*", "--format", "bolt", "-o", "-").stdout


@sanitized
def test_a_folder_says_why_it_leaves_a_module_alone(release, tmp_path):
    profile = count_edges(release(1, "-Wl,--build-id"), tmp_path / "p.bpfprof")
    said = bpfprof("optimize", profile, "-o", f"{tmp_path}/fast/").stdout
    assert re.search(r"Left alone.*\n +\d\d\.\d% +libengine.so.1.1: .*--emit-relocs", said)
    assert os.listdir(tmp_path / "fast") == ["app"]

    said = bpfprof("optimize", profile, "--for", release(2) / "app", "-o", tmp_path / "fast").stdout
    assert "--for names no build of libengine.so.1.1" in said
    bpfprof("optimize", profile, "--module", "app", "--module", "libengine*", "-o",
            tmp_path / "fast", status=1)


@sanitized
@pytest.mark.parametrize("words", [
    "export --format bolt -o out --module app --module lib*",
    "optimize -o out --module app --module lib*", "optimize -o out --for a --for b",
    "export -o out --format bolt --format=bolt-pa", "merge -oout --output other",
    "merge -o out -ko other", "report -n 1 -n2", "report --since 1h --since 2h",
    "diff --by time --by entries", "export --format bolt-yaml -o out --bolt a --bolt b",
    "attach -d 1s -d 2s", "run --exact --exact=edges", "top --overhead 1% --overhead 2%",
    "daemon --config a --config b", "list --unit a --unit b"])
def test_no_repeated_flag_loses_a_value(first, tmp_path, words):
    command, *flags = words.split()
    message = refusal(command, *flags, first, status=2, cwd=tmp_path)
    assert re.search(r"--[a-z]+ is (repeated|given as both)", message) and not os.listdir(tmp_path)


@sanitized
def test_a_value_may_be_said_twice_or_look_like_a_flag(first, tmp_path):
    bpfprof("merge", first, "-o", "-o", "-k", "-k", "--output=-o", cwd=tmp_path)
    assert os.listdir(tmp_path) == ["-o"]
    bpfprof("run", "-o", "out", "--", "true", "-o", "a", "-o", "b", cwd=tmp_path)


def check_stripped(optimized, command):
    """After each strip tool, the file still runs, has no executable stack, and has its build id."""
    def headers(path):
        return run(tool("readelf"), "-lnW", path).stdout

    build_id = re.search(r"Build ID: \w+|$", headers(optimized))[0]
    shipped = optimized.with_name("shipped")
    for strip in "strip", "llvm-strip-14", "llvm-strip-22":
        assert not run(tool(strip), optimized, "-o", shipped).stderr
        run(*command(shipped))
        assert re.search(r"GNU_STACK.* RW ", headers(shipped)) and build_id in headers(shipped)


@sanitized
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", "-no-pie"), ("gcc", "-static"), ("gcc", "-static-pie"),
    ("gcc", "-Wl,-z,noseparate-code,--hash-style=both"), ("gcc", "-fuse-ld=gold"),
    ("clang-22", "-fuse-ld=lld"), ("clang-22", "-fuse-ld=lld -static"), ("musl-gcc", "-static")])
def test_an_optimized_program_survives_strip(build, tmp_path, profile, compiler, flags):
    program = build("weights.c", "-Wl,-q", *flags.split(), compiler=compiler)
    bpfprof("run", "--exact=edges", "--only", "work", "--only", "main", "-o", profile, "--",
            program)
    bpfprof("optimize", profile, "-o", tmp_path / "fast")
    check_stripped(tmp_path / "fast", lambda shipped: [shipped])


@sanitized
@pytest.mark.parametrize("flags", ["-Wl,--build-id", "-Wl,--build-id=none,--hash-style=sysv",
                                   "-B/usr/lib/llvm-22/bin -fuse-ld=lld"])
def test_an_optimized_library_survives_strip(release, tmp_path, profile, flags):
    folder = release(1, "-Wl,-q", *flags.split())
    bpfprof("optimize", count_edges(folder, profile), "--module", "libengine*", "-o",
            tmp_path / "fast")
    shutil.copy(folder / "app", tmp_path)
    (tmp_path / LIBRARY).symlink_to("shipped")
    check_stripped(tmp_path / "fast", lambda shipped: [tmp_path / "app"])


def test_exceptions_unwind_after_strip_and_no_flag_makes_the_stack_executable(profiled, tmp_path):
    _, profile = profiled("edges", "exceptions.cpp", "-Wl,-q", compiler="g++")
    bpfprof("optimize", profile, "-o", tmp_path / "fast", "--", "-use-gnu-stack")
    check_stripped(tmp_path / "fast", lambda shipped: [shipped])


@sanitized
@pytest.mark.parametrize("compression", ["none", "zlib", "zlib-gnu", "zstd"])
def test_debug_info_follows_the_code(build, tmp_path, profile, compression):
    program = build("weights.c", "-g", f"-Wl,-q,--compress-debug-sections={compression}")
    plain = build("weights.c", "-g", "-Wl,-q,--compress-debug-sections=none")
    bpfprof("run", "--exact=edges", "-o", profile, "--", program)
    for name in "fast", "again":
        bpfprof("optimize", profile, "-o", tmp_path / name)
    assert (tmp_path / "fast").read_bytes() == (tmp_path / "again").read_bytes()

    def place_of_work(path):
        address = re.search(r"(\w+) T work", run(tool("nm"), path).stdout)[1]
        return address, run(tool("llvm-addr2line-22"), "-fie", path, f"0x{address}").stdout

    run(tool("objcopy"), "--only-keep-debug", tmp_path / "fast", tmp_path / "fast.debug")
    before, after = place_of_work(plain), place_of_work(tmp_path / "fast.debug")
    assert after[0] != before[0] and after[1] == before[1] and "weights.c:" in after[1]

    # BOLT read a copy, but the next round must be led to the original.
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "fast")
    bpfprof("optimize", profile, "-o", tmp_path / "faster")


@sanitized
@pytest.mark.parametrize("compiler, flags, fault", [
    ("gcc", "-gdwarf-4", None), ("clang-22", "-gdwarf-5", None), ("gcc", "-gdwarf-5", "-gdwarf-4"),
    ("clang-22", "-gz", "compressed")])
def test_split_debug_info_is_right_or_refused(tmp_path, profile, compiler, flags, fault):
    run(tool(compiler), "-O2", "-g", "-gsplit-dwarf", flags, "-c", PROGRAMS / "weights.c",
        cwd=tmp_path)
    run(tool(compiler), "weights.o", RELOCATIONS, "-o", "app", cwd=tmp_path)
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    split = tmp_path / "weights.dwo"
    before, command = split.read_bytes(), ("optimize", profile, "-o", tmp_path / "fast")
    if not fault:
        bpfprof(*command)
        address = re.search(r"(\w+) T work", run(tool("nm"), tmp_path / "fast").stdout)[1]
        found = run(tool("llvm-symbolizer-22"), "--verbose", "-e", tmp_path / "fast",
                    f"0x{address}")
        assert "Function start line" in found.stdout  # Only the .dwo file has that.
    assert (fault or "earlier output") in refusal(*command)
    assert split.read_bytes() == before
    split.unlink()
    assert re.search("is missing|DWARF 5", refusal(*command))
    bpfprof(*command, "--", "-update-debug-sections=0")
    assert ".debug_" not in run(tool("readelf"), "-SW", tmp_path / "fast").stdout


def test_debug_info_that_dwz_shares_is_refused(build, tmp_path, profile):
    for name in "app", "other":
        shutil.copy(build("weights.c", "-g", "-Wl,-q", compiler="gcc"), tmp_path / name)
    run(tool("dwz"), "-m", "shared", "app", "other", cwd=tmp_path)
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    assert "run dwz after" in refusal("optimize", profile, "-o", tmp_path / "fast")


def test_a_debug_link_that_would_mislead_is_dropped(build, tmp_path, profile):
    program = build("weights.c", "-g", "-Wl,-q")
    run(tool("objcopy"), "--only-keep-debug", program, tmp_path / "dwarf")
    run(tool("objcopy"), "--strip-debug", "--keep-file-symbols", "--add-gnu-debuglink=dwarf",
        program, "app", cwd=tmp_path)
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "app")
    assert "optimize first" in bpfprof("optimize", profile, "-o", tmp_path / "fast").stderr
    assert " .gnu_debuglink" not in run(tool("readelf"), "-SW", tmp_path / "fast").stdout


@pytest.mark.parametrize("version, strip", zip(VERSIONS, ["strip", "llvm-strip-22", "strip"]))
def test_each_bolt_goes_round_the_loop(release, first, tmp_path, profile, version, strip):
    bolt = ("--bolt", tool(f"llvm-bolt-{version}"))
    bpfprof("optimize", first, *bolt, "--for", release(2), "-o", f"{tmp_path}/fast/")
    shutil.copytree(tmp_path / "fast", tmp_path / "shipped", symlinks=True)
    run(tool(strip), tmp_path / "shipped/app", tmp_path / f"shipped/{LIBRARY}.2")
    count_edges(tmp_path / "shipped", profile)

    message = refusal("optimize", profile, *bolt, "-o", tmp_path / "x")
    assert "stripped" in message and "--binary" in message
    known = (profile, *bolt, "--binary", tmp_path / "fast")
    for later in [], ["--for", release(3)]:
        entries, edges = bolt_sees("handle", *known, "--module", "libengine*", *later, "-o",
                                   tmp_path / "library")
        assert entries == 1000 and {250, 750} <= set(edges)
    bpfprof("optimize", *known, "--for", release(3), "-o", f"{tmp_path}/faster/")
    assert run(tmp_path / "faster/app").stdout == run(release(3) / "app").stdout


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name, flags", [
    ("bolt", ["-data"]), ("bolt-pa", ["-pa", "-p"]),
    ("bolt-yaml", ["-profile-ignore-hash", "-data"])])
def test_each_bolt_reads_each_export(profiled, export, version, name, flags):
    binary, profile = profiled("edges", "weights.c", "-Wl,-q")
    bolt = tool(f"llvm-bolt-{version}")
    written = export(binary, profile, name, *(["--bolt", bolt] if name == "bolt-yaml" else []))
    printed = run(bolt, binary, "-o", "/dev/null", "-stale-threshold=0", *flags, written,
                  "-print-cfg", "-print-only=work").stdout
    assert "Exec Count  : 1000" in printed and "count: 250)" in printed and "count: 750)" in printed


@sanitized
def test_yaml_for_a_bolt_that_is_not_here(profiled, export):
    binary, profile = profiled("edges", "weights.c", "-Wl,-q")
    assert "extern:" in export(binary, profile, "bolt-yaml", "--bolt-version", 22).read_text()
    assert "extern:" not in export(binary, profile, "bolt-yaml", "--bolt-version", 19).read_text()


@sanitized
@pytest.mark.parametrize("version", VERSIONS)
def test_hot_functions_that_bolt_cannot_optimize_are_named(profiled, tmp_path, version):
    _, profile = profiled("sampled", "release/obstacles.c", "-Wl,-q", compiler="gcc")
    said = bpfprof("optimize", profile, "--bolt", tool(f"llvm-bolt-{version}"), "-o",
                   tmp_path / "fast").stdout
    reasons = dict(re.findall(r"^ +[\d.]+% +(\S+): (.*)", said, re.MULTILINE))
    assert "own body" in reasons.pop("calls_itself_within") and "data" in reasons.pop("holds_data")
    assert re.search("indirect jump|computed goto", reasons.pop("interpret")) and not reasons
    run(tmp_path / "fast")


def test_cases_after_an_impossible_one_are_counted(build, profile):
    program = build("release/obstacles.c", "-DROUNDS=100", compiler="gcc")
    bpfprof("run", "--exact=edges", "--only", "choose", "-o", profile, "--", program)
    fdata = bpfprof("export", profile, "--format", "bolt", "-o", "-").stdout
    assert re.findall(r"1 choose 14 1 choose \w+ 0 (\d+)", fdata) == ["20"] * 4


@sanitized
@pytest.mark.parametrize("flags, line", [
    (["-reorder-functions=user", "-function-order=absent.txt"], "BOLT-ERROR.*absent.txt"),
    (["-reorder-blokcs=none"], "Unknown command line argument '-reorder-blokcs")])
def test_the_fatal_line_is_shown(build, tmp_path, profile, flags, line):
    """For static glibc, BOLT first prints errors that it survives."""
    bpfprof("run", "--exact=edges", "--only", "work", "-o", profile, "--",
            build("weights.c", "-Wl,-q", "-static", compiler="gcc"))
    assert re.search(line, refusal("optimize", profile, "-o", tmp_path / "new", "--", *flags))


@sanitized
@pytest.mark.parametrize("ending, line", [
    ("kill -SEGV $$", "signal 11"), ("kill -KILL $$", "memory"), ("exit 3", "status 3"),
    ("echo 'LLVM ERROR: out of room'; echo 'Stack dump:'; kill -ABRT $$", "out of room")])
def test_a_crash_is_not_blamed_on_a_harmless_line(first, tmp_path, ending, line):
    fake = tmp_path / "bolt"
    fake.write_text(f"#!/bin/sh\nulimit -c 0; exec >&2\necho 'BOLT-ERROR: f. Skipping.'\n{ending}")
    fake.chmod(0o755)
    assert line in refusal("optimize", first, "--bolt", fake, "-o", tmp_path / "new")


MAKEFILE = """all:
\trm -rf build && mkdir build
\tgcc $(CFLAGS) $(LDFLAGS) -DRELEASE=%d engine.c -shared -fPIC -o build/libengine.so
\tgcc $(CFLAGS) $(LDFLAGS) -DRELEASE=%d app.c -Lbuild -lengine '-Wl,-rpath,$$ORIGIN' -o build/app
"""
# The service ends by itself after 3 s of work, and the capture with it.
DEPLOY = """#!/bin/sh -e
rm -rf production && cp -a "$1" production
(ulimit -c 0; ulimit -t 3; exec production/app 1000000000000) >/dev/null 2>&1 &
echo $! >app.pid
until [ "$(readlink /proc/$!/exe)" = "$PWD/production/app" ]; do sleep 0.01; done
"""


def test_the_manuals_page_from_start_to_end(tmp_path):
    shutil.copytree(SOURCES, tmp_path, dirs_exist_ok=True)
    git = (tool("git"), "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@localhost")
    run(*git, "init")
    for number in 1, 2, 3:
        (tmp_path / "Makefile").write_text(MAKEFILE % (number, number))
        for words in ["add", "."], ["commit", "-m", number], ["tag", f"v{number}"]:
            run(*git, *words)
    for name, text in ("deploy", DEPLOY), ("benchmark", '#!/bin/sh\n"$1/app" 1000000'):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    _, _, second, timing, _, third = run_recipes("releases.md", tmp_path,
                                                 {"llvm-bolt": tool("llvm-bolt-22")})
    assert len(set(timing.stdout.split())) == 1 and timing.stderr.count("fast: ") == 2
    for number, step in (2, second), (3, third):
        assert step.stdout.count("still matches") == 2 and "wrote 2 files" in step.stderr
        assert re.search(r"taken branches +-\d", step.stdout) and "unusable" not in step.stdout
        archive = tmp_path / "archive" / str(number)
        assert run(archive / "fast/app").stdout == run(archive / "linked/app").stdout
