"""
many_functions.py PROGRAM COUNT FOLDER writes two made-up profiles, "before" and "after", for the
benchmark of the HTML pages. They take their names from the program's symbols. Every function has
time, three callees and a place in the call stacks.
"""

import itertools
import random
import sys
from pathlib import Path

import synthetic
from harness import run


def make_profile(names, noise):
    profile, shape = synthetic.Profile(scale=2), random.Random(0)
    functions = [profile.function(name) for name in names]
    for number, function in enumerate(functions):
        samples = 1 + int(noise.uniform(0.5, 1.5) * len(names) / (number + 10))
        context, caller = number + 2, number and shape.randrange(number) + 2
        profile.time(function, samples)
        profile.add("contexts", function, 0, context, caller)
        profile.add("context_times", function, context, samples, samples * 10**6)
        for site in 8, 16, 24:
            profile.branch(function + site, shape.choice(functions), synthetic.CALL, 100 * samples)
    return profile


def main(program, count, folder):
    lines = map(str.split, run("nm", "--defined-only", program).stdout.splitlines())
    symbols = sorted({words[2] for words in lines if words[1] in "TtWw"})
    random.Random(0).shuffle(symbols)
    copies = (f"{symbol}.copy.{copy}" for copy in itertools.count() for symbol in symbols)
    names = list(itertools.islice(itertools.chain(symbols, copies), int(count)))
    for side in "before", "after":
        make_profile(names, random.Random(side)).write(Path(folder) / side)


if __name__ == "__main__":
    main(*sys.argv[1:])
