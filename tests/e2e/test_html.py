"""The HTML report, as headless Chromium shows it."""

import json
import re
import shutil
from unittest.mock import ANY

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import synthetic
from bench.browser import chromium, open_page, painted
from harness import bpfprof, refusal, run, tool, wait_until


class Page:
    def __init__(self, driver, path):
        self.driver, self.path = driver, path

    def open(self, profile, *options):
        if isinstance(profile, synthetic.Profile):
            profile = profile.write(self.path.with_suffix(".bpfprof"))
        bpfprof("report", profile, "--html", self.path, *options)
        open_page(self.driver, self.path)

    def press(self, *keys):
        for key in keys:
            ActionChains(self.driver).send_keys(key).perform()
            painted(self.driver)

    def open_function(self, words):
        self.press("/", words, Keys.ENTER)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        self.find(selector).click()
        painted(self.driver)

    def each(self, selector, expression):
        return self.driver.execute_script(
            f"return Array.from(document.querySelectorAll(arguments[0]), e => {expression})",
            selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def rows(self, selector):
        """Without the ranges of estimates."""
        rows = self.each(selector, "Array.from(e.childNodes, cell => cell.textContent)")
        return [[re.sub(r"^(~\S+) \S+–\S+$", r"\1", cell) for cell in row] for row in rows]

    def facts(self):
        return dict(zip(self.texts(".facts dt"), self.texts(".facts strong")))

    def requests(self):
        """Since the last call, and without the browser's own pages."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        return {event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"
                and event["params"]["documentURL"].startswith("file:")}


@pytest.fixture(scope="module")
def driver():
    tool("chromium")
    tool("chromedriver")
    with chromium() as running:
        yield running


@pytest.fixture
def page(driver, tmp_path):
    """Whatever a test does, the page must ask for nothing and log no error."""
    page = Page(driver, tmp_path / "report.html")
    page.requests()
    driver.get_log("browser")
    yield page
    assert page.requests() == {page.path.as_uri()}
    assert driver.get_log("browser") == []


def with_stacks():
    """main calls parse from two places, and parse calls itself."""
    profile = synthetic.Profile()
    main, parse, emit = map(profile.function, ["main", "parse", "emit"])
    for function, entries in (main, 1), (parse, 70), (emit, 29):
        profile.probe(function, entries)
    for identity, parent, function, entries, samples in [
            (10, 0, main, 1, 100), (11, 10, parse, 30, 200), (12, 10, parse, 20, 100),
            (13, 11, parse, 20, 300), (14, 10, emit, 29, 200), (15, 1, emit, 0, 100)]:
        profile.add("contexts", function, main + identity, identity, parent)
        profile.add("context_entries", identity, entries)
        profile.add("context_times", function, identity, samples, samples * 10**6)
    profile.add("heap_sites", emit + 4, 14, 3, 3, 3000, 1, 1000, 0, 0, 0, 0, 0)
    profile.add("heap_sites", parse + 4, 13, 1, 1, 1000, 0, 0, 0, 0, 0, 0, 0)
    return profile


def test_the_log_of_requests_can_show_one(driver, tmp_path):
    page = Page(driver, tmp_path / "other.html")
    page.path.write_text('<img src="picture.png">')
    driver.get(page.path.as_uri())
    assert (tmp_path / "picture.png").as_uri() in page.requests()


def test_summary(page):
    profile = synthetic.service()
    profile.losses = {"branch_map_full": 1234}
    page.open(profile)

    assert page.texts("h1") == ["app: 10.0 s of CPU time in 20.0 s"]
    assert page.rows('[aria-label="Hottest functions"] tbody tr')[:2] == [
        ["", "50.0%", "~10k", "Parser::parse(char const*, int)"],
        ["", "30.0%", "~190k", "Parser::lex()"]]
    assert [row[::2] for row in page.rows('[aria-label="Modules"] tbody tr')] == [
        ["85.0%", "app"], ["15.0%", "libc.so.6"]]
    assert page.texts(".notice.warning") == [
        "Lost: 1,234 branch records that did not fit in the map."]
    assert "Functions not counted in full: 1." in page.texts(".notice")
    assert "Indirect calls with one dominant target" in page.texts("pre")[0]
    assert not page.find('nav [href="#flame"]').is_displayed()


def test_table_marks_searches_sorts_and_filters(page):
    def entries():
        return {row[4]: row[1] for row in page.rows(".rows .row")}

    page.open(synthetic.service())
    page.press("2")
    assert entries().items() >= {
        "main": "1", "never": "0", "late": "≥7", "Parser::lex()": "~190k",
        "refused": "–"}.items()

    page.click(".head :nth-child(2) button")
    assert [*entries()][0] == "Parser::lex()"
    assert [*entries().values()][-4:] == ["0", "≥0", "–", "–"]
    page.click(".head :nth-child(2) button")
    assert [*entries()][-1] == "Parser::lex()"

    for words, found in [(" LEX  parser ", ["Parser::lex()"]), ("_ZN4core*", ["core::fmt::write"]),
                         ("(((", [])]:
        page.press(Keys.ESCAPE, "/", words)
        assert [*entries()] == found
    page.press(Keys.ESCAPE, "/", Keys.BACKSPACE)
    Select(page.find("select")).select_by_visible_text("libc.so.6")
    assert [*entries()] == ["qsortlibc.so.6"]


def test_a_long_table_keeps_its_place(page):
    profile = synthetic.Profile()
    for number in range(5000):
        profile.probe(profile.function(f"f{number}"), 5000 - number)
    page.open(profile)
    page.press("2", Keys.END, Keys.UP, Keys.ENTER)
    assert (page.texts("h1"), page.facts()["Entries"]) == (["f4998"], "2")
    page.press(Keys.ESCAPE)
    assert page.texts('[aria-selected="true"] .name') == ["f4998"]
    assert len(page.texts(".rows .row")) < 50


def test_callers_and_callees_need_no_binary(page):
    page.open(synthetic.service())
    page.open_function("Parser::parse")
    assert page.rows('[aria-label="Callers"] tr') == [["", "~10k", "main"]]
    assert page.rows('[aria-label="Callees"] tr') == [
        ["", "~190k", "Parser::lex()indirect"], ["", ANY, "core::fmt::writeindirect"]]
    [shown] = re.findall(r"estimated at (\S+)-(\S+),", bpfprof(
        "report", page.path.with_suffix(".bpfprof"), "-f", "Parser::parse").stdout)
    assert page.facts()["Entries"] == "~10k " + "–".join(shown)
    assert "--binary" in page.texts(".code")[0]

    page.click('[aria-label="Callers"] a')
    assert page.texts("h1") == ["main"]
    page.driver.back()
    painted(page.driver)
    assert page.texts("h1") == ["Parser::parse(char const*, int)"]


def test_graph_has_the_known_counts(page, profiled):
    page.open(profiled("edges", "weights.c", "-g")[1])
    page.open_function("work")
    assert page.texts(".block .count") == ["1,000", "250", "1,000"]
    assert page.each(".block", "e.classList[1]") == ["heat-6", "heat-4", "heat-6"]
    assert sorted(page.texts(".arrow text")) == ["25%", "75%"]
    assert page.rows(".call") == [["→", "950", "usual"], ["→", "50", "unusual"]]
    assert any(line.endswith("sink += x;") for line in page.texts(".source"))
    boxes = page.each(".block", "e.getBoundingClientRect().toJSON()")
    assert all(upper["bottom"] < lower["top"] for upper, lower in zip(boxes, boxes[1:]))

    page.press(Keys.DOWN, "+")
    assert page.texts(".block.selected .count") == ["250"]
    assert page.texts(".listing .selected summary .figure") == ["250"]
    assert page.each(".block", "e.getBoundingClientRect().width")[0] > boxes[0]["width"]


def test_blocks_that_were_not_counted_are_not_zero(page, profiled):
    page.open(profiled("calls", "weights.c", "-g")[1])
    page.open_function("work")
    assert page.texts(".block .count") == ["–"] * 3
    assert page.texts(".arrow text") == []
    assert "neither sampled nor counted" in page.texts(".code > p")[0]


def test_a_large_graph_shows_its_hottest_blocks_joined(page, tmp_path, profile):
    """Each hot loop lies behind a block that runs once."""
    step = "if (n > 0) { for (i = 0; i < 100; i++) n++; }\n"
    (tmp_path / "loops.c").write_text(f"int main(void) {{ int i, n = 1;\n{step * 40} }}")
    run("gcc", "-O0", "loops.c", "-o", "loops", cwd=tmp_path)
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "loops")
    page.open(profile, "--function", "main")
    page.open_function("main")
    assert page.texts(".block .count") == ["1"] + ["101"] * 29
    assert len(page.texts(".arrow.detour")) == 29

    Select(page.find("select")).select_by_visible_text("Hottest 200")
    assert page.texts(".block .count").count("100") == 40
    assert page.texts(".arrow.detour") == []


def test_options_choose_functions_and_code(page, profiled, tmp_path):
    binary, profile = profiled("edges", "weights.c", "-g")
    page.open(profile, "--function", "*usual", "--limit", "1",
              "--binary", shutil.copy(binary, tmp_path))
    page.press("2")
    assert page.texts(".rows .name") == ["usual", "unusual"]
    page.press(Keys.ENTER)
    assert page.texts(".block .count") == ["950"]
    page.press(Keys.ESCAPE, Keys.DOWN, Keys.ENTER)
    assert "--limit 0" in page.texts(".code")[0]


def test_code_map(page):
    profile = synthetic.Profile()
    for name, address, samples in [("hot", 0x1000, 80), ("warm", 0x3000, 15),
                                   ("far", 0x7F00_0000_0000, 5)]:
        profile.time(profile.function(name, address), samples)
    profile.probe(profile.function("once", 0x4000), 1)
    profile.probe(profile.function("never", 0x5000), 0)
    page.open(profile)
    page.press("3")

    assert page.each("rect.page", "e.classList[1]") == ["heat-6", "heat-4", "heat-0", "heat-2"]
    assert page.facts() == {"50% of user time": "1 page", "90% of user time": "2 pages",
                            "99% of user time": "3 pages", "Seen to run": "4 pages"}
    assert page.texts(".details .name") == ["hot"]
    page.press(Keys.RIGHT)
    assert page.texts(".details p")[0] == "15.0% of the module's user time."
    page.press(Keys.DOWN, Keys.ENTER)
    assert page.texts("h1") == ["far"]


def test_flame_graph(page):
    def frames():
        return page.each(".frame", "[e.textContent, Math.round(parseFloat(e.style.width))]")

    page.open(with_stacks())
    page.press("4")
    assert frames() == [["everything", 100], ["main", 90], ["[callers unknown]", 10],
                        ["parse", 60], ["emit", 20], ["emit", 10], ["parse", 30]]
    page.press("/", "parse", Keys.ENTER)
    assert page.texts(".frame.found") == ["parse", "parse"]
    assert page.texts('[role="status"]')[0].startswith("60.0% ")

    page.press(Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert frames() == [["everything", 100], ["main", 100], ["parse", 100], ["parse", 50]]
    assert page.texts(".frame-details .figure") == ["~600 ms", "~300 ms"]
    page.press(Keys.ESCAPE)

    for measure, total, widths in [
            ("Entries", "100", [100, 100, 70, 29, 20]),
            ("Allocated bytes", "4,000 bytes", [100, 100, 75, 25, 25]),
            ("Bytes still live", "1,000 bytes", [100, 100, 100])]:
        Select(page.find("select")).select_by_visible_text(measure)
        assert page.texts(".frame-details .figure")[0] == total
        assert [width for _, width in frames()] == widths


def test_flame_graph_of_a_capture(page, build, profile):
    bpfprof("run", "--exact", "--contexts", "-o", profile, "--", build("weights.c"))
    page.open(profile)
    page.press("4", "/", "work", Keys.ENTER)
    page.click(".frame.found")
    assert page.texts(".frame-details .figure") == ["2,000", "1,000"]
    assert page.texts(".frame")[-4:] == ["main", "work", "usual", "unusual"]


def test_narrow_frames_keep_what_tells_names_apart(page):
    profile = synthetic.Profile()
    space = "n" * 60
    names = {"3MapIiE4findEPKc": "Map::find", f"60{space}8rememberEv": "remember",
             "3MapltEi": f"{space}::Map::operator<(int)"}
    for identity, symbol in enumerate(names, 2):
        profile.add("contexts", profile.function(f"_ZN60{space}{symbol}"), 0, identity, 0)
        profile.add("context_entries", identity, 100 - identity)
    page.open(profile)
    page.press("4")
    assert page.texts(".frame")[1:] == [*names.values()]


def test_flame_graph_marks_what_is_not_exact(page):
    profile = with_stacks()
    profile.tables["counted_functions"].pop()
    profile.probe(1 << 48 | 0x1200, 30)  # One entry more than its contexts have.
    profile.add("heap_sites", 1 << 48 | 0x1004, 10, 1, 50, 4192, 0, 0, 0, 0, 0, 0, 0)
    page.open(profile)
    page.press("4")
    for measure, total in ("Entries", "≥100"), ("Allocated bytes", "~8 KiB"):
        Select(page.find("select")).select_by_visible_text(measure)
        assert page.texts(".frame-details .figure")[0] == total


def assert_harmless(page):
    assert page.each("main :is(script, img), body > img", "e.tagName") == []
    assert page.driver.execute_script("return window.hacked") is None
    assert not set(page.texts("main")[0] + page.driver.title) & set("\x1b\x07\r\u202e\u2028")
    assert page.each("html, .view", "e.scrollWidth - e.clientWidth") == [0, 0]


def test_hostile_names_stay_text(page):
    profile = synthetic.hostile()
    for number, address in enumerate(profile.main.symbols):
        profile.add("contexts", 1 << 48 | address, 0, number + 2, number and number + 1)
        profile.add("context_entries", number + 2, 1)
    page.open(profile)
    assert page.driver.title.startswith("</script><script>window.hacked=1</script><img ")
    assert_harmless(page)
    for key, names in ("3", ".details bdi"), ("4", ".frame:not(:first-child)"), ("2", "bdi"):
        page.press(key)
        assert page.texts(names)[:8] == [
            *(name.decode() for name in synthetic.HOSTILE_NAMES[:5]),
            r"\x1b]0;title\x07\x1b[2J", r"line\x0abreak\x0d", r"right\u202eleft\u2028"]
        assert_harmless(page)
    for _ in synthetic.HOSTILE_NAMES:
        page.press(Keys.ENTER)
        assert_harmless(page)
        page.press(Keys.ESCAPE, Keys.DOWN)


def test_hostile_symbols_and_source_stay_text_in_code(page, tmp_path, profile):
    name, line = (name.decode() for name in synthetic.HOSTILE_NAMES[:2])
    source = tmp_path / "<img src=x>.c"
    source.write_text(f"void callee(void) {{}}\nint main(void) {{ callee(); }} // {line}\n")
    run("gcc", "-g", source, "-o", "program", cwd=tmp_path)
    run("objcopy", "--redefine-sym", "callee=" + name.replace("=", ""), "program", cwd=tmp_path)
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "program")
    page.open(profile, "--function", "main")
    page.open_function("main")
    assert page.texts(".call bdi") == [name.replace("=", "")]
    assert page.texts(".listing summary")[0].endswith(source.name)
    assert page.texts(".source")[0].endswith(line)
    assert_harmless(page)


def test_an_empty_profile_and_unknown_addresses(page):
    page.open(synthetic.Profile())
    for address, text in [("#functions", "No function matches"), ("#map", "No code was seen"),
                          ("#flame", "--contexts"), ("#function/99", "No function was seen"),
                          ("#constructor", "No function was seen")]:
        page.driver.execute_script("location.hash = arguments[0]", address)
        painted(page.driver)
        wait_until(lambda: text in page.texts("main")[0], text)


def test_themes_and_licences(page):
    def is_dark():
        colour = page.each("body", "getComputedStyle(e).backgroundColor.match(/\\d+/)[0]")
        return int(colour[0]) < 128

    page.open(synthetic.service())
    for scheme in "dark", "light":
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        assert is_dark() == (scheme == "dark")
    page.press("t")
    assert is_dark()
    page.press("?")
    assert "Permission is hereby granted" in page.texts("dialog[open]")[0]


@pytest.mark.format
def test_writing(profiled, tmp_path):
    for profile in (with_stacks().write(tmp_path / "stacks.bpfprof"),
                    synthetic.hostile().write(tmp_path / "hostile.bpfprof"),
                    profiled("edges", "weights.c", "-g")[1]):
        bpfprof("report", profile, "--html", tmp_path / "page.html")
        assert bpfprof("report", profile, "--html", "-").stdout == (
            tmp_path / "page.html").read_text()

    assert "--json" in refusal("report", profile, "--html", "-", "--json", status=2)
    assert "absent" in refusal("report", profile, "--html", tmp_path / "absent" / "page.html")
    before = profile.read_bytes()
    refusal("report", profile, "--html", profile)
    assert profile.read_bytes() == before


def test_kernel_time(page):
    page.open(synthetic.server())
    assert page.texts(".parts span") == [
        "Code that a layout can touch: 20.0%", "Other user code: 5.0%", "Kernel: 75.0%"]
    assert [row[1:3] for row in page.rows("[aria-label='Hottest functions'] tbody tr")] == [
        ["5.0%", "50.0%"], ["", "20.0%"], ["15.0%", ""], ["5.0%", "5.0%"]]
    page.press("2")
    assert page.rows(".rows .row")[0][:3] == ["55.0%", "5.0%", "50.0%"]
    page.open_function("epoll_wait")
    assert (page.facts()["User time"], page.facts()["Kernel time"]) == ("0.0%", "20.0%")


def test_a_heap_that_was_recorded_briefly_says_so(page):
    brief = synthetic.with_stacks()
    brief.totals["heap_cpu_ns"] = 10**7
    page.open(brief)
    assert "allocations were recorded for only" in page.find(".facts").text
    page.press("4")
    assert "recorded for only" not in page.find(".toolbar").text
    Select(page.find("select")).select_by_visible_text("Allocated bytes")
    assert "recorded for only" in page.find(".toolbar").text
