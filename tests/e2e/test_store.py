"""The daemon's configuration, and its store: released layouts, choosing windows, and retention."""

import fcntl
import os
import re
import shutil
import time

import pytest

import synthetic
from harness import DATA, ROOT, bpfprof, refusal, report, wait_until
from service import Clock, Service

pytestmark = pytest.mark.format

HOUR, DAY = 3600, 86400


@pytest.fixture
def service(tmp_path):
    return Service(tmp_path)


def check(service, text, **options):
    service.config.write_bytes(text.encode())
    return bpfprof("daemon", "--check", "--config", service.config, **options)


def test_the_shipped_configuration_names_no_target_and_its_examples_are_valid(service):
    shipped = (ROOT / "scripts/systemd/bpfprof.conf").read_text()
    assert "with 0 targets" in check(service, shipped).stdout
    manual = (ROOT / "docs/service.md").read_text()
    for text in re.findall(r"```ini\n(\[[a-z].*?)```", manual, re.DOTALL):
        assert "is valid" in check(service, text).stdout
    assert "with 1 target" in check(service, re.sub(r"#(?=\S)", "", shipped)).stdout


def test_a_configuration_may_be_untidy(service):
    add_window(service, 1, time.time())
    check(service, f"\ufeff [ Store ] # where\r\n\r\n\tPATH=\xa0{service.store}\xa0; here\r\n"
                   "  Max_Size : 1 GiB\r\n[TARGET  a]\r\n unit = a\r\n probes = Yes")
    assert " a1 " in bpfprof("list", "--config", service.config).stdout


@pytest.mark.parametrize("text, line, cause", [
    ("window = 1m", 1, "in no section"),
    ("[demon]", 1, "no section [demon]"),
    ("[daemon]\n[store]\nnonsense\n[x]", 3, "expected 'key = value'"),
    ("[daemon\nwindow = 1m", 1, "expected"),
    ("[daemon]\n\nwindow = 10", 3, "not a duration"),
    ("[daemon]\nwindow = 1m\nwindow = 2m", 3, "line 2 has set"),
    ("[daemon]\noverhead = 50%", 2, "from 0.1% to 20%"),
    ("[store]\npath = store", 2, "not a full path"),
    ("[store]\nmax-size =", 2, "no value"),
    ("[metrics]\nlisten = 0.0.0.0:9464", 2, "not a loopback"),
    ("[target]", 1, "needs a name"),
    ("\n[target a]\n[daemon]", 2, "names no process"),
    ("[target a]\nunit = a\n[target a]", 3, "line 1 already"),
    ("[target a]\nunit = a b", 2, "one unit"),
    ("[target a]\nunit = a.timer", 2, "name the service"),
    ("[target a]\nunit = user-0.slice", 2, "ControlGroup user-0.slice"),
    ("[target a]\nunit = a\nprobes = yes\nmodule = 'lib*'", 4, "in quotes"),
    ("[target a]\nunit = a\nmodule = b", 1, "probes = yes"),
    pytest.param("[store]\npath = /" + "x" * 20000, 2, "shorten it", id="long")])
def test_a_mistake_is_named_with_its_line(service, text, line, cause):
    message = check(service, text, status=1).stderr
    assert f"bpfprof.conf:{line}: " in message and cause in message


def test_store_1_opens_whole(service):
    """The daemon wrote it for a unit that ran puppet.c, and merged the first windows."""
    service.store = DATA / "store-1"
    (row,) = service.list()
    assert [row[key] for key in ("unit", "files", "windows", "has_binary")] == [
        "app.service", 4, 7, True]
    assert service.report("--unit", "app")["totals"]["lookahead_samples"] == 1048
    assert " hot " in bpfprof("export", "--store", service.store, "--format", "bolt", "-o",
                              "-").stdout


def add_window(service, number, end, unit="app.service", build="a1", compilers=0):
    """Ten minutes with `number` samples."""
    folder = service.store / "profiles" / unit / build
    folder.mkdir(parents=True, exist_ok=True)
    profile = synthetic.Profile(identity=build)
    profile.time(profile.function("main"), number)
    for process in range(compilers):
        profile.module("[jit]", f"jit-{number}-{process}")
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(end))
    return profile.write(folder / f"{stamp}_600s_{number}-{number}.bpfprof")


def add_binary(service, build, last_used):
    path = service.store / "binaries" / build
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(bytes(1000))
    os.utime(path, (last_used, last_used))
    return path


def samples(service, *options):
    return service.report(*options)["totals"]["lookahead_samples"]


def tidy(service, limits=""):
    service.configure(f"[store]\n{limits}", target="")
    with service.running():
        service.wait_for("store_profiles", 1)


def ranges(service):
    return [re.search(r"_(\d+-\d+)\.", path.name)[1] for path in service.windows()]


def test_windows_are_chosen_by_unit_build_and_age(service):
    now = time.time()
    add_window(service, 1, now - 2 * DAY)
    add_window(service, 2, now - HOUR)
    add_window(service, 4, now, build="b2")
    add_window(service, 8, now, unit="db.service", build="c3")
    assert samples(service, "--unit", "app") == samples(service, "--unit", "a*") == 7
    assert samples(service, "--build-id", "A") == 3
    assert samples(service, "--since", "24h") == 14
    assert samples(service, "--since", "24h", "--unit", "app.service", "--build-id", "a1") == 2
    assert [(row["build_id"], row["windows"]) for row in service.list("--unit", "app")] == [
        ("a1", 2), ("b2", 1)]

    store = f"--store={service.store}"
    assert "bpfprof list" in refusal("report", store, "--unit", "web")
    assert "not a date" in refusal("report", store, "--since", "lately", status=2)
    assert "from the store" in refusal("report", service.windows()[0], "--unit", "app", status=2)
    assert "no store at" in refusal("list", "--store", service.folder)


