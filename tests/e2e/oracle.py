"""What a program really did, from single-stepping and binutils alone, and what a profile says."""

import bisect
import functools
import os
import re
from collections import Counter, defaultdict

from emulated_steps import emulated_steps
from harness import TOOLS, profile_rows, run, tool

ADDRESS_BITS = 48
OUTSIDE = 0
# GCC's start-up code has no unwinding rules, so its callees' callers are unknown.
START_UP = re.compile("_init|_fini|frame_dummy|(de)?register_tm_clones|__do_global_dtors_aux")
# glibc has this label inside _start on arm64, and objdump lists it like a function.
LABEL_IN_START = "__wrap_main"
# The checks below know the kinds of A64's branches by their names on x86-64.
A64_KINDS = {"call": r"bl|blr(a[ab]z?)?", "jmp": r"b|br(a[ab]z?)?", "jcc": r"bc?\.\w+|[ct]bn?z",
             "syscall": "svc"}


@functools.cache
def kind_of_a64(mnemonic):
    return next((kind for kind, names in A64_KINDS.items() if re.fullmatch(names, mnemonic)),
                mnemonic)


class Code:
    """The functions and instructions of a file."""

    def __init__(self, path):
        self.names, self.mnemonics, self.owners, self.texts = {}, {}, {}, {}
        headers = run(tool("readelf"), "-hlW", path).stdout
        self.is_arm64 = "AArch64" in headers
        objdump = tool("llvm-objdump-22" if self.is_arm64 else "objdump")
        listing = run(objdump, "-d", "--no-show-raw-insn", path).stdout
        for line in listing.splitlines():
            if match := re.fullmatch(r"([0-9a-f]+) <(.*)>:", line):
                if match[2] != LABEL_IN_START:
                    start = int(match[1], 16)
                    self.names[start] = match[2]
            elif match := re.match(
                    r" *([0-9a-f]+): *\t(?:notrack |bnd |addr32 |data16 |rex.W )*(\S+)\s*(.*)",
                    line):
                address = int(match[1], 16)
                self.texts[address] = match[2], match[3]
                self.mnemonics[address] = kind_of_a64(match[2]) if self.is_arm64 else match[2]
                self.owners[address] = start
        self.addresses = sorted(self.mnemonics)
        self.base = int(re.search(r"LOAD +\S+ (\S+)", headers)[1], 16)

    def family(self, address):
        """The name of the function that an instruction, perhaps in a cold part, belongs to."""
        return self.names[self.owners[address]].partition(".cold")[0]

    def between(self, first, last):
        return self.addresses[bisect.bisect_left(self.addresses, first):
                              bisect.bisect_right(self.addresses, last)]


code_of = functools.cache(Code)


def counted_steps(path, command):
    """Yields (from, to, count) for each pair of instructions that ran one after the other."""
    code = code_of(path)
    if code.is_arm64:
        threads = emulated_steps(code, path, *command)
        pairs = Counter(step[:2] for steps in threads for step in steps)
        yield from ((*pair, count) for pair, count in pairs.items())
        return
    for line in run(TOOLS / "step_counts", path, *command).stdout.splitlines():
        *pair, count = line.split()
        yield *(int(word, 16) and int(word, 16) + code.base for word in pair), int(count)


def ordered_steps(path, command):
    """Yields (thread, from, to, sp, limit). Calls entered with an sp below `limit` have ended."""
    code = code_of(path)
    if code.is_arm64:
        for thread, steps in enumerate(emulated_steps(code, path, *command)):
            yield from ((thread, *step) for step in steps if step[1] != OUTSIDE)
        return
    steps = run(TOOLS / "step_counts", path, *command, env={**os.environ, "STEP_ORDER": "1"})
    for line in steps.stdout.splitlines():
        thread, source, target, sp, highest = (int(word, 16) for word in line.split())
        yield thread, source and source + code.base, target + code.base, sp, highest


class Trace:
    def __init__(self, path, command):
        self.code = code = code_of(path)
        self.pairs, self.executions = Counter(), Counter()
        self.entries, self.external, self.calls = Counter(), Counter(), Counter()
        for source, target, count in counted_steps(path, command):
            # The CPU stops after each round of a string instruction.
            if source == target and code.mnemonics.get(source, "").startswith("rep"):
                continue
            self.pairs[source, target] += count
            self.executions[target] += count
            if target in code.names and self.is_entry(source, target):
                # Without a jump or a call, it was the kernel that sent the thread here.
                if not code.mnemonics.get(source, "").startswith(("j", "call")):
                    source = OUTSIDE
                self.entries[target] += count
                self.calls[source, target] += count
                self.external[target] += count * (source == OUTSIDE)

    def is_entry(self, source, target):
        return (source == OUTSIDE or self.code.mnemonics[source] == "call" or
                self.code.family(source) != self.code.family(target))


@functools.cache
def trace(path, *command):
    return Trace(path, command or [path])


class ContextTrace:
    """Entries and executions by context: a tuple of (call, function), with 0 for a call elsewhere.

    Only the functions in `counted` are part of a context.
    """

    def __init__(self, path, command, counted):
        self.code = code = code_of(path)
        self.entries, self.executions = Counter(), Counter()
        stacks = defaultdict(list)
        for thread, source, target, sp, highest in ordered_steps(path, command):
            mnemonic, stack = code.mnemonics.get(source, ""), stacks[thread]
            if source == target and mnemonic.startswith("rep"):
                continue
            # _start pops what the kernel gave it, and never returns.
            while stack and highest > stack[-1][0] and code.names[stack[-1][1][-1][1]] != "_start":
                stack.pop()
            if target in counted and (not source or mnemonic == "call" or
                                      code.family(source) != code.family(target)):
                site = source if stack and mnemonic.startswith(("j", "call")) else 0
                stack.append((sp, (*(stack[-1][1] if stack else ()), (site, target))))
                self.entries[stack[-1][1]] += 1
            if stack and code.family(target) == code.names[stack[-1][1][-1][1]]:
                self.executions[stack[-1][1], target] += 1


