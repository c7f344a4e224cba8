"""
The pages of `report --html` and `diff --html`, as a reader uses them in Chromium and in Firefox.
They are all in this one file so that a run starts each browser only once.
"""

import re
import shutil
from unittest.mock import ANY

import pytest
from selenium.webdriver import ActionChains, Keys

import synthetic
import timed_lines
from bench.browser import WIDE, chromium, firefox, painted, resize
from harness import bpfprof, refusal, report, run, tool, wait_until
from reader import Page

STRING = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
TREE = "_ZNSt8_Rb_treeI{0}St4pairIK{0}iESt10_Select1stIS2_ESt4lessI{0}ESaIS2_EE"
CPP_SYMBOLS = [
    f"_Z{STRING}12_M_constructIPKcEEvT_S8_St20forward_iterator_tag",
    f"_Z{STRING}12_M_constructIPcEEvT_S7_St20forward_iterator_tag",
    f"_Z{STRING}9_M_appendEPKcm",
    *(TREE.format(key) + "8_M_eraseEPSt13_Rb_tree_nodeIS2_E" for key in "dl"),
    "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc",
    *(f"handle_a_request_from_the_network_as_{kind}_and_then_write_the_reply_to_the_client"
      for kind in ("text", "json")),
]

# Browsers are costly, so what depends on the data rather than on the browser runs in only one.
in_one_browser = pytest.mark.parametrize("driver", ["chromium"], indirect=True)


