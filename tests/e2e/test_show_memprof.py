"""
`bpfprof show` on indexed MemProf files. llvm-profdata writes and judges versions 2 to 4. It no
longer knows 0 and 1, so those come from LLVM 19's files and from a writer of the test's own.
"""

import random
import struct

import pytest
import yaml

from harness import DATA, bpfprof, refusal, run, tool

pytestmark = pytest.mark.format

FIELDS = dict(enumerate((
    "AllocCount:I TotalAccessCount:Q MinAccessCount:Q MaxAccessCount:Q TotalSize:Q MinSize:I "
    "MaxSize:I AllocTimestamp:I DeallocTimestamp:I TotalLifetime:Q MinLifetime:I MaxLifetime:I "
    "AllocCpuId:I DeallocCpuId:I NumMigratedCpu:I NumLifetimeOverlaps:I NumSameAllocCpu:I "
    "NumSameDeallocCpu:I DataTypeId:Q TotalAccessDensity:Q MinAccessDensity:I MaxAccessDensity:I "
    "TotalLifetimeAccessDensity:Q MinLifetimeAccessDensity:I MaxLifetimeAccessDensity:I").split(),
    start=1))
MAGIC = 0x8169666f72706cff
HAS_MEMPROF = 1 << 62


def random_records(chance, schema):
    frames = [{"Function": chance.getrandbits(64), "LineOffset": chance.getrandbits(16),
               "Column": chance.getrandbits(8), "IsInlineFrame": chance.random() < 0.5}
              for _ in range(12)]

    def stack():
        """The stacks end alike, so that LLVM shares their tails."""
        return chance.sample(frames[:8], chance.randint(1, 3)) + frames[chance.randint(8, 12):]

    def block():
        fields = [FIELDS[field].split(":") for field in schema]
        return {name: chance.getrandbits(8 * struct.calcsize(kind) - 1) for name, kind in fields}

    return [{"GUID": guid,
             "AllocSites": [{"Callstack": stack(), "MemInfoBlock": block()}
                            for _ in range(chance.randint(1, 3))],
             "CallSites": [{"Frames": stack()} for _ in range(chance.randint(1, 3))]}
            for guid in sorted(chance.getrandbits(64) for _ in range(9))]


class HexadecimalDumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


HexadecimalDumper.add_representer(
    int, lambda dumper, value: dumper.represent_scalar("tag:yaml.org,2002:int", hex(value)))


def records_in(text):
    *_, document = yaml.load_all(text, yaml.CSafeLoader)  # LLVM puts a summary first.
    return sorted(document["HeapProfileRecords"], key=lambda record: record["GUID"])


def index_with_llvm(text, path, *flags):
    source = path.with_suffix(".yaml")
    source.write_text(text)
    run(tool("llvm-profdata-22"), "merge", source, "-o", path, *flags)
    return run(tool("llvm-profdata-22"), "show", "--memory", path).stdout


