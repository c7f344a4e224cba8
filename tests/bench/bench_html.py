"""How soon the LLVM program's HTML report shows each view, in a browser that has never seen it."""

import statistics
from pathlib import Path

from bench.browser import chromium, open_page, painted
from bench.captures import by_bpfprof
from bench.measure import BPFPROF, run, scratch, sized
from bench.table import Figure, show
from bench.workloads import llvm

REPEATS = sized(5, 2)
MOST_SECONDS = 2


def opening_seconds(page: Path, blank: Path, view: str) -> tuple[float, float]:
    """From the start of loading until the view is painted; and the same for an empty page."""
    with chromium() as driver:
        peer = open_page(driver, blank)
        return open_page(driver, page, view), peer


def hottest_function(page: Path) -> str:
    with chromium() as driver:
        open_page(driver, page)
        driver.find_element("css selector", "main a.name").click()
        painted(driver)
        return "#" + str(driver.current_url).partition("#")[2]


def main() -> None:
    profile = by_bpfprof(llvm()).profile
    with scratch() as directory:
        page, blank = directory / "llvm.html", directory / "blank.html"
        blank.write_text('<body data-shown="">text')
        writing = run(BPFPROF, "report", profile, "--html", page)
        figures = [Figure("Writing it", writing.wall_seconds, "s"),
                   Figure("Its size", page.stat().st_size / 1e6, "MB")]
        for name, view in [("summary", ""), ("function table", "#functions"), ("code map", "#map"),
                           ("hottest function's graph", hottest_function(page))]:
            seconds, peers = zip(*(opening_seconds(page, blank, view) for _ in range(REPEATS)))
            median = statistics.median(seconds)
            figures.append(Figure(f"Opening at the {name}", median, "s", at_most=MOST_SECONDS))
            if not view:
                figures.append(Figure("The same, against a peer", median, "s",
                                      statistics.median(peers), "an empty page"))
    show("The HTML report of the LLVM program", figures)
