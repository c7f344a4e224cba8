"""The long form of tests/e2e/test_faults.py: every fault at every call, not a sample."""

import sys
from xml.etree import ElementTree

from bench.measure import ROOT, run, scratch, sized
from bench.table import show_rows


def main() -> None:
    with scratch() as folder:
        run("env", f"BPFPROF_FAULTS={sized('all', 'some')}", sys.executable, "-m", "pytest",
            ROOT / "tests/e2e/test_faults.py", f"--junitxml={folder / 'results'}",
            "-o", "junit_family=legacy")
        cases = ElementTree.parse(folder / "results").findall(".//testcase")
    show_rows("Faults after which all was whole and counted once", ["In", "Calls", "Faults"], [
        [case.attrib["name"].removeprefix("test_").replace("_", " "),
         *(figure.attrib["value"] for figure in case.iter("property"))] for case in cases])
