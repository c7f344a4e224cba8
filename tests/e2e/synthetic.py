"""
Profiles with chosen content. protoc and zstd encode them as docs/profile-format.md says, so none of
bpfprof's own writing takes part.
"""

import collections
import subprocess

from harness import ROOT, TIMEOUT, tool

CONDITIONAL, JUMP, INDIRECT_JUMP, CALL, INDIRECT_CALL, RETURN = range(2, 8)
COLD_PART, PLT_STUB, UNNAMED = 1, 2, 4
ARM64 = 183
SECOND = 10**9
KEY_WORDS = {
    "sampled_branches": 3, "sampled_runs": 2, "sampled_times": 1, "counted_functions": 1,
    "counted_calls": 3, "counted_runs": 2, "counted_edges": 2, "contexts": 4, "context_times": 2,
    "context_entries": 1, "heap_sites": 2, "heap_cpus": 3, "wasm_loads": 5, "wasm_inlinings": 2,
}

HOSTILE_NAMES = [
    b"</script><script>window.hacked=1</script>", b"<img src=x onerror=window.hacked=1>",
    b"<!--<script>", b"\"'&amp;`${window.hacked=1}`", b"__proto__", b"\x1b]0;title\x07\x1b[2J",
    b"line\nbreak\r", "right\u202eleft\u2028".encode(), b"not\xff\xfeutf8", b"%s%n", b"x" * 5000,
    "関数".encode() * 60,
]


def quoted(text):
    data = text if isinstance(text, bytes) else str(text).encode()
    return '"' + "".join(f"\\{byte:03o}" for byte in data) + '"'


def differences(numbers):
    return [number - previous for number, previous in zip(numbers, [0, *numbers])]


def signed(number):
    return (number + 2**63) % 2**64 - 2**63


def compress(data, *flags):
    return subprocess.run([tool("zstd"), "-q", *flags], input=data, capture_output=True, check=True,
                          timeout=TIMEOUT).stdout


class Module:
    def __init__(self, number, path, identity, main, cpu_ns):
        self.number, self.path, self.id = number, path, identity
        self.main, self.cpu_ns, self.sampled_ns = main, cpu_ns, cpu_ns
        self.symbols, self.wasm, self.machine = {}, b"", 0

    def function(self, name, address=None, size=0x100, flags=0, note=""):
        """Adds a symbol, and returns its location."""
        address = address or 0x1000 + 0x100 * len(self.symbols)
        self.symbols[address] = (name if isinstance(name, bytes) else name.encode(), size, flags,
                                 note)
        return self.number << 48 | address

    def text(self):
        addresses = sorted(self.symbols)
        symbols = [self.symbols[address] for address in addresses]
        names = b"".join(name + b"\0" + note.encode() + b"\0" for name, _, _, note in symbols)
        return f"""modules {{
            id: {quoted(self.id)} path: {quoted(self.path)} is_main: {int(self.main)} captures: 1
            cpu_ns: {self.cpu_ns} sampled_ns: {self.sampled_ns} symbol_text: {quoted(names)}
            symbol_addresses: {differences(addresses)} symbol_sizes: {[s[1] for s in symbols]}
            symbol_flags: {[s[2] for s in symbols]} wasm: {quoted(self.wasm)}
            machine: {self.machine} }}"""


class Profile:
    """One capture of 10 s of CPU time in 20 s. `scale` is the executions for each weight."""

    def __init__(self, path="/srv/app", identity="a1", scale=None, command="app"):
        self.version, self.command = 2, command
        self.totals = {"captures": 1, "cpu_ns": 10 * SECOND, "wall_ns": 20 * SECOND}
        if scale:
            self.totals |= {"scale_entries": 1000 * scale, "scale_weight": 1000}
        self.losses, self.stops, self.modules = {}, {}, []
        self.tables = collections.defaultdict(list)
        self.main = self.module(path, identity, main=True)
        self.function = self.main.function

    def module(self, path, identity, main=False):
        self.modules.append(Module(len(self.modules) + 1, path, identity, main, 10 * SECOND))
        return self.modules[-1]

    def add(self, table, *row):
        self.tables[table].append(row)

    def time(self, at, samples, ns_each=10**6):
        self.add("sampled_times", at, samples, samples * ns_each)
        self.totals["lookahead_samples"] = self.totals.get("lookahead_samples", 0) + samples

    def kernel_time(self, at, samples, ns_each=10**6):
        self.add("kernel_times", at, samples, samples * ns_each)
        self.totals["kernel_ns"] = self.totals.get("kernel_ns", 0) + samples * ns_each
        self.totals["kernel_sampled_cpu_ns"] = self.totals["cpu_ns"]

    def branch(self, source, target, kind, weight, records=100, samples=None):
        self.add("sampled_branches", source, target, kind, records, weight, 0, samples or records)

    def probe(self, function, entries, external=0, exact=True, edges=False, share=1.0):
        self.add("counted_functions", function, entries, external, int(10 * SECOND * share),
                 int(exact), int(exact), int(edges))

    def text(self):
        parts = [f"version: {self.version} commands: {quoted(self.command)}"]
        for field in ("totals", "losses", "stops"):
            parts += [f"{field} {{ name: {quoted(name)} value: {value} }}"
                      for name, value in getattr(self, field).items()]
        parts += [module.text() for module in self.modules]
        for name, rows in self.tables.items():
            parts.append(f"tables {{ name: {quoted(name)}")
            for word, cells in enumerate(zip(*sorted(rows))):
                is_key = word < KEY_WORDS.get(name, 1)
                cells = [signed(cell) for cell in (differences(cells) if is_key else cells)]
                parts.append(f"{'keys' if is_key else 'values'} {{ cells: {cells} }}")
            parts.append("}")
        return "\n".join(parts)

    def write(self, path):
        message = subprocess.run(
            [tool("protoc-c"), "--encode=pb.Profile", "--proto_path=include", "profile.proto"],
            cwd=ROOT, input=self.text().encode(), capture_output=True, check=True,
            timeout=TIMEOUT).stdout
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(compress(message, f"--stream-size={len(message)}"))
        return path


