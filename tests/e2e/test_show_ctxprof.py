"""`bpfprof show` on contextual profiles, against llvm-ctxprof-util and an independent writer."""

import random

import pytest
import yaml

from harness import bpfprof, refusal, run, tool

pytestmark = pytest.mark.format


def fixed(value, width):
    return f"{value:0{width}b}"[::-1]


def variable(value, width):
    low, rest = value % (1 << width - 1), value >> width - 1
    return fixed(low, width - 1) + ("1" + variable(rest, width) if rest else "0")


def record(code, *values, count=None):
    numbers = [code, len(values) if count is None else count, *values]
    return fixed(3, 2) + "".join(variable(number, 6) for number in numbers)


def aligned(bits):
    return bits + "0" * (-len(bits) % 32)


def joined(items):
    """An item is a record's bits, or a block as a pair of its id and its bits."""
    bits = ""
    for item in items:
        if isinstance(item, tuple):
            code, content = item
            bits = aligned(bits + fixed(1, 2) + variable(code, 8) + variable(2, 4))
            item = fixed(len(content) // 32, 32) + content
        bits += item
    return bits


def block(code, *items):
    return code, aligned(joined(items) + fixed(0, 2))


def stream(*items):
    bits = joined(items)
    return b"CTXP" + int(bits[::-1], 2).to_bytes(len(bits) // 8, "little")


def profile(*sections, version=4):
    return stream(block(0), block(8, record(1, version), *sections))


GUID, SITE, COUNTERS, TOTAL = record(2, 7), record(3, 0), record(4, 1), record(5, 1)
UNHANDLED = block(14)
FLAT = block(13, GUID, COUNTERS)
NODE = block(11, GUID, SITE, COUNTERS)
ROOT = block(10, GUID, TOTAL, COUNTERS, UNHANDLED)


def with_root(*items):
    return profile(block(9, block(10, *items)))


def with_callees(*nodes):
    return with_root(GUID, TOTAL, COUNTERS, UNHANDLED, *nodes)


def nested(depth):
    node = NODE
    for _ in range(depth - 2):
        node = block(11, GUID, SITE, COUNTERS, node)
    return with_callees(node)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "p.ctx"


def to_yaml(path, **options):
    return run(tool("llvm-ctxprof-util-22"), "toYAML", "--input", path, **options).stdout


def random_forest(chance):
    def entries(most):
        return [{"Guid": chance.getrandbits(64),
                 "Counters": [1 + chance.getrandbits(chance.choice([3, 40, 63]))
                              for _ in range(chance.randint(1, 12))]}
                for _ in range(chance.randint(0, most))]

    def with_sites(nodes, depth):
        for node in nodes:
            node["Callsites"] = [with_sites(entries(2), depth - 1)
                                 for _ in range(chance.randint(0, depth))]
        return nodes

    roots = [{**root, "TotalRootEntryCount": chance.getrandbits(20), "Unhandled": entries(2)}
             for root in with_sites(entries(3), 4)]
    return {"Contexts": roots, "FlatProfiles": entries(3)}


@pytest.mark.parametrize("seed", range(8))
def test_agrees_with_llvm_which_also_reads_the_yaml_back(path, seed):
    def from_yaml(text):
        run(tool("llvm-ctxprof-util-22"), "fromYAML", "--output", path, input=text)

    from_yaml(yaml.safe_dump(random_forest(random.Random(seed))))
    theirs, ours = to_yaml(path), bpfprof("show", path).stdout
    assert yaml.safe_load(ours) == yaml.safe_load(theirs)
    from_yaml(ours)
    assert to_yaml(path) == theirs


@pytest.mark.parametrize("content", [
    profile(),
    profile(block(12, FLAT), block(9, ROOT)),
    with_root(record(99, 1), COUNTERS, TOTAL, GUID, UNHANDLED),
    with_callees(block(11, GUID, record(3, 3), COUNTERS), NODE),
], ids=["empty", "flat first", "unknown record", "sites out of order"])
def test_unusual_files_agree_with_llvm(path, content):
    path.write_bytes(content)
    assert yaml.safe_load(bpfprof("show", path).stdout) == yaml.safe_load(to_yaml(path))


REJECTED_BY_LLVM = {
    "no BLOCKINFO block": stream(block(8, record(1, 4))),
    "no metadata block": stream(block(0), block(9)),
    "no version record": stream(block(0), block(8, block(9))),
    "version, 5, is newer": profile(version=5),
    "root has no GUID": with_root(TOTAL, COUNTERS, UNHANDLED),
    "root has no counters": with_root(GUID, TOTAL, UNHANDLED),
    "root has no total root entry count": with_root(GUID, COUNTERS, UNHANDLED),
    "root has no list of unhandled": with_root(GUID, TOTAL, COUNTERS),
    "root has a call-site index": with_root(GUID, SITE, TOTAL, COUNTERS, UNHANDLED),
    "GUID has 2 values": with_root(record(2, 1, 2), TOTAL, COUNTERS, UNHANDLED),
    "empty list of counters": with_root(GUID, TOTAL, record(4), UNHANDLED),
    "two roots have the GUID 7": profile(block(9, ROOT, ROOT)),
    "two callees of one call site have the GUID 7": with_callees(NODE, NODE),
    "two flat profiles have the GUID 7": profile(block(12, FLAT, FLAT)),
    "block 11 stands where a section belongs": profile(NODE),
    "callee has a total root entry count": with_callees(block(11, GUID, TOTAL, SITE, COUNTERS)),
    "callee has no call-site index": with_callees(block(11, GUID, COUNTERS)),
}

ALSO_REJECTED = {
    "record 99 after all that it needs":
        with_callees(block(11, GUID, SITE, COUNTERS, record(99), NODE)),
    "root has record 2 twice": with_root(GUID, GUID, TOTAL, COUNTERS, UNHANDLED),
    "root holds a stray block 13": with_callees(FLAT),
    "block 11 stands where a root belongs": profile(block(9, NODE)),
    "two sections of contexts": profile(block(9), block(9)),
    "cut short": with_callees(NODE)[:-4],
    "more than 64 bits": with_root(record(2, 1 << 64)),
    "more numbers than its block can hold": with_root(record(4, 1, count=1 << 60)),
    "abbreviated records": with_root(fixed(2, 2)),
    "YAML would pass 16 MiB": with_callees(block(11, GUID, record(3, 1 << 31), COUNTERS)),
}


@pytest.mark.parametrize("fault", [*REJECTED_BY_LLVM, *ALSO_REJECTED])
def test_each_fault_is_named(path, fault):
    path.write_bytes({**REJECTED_BY_LLVM, **ALSO_REJECTED}[fault])
    assert fault in refusal("show", path)
    if fault in REJECTED_BY_LLVM:
        to_yaml(path, status=1)


def test_nesting_is_limited(path):
    path.write_bytes(nested(1024))
    assert bpfprof("show", path).stdout.count("Guid") == 1024
    path.write_bytes(nested(4097))
    assert "nest more than 4096 deep" in refusal("show", path)


def test_compressed_files_and_other_formats(path):
    path.write_bytes(with_callees(NODE))
    run(tool("zstd"), path)
    assert bpfprof("show", f"{path}.zst").stdout == bpfprof("show", path).stdout
    for content in b"", b"CTX", b"Contexts:\n":
        path.write_bytes(content)
        assert "none of the formats" in refusal("show", path)