class Rows:
    """The tables of one module of a profile. Locations in other modules are OUTSIDE."""

    def __init__(self, profile, path):
        self.tables = profile_rows(profile)
        [(self.number, module)] = [(number, module)
                                   for number, module in enumerate(self.tables["modules"], 1)
                                   if module["path"] == str(path)]
        self.names = {address: name for address, name, _ in module["symbols"]}
        self.notes = {name: note for _, name, note in module["symbols"] if note}

    def address(self, location):
        return location % 2**ADDRESS_BITS if location >> ADDRESS_BITS == self.number else OUTSIDE

    def contexts(self, describe):
        """From each id to its chain, outermost first, of what describe(site, function) gives."""
        rows = {row[2]: row for row in self.tables["contexts"]}
        chains = {0: (), 1: ("unknown", )}
        for context in rows:
            missing = []
            while context not in chains:
                missing.append(context)
                context = rows[context][3]
            for function, site, context, parent in map(rows.get, reversed(missing)):
                chains[context] = (*chains[parent], describe(site, function))
        return chains

    def name(self, location):
        """The name of the function that starts there, in any module."""
        number, address = divmod(location, 2**ADDRESS_BITS)
        symbols = self.tables["modules"][number - 1]["symbols"] if number else []
        return next((name for start, name, _ in symbols if start == address), "?")

    def named_contexts(self):
        name = functools.cache(self.name)
        return self.contexts(lambda site, function: name(function))

    def forget(self, function, code):
        for name in "counted_functions", "counted_runs", "counted_edges":
            self.tables[name] = [row for row in self.tables[name]
                                 if code.owners.get(self.address(row[0])) != function]

    def rows(self, table, locations):
        """The rows that touch the module, with their first columns turned into addresses."""
        rows = [[*map(self.address, row[:locations]), *row[locations:]]
                for row in self.tables[table]]
        return [row for row in rows if any(row[:locations])]


def check_calls(rows, truth):
    """Every counted function's entries, external entries and callers. Returns their addresses."""
    counted = {row[0]: row for row in rows.rows("counted_functions", 1)}
    for address, (_, entries, external, _, exact_entries, _, _) in counted.items():
        assert (rows.names[address], entries, external, exact_entries) == (
            rows.names[address], truth.entries[address], truth.external[address], 1)

    calls = Counter()
    for site, target, _, count in rows.rows("counted_calls", 2):
        calls[site, target] += count
    # A profile names the call that went through a PLT stub, where the trace has the stub.
    stubbed = {target for site, target in truth.calls
               if site and re.search("plt", truth.code.names[truth.code.owners[site]])}
    callees = {address for address, row in counted.items() if row[5]} - stubbed
    assert ({key: count for key, count in calls.items() if key[1] in callees} ==
            {key: count for key, count in truth.calls.items() if key[1] in callees})
    return set(counted)


def check_edges(rows, truth):
    """Every instruction and jump of the functions with exact edges. Returns their names."""
    code = truth.code
    exact = {code.family(row[0]) for row in rows.rows("counted_functions", 1) if row[6]}
    executions = {address: count for start, last, count in rows.rows("counted_runs", 2)
                  for address in code.between(start, last)}
    assert executions == {address: count for address, count in truth.executions.items()
                          if address and code.family(address) in exact}

    edges = {(source, target): count for source, target, count in rows.rows("counted_edges", 2)}
    for (source, target), count in edges.items():
        if code.mnemonics[source] not in ("call", "syscall"):
            assert count == truth.pairs[source, target], f"{source:x} -> {target:x}"
    for (source, target), count in truth.pairs.items():
        if (source and target and code.mnemonics[source].startswith("j") and
                code.family(source) == code.family(target) and code.family(source) in exact):
            # A branch and the jump after it share a block, so no edge lies between them.
            assert (source, target) in edges or code.mnemonics[target] == "jmp"
    return exact


def check_contexts(rows, path, command):
    """The entries of every context and, where edges are exact, each instruction in each."""
    functions = rows.rows("counted_functions", 1)
    truth = ContextTrace(path, command, {row[0] for row in functions})
    code = truth.code

    def instruction_at(address):
        return address and code.addresses[bisect.bisect_right(code.addresses, address) - 1]

    chains = rows.contexts(
        lambda site, function: (instruction_at(rows.address(site)), rows.address(function)))
    entries, executions = Counter(), Counter()
    for context, count in rows.tables["context_entries"]:
        entries[chains[context]] += count
    assert sum(entries.values()) == sum(truth.entries.values())
    for counts in entries, truth.entries:
        for chain in [chain for chain in counts if START_UP.fullmatch(code.names[chain[-1][1]])]:
            del counts[chain]
    assert entries == truth.entries

    exact = {row[0] for row in functions if row[6] and not START_UP.fullmatch(code.names[row[0]])}
    for start, last, context, count in rows.rows("context_runs", 2):
        for address in code.between(start, last) if chains[context][-1][1] in exact else []:
            executions[chains[context], address] += count
    assert executions == {(chain, address): count
                          for (chain, address), count in truth.executions.items()
                          if chain[-1][1] in exact}
    return truth
