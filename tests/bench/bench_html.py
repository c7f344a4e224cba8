"""How soon the HTML pages show each view, beside an empty page in the same browser."""

import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Union

from selenium.webdriver.remote.webdriver import WebDriver

from bench.browser import chromium, firefox, open_page, painted
from bench.cache import cached
from bench.captures import by_bpfprof
from bench.measure import BPFPROF, ROOT, run, scratch, sized
from bench.table import Figure, show
from bench.workloads import llvm

REPEATS = sized(5, 1)
MANY_FUNCTIONS = 100_000
VIEWS = {"summary": "#summary", "function table": "#functions",
         "result of a search": "#functions?search=dense+find", "flame graph": "#flame"}


def many_functions() -> Path:
    """A folder with two profiles, "before" and "after"."""
    script, binary = ROOT / "tests" / "e2e" / "many_functions.py", llvm().binary
    return cached("many-functions", [script, str(binary), str(MANY_FUNCTIONS)],
                  lambda folder: run(sys.executable, script, binary, MANY_FUNCTIONS, folder))


def hottest_function(driver: WebDriver, page: Path) -> str:
    open_page(driver, page)
    driver.find_element("css selector", "main a.name").click()
    painted(driver)
    return "#" + str(driver.current_url).partition("#")[2]


def time_views(driver: WebDriver, browser: str, page: Path,
               views: Mapping[str, str]) -> Iterator[Figure]:
    """Each time runs from the start of loading until the view is painted."""
    empty = page.with_name("empty.html")
    empty.write_text('<body data-shown="">text')
    for name, view in {**views, "first function": hottest_function(driver, page)}.items():
        peers, seconds = zip(*((open_page(driver, empty), open_page(driver, page, view))
                               for _ in range(REPEATS)))
        yield Figure(f"Opening at the {name} in {browser}", statistics.median(seconds), "s",
                     statistics.median(peers), "an empty page")


def measure(title: str, command: Sequence[Union[str, Path]], views: Mapping[str, str]) -> None:
    """Only one browser runs at a time, so that the other's background work does not slow it."""
    with scratch() as directory:
        page = directory / "page.html"
        writing = run(BPFPROF, *command, "--html", page)
        figures = [Figure("Writing it", writing.wall_seconds, "s"),
                   Figure("Its size", page.stat().st_size / 1e6, "MB")]
        for browser in "Chromium", "Firefox":
            with chromium() if browser == "Chromium" else firefox() as driver:
                figures += time_views(driver, browser, page, views)
    show(title, figures)


def main() -> None:
    many = many_functions()
    measure(f"The report of {MANY_FUNCTIONS:,} functions", ["report", many / "after"], VIEWS)
    measure(f"The diff of {MANY_FUNCTIONS:,} functions",
            ["diff", many / "before", many / "after"], VIEWS)
    measure("The report of the LLVM program", ["report", by_bpfprof(llvm()).profile],
            {"summary": "#summary", "code map": "#map"})
