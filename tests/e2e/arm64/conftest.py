"""
Fixtures for the tests of arm64. With BPFPROF_ARM64=full, tests take their long form and run in
every guest. Otherwise they take the short form, in one guest. BPFPROF_GUESTS names other guests,
as in "6.12:plain 6.1:pac-sve".
"""

import contextlib
import functools
import os

import pytest

from harness import ARM64_BPFPROF, PROGRAMS, require, tool
from vm import arm64, kernels, machine

IS_SHORT = os.environ.get("BPFPROF_ARM64") != "full"
ALL_GUESTS = [f"{kernel}:{cpu}" for kernel in kernels.KERNELS for cpu in arm64.CPUS]
GUESTS = os.environ.get("BPFPROF_GUESTS", "").split() or (
    ["6.1:pac-sve"] if IS_SHORT else ALL_GUESTS)


@pytest.fixture(scope="session", autouse=True)
def arm64_tools():
    for name in machine.ARM64_TOOLS:
        tool(name)


@pytest.fixture(scope="session")
def short():
    return IS_SHORT


@pytest.fixture(scope="session")
def cross_build(tmp_path_factory):
    """cross_build("calls.c", "-static") is like build(), but for arm64 and with clang."""

    @functools.cache
    def compile_program(source, *flags, name=None):
        output = tmp_path_factory.mktemp("program") / (name or (PROGRAMS / source).stem)
        return arm64.compile_program(output, "-O2", PROGRAMS / source, *flags)

    return compile_program


@pytest.fixture(scope="session")
def boot_guest(tmp_path_factory):
    """`with boot_guest("6.12", "plain", icount=True) as guest` has bpfprof on its PATH."""

    @contextlib.contextmanager
    def boot(kernel, cpu, **options):
        require(ARM64_BPFPROF.exists(), "the build of `make ARCH=aarch64`")
        image = machine.Image(tmp_path_factory.mktemp("guest"), machine.arm64_board(cpu, **options))
        image.add_program(ARM64_BPFPROF, "/usr/local/bin/bpfprof")
        with machine.boot(kernel, image, megabytes=2048) as booted:
            booted.kernel, booted.cpu = kernel, cpu
            yield booted

    return boot


@pytest.fixture(scope="session", params=GUESTS)
def guest(request, boot_guest):
    """All tests share it, so each must end what it starts and restore what it changes."""
    with boot_guest(*request.param.split(":")) as booted:
        yield booted


@pytest.fixture(params=GUESTS)
def guest_name(request):
    """For a test that boots a guest of its own."""
    return request.param.split(":")
