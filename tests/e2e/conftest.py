import functools

import pytest

pytest.register_assert_rewrite("harness", "oracle")

from harness import PROGRAMS, puppet, run, tool  # noqa: E402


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
