"""--contexts and --heap, with the programs and the expectations of x86-64's tests."""

import pytest

from guest_captures import SQLITE, capture, protection
from oracle import Rows
from test_contexts import BUSY_SQL, SAMPLED, SHAPES, entries, samples
from test_heap import check_every_way, check_ways_of_c
from vm import arm64

EVERY_BLOCK = ["--heap", "--exact", "--only=main"]
STACKS = "stacks.c", "-Wno-unknown-attributes"
PACKAGES = {"jemalloc": ("libjemalloc2", "libjemalloc.so.2"),
            "tcmalloc": ("libtcmalloc-minimal4", "libtcmalloc_minimal.so.4")}
SHORTER_SQL = BUSY_SQL.replace("300000", "60000")


def test_each_stack_keeps_its_contexts(guest, cross_build, profile):
    program = cross_build(*STACKS, *protection(guest))
    capture(guest, profile, ["--exact", "--contexts"], program, "coroutine")
    found = entries(Rows(profile, program))
    assert found["unknown", "coroutine", "spin"] == 3
    assert found["_start", "main", "switch_stacks", "recurse", "spin"] == 3


@pytest.mark.parametrize("shape", SHAPES)
def test_sampled_stacks(guest, cross_build, profile, shape):
    program = cross_build(*STACKS, *protection(guest))
    capture(guest, profile, [*SAMPLED, "--no-probes"], program, shape, 200_000_000)
    rows = Rows(profile, program)
    [(chain, count)] = samples(rows).most_common(1)
    assert count > 5 and chain[0] != "unknown"
    assert [name for name in chain if name in rows.names.values()] == SHAPES[shape]


def test_real_stacks_are_complete(guest, cross_build, profile):
    program = cross_build(*SQLITE)
    capture(guest, profile, [*SAMPLED, "--no-probes"], program, SHORTER_SQL)
    found = samples(Rows(profile, program))
    # The dynamic linker runs first, and its own first function has no name.
    complete = sum(count for chain, count in found.items() if chain[0] != "unknown")
    assert found.most_common(1)[0][0][0] == "_start"
    assert sum(found.values()) > 100 and complete >= 0.99 * sum(found.values())


def allocator_flags(guest, cross_build, allocator):
    if allocator == "protected":
        library = cross_build("bump_allocator.c", "-shared", "-fPIC", "-fno-builtin",
                              "-nostartfiles", *protection(guest), name="libbump.so")
    elif allocator in PACKAGES:
        package, name = PACKAGES[allocator]
        library = arm64.package(package) / "usr/lib/aarch64-linux-gnu" / name
    else:
        return ["-static"] * (allocator == "glibc-static")
    guest.put_program(library)
    return ["-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}"]


@pytest.mark.parametrize("allocator", [pytest.param("glibc", marks=pytest.mark.short),
                                       "glibc-static", "jemalloc", "tcmalloc", "protected"])
def test_every_way_to_allocate(guest, cross_build, profile, allocator):
    program = cross_build("allocations.cpp", *protection(guest),
                          *allocator_flags(guest, cross_build, allocator))
    assert capture(guest, profile, EVERY_BLOCK, program).stdout == "done\n"
    check_every_way(Rows(profile, program))


def test_musl_which_has_no_unwind_tables(guest, cross_build, profile):
    musl = arm64.package("musl-dev") / "usr"
    folder = musl / "lib/aarch64-linux-musl"
    program = cross_build("c_allocations.c", "-static", "-nostdlib", "-nostdlibinc", "-isystem",
                          musl / "include/aarch64-linux-musl", folder / "crt1.o", folder / "crti.o",
                          folder / "libc.a", "-lgcc", folder / "crtn.o")
    capture(guest, profile, EVERY_BLOCK, program)
    check_ways_of_c(Rows(profile, program), profile)