def service():
    """A capture with probes that has something for each part of the report."""
    profile = Profile(scale=2)
    libc = profile.module("/usr/lib/libc.so.6", "c1")
    main, parse, lex, rust, compare, late = map(profile.function, [
        "main", "_ZN6Parser5parseEPKci", "_ZN6Parser3lexEv",
        "_ZN4core3fmt5write17h0123456789abcdefE", "compare", "late"])
    stub = profile.function("qsort@PLT", flags=PLT_STUB)
    qsort = libc.function("qsort")
    profile.function("refused", note="the kernel refused its probe")

    for function, samples in (parse, 1000), (lex, 600), (qsort, 300), (compare, 100):
        profile.time(function + 4, samples)
    profile.branch(main + 8, parse, CALL, 5000)
    profile.branch(parse + 8, lex, INDIRECT_CALL, 95000)
    profile.branch(parse + 8, rust, INDIRECT_CALL, 5000, records=6)
    profile.branch(lex + 8, parse + 10, RETURN, 95000)
    profile.branch(main + 16, stub, CALL, 300)
    profile.branch(stub, qsort, INDIRECT_JUMP, 300)
    profile.branch(qsort + 8, compare, INDIRECT_CALL, 20000)
    for offset, taken, passed in (0x20, 9900, 100), (0x40, 5000, 5000):
        profile.branch(lex + offset, lex + offset - 8, CONDITIONAL, taken)
        profile.add("sampled_runs", lex + offset - 8, lex + offset + 8, 100, passed)
    profile.probe(main, 1, external=1)
    profile.probe(late, 7, exact=False, share=0.9)
    profile.probe(profile.function("never", size=0x80), 0)
    profile.probe(profile.function("barely_watched"), 0, exact=False, share=0.1)
    profile.stops = {"length": 1500, "system_call": 400, "unmodelled": 100}
    return profile


def server():
    """Of its 10 s, 2 are in the program, 0.5 in libc and 7.5 in the kernel. It had no probes."""
    profile = Profile(scale=2)
    libc = profile.module("/usr/lib/libc.so.6", "c1")
    serve, grow = map(profile.function, ["serve", "grow"])
    write, wait = map(libc.function, ["write", "epoll_wait"])

    for function, samples in (serve, 1500), (grow, 500), (write, 500):
        profile.time(function + 4, samples)
    for function, samples in (write, 5000), (wait, 2000), (grow, 500):
        profile.kernel_time(function + 9, samples)
    profile.branch(serve + 8, write, CALL, 50000)
    profile.totals |= {"breakpoint_hits": 2000, "breakpoint_cost_ns": SECOND // 50,
                       "sampling_cost_ns": SECOND // 20}
    return profile


def with_stacks():
    """Sampled contexts with each kind of gap, and allocations. qsort had no context of its own."""
    profile = Profile()
    main, parse, compare = map(profile.function, ["main", "parse", "compare"])
    qsort = profile.module("/usr/lib/libc.so.6", "c1").function("qsort")

    for *context, samples in [
            (main, 0, 2, 0, 0), (parse, main + 8, 3, 2, 10), (compare, qsort + 8, 4, 3, 60),
            (parse, 0, 5, 1, 25), (compare, 0, 6, 2, 5), (qsort, parse + 8, 7, 3, 0)]:
        profile.add("contexts", *context)
        profile.add("context_times", context[0] + 4, context[2], samples, samples * 10**6)
    profile.add("heap_sites", parse + 32, 3, 6, 6000, 3 << 20, 0, 0, 12 * 10**6, 1500, 0, 0, 0)
    profile.add("heap_sites", qsort + 32, 7, 2, 2, 1000, 1, 500, 10**6, 0, 0, 0, 0)
    profile.add("heap_cpus", parse + 32, 3, 3, 6000, 4500)
    profile.totals |= {"allocator_probe_hits": 10**6, "allocator_probe_cost_ns": 2 * SECOND}
    profile.losses = {"context_tree_full": 12}
    return profile


def hostile():
    """Every text that a target controls is one of HOSTILE_NAMES."""
    nasty = HOSTILE_NAMES[1] + HOSTILE_NAMES[5]
    profile = Profile(path=b"/srv/" + nasty, command=HOSTILE_NAMES[0] + nasty)
    functions = [profile.function(name, note=nasty.decode()) for name in HOSTILE_NAMES]
    for number, function in enumerate(functions):
        profile.time(function, 100 - number)
        profile.branch(functions[number - 1] + 8, function, INDIRECT_CALL, 1000)
    return profile
