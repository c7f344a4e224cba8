"""Files as they are really shipped: deleted, stripped, folded, and from other compilers."""

import os
import shutil

import pytest

from harness import (PROGRAMS, attached, bpfprof, exact, functions, puppet, report, run, started,
                     tool)
from oracle import Rows, check_calls, check_edges, trace


def count(program, profile, *options, **more):
    return bpfprof("run", "--exact", *options, "-o", profile, "--", program, **more)


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_binary_that_is_gone_from_the_disk(build, tmp_path, profile, is_replaced):
    program = shutil.copy(build("puppet.c"), tmp_path / "a server")
    with puppet(program) as target:
        os.unlink(program)
        if is_replaced:
            shutil.copy(build("calls.c"), program)
        with attached(target.pid, profile, "--exact"):
            target.do("call 6")
    counted = functions(profile)["counted"]
    assert (counted["module"], counted["entries"]) == ("a server", exact(6))


@pytest.mark.parametrize("strip", [["strip"], ["llvm-objcopy-22", "--strip-sections"]])
def test_a_stripped_binary_has_the_same_counts(build, tmp_path, profile, strip):
    truth = trace(build("calls.c"))
    program = shutil.copy(build("calls.c"), tmp_path / "stripped")
    run(tool(strip[0]), *strip[1:], program)
    count(program, profile)
    found = {function["address"]: function for function in report(profile)["functions"]
             if function["module"] == "stripped"}
    for address, name in truth.code.names.items():
        if name in ("leaf", "jump_directly", "compare", "with_cold_part", "never_called"):
            assert found[address]["name"] == f"func_{address:x}"
            assert found[address]["entries"] == exact(truth.entries[address])
        if name == "with_cold_part.cold":
            assert address not in found or found[address]["entries"]["quality"] == "not_counted"


def test_dynamic_symbols_name_a_stripped_binary(build, profile):
    count(build("calls.c", "-s", "-rdynamic"), profile)
    assert functions(profile)["leaf"]["entries"] == exact(499)


def split(build, folder, *flags):
    """A stripped program, and its debug file."""
    program, debug = folder / "program", folder / "program.debug"
    shutil.copy(build("calls.c", "-g", *flags), program)
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    return program, debug


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_names_come_by_debuglink_from_the_same_build_only(build, tmp_path, profile, flags):
    program, debug = split(build, tmp_path, *flags)
    count(program, profile)
    assert functions(profile)["leaf"]["entries"] == exact(499)
    run("objcopy", "--only-keep-debug", build("calls.c", "-g", "-O0", *flags), debug)
    assert "another build" in count(program, profile).stderr
    assert "leaf" not in functions(profile)


def test_names_come_by_build_id_from_the_targets_own_root(build, tmp_path, profile):
    program, debug = split(build, tmp_path, "-Wl,--build-id=0xab12cd34")
    (tmp_path / "lib/.build-id/ab").mkdir(parents=True)
    debug.rename(tmp_path / "lib/.build-id/ab/12cd34.debug")
    bpfprof("run", "--exact", "-o", profile, "--", "unshare", "--mount", "sh", "-c",
            f"mount --bind {tmp_path}/lib /usr/lib/debug && exec {program}")
    assert functions(profile)["leaf"]["entries"] == exact(499)


def test_names_come_from_debuginfod(build, tmp_path, profile):
    program, debug = split(build, tmp_path, "-Wl,--build-id=0xab12cd35")
    served = tmp_path / "served/buildid/ab12cd35"
    served.mkdir(parents=True)
    debug.rename(served / "debuginfo")
    with started("/usr/bin/python3", "-u", "-m", "http.server", "0", "--bind", "127.0.0.1",
                 "--directory", tmp_path / "served") as server:
        url = server.stdout.readline().split("(")[1].split(")")[0]
        count(program, profile, env={"DEBUGINFOD_URLS": url,
                                     "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")})
    assert functions(profile)["leaf"]["entries"] == exact(499)


def test_same_named_statics_stay_apart_and_folded_functions_add_up(build, tmp_path, profile):
    source = PROGRAMS / "twins.c"
    for number in 1, 2:
        run("clang-22", "-O2", "-ffunction-sections", "-fno-pie", f"-DNUMBER={number}", "-c",
            source, "-o", tmp_path / f"{number}.o")
    run("clang-22", "-fuse-ld=lld", "-no-pie", "-Wl,--icf=all", *sorted(tmp_path.glob("*.o")),
        "-o", tmp_path / "twins")
    count(tmp_path / "twins", profile)
    found = [(function["name"], function["entries"]["count"])
             for function in report(profile)["functions"]]
    assert {("twin", 10), ("twin", 20), ("folded_1", 30)} <= set(found)
    count(tmp_path / "twins", profile, "--only", "folded_2")
    assert functions(profile)["folded_1"]["entries"] == exact(30)


def test_an_ifunc_is_no_silent_zero(build, profile):
    result = count(build("oddities.c"), profile, "--only", "chosen_at_start", status=1)
    assert "ifunc" in result.stderr


def test_a_glob_needs_no_return_type(build, profile):
    count(build("templates.cpp", "-fno-ipa-sra"), profile, "--only", "Parser::*")
    expected = {"int Parser::twice<int>(int)": exact(3), "Parser::once(int)": exact(1)}
    found = functions(profile, "--function", "Parser::*")
    assert {name: function["entries"] for name, function in found.items()} == expected
    assert "chosen_at_start" not in functions(profile)


def test_cpp_names_are_demangled(build, profile):
    count(build("exceptions.cpp"), profile, "--only", "shapes::measure")
    assert functions(profile)["shapes::measure(shapes::Shape const&, int)"]["entries"] == exact(8)


def test_rust(tmp_path, profile):
    run(tool("rustc"), "-O", PROGRAMS / "panics.rs", "-o", tmp_path / "panics")
    result = bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "panics")
    assert result.stdout == "3 panics\n"
    checked = functions(profile)["panics::checked"]
    assert checked["entries"] == exact(30) and checked["probe"]["exact_edges"]


def test_go(tmp_path, profile):
    run(tool("go"), "build", "-o", tmp_path / "grow", PROGRAMS / "grow.go",
        env={**os.environ, "GOCACHE": str(tmp_path / "cache"), "GOPROXY": "off"})
    for mode in "--exact", "--exact=edges":
        result = bpfprof("run", mode, "--only", "main.*", "-o", profile, "--", tmp_path / "grow")
        assert result.stderr.count("8000") == 1
        # A Go function restarts after growing its stack, which must not count as an entry.
        assert functions(profile)["main.descend"]["entries"] == exact(4 * 2001)


def test_a_binary_that_bolt_has_rewritten(build, tmp_path, profile):
    program, rewritten = build("calls.c", "-Wl,-q", compiler="clang-22"), tmp_path / "rewritten"
    bpfprof("run", "--exact=edges", "-o", profile, "--", program)
    bpfprof("optimize", profile, "-o", rewritten)
    bpfprof("run", "--exact=edges", "-o", profile, "--", rewritten)
    rows = Rows(profile, rewritten)
    assert functions(profile)["jump_directly"]["entries"] == exact(240)
    check_calls(rows, trace(rewritten))
    assert {"leaf", "choose", "with_cold_part"} <= check_edges(rows, trace(rewritten))
