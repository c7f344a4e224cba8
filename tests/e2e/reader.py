"""What a reader does with an HTML page, and what they see on it."""

import json
import re

from selenium.webdriver import ActionChains, Chrome, Keys
from selenium.webdriver.support.select import Select

import synthetic
from bench.browser import open_page, painted, resize
from harness import bpfprof, wait_until

NARROW = 360, 700

# The element is in sight if it is what the browser finds just inside both of its ends.
IS_IN_SIGHT = """((box) => [box.left + 2, box.right - 2].every((x) =>
    e.contains(document.elementFromPoint(x, (box.top + box.bottom) / 2))))(
    e.getBoundingClientRect())"""


class Page:
    def __init__(self, driver, path, firefox_log):
        self.driver, self.path, self.firefox_log = driver, path, firefox_log
        self.is_chromium = isinstance(driver, Chrome)
        self.is_narrow = False

    def written(self, profile, suffix):
        is_synthetic = isinstance(profile, synthetic.Profile)
        return profile.write(self.path.with_suffix(suffix)) if is_synthetic else profile

    def open(self, profile, *options):
        bpfprof("report", self.written(profile, ".bpfprof"), "--html", self.path, *options)
        open_page(self.driver, self.path)

    def open_diff(self, before, after, *options):
        bpfprof("diff", self.written(before, ".before"), self.written(after, ".after"),
                "--html", self.path, *options)
        open_page(self.driver, self.path)

    def reopen(self):
        """Opens the address afresh, as someone does who was sent the link."""
        open_page(self.driver, self.path, "#" + self.driver.current_url.partition("#")[2])

    def go_to(self, address):
        self.driver.execute_script("location.hash = arguments[0]", address)
        painted(self.driver)

    def narrow(self):
        self.is_narrow = True
        resize(self.driver, *NARROW)
        wait_until(lambda: self.driver.execute_script("return innerWidth") <= 500, "the new width")

    def press(self, *keys):
        for key in keys:
            ActionChains(self.driver, duration=0).send_keys(key).perform()
            painted(self.driver)

    def search(self, words):
        """Pastes the words, since typing a long name key by key is slow."""
        self.press("/")
        self.driver.execute_script("document.execCommand('insertText', false, arguments[0])", words)
        painted(self.driver)

    def open_function(self, words):
        self.search(words)
        self.press(Keys.ENTER)

    def tab_to(self, selector, backwards=False):
        for _ in range(20):
            keys = ActionChains(self.driver, duration=0)
            if backwards:
                keys.key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
            else:
                keys.send_keys(Keys.TAB).perform()
            if any(self.each(selector, "e === document.activeElement")):
                return
        raise AssertionError(f"Tab does not lead to {selector}")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        self.find(selector).click()
        painted(self.driver)

    def choose(self, menu, option):
        Select(self.find(f'select[aria-label="{menu}"]')).select_by_visible_text(option)
        painted(self.driver)

    def each(self, selector, expression):
        return self.driver.execute_script(
            f"return Array.from(document.querySelectorAll(arguments[0]), e => {expression})",
            selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def in_sight(self, selector):
        found = self.each(selector, IS_IN_SIGHT)
        return bool(found) and all(found)

    def rows(self, selector):
        """The texts of each element's children, without the ranges of estimates."""
        rows = self.each(selector, "Array.from(e.childNodes, cell => cell.textContent)")
        return [[re.sub(r"^(~\S+) \S+–[\d.]+\w?", r"\1", cell) for cell in row] for row in rows]

    def facts(self):
        return dict(self.each(".facts div:has(strong)",
                              "[e.firstChild.textContent, e.querySelector('strong').textContent]"))

    def frames(self):
        """The text of each frame, and its width in percent."""
        return self.each(".frame", "[e.textContent, Math.round(parseFloat(e.style.width))]")

    def requests(self):
        """The requests that Chromium has made since the last call, except for its own pages."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        return {event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"
                and event["params"]["documentURL"].startswith("file:")}

    def errors(self):
        """The errors of the page's script. Chromium's log returns each only once."""
        if self.is_chromium:
            return self.driver.get_log("browser")
        return re.findall(f"JavaScript error: {re.escape(self.path.as_uri())}.*",
                          self.firefox_log.read_text(errors="replace"))
