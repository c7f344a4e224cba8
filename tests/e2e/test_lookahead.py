"""The interpreter against the CPU: random operands for every opcode, and real programs."""

from pathlib import Path

import pytest

from bench import proof
from bench.workloads import INPUTS
from harness import TOOLS, run, tool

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
QUERY = ("with recursive n(i) as (select 1 union all select i + 1 from n) "
         "select count(*) from n where upper(printf('%d %s', i, hex(i))) like '%x%'")


def test_every_opcode_with_random_operands():
    compared = set(run(TOOLS / "lookahead_random", 1, 100).stdout.split())
    features = Path("/proc/cpuinfo").read_text().split()
    expected = {name for feature, names in MODELLED.items() if feature in features
                for name in names.split()}
    assert expected - compared == set()


@pytest.mark.parametrize("variant", proof.VARIANTS)
@pytest.mark.parametrize("program", ["sqlite", "cpython", "llvm", "node"])
def test_traces_equal_single_stepping(build, program, variant):
    command = {
        "sqlite": lambda: [build("query.c", "-l:libsqlite3.a", "-lm"), QUERY],
        "cpython": lambda: ["/usr/bin/python3", INPUTS / "cpython_training.py", 0],
        "llvm": lambda: [tool("clang++-22"), "-fintegrated-cc1", "-O2", "-S", "-o", "-",
                         INPUTS / "llvm_training.cpp"],
        "node": lambda: [tool("node"), "--single-threaded", INPUTS / "node_training.js"],
    }[program]()
    totals = proof.check(command, variant, 30_000)
    assert totals["wrong"] == 0 and totals["branches"] > 1000


def test_a_program_that_reads_the_clock():
    command = ["/usr/bin/python3", "-c", "import time\nwhile True: time.monotonic()"]
    totals = proof.check(command, "the best", 30_000)
    assert totals["wrong"] == 0 and totals["branches"] > 1000
