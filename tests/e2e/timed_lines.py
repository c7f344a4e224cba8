"""A program with an inlined function, and a profile in which each of its lines has a known time."""

import re

import synthetic
from harness import run, tool

HEADER = """static inline __attribute__((always_inline)) int scale(int x)
{
    return x * factor;
}
"""
SOURCE = """volatile int sink, factor;
#include "scale.h"
int main(void) {
    for (int i = 0; i < 10; i++)
        sink = scale(i);
    sink ^= 7;
}
"""
# Of 10,000 samples in all. The loop's body has 60%, but its condition runs more often.
USER_SAMPLES = {"scale.h:3": 5000, "app.c:5": 1000, "app.c:6": 3000}
KERNEL_SAMPLES = {"app.c:6": 1000}


def write(folder):
    """Returns the profile, and addr2line's file and line for each byte of main, by its offset."""
    (folder / "scale.h").write_text(HEADER)
    (folder / "app.c").write_text(SOURCE)
    run("gcc", "-g", "-Wl,--build-id=0x" + "ab" * 20, "app.c", "-o", "app", cwd=folder)
    symbols = run("nm", "-S", folder / "app").stdout
    start, size = (int(word, 16) for word in re.search(r"(\w+) (\w+) T main", symbols).groups())
    places = re.findall(r"[\w.]+:\d+", run(tool("addr2line"), "-se", folder / "app", *(
        hex(start + offset) for offset in range(size))).stdout)

    profile = synthetic.Profile(path=folder / "app", identity="ab" * 20)
    main = profile.function("main", start, size)
    for place, samples in USER_SAMPLES.items():
        profile.time(main + places.index(place), samples)
    for place, samples in KERNEL_SAMPLES.items():
        profile.kernel_time(main + places.index(place), samples)
    return profile.write(folder / "app.bpfprof"), places
