"""Reading arm64 code on any machine, judged by llvm-objdump and by what QEMU executes."""

import os
import random
import re

import pytest

import synthetic
from emulation import FAR_APART, disassembly, graphs, kind_of, steps
from harness import PROGRAMS, TOOLS, run, tool
from vm import arm64

TRANSFERS = {
    synthetic.CONDITIONAL: "conditional", synthetic.JUMP: "jump", synthetic.CALL: "call",
    synthetic.INDIRECT_JUMP: "indirect jump", synthetic.INDIRECT_CALL: "indirect call",
    synthetic.RETURN: "return"}
SQLITE = ("query.c", "-Wl,-q", "-l:libsqlite3.a", "-lm")
PROTECTION = ("-mbranch-protection=standard", "-mcpu=neoverse-v1")


def assemble(directory, text):
    (directory / "code.s").write_text(text)
    return arm64.compile_program(directory / "code", "-nostdlib", "-static", directory / "code.s")


def plain(text):
    """
    LLVM pads some constants with zeros, and writes a few small ones in decimal. It keeps the name
    `orr` for a move of a constant that `movz` or `movn` could have made.
    """
    if move := re.fullmatch(r"(?:mov (\w+)|orr (\w+), [wx]zr), #(-?0x[0-9a-f]+)", text):
        register = move[1] or move[2]
        return f"mov {register}, #{int(move[3], 16) % 2**(32 if register[0] == 'w' else 64)}"
    return re.sub(r"#(-?)(0x[0-9a-f]+|\d+)\b(?!\.)",
                  lambda number: f"#{number[1]}{int(number[2], 16 if 'x' in number[2] else 10)}",
                  text)


def compare_with_objdump(path):
    """Returns the share of the valid instructions that bpfprof shows as a mere word."""
    theirs, wrong, words, total = disassembly(path), [], 0, 0
    for function in graphs(path).values():
        for address, (target, transfer, text) in function.instructions.items():
            true = theirs[address]
            if not true:
                continue
            mnemonic = true.split()[0]
            total += 1
            words += text.startswith(".inst")
            expected = ("trap" if mnemonic in ("udf", "brk", "hlt") else
                        "jump" if re.fullmatch(r"bc?\.(al|nv)", mnemonic) else
                        TRANSFERS.get(kind_of(mnemonic), "none"))
            if transfer != expected or (
                    text != true and not text.startswith(".inst") and plain(text) != plain(true)):
                wrong.append((true, text, transfer))
    assert not wrong, f"{len(wrong)} differ: {wrong[:30]}"
    return words / total


def test_sqlite_reads_as_llvm_objdump_shows_it(cross_build):
    assert compare_with_objdump(cross_build(*SQLITE)) < 0.001


@pytest.mark.short
def test_libc_reads_as_llvm_objdump_shows_it():
    assert compare_with_objdump(arm64.sysroot() / "lib/aarch64-linux-gnu/libc.so.6") < 0.002


@pytest.mark.short
def test_switches_have_exactly_the_targets_that_run(cross_build, tmp_path):
    for flags in (), ("-fno-pie", "-no-pie"), ("-O0",), PROTECTION:
        program = cross_build("switches.c", *flags)
        trace = list(steps(program, log=tmp_path / "log"))
        taken = set(zip(trace, trace[1:]))
        loads = set()
        for name in "in_bytes", "in_halves", "in_words", "in_a_loop", "by_labels":
            function = graphs(program)[name]
            jumps = {address for address, instruction in function.instructions.items()
                     if instruction.transfer == "indirect jump"}
            loads |= {instruction.text.split()[0] for instruction in function.instructions.values()}
            assert jumps and not function.unproven, (name, flags)
            assert ({target for source, target in function.edges if source in jumps} ==
                    {target for source, target in taken if source in jumps}), (name, flags)
        assert flags or {"ldrb", "ldrh", "ldrsw"} <= loads


def test_the_graphs_of_gccs_sqlite_have_every_edge_that_runs(cross_build, tmp_path):
    program = cross_build(*SQLITE)
    assert not [name for name, function in graphs(program).items() if function.unproven]
    trace = list(steps(program, "select printf('%d %s', 7 * 6, hex(1.5))", log=tmp_path / "log"))
    owners = {address: function for function in graphs(program).values()
              for address in function.instructions}
    through_tables = 0
    for source, target in set(zip(trace, trace[1:])):
        function = owners.get(source)
        if function and function is owners.get(target):
            transfer = function.instructions[source].transfer
            through_tables += transfer == "indirect jump"
            assert "jump" not in transfer or (source, target) in function.edges
    assert through_tables > 30


@pytest.mark.short
@pytest.mark.parametrize("flags", [(), (*PROTECTION, "-Wl,-z,force-bti,-z,pac-plt")], ids=str)
def test_plt_entries_start_where_calls_go(cross_build, flags):
    functions = graphs(cross_build("weights.c", *flags))
    called = {instruction.target for instruction in functions["main"].instructions.values()}
    assert called & {functions.get(f"{name}@PLT", functions["never"]).address
                     for name in ("strtol", "__isoc23_strtol")}
    assert not [name for name in functions if name.startswith("$")]


