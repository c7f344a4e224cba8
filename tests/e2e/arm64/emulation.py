"""What an arm64 program is and does, by llvm-objdump and QEMU alone, and what bpfprof sees."""

import collections
import functools
import re

import synthetic
from harness import TOOLS, run, tool
from vm import arm64

KINDS = {r"bc?\.\w+|[ct]bn?z": synthetic.CONDITIONAL, "b": synthetic.JUMP, "bl": synthetic.CALL,
         r"br(a[ab]z?)?": synthetic.INDIRECT_JUMP, r"blr(a[ab]z?)?": synthetic.INDIRECT_CALL,
         r"ret(a[ab])?": synthetic.RETURN}
# The flag with which far_call.c gets veneers.
FAR_APART = "-Wl,--section-start=.text=0x400000,--section-start=.far=0x20000000"

Function = collections.namedtuple("Function", "address size unproven instructions edges")
Instruction = collections.namedtuple("Instruction", "target transfer text")


@functools.cache
def kind_of(mnemonic):
    return next((kind for pattern, kind in KINDS.items() if re.fullmatch(pattern, mnemonic)), None)


@functools.cache
def disassembly(path):
    """The text of each instruction, by address, without comments and symbols."""
    listing = run(tool("llvm-objdump-22"), "-dz", "--no-show-raw-insn", "--mattr=+all", path).stdout
    return {int(address, 16): text.rstrip().replace("\t", " ") for address, text
            in re.findall(r"^ *([0-9a-f]+): *\t([^</\n]*(?:/z[^</\n]*)?)", listing, re.MULTILINE)}


@functools.cache
def graphs(path):
    """bpfprof's functions, by name."""
    functions = {}
    for line in run(TOOLS / "code_graphs", path).stdout.splitlines():
        kind, first, second, *rest = line.split("\t")
        first, second = int(first, 16), int(second, 16)
        if kind == "function":
            function = Function(first, second, rest[1], {}, set())
            functions[f"{rest[0]} at {first:x}" if rest[0] in functions else rest[0]] = function
        elif kind == "instruction":
            function.instructions[first] = Instruction(second, *rest)
        else:
            function.edges.add((first, second))
    return functions


def steps(program, *arguments, log):
    """The ELF address of each instruction that ran. Other files' code gives a 0 for each visit."""
    headers = run(tool("llvm-readelf-22"), "-lW", program).stdout
    start = int(re.search(r"LOAD +\S+ (\S+) .* R E ", headers)[1], 16)
    run(*arm64.emulator("pac-sve"), "-singlestep", "-d", "page,exec,nochain", "-D", log, program,
        *arguments)
    text = log.read_text()
    bias = int(re.search(r"start_code +(\S+)", text)[1], 16) - start
    code, last = disassembly(program), 0
    for address in re.findall(r"\[[0-9a-f]+/([0-9a-f]+)/", text):
        address = int(address, 16) - bias
        address = address if address in code else 0
        if address or last:
            yield (last := address)


def build_id(program):
    return re.search(r"Build ID: (\w+)", run(tool("llvm-readelf-22"), "-n", program).stdout)[1]


def write_profile(program, *arguments, path):
    """A sampled profile in which every branch that the program took is one record."""
    code, trace = disassembly(program), list(steps(program, *arguments, log=path))
    branches, runs, start = collections.Counter(), collections.Counter(), 0
    for source, target in zip(trace, trace[1:]):
        kind = kind_of(code[source].split()[0]) if source else None
        if source and (not kind or (kind == synthetic.CONDITIONAL and target == source + 4)):
            continue
        if source:
            runs[start, source] += 1
        else:
            is_return = code.get(target - 4, "").startswith("bl")
            kind = synthetic.RETURN if is_return else synthetic.INDIRECT_CALL
        branches[source, target, kind] += 1
        start = target

    def at(address):
        return address and 1 << 48 | address

    profile = synthetic.Profile(path=str(program), identity=build_id(program), scale=1)
    profile.main.machine = synthetic.ARM64
    for name, function in graphs(program).items():
        profile.function(name, function.address, function.size)
    for (source, target, kind), count in branches.items():
        profile.branch(at(source), at(target), kind, count, records=count)
    ends = collections.Counter()
    for (first, last), count in runs.items():
        profile.add("sampled_runs", at(first), at(last), count, count, count)
        ends[last] += count
    for last, count in ends.items():
        profile.time(at(last), count)
    return profile.write(path)
