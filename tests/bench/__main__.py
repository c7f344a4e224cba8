"""`python -m bench [NAME...]` runs bench_NAME.py for each name or glob, or else all of them."""

import fnmatch
import importlib
import sys
import time
import traceback
from pathlib import Path

from bench.measure import progress


def choose(patterns: list[str]) -> list[str]:
    known = sorted(path.stem.removeprefix("bench_")
                   for path in Path(__file__).parent.glob("bench_*.py"))
    chosen: list[str] = []
    for pattern in patterns or ["*"]:
        matches = fnmatch.filter(known, pattern)
        if not matches:
            sys.exit(f"there is no benchmark '{pattern}'; choose from: {' '.join(known)}")
        chosen += [name for name in matches if name not in chosen]
    return chosen


def main() -> None:
    failed = []
    for name in choose(sys.argv[1:]):
        started = time.monotonic()
        try:
            importlib.import_module(f"bench.bench_{name}").main()
        except Exception:
            traceback.print_exc()
            failed.append(name)
        progress(f"{name} took {time.monotonic() - started:.0f} s")
    if failed:
        sys.exit(f"could not be measured: {' '.join(failed)}")


main()
