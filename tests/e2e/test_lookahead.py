"""Both builds of the interpreter against the CPU, and how far the sampler's traces run."""

from pathlib import Path

import pytest

from bench import proof
from bench.workloads import INPUTS, go_program, rust_program
from harness import TOOLS, bpfprof, report, require, require_root, run, tool

# By a feature in /proc/cpuinfo, instructions that must have been run and compared.
MODELLED = {
    "lm": "add adc sbb imul idiv shld rcl bts bsf bswap cmpxchg xadd cmpxchg16b movsb scasb ret "
          "leave cmovle setp rdtsc fld faddp fcomi addsd cvtsi2sd ucomisd pcmpeqb pmovmskb pminub "
          "pshufd punpcklbw movdqu",
    "ssse3": "pshufb palignr",
    "sse4_2": "pcmpistri crc32 ptest",
    "bmi2": "andn bextr blsr bzhi mulx pdep pext rorx sarx tzcnt",
    "avx2": "vpcmpeqb vpmovmskb vpbroadcastb vpminub vpor vmovdqu vzeroupper",
    "avx512bw": "vpcmpb vptestmb vptestnmb vpternlogd vmovdqu8 vmovdqu64 kmovd kortestd kord",
}
# The same, and their results must have been known.
COMPUTED = {
    "lm": "addsd subss mulsd divsd sqrtsd minsd cmpsd ucomisd cvtsi2sd cvttsd2si cvtss2sd mulpd "
          "rcr rdtsc",
    "sse4_1": "roundsd",
    "fma": "vfmadd231sd vfnmsub132ss",
    "aes": "aesenc",
}
QUERY = ("with recursive n(i) as (select 1 union all select i + 1 from n) "
         "select count(*) from n where upper(printf('%d %s', i, hex(i))) like '%x%'")


def require_kernel_build():
    require_root()
    require(b"bpf_task_from_vpid\0" in Path("/sys/kernel/btf/vmlinux").read_bytes(), "Linux 6.13")


@pytest.fixture(params=["c", "bpf"])
def interpreter(request):
    if request.param == "bpf":
        require_kernel_build()
    return request.param


def for_this_cpu(table):
    features = Path("/proc/cpuinfo").read_text().split()
    return {name for feature, names in table.items() if feature in features
            for name in names.split()}


def test_every_opcode_with_random_operands(interpreter):
    compared = set(run(TOOLS / "x86" / "lookahead_random", interpreter, 1, 100).stdout.split())
    assert for_this_cpu(MODELLED) - compared == set()
    assert {f"known:{name}" for name in for_this_cpu(COMPUTED)} - compared == set()


def command_of(program, build):
    return {
        "sqlite": lambda: [build("query.c", "-l:libsqlite3.a", "-lm"), QUERY],
        "cpython": lambda: ["/usr/bin/python3", INPUTS / "cpython_training.py", 0],
        "llvm": lambda: [tool("clang++-22"), "-fintegrated-cc1", "-O2", "-S", "-o", "-",
                         INPUTS / "llvm_training.cpp"],
        "node": lambda: [tool("node"), "--single-threaded", INPUTS / "node_training.js"],
        "go": lambda: tool("go") and [go_program()],
        "rust": lambda: tool("rustc") and [rust_program()],
    }[program]()


@pytest.mark.parametrize("program", ["sqlite", "cpython", "llvm", "node", "go", "rust"])
def test_traces_equal_single_stepping(build, program, interpreter):
    totals = proof.check(command_of(program, build), "the best", 30_000, interpreter)
    assert totals["wrong"] == 0 and totals["branches"] > 1000


@pytest.mark.parametrize("variant", list(proof.VARIANTS)[1:])
@pytest.mark.parametrize("program", ["sqlite", "cpython", "llvm"])
def test_older_routines_of_glibc(build, program, variant):
    require_kernel_build()
    totals = proof.check(command_of(program, build), variant, 30_000)
    assert totals["wrong"] == 0 and totals["branches"] > 1000


def require_clock_in_user_space():
    source = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource").read_text()
    require(source.strip() in ("tsc", "kvm-clock", "hyperv_clocksource_tsc_page"),
            "a clock that the vDSO can read")


def test_the_real_readings_of_the_clock_give_the_real_time(build, interpreter):
    require_clock_in_user_space()
    totals = proof.check([build("timed.c", "-lm"), 60], "the best", 60_000, interpreter)
    assert totals["wrong"] == 0 and totals["readings"] >= 5


def test_the_sampler_runs_through_clocks_and_floating_point(build, profile):
    require_clock_in_user_space()
    bpfprof("run", "--source", "look-ahead", "--overhead", "20%", "-o", profile, "--",
            build("timed.c", "-lm"), 2)
    found = report(profile)
    assert found["stops"]["length"] > 0.9 * found["totals"]["lookahead_samples"] > 100
    # Only a trace whose clock or CPU is not the thread's would get to the system call there.
    assert found["stops"]["system_call"] < 0.02 * found["totals"]["lookahead_samples"]


def test_memory_that_becomes_a_device_is_read_no_more(build, profile):
    flags = bpfprof("run", "--source", "look-ahead", "--overhead", "20%", "-o", profile, "--",
                    build("remapped.c")).stdout.split()
    require("pf" in flags, "Linux 6.14, which maps a perf event's page as it maps a device")
    found = report(profile)
    for stop in "length", "unknown_condition":
        assert found["stops"][stop] > 0.25 * found["totals"]["lookahead_samples"] > 20
