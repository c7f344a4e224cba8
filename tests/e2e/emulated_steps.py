"""
What tests/tools/step_counts.c finds by single-stepping, for an arm64 program. It comes from the
registers that QEMU logs before each instruction, since stepping in a guest would take hours.
"""

import functools
import mmap
import re
import tempfile
from pathlib import Path

from harness import run, tool
from vm import arm64

OUTSIDE = 0
ADDRESS_MASK = 2**48 - 1
STATE = re.compile(rb" PC=(\w{16})(.*?) SP=(\w{16})", re.DOTALL)
EMULATOR_CPU = "pac-sve"


def code_segments(path):
    headers = run(tool("readelf"), "-lW", path).stdout
    return [(int(address, 16), int(size, 16))
            for address, size in re.findall(r"LOAD +\S+ (\S+) \S+ \S+ (\S+) R E", headers)]


def load_bias(path, command):
    """QEMU puts each file at the same address every time."""
    if path == command[0]:
        log = run(*arm64.emulator(EMULATOR_CPU), "-d", "page", *command).stderr
        return int(re.search(r"start_code +(\w+)", log)[1], 16) - code_segments(path)[0][0]
    log = run(*arm64.emulator(EMULATOR_CPU), "-E", "LD_DEBUG=files", *command).stderr
    return int(re.search(rf"{re.escape(path.name)} .*link map\n.* base: (\w+)", log)[1], 16)


def destination_of(code, address, registers, bias):
    """Where an indirect branch goes. None for other instructions, which stay in the file."""
    mnemonic, operands = code.texts[address]
    if not re.match(r"ret|bl?r(a[ab]z?)?$", mnemonic):
        return None
    number = int(re.match(r"x(\d+)", operands or "x30")[1])
    return (int(re.search(rb"X%02d=(\w+)" % number, registers)[1], 16) & ADDRESS_MASK) - bias


def steps_in_log(code, log, bias):
    """Yields (from, to, sp, limit). Calls entered with an sp below `limit` have ended."""
    last, last_sp, destination = OUTSIDE, 0, None
    for state in STATE.finditer(log):
        address, sp = int(state[1], 16) - bias, int(state[3], 16)
        # QEMU logs an instruction again if another thread interrupted it before it ran.
        if address == last:
            continue
        limit = last_sp + 1 if last and code.texts[last][0].startswith("ret") else sp
        if destination not in (None, address):
            yield last, OUTSIDE, last_sp, limit
            last, limit = OUTSIDE, max(limit, sp + 1)
        yield last, address, sp, limit
        last, last_sp, destination = address, sp, destination_of(code, address, state[2], bias)


@functools.cache
def emulated_steps(code, path, *command):
    """A list of steps for each thread. Addresses are the file's own, and 0 is outside it."""
    bias, threads = load_bias(path, command), []
    ranges = ",".join(f"{address + bias:#x}+{size:#x}" for address, size in code_segments(path))
    with tempfile.TemporaryDirectory() as folder:
        run(*arm64.emulator(EMULATOR_CPU), "-singlestep", "-d", "cpu,nochain,tid", "-dfilter",
            ranges, "-D", f"{folder}/%d", *command)
        for name in Path(folder).iterdir():
            if name.stat().st_size:
                with name.open() as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as log:
                    threads.append(list(steps_in_log(code, log, bias)))
    return threads