def test_old_windows_are_merged_by_hour_then_by_day_and_then_dropped(service):
    today = time.time() // DAY * DAY
    hour = time.time() // HOUR * HOUR - 5 * HOUR
    ends = [today - 40 * DAY, today - 5 * DAY + HOUR, today - 5 * DAY + 9 * HOUR,
            hour + 600, hour + 1200, hour + HOUR + 600, time.time() - 600, time.time()]
    for number, end in enumerate(ends, 1):
        add_window(service, number, end)
    unused, used = add_binary(service, "b2", ends[0]), add_binary(service, "a1", ends[-1])
    tidy(service)
    assert ranges(service) == ["2-3", "4-5", "6-6", "7-7", "8-8"]
    assert samples(service) == sum(range(2, 9))
    assert used.exists() and not unused.exists()


def test_windows_with_more_modules_than_one_profile_holds_are_merged_in_parts(service):
    hour = time.time() // HOUR * HOUR - 5 * HOUR
    for number, compilers in enumerate([0, 33_000, 33_000, 0], 1):
        add_window(service, number, hour + 600 * number, compilers=compilers)
    service.configure(target="")
    with service.running():
        wait_until(lambda: ranges(service) == ["1-2", "3-4"], "two merged files")
    assert service.metric("store_errors_total") == 0
    assert [report(path)["totals"]["lookahead_samples"] for path in service.windows()] == [3, 7]


def test_the_oldest_make_room(service):
    size = max(add_window(service, number, time.time() - 600 * (5 - number)).stat().st_size
               for number in range(1, 6))
    add_binary(service, "a1", time.time())
    tidy(service, f"max-size = {(1000 + 2.5 * size) / 1024}K")
    assert ranges(service) == ["4-4", "5-5"]


def test_a_crash_while_merging_counts_nothing_twice(service):
    hour = time.time() // HOUR * HOUR - 5 * HOUR
    for number in 1, 2:
        add_window(service, number, hour + 600 * number)
    shutil.copytree(service.store, service.folder / "before")
    tidy(service)
    shutil.copytree(service.folder / "before", service.store, dirs_exist_ok=True)
    assert len(ranges(service)) == 3 and samples(service) == 3
    tidy(service)
    assert ranges(service) == ["1-2"] and samples(service) == 3


def test_a_reader_puts_off_merging_and_a_damaged_window_does_not(service):
    hour = time.time() // HOUR * HOUR - 5 * HOUR
    paths = [add_window(service, number, hour + 600 * number) for number in (1, 2, 3)]
    paths[1].write_bytes(b"rot")
    reader = os.open(service.store / "profiles", os.O_RDONLY)
    fcntl.flock(reader, fcntl.LOCK_SH)
    tidy(service)
    os.close(reader)
    assert len(ranges(service)) == 3
    tidy(service)
    assert ranges(service) == ["1-3"] and samples(service) == 4
    assert paths[1].with_suffix(".bpfprof.unreadable").exists() and "renamed" in service.log()
    assert service.report()["losses"]["unreadable_profiles"] == 1


def test_a_window_of_a_later_release_is_left_whole(service):
    hour = time.time() // HOUR * HOUR - 5 * HOUR
    paths = [add_window(service, number, hour + 600 * number) for number in (1, 2, 3)]
    later = synthetic.Profile()
    later.version = 99
    content = later.write(paths[2]).read_bytes()
    tidy(service)
    tidy(service)
    assert ranges(service) == ["1-2", "3-3"] and paths[2].read_bytes() == content
    assert not service.metric("store_errors_total")


def test_files_that_were_set_aside_count_toward_the_size(service):
    old, new = (add_window(service, number, time.time() - 600 * (3 - number)) for number in (1, 2))
    old, new = (path.rename(f"{path}.unreadable") for path in (old, new))
    for path in old, new:
        path.write_bytes(bytes(600 << 10))
    add_window(service, 3, time.time())
    tidy(service, "max-size = 1M")
    assert not old.exists() and new.exists() and ranges(service) == ["3-3"]
    assert 600 << 10 < service.metric("store_profile_bytes") < 1 << 20


@pytest.mark.parametrize("while_running", [True, False])
@pytest.mark.parametrize("jump", [365 * DAY, -365 * DAY])
def test_a_jump_of_the_clock_ages_no_window(service, jump, while_running):
    for number, age in enumerate([20 * DAY, 600, 0], 1):
        add_window(service, number, time.time() - age)
    binary, clock = add_binary(service, "a1", time.time()), Clock(service)
    service.configure(target="")
    with clock.running():
        service.wait_for("store_profiles", 3)
        clock.set(jump if while_running else 0)
    for clock_offset in jump, jump, 0:
        clock.set(clock_offset)
        with clock.running():
            pass
        assert ranges(service) == ["1-1", "2-2", "3-3"] and binary.exists()

    # They still have their true age.
    service.configure("[store]\nmax-age = 10d", target="")
    clock.set(jump)
    with clock.running():
        pass
    assert ranges(service) == ["2-2", "3-3"]


@pytest.mark.parametrize("jump", [-HOUR, -365 * DAY])
def test_after_the_clock_is_set_back_the_oldest_still_make_room(service, jump):
    size = max(add_window(service, number, time.time() - 600 * (2 - number)).stat().st_size
               for number in (1, 2))
    clock = Clock(service)
    service.configure(f"[store]\nmax-size = {2.5 * size / 1024}K", target="")
    with clock.running():
        service.wait_for("store_profiles", 2)
        clock.set(jump)
        service.reload()
        service.wait_for_log("earlier than")
        add_window(service, 3, clock.now())
    assert sorted(ranges(service)) == ["2-2", "3-3"]
