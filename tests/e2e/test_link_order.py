"""export --format link-order, judged by where the real linkers then put the functions."""

import functools
import shlex

import pytest

from harness import bpfprof, functions, refusal, run, tool
from linked import C_SOURCES, LAYOUT, follows, idle_among_hot, placed

FLAGS = {"lld": "-Wl,--symbol-ordering-file=", "gold": "-Wl,--section-ordering-file=",
         "bfd": "-Wl,-T,"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Objects, a program without relocations, its profile, and which of its own functions ran."""

    @functools.cache
    def make(compiler, *flags, mode="--exact=edges"):
        folder = tmp_path_factory.mktemp("ordered")
        sources = ["names.cpp"] if "++" in compiler else C_SOURCES
        run(tool(compiler), "-O2", "-ffunction-sections", *flags, "-c",
            *(LAYOUT / name for name in sources), cwd=folder)
        link = [tool(compiler), *flags, *sorted(folder.glob("*.o"))]
        run(*link, "-o", folder / "app")
        bpfprof("run", mode, "-o", folder / "profile", "--", folder / "app")
        ran = {row["symbol"] for row in functions(folder / "profile").values()
               if row["module"] == "app" and row["entries"]["count"]}
        start_up = {"_start", "_init", "_fini", "frame_dummy", "register_tm_clones",
                    "deregister_tm_clones", "__do_global_dtors_aux"}
        return link, folder / "app", folder / "profile", {
            name for name in ran - start_up if "@" not in name and "PSEUDO" not in name}

    return make


@pytest.mark.parametrize("linker", FLAGS)
@pytest.mark.parametrize("compiler, suffixes", [
    ("gcc", []), ("clang-22", []), ("g++", [".constprop.0", ".isra.0"]), ("clang++-22", [])])
def test_the_linker_follows_the_order(program, export, tmp_path, compiler, suffixes, linker):
    link, binary, profile, ran = program(compiler)
    symbols = export(binary, profile, "link-order").read_text().split()
    order = export(binary, profile, "link-order", "--linker", linker)
    linking = run(*link, f"-fuse-ld={linker}", f"{FLAGS[linker]}{order}", "-o", tmp_path / "fast")

    assert linking.stderr == ""
    assert all(any(name.endswith(suffix) for name in ran) for suffix in suffixes)
    assert not any("idle_" in name for name in symbols)
    hot = ran | {name for name in symbols if name.endswith(".cold")}
    assert "_ZN7AccountC2El.cold" not in hot
    assert ("_Z13rarely_throwsl.cold" in hot) == (compiler == "g++")
    assert idle_among_hot(binary, hot) and not idle_among_hot(tmp_path / "fast", hot)
    assert follows(tmp_path / "fast", [name for name in symbols if name in hot])
    assert run(tmp_path / "fast").stdout == run(binary).stdout


@pytest.mark.parametrize("linker, name", [("lld", "it's a,--b"), ("gold", "a b"), ("bfd", "a,b")])
def test_the_advice_works_as_printed(program, tmp_path, linker, name):
    link, _, profile, ran = program("gcc")
    advice = bpfprof("export", profile, "--format", "link-order", "--linker", linker, "-o",
                     tmp_path / name).stderr
    run(*link, *shlex.split(advice.partition("link with ")[2]), "-o", tmp_path / "fast")
    assert not idle_among_hot(tmp_path / "fast", ran)


def test_names_that_thinlto_made(program, export, tmp_path):
    link, binary, profile, ran = program("clang-22", "-flto=thin", "-fuse-ld=lld")
    order = export(binary, profile, "link-order")
    run(*link, f"{FLAGS['lld']}{order}", "-o", tmp_path / "fast")
    assert any(name.startswith("promoted.llvm.") for name in ran)
    assert follows(tmp_path / "fast", [name for name in order.read_text().split() if name in ran])
    assert not idle_among_hot(tmp_path / "fast", ran)


def test_counts_of_calls_are_enough_and_put_callers_by_their_callees(program, export):
    _, binary, profile, ran = program("gcc", mode="--exact")
    order = export(binary, profile, "link-order").read_text().split()
    assert ran <= set(order) and len(order) == len(set(order))
    assert abs(order.index("misjudged") - order.index("usual")) == 1


def test_refusals(program, export, tmp_path):
    _, binary, profile, _ = program("gcc")
    command = ["export", profile, "--format", "link-order", "-o", tmp_path / "order"]
    assert "choose lld, gold or bfd" in refusal(*command, "--linker", "mold", status=2)
    script = export(binary, profile, "link-order", "--linker", "bfd").read_text()
    for spelling in "ld", " LD.bfd ":
        assert export(binary, profile, "link-order", "--linker", spelling).read_text() == script

    run(tool("strip"), binary, "-o", tmp_path / "stripped")
    assert "is stripped" in refusal(*command, "--binary", tmp_path / "stripped")
    assert not (tmp_path / "order").exists()


@pytest.mark.format
@pytest.mark.parametrize("linker", FLAGS)
def test_a_name_cannot_add_to_the_linkers_file(program, export, tmp_path, linker):
    _, binary, profile, _ = program("gcc")
    run(tool("objcopy"), '--redefine-sym=usual=x") } }\nINCLUDE *', binary, tmp_path / "odd")
    assert "usual" not in dict(placed(tmp_path / "odd"))
    text = export(tmp_path / "odd", profile, "link-order", "--linker", linker).read_text()
    assert "INCLUDE" not in text and "misjudged" in text
