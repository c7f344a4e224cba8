"""Headless Chromium, for the tests and the benchmark of the HTML report."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--window-size=1440,1000"]
TIMEOUT_SECONDS = 120

# The page marks its body with the address of each view that it has filled in.
WHEN_PAINTED = """
const done = arguments[0];
const check = () => requestAnimationFrame(
    document.body.dataset.shown === location.hash ? () => setTimeout(() => done(performance.now()))
                                                  : check);
check();
"""


@contextlib.contextmanager
def chromium() -> Iterator[WebDriver]:
    """With a new profile. It logs requests as "performance", and the console as "browser"."""
    options = Options()
    options.binary_location = shutil.which("chromium") or "chromium"
    options.arguments.extend(FLAGS + ["--no-sandbox"] * (os.geteuid() == 0))
    options.capabilities["goog:loggingPrefs"] = {"performance": "ALL", "browser": "ALL"}
    driver = WebDriver(service=Service(shutil.which("chromedriver") or "chromedriver"),
                       options=options)
    try:
        driver.set_script_timeout(TIMEOUT_SECONDS)
        yield driver
    finally:
        driver.quit()


def painted(driver: WebDriver) -> float:
    """Waits for the view that the address names. Returns the seconds since loading began."""
    return float(driver.execute_async_script(WHEN_PAINTED)) / 1000


def open_page(driver: WebDriver, page: Path, view: str = "") -> float:
    driver.get("about:blank")
    driver.get(page.as_uri() + view)
    return painted(driver)
