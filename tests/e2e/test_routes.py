"""The recipes of docs/routes.md, run as they are written; and the route that a report names."""

import json
import os
import re
import shutil

import jsonschema
import pytest

from harness import BPFPROF, ROOT, bpfprof, report, run, run_recipes, tool
from linked import LAYOUT, callees, follows
from test_recipes import witness

HOT = {"main", "misjudged", "usual", "seldom", "run_left", "run_right", "left_odd", "right_even"}


def follow(heading, folder, **commands):
    """The program runs for about a second, so the default capture is far too short."""
    for source in LAYOUT.glob("*.[ch]"):
        (folder / source.name).write_text(source.read_text().replace("1000", "60000000"))
    results = run_recipes("routes.md", folder, commands, heading)
    assert run(folder / "app.fast", 100).stdout == run(folder / "app", 100).stdout
    return results


def test_link_order(tmp_path):
    follow("Link order", tmp_path, cc=tool("gcc"))
    order = [name for name in (tmp_path / "app.order").read_text().split() if name in HOT]
    assert set(order) == HOT and not follows(tmp_path / "app", order)
    for name in "app.fast", "app.gold", "app.bfd":
        assert follows(tmp_path / name, order)


@pytest.mark.parametrize("heading, clang", [("Propeller", "clang-22"),
                                            ("Propeller with ThinLTO", "clang-19")])
def test_propeller(tmp_path, heading, clang):
    follow(heading, tmp_path, clang=tool(clang))
    calls = dict(callees(tmp_path / "app.fast"))
    assert calls["misjudged"] == ["usual", "seldom"] and calls["misjudged.cold"] == ["idle_error"]
    order = (tmp_path / "layout" / "ld_profile.txt").read_text().split()
    assert follows(tmp_path / "app.fast", [name for name in order if name in HOT])


def test_sample_pgo_then_bolt(tmp_path):
    clang = witness(tmp_path, tool("clang-22"), "sample-use", "-Rpass-analysis=sample-profile")
    (result,) = follow("Sample PGO, then BOLT", tmp_path,
                       **{"clang": clang, "llvm-bolt": tool("llvm-bolt-22")})
    assert re.search(r"left\.c:.* Applied [1-9]\d* samples", result.stderr)
    # clang believes the source's wrong hint over the profile, and BOLT does not.
    for name, first in ("app.pgo", "seldom"), ("app.fast", "usual"):
        assert dict(callees(tmp_path / name))["misjudged"][0] == first


def shell(command, folder):
    path = f"{BPFPROF.parent}:{os.environ['PATH']}"
    return run("bash", "-ec", command, cwd=folder, env={**os.environ, "PATH": path})


@pytest.mark.parametrize("kind, compiler, flags, name, made", [
    ("edges", "clang-22", ["-g", "-fbasic-block-address-map", "-Wl,-q"], "bolt", "fast"),
    ("edges", "clang-22", ["-g", "-fbasic-block-address-map"], "propeller", "propeller"),
    ("edges", "clang-22", ["-g", "-fpseudo-probe-for-profiling"], "sample-pgo", "raw"),
    ("edges", "clang-22", ["-g"], "sample-pgo", "prof"),
    ("edges", "gcc", ["-g"], "sample-pgo", "afdo"),
    ("edges", "clang-22", ["-gline-tables-only"], "link-order", "order"),
    ("calls", "clang-22", ["-g"], "link-order", "order")])
def test_the_named_command_works(profiled, tmp_path, kind, compiler, flags, name, made):
    _, profile = profiled(kind, "weights.c", *flags, compiler=compiler)
    found = report(profile)
    jsonschema.validate(found, json.loads((ROOT / "docs" / "report.schema.json").read_text()))
    route = found["route"]
    assert route["name"] == name
    assert f"{route['command']}\n" in bpfprof("report", profile).stdout
    advice = shell(route["command"], tmp_path).stderr
    assert name == "bolt" or f"=weights.{made}" in advice
    assert [path.name for path in tmp_path.iterdir()] == [f"weights.{made}"]


def test_contexts_allow_csspgo(build, profile, tmp_path):
    binary = build("weights.c", "-g", "-fpseudo-probe-for-profiling", compiler="clang-22")
    bpfprof("run", "--exact=edges", "--contexts", "-o", profile, "--", binary)
    route = report(profile)["route"]
    shell(route["command"], tmp_path)
    assert route["name"] == "csspgo" and "work:" in (tmp_path / "weights.prof").read_text()


def test_a_library_gets_its_own_route(profiled, tmp_path):
    library, profile = profiled("edges", "weights.c", "-g", "-shared", "-fPIC")
    shell(report(profile, "--module", library)["route"]["command"], tmp_path)
    assert "work:" in (tmp_path / "weights.prof").read_text()


@pytest.mark.parametrize("name", ["it's $(touch run) a; b", "-\x1b[2J'\n`touch run`"])
def test_names_stay_words(build, tmp_path, name):
    binary, profile = tmp_path / name, f"./{name}.bpfprof"
    shutil.copy(build("weights.c"), binary)
    bpfprof("run", "--exact", "-o", profile, "--", binary, cwd=tmp_path)

    for columns in "30", "61", "500":
        text = bpfprof("report", "--", profile[2:], cwd=tmp_path,
                       env={**os.environ, "COLUMNS": columns}).stdout
        assert "\x1b" not in text
        shell(re.search(r"\n  Next +((?:.*\\\n)*.*)", text)[1], tmp_path)
        (order,) = tmp_path.glob("*.order")
        assert "work\n" in order.read_text() and not (tmp_path / "run").exists()
        order.unlink()


def test_a_binary_that_is_stripped_or_gone(build, profile, tmp_path):
    whole, shipped = build("weights.c", "-g"), tmp_path / "app"
    run(tool("strip"), whole, "-o", shipped)
    bpfprof("run", "--exact=edges", "-o", profile, "--", shipped)
    route = report(profile)["route"]
    assert (route["name"], route["command"]) == (None, None) and "stripped" in route["text"]

    (tmp_path / "kept").mkdir()
    run(tool("objcopy"), "--only-keep-debug", whole, tmp_path / "kept" / "app.debug")
    for options in ["--binary", whole], ["--debug-dir", tmp_path / "kept"]:
        shell(report(profile, *options)["route"]["command"], tmp_path)
        (tmp_path / "app.afdo").unlink()

    shipped.unlink()
    assert "--binary" in report(profile)["route"]["text"]