def as_yaml(records):
    return yaml.dump({"HeapProfileRecords": records}, Dumper=HexadecimalDumper,
                     explicit_start=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "p.memprof"


@pytest.mark.parametrize("schema", [[], ["--memprof-full-schema"]], ids=["short", "full"])
@pytest.mark.parametrize("version", [2, 3, 4])
def test_agrees_with_llvm_which_also_reads_the_yaml_back(path, version, schema):
    records = random_records(random.Random(version), FIELDS)
    records[0]["CallSites"][0]["CalleeGuids"] = [5, 1 << 63]
    del records[1]["AllocSites"], records[2]["CallSites"]
    flags = [f"--memprof-version={version}", *schema]
    theirs = index_with_llvm(as_yaml(records), path, *flags)
    ours = bpfprof("show", path).stdout

    assert f"# MemProf version {version}\n" in ours
    assert ("CalleeGuids" in ours) == (version == 4)
    assert len(records_in(ours)) == len(records)
    assert records_in(ours) == records_in(theirs)
    assert records_in(index_with_llvm(ours, path, *flags)) == records_in(theirs)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def add_table(content, items, buckets=4):
    """Appends a hash table's buckets and then its index. Returns where the index is."""
    offsets = []
    for bucket in range(buckets):
        keys = [key for key in items if key % buckets == bucket]
        offsets.append(len(content) if keys else 0)
        content += struct.pack("<H", len(keys)) if keys else b""
        for key in keys:
            content += words(key, 8, len(items[key]), key) + items[key]
    content += bytes(-len(content) % 8)
    start = len(content)
    content += words(buckets, len(items), *offsets)
    return start


def old_file(records, version, schema):
    """Version 0 or 1, in a container of version 8 with no counters."""
    frames = {}

    def stack(entries):
        packed = [struct.pack("<QII?", *frame.values()) for frame in entries]
        return words(len(packed), *(frames.setdefault(one, len(frames) + 1) for one in packed))

    def serialized(record):
        data = words(len(record["AllocSites"]))
        for site in record["AllocSites"]:
            layout = "<" + "".join(FIELDS[field][-1] for field in schema)
            data += stack(site["Callstack"]) + struct.pack(layout, *site["MemInfoBlock"].values())
        sites = [stack(site["Frames"]) for site in record["CallSites"]]
        return data + words(len(sites)) + b"".join(sites)

    content = bytearray(words(MAGIC, 8 | HAS_MEMPROF, 0, 0, 112, 136, 6, *[0] * 7, 1, 0, 0))
    content += words(version) if version else b""
    header = len(content)
    content += words(0, 0, 0, len(schema), *schema)
    record_table = add_table(content, {record["GUID"]: serialized(record) for record in records})
    frame_buckets = len(content)
    frame_table = add_table(content, {number: frame for frame, number in frames.items()})
    content[header:header + 24] = words(record_table, frame_buckets, frame_table)
    return content


@pytest.mark.parametrize("fields", [0, 4, 25])
@pytest.mark.parametrize("version", [0, 1])
def test_old_versions_with_any_schema(path, version, fields):
    chance = random.Random(fields)
    schema = chance.sample(list(FIELDS), fields)
    records = random_records(chance, schema)
    path.write_bytes(old_file(records, version, schema))
    ours = bpfprof("show", path).stdout
    assert f"# MemProf version {version}\n" in ours
    assert records_in(ours) == records


@pytest.mark.parametrize("version", [0, 1])
def test_old_versions_as_llvm_19_wrote_them(version):
    """The three files are one raw profile, indexed with --memprof-full-schema."""
    theirs = run(tool("llvm-profdata-22"), "show", "--memory", DATA / "version-3.memprof").stdout
    ours = bpfprof("show", DATA / f"version-{version}.memprof").stdout
    assert records_in(ours) == records_in(theirs) != []


def small_file(stack=(1, 0), allocations=1):
    """Version 3, with one record whose allocations all have the same stack."""
    stacks = struct.pack(f"<{len(stack)}i", *stack)
    content = bytearray(words(MAGIC, 12 | HAS_MEMPROF, 0, 0, 0, 48, 3, 113, 113 + len(stacks), 0))
    content += words(1, 1) + struct.pack("<QII?", 9, 1, 10, False) + stacks
    data = words(allocations) + struct.pack("<II", 0, 1) * allocations + words(0)
    content[72:80] = words(add_table(content, {9: data}, buckets=1))
    return content


def patched(offset, value):
    content = small_file()
    content[offset:offset + 8 or None] = words(value)
    return content


FAULTS = {
    "it is a raw profile": patched(0, 0xff6d70726f667281),
    "no heap data": patched(8, 12),
    "container's version, 14, is newer": patched(8, 14 | HAS_MEMPROF),
    "header is cut short": patched(40, 1 << 63),
    "its version, 5, is newer": patched(48, 5),
    "array of frames or of stacks": patched(56, 8),
    "1152921504606846976 fields in its schema": patched(80, 1 << 60),
    "unknown field 28": patched(88, 28),
    "damaged key": patched(123, 10),
    "1099511627776 allocation sites": patched(155, 1 << 40),
    "4294967296 buckets": patched(-24, 1 << 32),
    "claims 2 items, but has 1": patched(-16, 2),
    "bucket of a hash table is cut short": patched(-8, 1 << 20),
    "names a frame that the file lacks": small_file(stack=(1, 1)),
    "runs out of the array of stacks": small_file(stack=(2**31 - 1, 0, -5)),
    "YAML would pass": small_file(stack=(5000, *[0] * 5000), allocations=5000),
}


def test_the_file_that_is_damaged_below_is_sound(path):
    path.write_bytes(small_file())
    frame = {"Function": 9, "LineOffset": 1, "Column": 10, "IsInlineFrame": False}
    assert records_in(bpfprof("show", path).stdout) == [
        {"GUID": 9, "AllocSites": [{"Callstack": [frame], "MemInfoBlock": {"AllocCount": 1}}]}]


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named(path, fault):
    path.write_bytes(FAULTS[fault])
    assert fault in refusal("show", path)
