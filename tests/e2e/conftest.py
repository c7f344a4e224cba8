import functools
import os
import signal

import pytest

pytest.register_assert_rewrite("harness", "oracle")

from harness import (NO_RUNTIMES, PROGRAMS, bpfprof, puppet, require, require_root,  # noqa: E402
                     run, tool)

os.environ.update(NO_RUNTIMES)

LONGEST_FILES = {"test_bpf_compilers", "test_fleet", "test_html", "test_image_on_cgroup2",
                 "test_install", "test_kernels", "test_kubernetes", "test_systemd", "test_wasm"}


def pytest_configure():
    """Restores SIGHUP. Under nohup every capture would inherit it as ignored, and keep it so."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Starts the long files first. A worker takes a whole file, so a long one that started last
    would leave the others idle."""
    items.sort(key=lambda item: item.path.stem not in LONGEST_FILES)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("calls.c", "-static") compiles a file of tests/programs, once for each set of flags."""

    @functools.cache
    def compile_program(source, *flags, compiler=None, name=None):
        compiler = compiler or ("g++" if source.endswith(".cpp") else "gcc")
        output = tmp_path_factory.mktemp("program") / (name or (PROGRAMS / source).stem)
        run(tool(compiler), "-O2", "-pthread", PROGRAMS / source, *flags, "-o", output)
        return output

    return compile_program


@pytest.fixture
def profile(tmp_path):
    return tmp_path / "test.bpfprof"


@pytest.fixture
def target(build):
    with puppet(build("puppet.c")) as running:
        yield running


@pytest.fixture(scope="session")
def profiled(build, tmp_path_factory):
    """profiled(kind, source, flags...) gives a binary and a profile of it, once for each."""

    @functools.cache
    def take(kind, source, *flags, compiler="clang-22", arguments=()):
        binary = program = build(source, *flags, compiler=compiler)
        folder = tmp_path_factory.mktemp("profiled")
        options = {"edges": ["--exact=edges"], "calls": ["--exact"],
                   "sampled": ["--overhead", "20%"],
                   "context-edges": ["--contexts", "--exact=edges"],
                   "context-calls": ["--contexts", "--exact"],
                   "contexts": ["--contexts", "--overhead", "20%"]}[kind]
        if "-shared" in flags:
            program = folder / "program"
            run("gcc", binary, "-o", program)
            options += ["--module", binary]
        if kind == "sampled" and source == "weights.c":
            arguments = [100_000_000]
        bpfprof("run", *options, "-o", folder / "profile", "--", program, *arguments)
        return binary, folder / "profile"

    return take


@pytest.fixture
def export(tmp_path):
    """Exports twice, to see that the bytes are the same, and returns the file."""

    def write(binary, profile, name, *options):
        paths = [tmp_path / f"{name}.{copy}" for copy in (1, 2)]
        for path in paths:
            bpfprof("export", profile, "--format", name, "--binary", binary, "-o", path, *options)
        assert paths[0].read_bytes() == paths[1].read_bytes()
        return paths[0]

    return write


@pytest.fixture
def small_disk(tmp_path):
    require_root()
    disk = tmp_path / "disk"
    disk.mkdir()
    mounting = run("mount", "-t", "tmpfs", "-o", "size=24m", "none", disk, status=None)
    require(mounting.returncode == 0, "the right to mount")
    yield disk
    run("umount", disk)