@pytest.mark.short
@pytest.mark.parametrize("flags", [(), ("-fno-pie", "-no-pie"), ("-s",)], ids=str)
def test_llds_thunks_are_folded(cross_build, flags):
    program = cross_build("far_call.c", FAR_APART, *flags)
    functions = graphs(program)
    (far,) = (function for function in functions.values() if function.address == 0x20000000)
    starts = {function.address for function in functions.values()}
    tail_call = list(far.instructions.values())[-1]
    assert tail_call.target in starts and tail_call.target < 0x10000000
    assert any(instruction.text == "bl 0x20000000" for function in functions.values()
               for instruction in function.instructions.values())
    assert not [name for name in functions if "Thunk" in name]


@pytest.mark.short
def test_other_veneers_are_folded_but_a_tail_call_is_not(tmp_path):
    """The first two are as GNU ld writes them, the third as BOLT does, and the last as lld does."""
    bodies = {
        "__a_veneer": "ldr x16, 1f; 2: adr x17, 2b; add x16, x16, x17; br x16; 1: .quad goal - 2b",
        "__b_bti_veneer": "bti c; b goal",
        "stub": "movz x16, #:abs_g3:goal; movk x16, #:abs_g2_nc:goal; movk x16, #:abs_g1_nc:goal;"
                "movk x16, #:abs_g0_nc:goal; br x16",
        "__AArch64ADRPThunk_goal": "b __b_bti_veneer",
        "wrapper": "b goal"}
    bodies = {"_start": "".join(f"bl {name};" for name in bodies) + "ret", **bodies, "goal": "ret"}
    functions = graphs(assemble(tmp_path, ".globl _start\n" + "".join(
        f".type {name}, %function\n{name}: {body}\n.size {name}, . - {name}\n"
        for name, body in bodies.items())))
    assert [instruction.target for instruction in functions["_start"].instructions.values()] == [
        *[functions["goal"].address] * 4, functions["wrapper"].address, 0]


@pytest.mark.short
def test_marked_data_is_no_code_and_marks_name_nothing(tmp_path):
    functions = graphs(assemble(tmp_path, """
        .globl _start
        .type _start, %function
        _start: ldr x0, 1f; b 2f
        1: .word 0x14000000, 0xd65f03c0
        2: ret
        .size _start, . - _start
        .word 0
        .cfi_startproc; ret; .cfi_endproc\n"""))
    start = functions["_start"]
    assert [address - start.address for address in start.instructions] == [0, 4, 16]
    assert not start.unproven and set(functions) == {"_start", f"func_{start.address + 24:x}"}


@pytest.mark.short
def test_random_words_are_never_shown_as_something_else(tmp_path, short):
    """Words that are invalid, or that belong to extensions newer than Neoverse V2, are left out."""
    generator = random.Random(1)
    words = [generator.getrandbits(32) for _ in range(40_000 if short else 1_000_000)]
    program = assemble(tmp_path, ".globl _start\n.type _start, %function\n_start:\n" + "".join(
        f".inst {word:#x}\n" for word in words) + ".size _start, . - _start\n")
    assert compare_with_objdump(program) < 0.3


def test_gos_table_gives_the_functions_that_its_symbols_do(tmp_path):
    """The table counts lengths of code in instructions on arm64, and in bytes on x86-64."""
    environment = {**os.environ, "GOARCH": "arm64", "GOCACHE": str(tmp_path / "cache"),
                   "GOPROXY": "off", "CGO_ENABLED": "0"}
    for name, flags in ("whole", ""), ("stripped", "-s -w"):
        run(tool("go"), "build", f"-ldflags={flags}", "-o", tmp_path / name, PROGRAMS / "grow.go",
            env=environment)

    def lines(name):
        printed = run(TOOLS / "source_frames", tmp_path / name).stdout
        body = re.search(r"^main\.descend\t\d+\n((?:\t.*\n)+)", printed, re.MULTILINE)[1]
        return re.findall(r"grow\.go\|(\d+)", body)

    found = lines("stripped")
    assert len(found) > 10 and found == lines("whole")[:len(found)]


@pytest.mark.short
def test_a_tail_call_is_known_though_its_epilogue_has_no_unwind_rules(tmp_path):
    functions = graphs(assemble(tmp_path, ".globl _start\n" + "".join(f"""
        .type {name}, %function
        {name}: .cfi_startproc; stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16
        bl _start; {epilogue}; br x0; .cfi_endproc
        .size {name}, . - {name}
        """ for name, epilogue in [("_start", "ldp x29, x30, [sp], 16"), ("threaded", "nop")])))
    assert not functions["_start"].unproven and "not known" in functions["threaded"].unproven
