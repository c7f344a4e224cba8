"""WebAssembly modules put together byte by byte, with instructions that no assembler would keep."""

import random
import sys
from pathlib import Path

I32, EMPTY, END = b"\x7f", b"\x40", b"\x0b"
ARGUMENT, ZERO, DROP = b"\x20\0", b"\x41\0", b"\x1a"
VECTOR = b"\xfd\x0c" + b"\x10" * 16  # Its bytes, and those of other operands, read as calls.
LEAVES = 3  # The first functions, which the others call.


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + number(value >> 7)


def sized(content):
    return number(len(content)) + content


def vector(items):
    return number(len(items)) + b"".join(items)


def call(function):
    return ZERO + b"\x10" + number(function)


def module(bodies, exports=None, has_gc=False, padding=0):
    """Functions take an i32 and return nothing. There is a table, a tag and one page of memory."""
    types = [b"\x60\x01" + I32 + b"\0"] + [b"\x5f\x01" + I32 + b"\x01", b"\x5e\x7f\x01"] * has_gc
    exports = range(len(bodies)) if exports is None else exports
    sections = [
        (1, vector(types)), (3, vector([b"\0"] * len(bodies))), (4, vector([b"\x70\0\x01"])),
        (5, vector([b"\x01\x01\x01"])), (13, vector([b"\0\0"])),
        (7, vector([sized(b"f%d" % index) + b"\0" + number(index) for index in exports])),
        (9, vector([b"\0" + ZERO + END + vector([b"\0"])])),
        (10, vector([sized(b"\0" + body + END) for body in bodies])),
        (0, sized(b"padding") + bytes(padding))]
    return b"\0asm\1\0\0\0" + b"".join(bytes([id]) + sized(content) for id, content in sections)


PLAIN = [
    b"\x01", b"\x42" + b"\x90" * 8 + b"\x10" + DROP, b"\x43" + b"\x10" * 4 + DROP,
    b"\x44" + b"\x10" * 8 + DROP, ZERO + b"\x28\x02\x10" + DROP, b"\x3f\0" + DROP,
    ZERO * 3 + b"\x1c\x01" + I32 + DROP, b"\xd0\x70\xd1" + DROP, b"\xd2\0" + DROP,
    ZERO * 3 + b"\xfc\x0a\0\0", ZERO * 3 + b"\xfc\x0b\0", b"\xfc\x10\0" + DROP, b"\xfe\x03\0",
    ZERO + b"\xfe\x10\x02\x10" + DROP, VECTOR * 2 + b"\xfd\x0d" + b"\x10" * 16 + DROP,
    VECTOR + b"\xfd\x15\x0f" + DROP, ZERO + VECTOR + b"\xfd\x54\0\x10\x0b" + DROP,
    VECTOR * 2 + b"\xfd\xae\x01" + DROP, ZERO + b"\xfd\x5c\x02\x10" + DROP]
ENDINGS = [b"\0", b"\x0f", ZERO + b"\x08\0", ZERO + b"\x12\0", ZERO * 2 + b"\x13\0\0",
           ZERO + b"\x28\x02" + number(1 << 20) + DROP]
STRUCT = b"\xfb\x01\x01"
GC = [
    STRUCT + b"\xfb\x02\x01\0" + DROP, ZERO * 2 + b"\xfb\x08\x02\x02\xfb\x0f" + DROP,
    STRUCT + b"\xfb\x14\x02" + DROP, STRUCT + b"\xfb\x16\x02" + DROP, STRUCT + b"\xd4" + DROP,
    ZERO + b"\xfb\x1c\xfb\x1d" + DROP, b"\xd0\x71\xd5\0" + DROP, ZERO + b"\xd2\0\x14\0",
    b"\x02\x63\x01" + STRUCT + b"\xfb\x18\x01\0\x6e\x01" + DROP + call(1) + STRUCT + END + DROP]


def statements(chance, depth, features):
    """Random code that leaves the stack as it was, inside `depth` blocks."""
    def inner():
        return statements(chance, depth + 1, features)

    def label():
        return number(chance.randrange(depth))

    def handler():
        if "try_table" in features:
            return b"\x1f" + EMPTY + vector([b"\x02" + label()]) + inner() + END
        return b"\x06" + EMPTY + inner() + chance.choice([
            b"\x07\0" + DROP + inner() + END, b"\x19" + inner() + END, b"\x18" + label()])

    kinds = [
        (8, lambda: call(chance.randrange(LEAVES))),
        (0.3, lambda: ZERO * 2 + b"\x11\0\0"),
        (4, lambda: chance.choice(PLAIN)),
        (2 * ("gc" in features), lambda: chance.choice(GC)),
        (1, lambda: ARGUMENT + b"\x0d" + label())]
    if depth < 4:
        kinds += [
            (3, lambda: chance.choice([b"\x02", b"\x03", ARGUMENT + b"\x04"]) + EMPTY + inner()
             + END),
            (1, lambda: ARGUMENT + b"\x04" + EMPTY + inner() + b"\x05" + inner() + END),
            (2, handler)]
    weights, makers = zip(*kinds)
    code = [make() for make in chance.choices(makers, weights, k=chance.randint(0, 3))]
    ending = chance.choice(
        [chance.choice(ENDINGS), b"\x0c" + label(), ARGUMENT + b"\x0e\x01" + label() + label()])
    if chance.random() < 0.4:
        code.insert(len(code) - (chance.random() < 0.2), ending)
    return b"".join(code)


def random_module(seed, count, *features):
    """Called with 0, each function skips its random part and so returns."""
    chance = random.Random(seed)
    bodies = [call(0) + ARGUMENT + b"\x04" + EMPTY + statements(chance, 1, features)
              + statements(chance, 1, features) + END for _ in range(count)]
    return module([b"\x01" * 20] * LEAVES + bodies, has_gc="gc" in features)


if __name__ == "__main__":  # The fuzzer's seeds.
    Path(sys.argv[1], "try").write_bytes(random_module(0, 10))
    Path(sys.argv[1], "try_table").write_bytes(random_module(0, 10, "gc", "try_table"))
