"""Choosing from a store by date, and the builds and periods that `diff` compares."""

import json
import os

import pytest

import synthetic
from harness import bpfprof, refusal, report

pytestmark = pytest.mark.format

# Hours of UTC on days of March 2020, and the one function that ran in the window that ended then.
WINDOWS = [(1, 12, "a1", "first"), (2, 0, "a1", "midnight"), (2, 12, "a1", "second"),
           (3, 12, "a1", "third"), (4, 12, "b2", "fourth"), (5, 12, "b3", "fifth")]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "TZ", "UTC")
    for number, (day, hour, build, name) in enumerate(WINDOWS):
        folder = tmp_path / "profiles" / "app.service" / build
        folder.mkdir(parents=True, exist_ok=True)
        profile = synthetic.Profile(identity=build)
        function = profile.function(name, 0x1000 * (number + 1))
        profile.time(function, 1000)
        profile.branch(function + 8, function + 4, synthetic.CONDITIONAL, 100_000)
        stamp = f"202003{day:02}T{hour:02}0000Z"
        profile.write(folder / f"{stamp}_600s_{number}-{number}.bpfprof")
    return f"--store={tmp_path}"


@pytest.mark.parametrize("zone, flags, names", [
    ("UTC", ["--until", "1 March 2020"], "first midnight"),
    ("UTC", ["--since", "2020-03-02", "--until", "2020-03-02"], "second"),
    ("UTC", ["--since", "Mar 3, 2020 1pm", "--until", "yesterday"], "fourth fifth"),
    ("JST-9", ["--since", "2020-03-02", "--until", "2020-03-02"], "midnight second"),
    ("JST-9", ["--until", "2020-03-01T12:00Z"], "first")])
def test_since_and_until(store, monkeypatch, zone, flags, names):
    monkeypatch.setitem(os.environ, "TZ", zone)
    assert {row["name"] for row in report(store, *flags)["functions"]} == set(names.split())


@pytest.mark.parametrize("words, before, after", [
    ([], "fourth", "fifth"),
    (["--unit", "app", "--until", "2020-03-04"], "first midnight second third", "fourth"),
    (["B3", "a", "--since", "2020-03-03"], "fifth", "third"),
    (["2020-03-02", "3 March 2020"], "second", "third"),
    (["..2020-03-01", "2020-03-03 13:00..now"], "first midnight", "fourth fifth"),
    (["--build-id", "a1", "2020-03-02..2020-03-02", "2020-03-03.."], "second", "third")])
def test_diff_takes_builds_and_periods(store, words, before, after):
    rows = json.loads(bpfprof("diff", store, *words, "--json").stdout)["functions"]
    assert {row["name"] for row in rows if row["change"] < 0} == set(before.split())
    assert {row["name"] for row in rows if row["change"] > 0} == set(after.split())


def test_diff_takes_a_file_beside_the_store_and_says_what_it_chose(store, tmp_path):
    (kept,) = tmp_path.glob("profiles/*/b2/*")
    said = bpfprof("diff", store, "--unit", "app", kept, "b2", "--min-overlap", "100%").stderr
    assert "after: build b2, from 2020-03-04 11:50 until 2020-03-04 12:00" in said


@pytest.mark.parametrize("words, status, cause", [
    (["b", "a1"], 2, "more digits"), (["c4", "a1"], 1, "no window for 'c4'"),
    (["01/03/2020", "a1"], 2, "2020-01-03 or 2020-03-01"), (["24h", "a1"], 2, "24h..now"),
    (["2020-03-04..2020-03-01", "a1"], 2, "earlier time first"), (["a1"], 2, "too few"),
    (["--build-id", "a1"], 1, "only one build"), (["gone.bpfprof", "a1"], 1, "cannot open")])
def test_diff_names_what_is_wrong_with_a_side(store, words, status, cause):
    assert cause in refusal("diff", store, *words, status=status)
