"""Both builds of the interpreter for A64 against QEMU, and how far the sampler's traces run."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from bench.workloads import INPUTS, PROGRAMS
from guest_captures import FAST, SQLITE, capture, protection
from harness import TOOLS, report, require, require_root, run, tool
from vm import arm64

# Each CPU, with the length of its SVE vectors in bytes.
CPUS = [("plain", 0), ("pac-sve", 16), ("pac-sve", 32), ("pac-sve", 64)]
# The first CPU uses exclusive loads and stores, and the others all that Neoverse V1 has.
FLAGS = {"plain": ("-mno-outline-atomics",),
         "pac-sve": ("-march=armv8.4-a", "-mbranch-protection=standard")}

# Instructions that must have been compared, with wholly known results.
COMPUTED = """
    add adds sub subs adc adcs sbc sbcs and ands bic bics orr orn eor eon mov movk adr adrp lsl lsr
    asr ror ubfx sbfx ubfiz sbfiz bfi bfxil extr ccmp ccmn csel csinc csinv csneg madd msub smaddl
    umsubl smulh umulh udiv sdiv rbit rev rev16 rev32 clz cls crc32b crc32cx b bl br blr ret b.eq
    b.hi b.lt cbz cbnz tbz tbnz mrs msr dc ldr ldrb ldrsh ldrsw ldur str strh stur ldp ldpsw stp
    ldar stlr ldxr ldaxp stxr stlxp cas casalb casp swp ldadd ldclr ldeor ldset ldsmax ldumin ldapr
    fmov fabs fneg fsqrt fcvt frinta frintm frintx fadd fsub fmul fdiv fnmul fmax fminnm fmadd
    fnmsub fcmp fccmp fcsel scvtf ucvtf fcvtzs fcvtzu fcvtas fcvtms fcvtpu fabd fcmgt fmla faddp ld1
    st1 ld2 st4 ld1r dup movi mvni smov umov cmeq cmhs cmgt cmtst umaxp uminp addp addhn shrn bit
    bif bsl cnt addv uaddlv umaxv ext tbl zip1 uzp2 trn1 rev64 xtn ushll sshr shl sli usra mul mla
    umull uaddw saddl uadalp neg abs sxtw aese aesmc
""".split()
SCALABLE = "cntb incw addvl rdvl ptrue pfalse whilelo whilele ld1b st1b ld1d st1w".split()


@pytest.fixture(scope="module", autouse=True)
def kernel_build():
    require_root()
    require(b"bpf_task_from_vpid\0" in Path("/sys/kernel/btf/vmlinux").read_bytes(), "Linux 6.13")


def emulator(cpu, vector_length):
    *command, model = arm64.emulator(cpu)
    return [*command, model + (f",sve-default-vector-length={vector_length}" * bool(vector_length))]


def mnemonics(words):
    data = "\n".join(" ".join(map(hex, bytes.fromhex(word)[::-1])) for word in set(words))
    listing = subprocess.run(
        [tool("llvm-mc-22"), "--disassemble", "-triple=aarch64", "-mattr=+all"],
        input=data, capture_output=True, text=True, check=True).stdout
    return set(re.findall(r"^\t(\S+)", listing, re.MULTILINE))


def compare_random_cases(cross_build, interpreter, cases, cpu, vector_length):
    runner = cross_build("arm64/run_cases.c", "-static")
    return run(TOOLS / "arm64" / "lookahead_random", interpreter, vector_length + 1, cases,
               vector_length, *emulator(cpu, vector_length), runner).stdout.split()


@pytest.mark.short
def test_every_instruction_with_random_operands(cross_build):
    known = compare_random_cases(cross_build, "bpf", 100_000, "pac-sve", 32)
    assert {*COMPUTED, *SCALABLE} - mnemonics(known) == set()


@pytest.mark.parametrize("interpreter", ["c", "bpf"])
@pytest.mark.parametrize("cpu, vector_length", [*CPUS, ("pac-sve", 48)])
def test_many_random_operands(cross_build, interpreter, cpu, vector_length):
    known = compare_random_cases(cross_build, interpreter, 100_000, cpu, vector_length)
    assert set(COMPUTED) - mnemonics(known) == set()


def command_of(program, cross_build, cpu):
    flags = "-static", *FLAGS[cpu]
    if program == "sqlite":
        return [cross_build("query.c", *flags, "-lsqlite3", "-lm"),
                (INPUTS / "sqlite_training.sql").read_text()]
    return [cross_build(f"arm64/{program}", *flags, "-lm")]


def compare_traces(cross_build, program, instructions, cpu, vector_length):
    totals = json.loads(run(
        TOOLS / "arm64" / "lookahead_traces", "bpf", 1, instructions, vector_length,
        *emulator(cpu, vector_length), *command_of(program, cross_build, cpu)).stdout)
    print(totals)
    assert totals["wrong"] == 0 and totals["branches"] > instructions / 50
    assert totals["memories"] > totals["traces"] / 4
    if program == "routines.c":
        assert totals["readings"] > 0
    if program != "sqlite":
        assert (totals["signatures"] > 20) == (cpu == "pac-sve")
    return totals


@pytest.mark.short
@pytest.mark.parametrize("program, cpu, vector_length", [
    ("sqlite", "plain", 0), ("routines.c", "plain", 0), ("routines.c", "pac-sve", 32)])
def test_traces_equal_the_emulator(cross_build, program, cpu, vector_length):
    compare_traces(cross_build, program, 100_000, cpu, vector_length)


@pytest.mark.parametrize("program", ["sqlite", "routines.c", "library.cpp"])
@pytest.mark.parametrize("cpu, vector_length", CPUS)
def test_ten_million_instructions_in_all(cross_build, program, cpu, vector_length):
    totals = compare_traces(cross_build, program, 850_000, cpu, vector_length)
    assert program != "sqlite" or totals["length"] > 0.9 * totals["traces"]


def shares_of_stops(guest, profile, *command):
    capture(guest, profile, ["--source", "look-ahead", FAST], *command)
    stops = report(profile)["stops"]
    print(stops)
    assert sum(stops.values()) > 50
    return {reason: count / sum(stops.values()) for reason, count in stops.items()}


def test_the_sampler_runs_through_the_clock_of_the_vdso(guest, cross_build, profile):
    stops = shares_of_stops(guest, profile, cross_build("arm64/timed.c", "-lm"))
    assert stops["length"] > 0.85 and stops["system_call"] < 0.02


def test_most_traces_of_sqlite_reach_their_full_length(guest, cross_build, profile):
    program = cross_build(PROGRAMS / "sqlite_driver.c", *SQLITE[1:], *protection(guest))
    stops = shares_of_stops(guest, profile, program, INPUTS / "sqlite_training.sql", 1)
    assert stops["length"] > 0.9