@pytest.fixture(scope="module")
def firefox_log(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox") / "log"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def driver(request, firefox_log):
    is_chromium = request.param == "chromium"
    for name in ("chromium", "chromedriver") if is_chromium else ("firefox-esr", "micromamba"):
        tool(name)
    with chromium() if is_chromium else firefox(firefox_log) as running:
        yield running


@pytest.fixture
def unchecked_page(driver, tmp_path, firefox_log):
    page = Page(driver, tmp_path / "report.html", firefox_log)
    page.errors()
    if page.is_chromium:
        page.requests()
    yield page
    if page.is_narrow:
        resize(driver, *WIDE)


@pytest.fixture
def page(unchecked_page):
    """Whatever a test does, the page must ask for nothing and log no error."""
    yield unchecked_page
    assert unchecked_page.errors() == []
    if unchecked_page.is_chromium:
        assert unchecked_page.requests() == {unchecked_page.path.as_uri()}


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    return timed_lines.write(tmp_path_factory.mktemp("lines"))


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    """Each of its 40 hot loops lies behind a block that runs once."""
    folder = tmp_path_factory.mktemp("loops")
    step = "if (n > 0) {\nfor (i = 0; i < 100; i++)\nn++;\n}\n"
    (folder / "loops.c").write_text(f"int main(void) {{ int i, n = 1;\n{step * 40} }}")
    run("gcc", "-g", "-Wl,--build-id=0x" + "cd" * 20, "loops.c", "-o", "loops", cwd=folder)
    bpfprof("run", "--exact=edges", "-o", folder / "profile", "--", folder / "loops")
    return folder / "profile"


def with_cpp_names():
    """main calls each of CPP_SYMBOLS, and then qsort."""
    profile = synthetic.Profile(scale=2)
    main = profile.function("main")
    callees = [*map(profile.function, CPP_SYMBOLS),
               profile.module("/usr/lib/libc.so.6", "c1").function("qsort")]
    for number, callee in enumerate(callees):
        profile.time(callee, 100 - number)
        profile.branch(main + 8 * number, callee, synthetic.CALL, 5000 - number)
    return profile


def with_call_times(samples, identity="a1"):
    """`samples` has the time of each stack, such as "main;parse"."""
    profile = synthetic.Profile(identity=identity)
    names = dict.fromkeys(name for stack in samples for name in stack.split(";"))
    functions = {name: profile.function(name) for name in names}
    numbers = {"": 0} | {stack: number for number, stack in enumerate(samples, 2)}
    for stack, count in samples.items():
        callers, _, name = stack.rpartition(";")
        profile.add("contexts", functions[name], 0, numbers[stack], numbers[callers])
        if count:
            profile.add("context_times", functions[name], numbers[stack], count, count * 10**6)
            profile.time(functions[name] + numbers[stack], count)
    return profile


def two_builds():
    """lex grows below parse and keeps its share below check. emit's change is within the noise."""
    return (with_call_times({"main": 0, "main;parse": 4000, "main;parse;lex": 1000,
                             "main;check": 0, "main;check;lex": 2000, "main;emit": 2000,
                             "main;gone": 1000}),
            with_call_times({"main": 0, "main;emit": 4100, "main;new": 900, "main;check": 0,
                             "main;check;lex": 4000, "main;parse": 4000, "main;parse;lex": 7000},
                            "b2"))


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


def test_the_logs_can_show_a_request_and_an_error(unchecked_page):
    page = unchecked_page
    page.path.write_text('<img src="picture.png"><script>missing()</script>')
    page.driver.get(page.path.as_uri())
    wait_until(lambda: "missing is not defined" in str(page.errors()), "the error")
    assert not page.is_chromium or page.path.with_name("picture.png").as_uri() in page.requests()


@in_one_browser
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
    page.click("nav a:last-child")
    assert "--contexts" in page.find("main .command").text


def test_the_summary_gives_the_next_command(page, profiled):
    _, profile = profiled("edges", "weights.c", "-g")
    page.open(profile)
    assert page.texts('[aria-label="Next step"] code') == [report(profile)["route"]["command"]]
    page.tab_to(".command button")
    page.press(Keys.ENTER)
    assert page.texts(".command button") == ["Copied"]


@in_one_browser
def test_the_next_command_for_a_program_that_only_starts_libraries(page):
    profile = synthetic.Profile()
    libc, engine = profile.module("/lib/libc.so.6", "c1"), profile.module("/lib/libengine.so", "e1")
    for module, name, samples in (libc, "malloc", 40), (engine, "plan", 30), (engine, "scan", 30):
        profile.time(module.function(name), samples)
    page.open(profile)
    assert page.texts('[aria-label="Next step"] code') == [
        f"bpfprof report {page.path.with_suffix('.bpfprof')} --module libengine.so"]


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
    page.choose("Module", "libc.so.6")
    assert [*entries()] == ["qsort libc.so.6"]


def test_names_are_told_apart_and_found_as_they_are_shown(page):
    page.open(with_cpp_names())
    page.narrow()
    page.open_function("main")
    callees = '[aria-label="Callees"] a'
    shown, whole = page.texts(callees), page.each(callees, "e.title")
    for text, telling in zip(shown, ["_M_construct.*const", r"_M_construct.*char\*", "_M_append",
                                     "double.*_M_erase", "long.*_M_erase", "operator<<", "text",
                                     "json", "qsort libc.so.6"], strict=True):
        assert re.search(telling, text)
    assert page.each(callees, "e.scrollWidth - e.clientWidth") == [0] * len(shown)
    page.tab_to(callees)
    page.press(Keys.DOWN)
    assert page.texts(":focus") == [whole[1]] != [shown[1]]

    for words, found in [*zip(shown, whole), ("std::_Rb_tree<..>::_M_erase(..)", whole[3]),
                         ("basic_string::_M_append", whole[2]), ("qsort [libc.so.6]", "qsort")]:
        page.press(Keys.ESCAPE)
        page.search(words)
        matches = page.each(".rows a", "e.title")
        assert found in matches and len(matches) <= 2, words
    # The terminal takes the page's short names too.
    functions = report(page.path.with_suffix(".bpfprof"), *(
        word for text in shown[:-1] for word in ("--function", text)))["functions"]
    assert [function["name"] for function in functions] == whole[:-1]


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


@in_one_browser
def test_callers_and_callees_need_no_binary(page):
    page.open(synthetic.service())
    page.open_function("Parser::parse")
    assert page.texts('[aria-label="Callers"] a') == ["main"]
    assert page.texts('[aria-label="Callees"] a') == ["Parser::lex()", "core::fmt::write"]
    assert page.rows(".entry > div") == [
        ["", "~10k"], ["", "~190k", "indirect"], ["", "4.0%", "of all sampled calls", "indirect"]]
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
    assert page.rows(".call") == [["→", "usual", "950"], ["→", "unusual", "50"]]
    assert "sink += x;" in page.texts(".source span")
    boxes = page.each(".block", "e.getBoundingClientRect().toJSON()")
    assert all(upper["bottom"] < lower["top"] for upper, lower in zip(boxes, boxes[1:]))

    page.press(Keys.DOWN, "+")
    assert page.texts(".block.selected .count") == ["250"]
    assert page.texts(".listing .selected summary .figure") == ["250"]
    assert page.each(".block", "e.getBoundingClientRect().width")[0] > boxes[0]["width"]


@in_one_browser
def test_blocks_that_were_not_counted_are_not_zero(page, profiled):
    page.open(profiled("calls", "weights.c", "-g")[1])
    page.open_function("work")
    assert page.texts(".block .count") == ["–"] * 3
    assert page.texts(".arrow text") == []
    assert "neither sampled nor counted" in page.texts(".code > p")[0]


def test_the_hottest_line_is_one_key_away(page, lines):
    def ranking():
        return page.each('[aria-label="Hottest"] .entry', "e.innerText.split(/\\n+/)")

    profile, places = lines
    page.open(profile)
    page.open_function("main")
    assert ranking() == [["return x * factor;", "50.0%", "scale.h:3"],
                         ["sink ^= 7;", "40.0%", "app.c:6"],
                         ["sink = scale(i);", "10.0%", "app.c:5"]]
    assert page.each(".block", "[e.querySelector('.time').textContent, e.classList[1]]") == [
        ["", "heat-0"], ["60.0%", "heat-6"], ["", "heat-0"], ["40.0%", "heat-6"]]
    assert page.texts(".listing summary .time") == ["", "60.0%", "", "40.0%"]
    hottest, *empty = page.each(".lists .card", "e.clientHeight")
    assert max(empty) < hottest / 2

    page.click("#help")
    page.press(Keys.ESCAPE)
    for place, block_time in ("scale.h:3", "60.0%"), ("app.c:6", "40.0%"):
        page.press("h")
        assert {places[int(offset, 16)] for offset in page.texts(".marked .quiet")} == {place}
        assert page.texts(".block.selected .time") == [block_time] and page.in_sight(".marked")
    assert page.texts(".call") == ["→ 10.0% in the kernel"]
    marked = page.texts(".marked")
    page.reopen()
    assert page.texts(".marked") == marked and page.in_sight(".marked")

    page.choose("What to rank", "lines of its own, with inlined code")
    assert [row[1:] for row in ranking()] == [["60.0%", "app.c:5"], ["40.0%", "app.c:6"]]
    page.choose("What to rank", "blocks")
    assert [row[1] for row in ranking()] == ["60.0%", "40.0%"]


@in_one_browser
def test_each_instruction_stands_under_its_own_file_and_line(page, lines):
    profile, places = lines
    page.open(profile)
    page.open_function("main")
    shown, times = {}, {}
    for kind, first, second, last in page.each(".listing :is(.file, .source, .instruction)", """
            [e.className, ...[e.firstChild, e.children[1] || e, e.lastChild].map(
                (part) => part.textContent)]"""):
        if kind == "file":
            file = first
            assert last == ("scale" if file == "scale.h" else file)
        elif kind == "source":
            place = f"{file}:{first}"
            times[place] = last
        else:
            shown[int(second, 16)] = place
    assert shown == {offset: places[offset] for offset in shown}
    assert times.items() >= {"scale.h:3": "50.0%", "app.c:5": "10.0%", "app.c:6": "40.0%"}.items()


@pytest.mark.parametrize("is_narrow", [False, True], ids=["wide", "narrow"])
def test_a_clicked_block_comes_into_sight(page, loops, is_narrow):
    page.open(loops, "--function", "main")
    if is_narrow:
        page.narrow()
    page.open_function("main")
    for position in 29, 2, 17, 28:
        block = page.driver.find_elements("css selector", ".block rect")[position]
        page.driver.execute_script(
            "arguments[0].scrollIntoView({block: 'center', inline: 'center'})", block)
        ActionChains(page.driver, duration=0).click(block).perform()
        painted(page.driver)
        assert page.texts(".listing .selected b") == [page.texts(".block rect + text")[position]]
        assert page.in_sight(".listing .selected :is(b, .instruction)")


@in_one_browser
def test_a_large_graph_shows_its_hottest_blocks_joined(page, loops):
    page.open(loops, "--function", "main")
    page.open_function("main")
    assert page.texts(".block .count") == ["1"] + ["101"] * 29
    assert len(page.texts(".arrow.detour")) == 29

    page.choose("Blocks to draw", "Hottest 200")
    assert page.texts(".block .count").count("100") == 40
    assert page.texts(".arrow.detour") == []


@in_one_browser
def test_a_block_that_no_sampled_branch_leads_to_is_joined_too(page, loops):
    binary = loops.with_name("loops")
    code = run("objdump", "--disassemble=main", binary).stdout
    addresses = [int(word, 16) for word in re.findall(r"^ +(\w+):", code, re.M)]
    skip, after = (int(word, 16) for word in re.search(r"(\w+):.*jle +(\w+)", code).groups())
    profile = synthetic.Profile(path=binary, identity="cd" * 20)
    base = profile.function("main", addresses[0], addresses[-1] + 1 - addresses[0]) - addresses[0]
    profile.add("sampled_runs", base + addresses[0], base + skip, 100, 1000, 100)
    profile.branch(base + skip, base + after, synthetic.CONDITIONAL, 1000)
    profile.time(base + addresses[addresses.index(skip) + 3], 100)
    page.open(profile)
    page.open_function("main")
    assert page.texts(".block .time").count("100.0%") == 1
    assert len(page.texts(".arrow")) == len(page.texts(".block")) - 1


@in_one_browser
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
    page.open(with_stacks())
    page.press("4")
    assert page.frames() == [["everything", 100], ["main", 90], ["[callers unknown]", 10],
                             ["parse", 60], ["emit", 20], ["emit", 10], ["parse", 30]]
    page.press("/", "parse", Keys.ENTER)
    assert page.texts(".frame.found") == ["parse", "parse"]
    assert page.texts('[role="status"]') == ["Matches and their callees: 60.0% of everything."]

    page.press(Keys.UP, Keys.ENTER)
    page.search("emit")
    assert page.texts('[role="status"]') == [
        "Matches and their callees: 22.2% of the zoomed frame, and 30.0% of everything."]

    page.press(Keys.ESCAPE, Keys.DOWN, Keys.ENTER)
    assert page.frames() == [["everything", 100], ["main", 100], ["parse", 100], ["parse", 50]]
    assert page.texts(".frame-details .figure") == ["~600 ms", "~300 ms"]
    page.press(Keys.ESCAPE, Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER, Keys.UP, Keys.UP)
    page.reopen()
    assert page.texts(".frame.selected") == ["everything"]
    page.press(Keys.DOWN, Keys.DOWN, Keys.LEFT)
    assert page.texts(".frame.selected") == ["emit"]
    page.click(".toolbar button")
    page.press("n", "n")
    assert page.texts(".frame.selected") == ["emit"]
    assert page.texts(".frame-details .figure") == ["~100 ms", "~100 ms"]
    page.press(Keys.ESCAPE)

    for measure, total, widths in [
            ("Entries", "100", [100, 100, 70, 29, 20]),
            ("Allocated bytes", "4,000 bytes", [100, 100, 75, 25, 25]),
            ("Bytes still live", "1,000 bytes", [100, 100, 100])]:
        page.choose("Measure", measure)
        assert page.texts(".frame-details .figure")[0] == total
        assert [width for _, width in page.frames()] == widths


@in_one_browser
def test_zooming_into_a_deep_stack_shows_the_callees(page):
    names = [f"depth{number:02}" for number in range(70)]
    page.open(with_call_times({";".join(names[:end + 1]): 1 for end in range(70)}))
    page.press("4")
    page.search("depth50")
    page.press(Keys.ENTER, Keys.ENTER)
    assert page.in_sight('[title="depth49"], .frame.selected, [title="depth69"]')


@in_one_browser
def test_flame_graph_of_a_capture(page, build, profile):
    bpfprof("run", "--exact", "--contexts", "-o", profile, "--", build("weights.c"))
    page.open(profile)
    page.press("4", "/", "work", Keys.ENTER)
    page.click(".frame.found")
    assert page.texts(".frame-details .figure") == ["2,000", "1,000"]
    assert page.each(".frame", "e.title")[-4:] == ["main", "work", "usual", "unusual"]


@in_one_browser
def test_narrow_frames_keep_what_tells_names_apart(page):
    profile = synthetic.Profile()
    space = "n" * 60
    names = {"3MapIiE4findEPKc": "…Map<…>::find(…)", f"60{space}8rememberEv": "…remember…",
             "3MapltEi": "…Map::operator<(…)"}
    for identity, symbol in enumerate(names, 2):
        profile.add("contexts", profile.function(f"_ZN60{space}{symbol}"), 0, identity, 0)
        profile.add("context_entries", identity, 100 - identity)
    page.open(profile)
    page.press("4")
    assert page.texts(".frame")[1:] == [*names.values()]


@in_one_browser
def test_flame_graph_marks_what_is_not_exact(page):
    profile = with_stacks()
    profile.tables["counted_functions"].pop()
    profile.probe(1 << 48 | 0x1200, 30)  # One entry more than its contexts have.
    profile.add("heap_sites", 1 << 48 | 0x1004, 10, 1, 50, 4192, 0, 0, 0, 0, 0, 0, 0)
    page.open(profile)
    page.press("4")
    for measure, total in ("Entries", "≥100"), ("Allocated bytes", "~8 KiB"):
        page.choose("Measure", measure)
        assert page.texts(".frame-details .figure")[0] == total


def assert_harmless(page):
    assert page.each("main :is(script, img), body > img", "e.tagName") == []
    assert page.driver.execute_script("return window.hacked") is None
    assert not set(page.texts("main")[0] + page.driver.title) & set("\x1b\x07\r\u202e\u2028")
    assert page.each("html, .view", "e.scrollWidth - e.clientWidth") == [0, 0]


def hostile_with_stacks():
    profile = synthetic.hostile()
    for number, address in enumerate(profile.main.symbols):
        profile.add("contexts", 1 << 48 | address, 0, number + 2, number and number + 1)
        profile.add("context_entries", number + 2, 1)
    return profile


@pytest.mark.parametrize("command", ["report", "diff"])
def test_hostile_names_stay_text(page, command):
    views = {"3": ".frame:not(:first-child)", "2": "bdi"}
    if command == "report":
        page.open(hostile_with_stacks())
        views = {"3": ".details bdi", "4": views["3"], "2": "bdi"}
    else:
        page.open_diff(hostile_with_stacks(), hostile_with_stacks())
    assert page.driver.title.startswith("</script><script>window.hacked=1</script><img ")
    assert_harmless(page)
    for key, names in views.items():
        page.press(key)
        assert set(page.texts(names)) >= {
            *(name.decode() for name in synthetic.HOSTILE_NAMES[:5]),
            r"\x1b]0;title\x07\x1b[2J", r"line\x0abreak\x0d", r"right\u202eleft\u2028"}
        assert_harmless(page)
    for number in range(len(synthetic.HOSTILE_NAMES) + 1):
        page.go_to(f"#function/{number}")
        assert_harmless(page)
    page.go_to("#functions?search=<img src=x onerror=window.hacked=1>&sort=__proto__&row=-1")
    assert page.texts("bdi") == [synthetic.HOSTILE_NAMES[1].decode()]
    assert_harmless(page)


def test_hostile_symbols_and_source_stay_text_in_code(page, tmp_path, profile):
    name, line = (name.decode() for name in synthetic.HOSTILE_NAMES[:2])
    source = tmp_path / "<img src=x>.c"
    source.write_text(f"void callee(void) {{}}\nint main(void) {{ callee(); }} // {line}\n")
    run("gcc", "-g", source, "-o", "program", cwd=tmp_path)
    run("objcopy", "--redefine-sym", "callee=" + name.replace("=", ""), "program", cwd=tmp_path)
    bpfprof("run", "--exact=edges", "-o", profile, "--", tmp_path / "program")
    page.open(profile, "--function", "main")
    page.open_function("main")
    assert page.each(".call a", "e.title") == [name.replace("=", "")]
    assert page.texts(".file") == [source.name]
    assert page.texts(".source")[0].endswith(line)
    assert_harmless(page)


@in_one_browser
def test_an_empty_profile_and_unknown_addresses(page):
    page.open(synthetic.Profile())
    for address, text in [("#functions", "No function matches"), ("#map", "No code was seen"),
                          ("#flame", "--contexts"), ("#function/99", "no such function"),
                          ("#constructor", "No function was seen")]:
        page.go_to(address)
        assert text in page.texts("main")[0]


def test_a_link_brings_back_every_view_as_it_was(page, loops):
    def assert_link_keeps(selector, expression="e.textContent"):
        def look():
            return (page.each(selector, expression), page.each("input, select", "e.value"),
                    page.each("html", "e.style.colorScheme"))

        seen = look()
        page.reopen()
        assert seen[0] and look() == seen

    page.open(with_stacks())
    page.press("t", "4", Keys.DOWN, Keys.ENTER, Keys.DOWN)
    page.choose("Measure", "Entries")
    page.search("emit & 100%")
    assert_link_keeps(".frame", "[e.textContent, e.className, e.style.width]")

    page.open(synthetic.service())
    page.click("details.card summary")
    assert_link_keeps("details[open] summary")
    page.press("2", "/", "e")
    page.choose("Module", "app")
    for _ in range(2):
        page.click(".head :nth-child(4) button")
    page.press(Keys.DOWN)
    assert_link_keeps(".row", "[e.textContent, e.ariaSelected]")
    page.press("3")
    page.choose("Module", "libc.so.6")
    assert_link_keeps(".details")

    page.open(loops, "--function", "main")
    page.open_function("main")
    page.press(Keys.DOWN * 20, "+")
    assert_link_keeps(".viewport svg, .selected", "[e.textContent, e.style.width]")
    assert page.in_sight(".block.selected rect, .listing .selected b")


def test_tabs_and_back_return_to_a_view_as_it_was_left(page):
    page.open(synthetic.service())
    page.open_function("Parser::")
    page.driver.back()
    painted(page.driver)
    page.press("1")
    page.click("nav a:nth-child(2)")
    assert page.texts(".rows a") == ["Parser::parse(char const*, int)", "Parser::lex()"]


def test_every_job_works_in_a_narrow_window_by_keyboard_alone(page, profiled):
    def assert_fits(*selectors):
        assert page.in_sight(", ".join(["nav a", "header button", *selectors]))
        assert set(page.each("html, .view, .scroller", "e.scrollWidth - e.clientWidth")) == {0}

    page.narrow()
    page.open(with_cpp_names())
    assert_fits()
    page.press("2")
    assert_fits(".head button", "#cursor .figure", "#cursor a")
    assert all(page.each(".rows a", "e.clientWidth > 0.8 * innerWidth"))
    page.tab_to(".head :last-child button", backwards=True)
    page.press(Keys.ENTER)
    names = page.each(".rows a", "e.title")
    assert names == sorted(names)
    page.press("3")
    assert_fits()

    page.open(profiled("edges", "weights.c", "-g")[1])
    page.open_function("work")
    page.tab_to(".listing")
    page.press(Keys.DOWN, Keys.DOWN)
    page.tab_to(".listing .selected a")
    assert_fits(":focus")
    page.press(Keys.ENTER)
    assert page.texts("h1") == ["usual"]
    page.tab_to('[aria-label="Callers"] a', backwards=True)
    page.press(Keys.ENTER)
    assert page.texts("h1") == ["work"]

    page.open_diff(*two_builds())
    assert_fits()
    page.press("2")
    assert_fits(".head button", "#cursor .gain", "#cursor a")
    page.press("3", Keys.DOWN, Keys.DOWN)
    assert_fits(".frame.selected", ".amount")
    page.tab_to(".frame-details a", backwards=True)
    page.press(Keys.ENTER)
    assert page.texts("h1") == ["parse"]


@pytest.mark.parametrize("command", ["report", "diff"])
def test_a_file_that_was_cut_short_says_so_at_once(unchecked_page, command):
    page = unchecked_page
    if command == "report":
        page.open(with_stacks())
    else:
        page.open_diff(*two_builds())
    assert not page.find("#cut-short").is_displayed()

    whole = page.path.read_bytes()
    for marker in b"<style>", b"<script>", b'data-part="summary"', b'data-part="flame"':
        page.path.write_bytes(whole[:whole.index(marker) + 40])
        page.driver.get("about:blank")
        page.driver.get(page.path.as_uri())
        assert page.in_sight("#cut-short"), marker
    painted(page.driver)
    page.press("2")
    assert "parse" in page.texts(".rows a")
    page.click("nav a:last-child")
    assert "missing from the file" in page.texts("main")[0] and page.in_sight("#cut-short")


def test_a_diff_sets_the_noise_apart(page):
    page.open_diff(*two_builds())
    assert page.facts() == {"Overlap": "70.0%"}
    assert page.rows('[aria-label="Grew"] tbody tr') == [
        ["", "+25.0%", "30.0% 29.2–30.8%", "55.0% 54.4–55.6%", "lex"],
        ["", "+4.5%", "0.0% 0.0–0.1%", "4.5% 4.2–4.8%", "new"]]
    assert [row[1::3] for row in page.rows('[aria-label="Shrank"] tbody tr')] == [
        ["−20.0%", "parse"], ["−10.0%", "gone"]]
    page.click("details.card summary")
    assert [row[1::3] for row in page.rows("details tbody tr")] == [["(+0.5%)", "emit"]]

    page.press("2")
    assert page.texts(".rows a") == ["lex", "parse", "gone", "new", "emit"]
    page.click(".head :first-child button")
    assert page.texts(".rows a") == ["lex", "new", "emit", "gone", "parse"]
    page.choose("Show", "Shrank")
    page.reopen()
    assert page.texts(".rows a") == ["gone", "parse"]
    page.press(Keys.ENTER)
    assert page.facts() == {"Change": "−10.0%", "Before": ANY, "After": "0.0% 0.0–0.1%"}


def test_differential_flame_graph(page):
    def frames():
        shades = page.each(".frame", "e.classList[1]")
        return [[*frame, shade] for frame, shade in zip(page.frames(), shades)][2:]

    page.open_diff(*two_builds())
    page.press("3")
    assert frames() == [
        ["parse +5.0%", 55, "grew-2"], ["emit", 21, "heat-0"], ["check", 20, "heat-0"],
        ["new", 5, "grew-2"], ["lex +25.0%", 35, "grew-4"], ["lex", 20, "heat-0"]]
    page.press(Keys.DOWN, Keys.DOWN)
    assert page.rows(".amount") == [["With callees", "50.0% → 55.0%", "+5.0%"],
                                    ["Own", "40.0% → 20.0%", "−20.0%"]]
    page.choose("Measure", "Widths before")
    assert ["gone", 10, "shrank-3"] in frames()

    page.open_function("check")
    page.click(".frame-details a")
    assert page.texts("h1") == ["check"]
    page.click("main a")
    assert page.texts(".frame.found") == ["check"]

    page.open_diff(two_builds()[0], synthetic.service())
    page.press("3")
    assert re.search("second profile has no call stacks.*--contexts", page.texts("main")[0])


def test_themes_and_licences(page):
    def is_dark():
        colour = page.each("body", "getComputedStyle(e).backgroundColor.match(/\\d+/)[0]")
        return int(colour[0]) < 128

    page.open(synthetic.service())
    for scheme in ["dark", "light"] if page.is_chromium else []:
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        assert is_dark() == (scheme == "dark")
    page.press("t")
    assert is_dark()
    page.press("?")
    assert "Permission is hereby granted" in page.texts("dialog[open]")[0]
    page.press(Keys.ESCAPE)
    assert page.texts("dialog[open]") == []


@pytest.mark.format
def test_writing_a_report(profiled, lines, tmp_path):
    for profile in (with_stacks().write(tmp_path / "stacks.bpfprof"),
                    synthetic.hostile().write(tmp_path / "hostile.bpfprof"), lines[0],
                    profiled("edges", "weights.c", "-g")[1]):
        bpfprof("report", profile, "--html", tmp_path / "page.html")
        assert bpfprof("report", profile, "--html", "-").stdout == (
            tmp_path / "page.html").read_text()

    assert "--json" in refusal("report", profile, "--html", "-", "--json", status=2)
    assert "absent" in refusal("report", profile, "--html", tmp_path / "absent" / "page.html")
    before = profile.read_bytes()
    refusal("report", profile, "--html", profile)
    assert profile.read_bytes() == before


@pytest.mark.format
def test_writing_a_diff(tmp_path):
    sides = [profile.write(tmp_path / name) for name, profile in zip("ab", two_builds())]
    hostile, out = hostile_with_stacks().write(tmp_path / "hostile"), tmp_path / "page.html"
    for pair in sides, [hostile, hostile], [sides[0], hostile]:
        assert bpfprof("diff", *pair, "--html", out).stdout == ""
        assert bpfprof("diff", *pair, "--html", "-").stdout == out.read_text()

    out.unlink()
    assert "overlap" in refusal("diff", *sides, "--html", out, "--min-overlap", "80%")
    assert out.exists()
    assert "--json" in refusal("diff", *sides, "--html", "-", "--json", status=2)
    before = sides[1].read_bytes()
    refusal("diff", *sides, "--html", sides[1])
    assert sides[1].read_bytes() == before


@in_one_browser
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


@in_one_browser
def test_stacks_that_were_recorded_briefly_say_so(page):
    def parts_recorded():
        return re.findall(r"recorded for only .*?\((\d+)%", page.find(".toolbar").text)

    brief = with_stacks()
    brief.totals |= {"heap_cpu_ns": 10**9, "sampled_context_cpu_ns": 2 * 10**9,
                     "exact_context_cpu_ns": 10 * 10**9}
    page.open(brief)
    assert "allocations were recorded for only" in page.find(".facts").text
    page.press("4")
    for measure, parts in ("User time", ["20"]), ("Entries", []), ("Allocated bytes", ["10"]):
        page.choose("Measure", measure)
        assert parts_recorded() == parts

    before, after = two_builds()
    after.totals["sampled_context_cpu_ns"] = 3 * 10**9
    page.open_diff(before, after)
    page.press("3")
    assert parts_recorded() == ["30"] and "In the second profile" in page.find(".toolbar").text
