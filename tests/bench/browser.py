"""
Headless Chromium and Firefox, for the tests and the benchmark of the HTML pages. As a program, it
takes a screenshot: python3 -m bench.browser 'page.html#functions' picture.png [WIDTH HEIGHT]
"""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromiumService
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.remote.webdriver import WebDriver

from bench.cache import conda

# Neither browser can look up a host, so neither reaches beyond this machine.
CHROMIUM_FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True, "network.proxy.type": 0,
    # These save the CPU time of starting processes that the pages never use.
    "dom.ipc.processPrelaunch.enabled": False, "fission.autostart": False,
    "dom.ipc.keepProcessesAlive.file": 1}
WIDE = 1440, 900
TIMEOUT_SECONDS = 120

# The page marks its body with the address of the view that it shows.
WHEN_PAINTED = """
const done = arguments[0];
const check = () => requestAnimationFrame(
    document.body.dataset.shown === location.hash ? () => setTimeout(() => done(performance.now()))
                                                  : check);
check();
"""


@contextlib.contextmanager
def prepared(driver: WebDriver) -> Iterator[WebDriver]:
    try:
        driver.set_script_timeout(TIMEOUT_SECONDS)
        resize(driver, *WIDE)
        yield driver
    finally:
        driver.quit()


def chromium() -> contextlib.AbstractContextManager[WebDriver]:
    """With a new profile. It logs requests as "performance", and the console as "browser"."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    options.arguments.extend(CHROMIUM_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0))
    options.capabilities["goog:loggingPrefs"] = {"performance": "ALL", "browser": "ALL"}
    service = ChromiumService(shutil.which("chromedriver") or "chromedriver")
    return prepared(webdriver.Chrome(service=service, options=options))


def firefox(log: Path = Path(os.devnull)) -> contextlib.AbstractContextManager[WebDriver]:
    """With a new profile. The errors of scripts go to the log."""
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or "firefox-esr"
    options.arguments.append("--headless")
    options.preferences.update(FIREFOX_PREFERENCES)
    service = FirefoxService(str(conda("geckodriver") / "bin" / "geckodriver"), log_path=str(log))
    return prepared(webdriver.Firefox(service=service, options=options))


def resize(driver: WebDriver, width: int, height: int) -> None:
    """Chromium's page gets exactly this size. Firefox's window does, if it may be that narrow."""
    if isinstance(driver, webdriver.Chrome):
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
    else:
        driver.set_window_size(width, height)


def painted(driver: WebDriver) -> float:
    """Waits for the view that the address names. Returns the seconds since loading began."""
    return float(driver.execute_async_script(WHEN_PAINTED)) / 1000


def open_page(driver: WebDriver, page: Path, view: str = "") -> float:
    driver.get("about:blank")
    driver.get(page.as_uri() + view)
    return painted(driver)


def screenshot(address: str, picture: str, *size: str) -> None:
    page, mark, view = address.partition("#")
    with chromium() as driver:
        if size:
            resize(driver, *map(int, size))
        open_page(driver, Path(page).resolve(), mark + view)
        driver.save_screenshot(picture)


if __name__ == "__main__":
    screenshot(*sys.argv[1:])
