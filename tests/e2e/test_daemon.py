"""The daemon, on processes that run from a test's own folder."""

import contextlib
import os
import re
import shutil
import signal
import socket
import stat
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from bench.cache import debian_package
from harness import (PROGRAMS, bpfprof, profile_rows, puppet, refusal, report, require,
                     require_root, run, started, tool, wait_until)
from service import Clock, Service, build_id


@pytest.fixture
def service(tmp_path):
    return Service(tmp_path)


@pytest.fixture
def app(service, build):
    return Path(shutil.copy(build("puppet.c"), service.programs / "app"))


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def sampled_ns(service, program):
    """The CPU time that the samples in a program stand for."""
    merged = service.folder / "merged"
    bpfprof("merge", "--store", service.store, "--build-id", build_id(program), "-o", merged)
    rows = profile_rows(merged)
    return sum(ns for _, _, ns in rows["sampled_times"])


def hottest(found):
    return found["functions"][0]["name"]


def test_windows_follow_each_other_without_a_gap(service, app):
    with puppet(app) as target, service.running():
        before = cpu_ns(target.pid)
        while len(service.windows()) < 3:
            target.do("burn 200")
        used = cpu_ns(target.pid) - before
    windows = sorted(map(report, service.windows()), key=lambda found: found["start_time_ns"])
    assert all(a["end_time_ns"] == b["start_time_ns"] for a, b in zip(windows, windows[1:]))

    whole = service.report("--unit", "app", "--since", "1h")
    assert whole["totals"]["cpu_ns"] == pytest.approx(used, rel=0.01)
    assert hottest(whole) == "hot" and whole["totals"]["probes"] == 0
    assert whole["totals"]["lookahead_samples"] == service.metric("samples_total") > 0
    assert all(path.parent.name == build_id(app) for path in service.windows())
    assert not any(path.stat().st_mode & stat.S_IRWXO
                   for path in [service.store, *service.store.rglob("*")])


def test_an_upgrade_is_filed_apart_and_both_builds_export(service, app, build, tmp_path):
    old, new = build("puppet.c"), build("puppet.c", "-O1")
    service.configure(window="1h")
    with service.running():
        with puppet(app) as target:
            wait_until(lambda: service.copies(build_id(old)), "a copy")
            target.do("burn 300")
        service.reload()
        shutil.copy(new, app)  # In place.
        with puppet(app) as target:
            service.wait_for_log(build_id(new))
            target.do("burn-rare 300")
            old_end = wait_until(service.list, "the old build's window")[0]["end"]
            wait_until(lambda: time.time() > old_end + 1, "the next second")
    app.unlink()

    assert {row["build_id"]: row["has_binary"] for row in service.list()} == {
        build_id(old): True, build_id(new): True}

    def export(*options):
        return bpfprof("export", "--config", service.config, "--format", "bolt", "-o", "-",
                       *options).stdout

    assert " hot " in export("--build-id", build_id(old)[:8].upper())
    assert " rare " in export("--unit", "app") and " hot " not in export("--unit", "app")


def test_a_stripped_program_is_optimized_and_exported_after_it_is_gone(service, build, tmp_path):
    whole, app = build("puppet.c", "-g", "-Wl,-q"), service.programs / "app"
    debug = service.programs / "symbols"
    run(tool("objcopy"), "--only-keep-debug", whole, debug)
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", whole, app)
    with puppet(app) as target, service.running():
        target.do("burn 300")
    shutil.rmtree(service.programs)

    chosen = ["--store", service.store, "--unit", "app"]
    exported = bpfprof("export", *chosen, "--format", "llvm-sample", "-o", "-").stdout
    assert re.search(r"^hot:[1-9]", exported, re.MULTILINE)
    bpfprof("optimize", *chosen, "-o", tmp_path / "fast")
    with puppet(tmp_path / "fast") as faster:
        assert faster.do("call 3") == "3"


@pytest.mark.parametrize("packing", ["dwz", "dwp"])
def test_the_debug_files_of_a_library_are_kept(service, tmp_path, packing):
    library, debug = service.programs / "libpuppet.so", service.programs / "symbols"
    # With dwp it has no build id either.
    flags = ["-gdwarf-4", "-gsplit-dwarf", "-Wl,--build-id=none"] * (packing == "dwp")
    run("gcc", "-O2", "-g", *flags, "-shared", "-fPIC", "-pthread", PROGRAMS / "puppet.c",
        "-o", library, cwd=service.programs)
    if packing == "dwz":
        run(tool("dwz"), "-m", service.programs / "shared", library,
            shutil.copy(library, tmp_path / "other"))
    else:
        run("dwp", "-e", library, cwd=service.programs)
    run("objcopy", "--only-keep-debug", library, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", library)
    run("gcc", library, "-o", service.programs / "app")
    with puppet(service.programs / "app") as target, service.running():
        target.do("burn 300")
    shutil.rmtree(service.programs)

    exported = bpfprof("export", "--store", service.store, "--unit", "app", "--module", "libpup*",
                       "--format", "llvm-sample", "-o", "-").stdout
    assert re.search(r"^hot:[1-9]", exported, re.MULTILINE)


def test_workers_are_followed_and_an_exec_is_sampled_once_under_its_own_build(service, app, build):
    other = shutil.copy(build("puppet.c", "-O1"), service.programs / "other")
    with puppet(app) as target, service.running():
        target.do("add-worker")
        target.do("finish-workers -400")
        target.send(f"exec 0 {other}")
        service.wait_for_log(build_id(other))
        target.do("burn-rare 600")
    first, second = (service.report("--build-id", build_id(program)) for program in (app, other))
    assert hottest(first) == "hot" and "hot" not in {f["name"] for f in second["functions"]}
    assert first["totals"]["cpu_ns"] == pytest.approx(4e8, rel=0.15)
    assert second["totals"]["cpu_ns"] == pytest.approx(6e8, rel=0.15)
    assert sampled_ns(service, other) == pytest.approx(6e8, rel=0.25)


def test_a_process_is_dropped_when_it_becomes_another_program(service, app, build):
    with puppet(app) as target, service.running():
        service.wait_for("processes", 1)
        target.send(f"exec 0 {build('puppet.c', '-O1')}")
        wait_until(lambda: service.metric("processes") == 0, "the process to be dropped")
        target.do("burn 200")
    assert service.metric("samples_total") < 5


def test_writable_code_that_appears_late_is_found(service, app):
    with puppet(app) as target, service.running():
        wait_until(lambda: target.do("burn 100") and service.metric("samples_total"), "a sample")
        target.send("generate 600000 late")
        wait_until(lambda: service.windows() and "late" in {
            function["name"] for function in service.report()["functions"]}, "the generated code")
    Path(f"/tmp/perf-{target.pid}.map").unlink()


def test_probes_are_for_the_targets_that_ask(service, app):
    service.configure("probes = yes")
    with puppet(app) as target, service.running():
        wait_until(lambda: target.do("burn 100") and target.do("rare 1") and
                   service.metric("probe_hits_total"), "a probe to fire")
    assert any(f["probe"] and f["probe"]["entries"] for f in service.report()["functions"])


def test_a_crowd_of_processes_gets_no_probes(service, app):
    service.configure("probes = yes")
    with contextlib.ExitStack() as stack:
        target, *_ = [stack.enter_context(puppet(app)) for _ in range(33)]
        with service.running():
            service.wait_for_log("gets only samples while over 32 processes")
            wait_until(lambda: target.do("burn 100") and target.do("rare 1") and
                       service.metric("windows_total") >= 3, "three windows")
    assert service.report()["totals"]["probes"] == 0 < service.metric("samples_total")


@pytest.fixture
def cgroup():
    require_root()
    mounts = re.findall(r"^\S+ (\S+) cgroup2", Path("/proc/mounts").read_text(), re.MULTILINE)
    require(mounts and os.access(mounts[0], os.W_OK), "a cgroup2 file system")
    folder = Path(mounts[0]) / f"bpfprof-test-{os.getpid()}"
    (folder / "inner").mkdir(parents=True)
    yield folder
    (folder / "inner").rmdir()
    folder.rmdir()


def test_a_cgroup_takes_what_is_below_it_and_nothing_else(service, app, cgroup):
    service.configure(target=f"[target app]\ncgroup = /{cgroup.name}")
    with puppet(app) as inside, puppet(app) as outside:
        (cgroup / "inner" / "cgroup.procs").write_text(str(inside.pid))
        with service.running():
            inside.do("burn 200")
            outside.do("burn-rare 200")
    names = {function["name"] for function in service.report()["functions"]}
    assert "hot" in names and "rare" not in names


def test_a_missed_child_is_a_loss_of_its_own_target_alone(service, app, build):
    other = shutil.copy(build("puppet.c", "-O1"), service.folder / "other")
    service.configure(f"[target other]\nexecutable = {other}", window="1h")
    with puppet(app) as forker, puppet(other), service.running():
        service.process.send_signal(signal.SIGSTOP)
        forker.do("fork-often 13000")
        service.process.send_signal(signal.SIGCONT)
        service.reload()
    assert service.report("--unit", "app")["losses"]["missed_processes"] > 0
    assert not service.report("--unit", "other")["losses"].get("missed_processes")


def test_a_target_without_a_process_is_named(service, app):
    service.configure(f"[target typo]\nexecutable = {service.folder}/bun/app")
    with puppet(app), service.running():
        assert re.findall("(.*): no process matches", service.log()) == ["typo"]


def test_a_reload_takes_a_good_configuration_and_survives_a_bad_one(service, app):
    service.configure(target="")
    with puppet(app), service.running():
        assert "profiling nothing" in service.log()
        service.configure()
        service.reload()
        service.wait_for("windows_total", 1)

        service.configure("colour = red")
        service.reload("keeping the old configuration")
        assert "bpfprof.conf:10: [target app] has no key 'colour'" in service.log()
        service.config.write_text(f"[store]\npath = {service.folder}/elsewhere")
        service.reload("the store cannot move")
        service.wait_for("windows_total", service.metric("windows_total") + 1)
        wait_until(lambda: service.metric("config_ok") == 0, "the metric")

        service.configure(target="")
        service.reload()
        assert service.metric("config_ok") == 1
        assert not any("perf_event" in os.readlink(link)
                       for link in Path(f"/proc/{service.process.pid}/fd").iterdir()
                       if link.exists())


def test_sigkill_leaves_whole_files_and_a_store_that_goes_on(service, app):
    with puppet(app) as target:
        with service.running(status=-signal.SIGKILL):
            assert "another daemon" in refusal("daemon", "--config", service.config)
            wait_until(lambda: target.do("burn 50") and service.windows(), "a window")
            service.process.kill()
        written = {path: path.read_bytes() for path in service.windows()}
        half_written = next(iter(written)).with_name(".bpfprof-0123.tmp")
        half_written.write_bytes(b"half")
        with service.running():
            target.do("burn 50")
    assert not half_written.exists() and len(service.windows()) > len(written)
    assert all(path.read_bytes() == content for path, content in written.items())
    assert service.report()["totals"]["captures"] == len(service.windows())


def test_the_window_that_sigkill_takes_counts_as_lost_once(service, app):
    service.configure(window="1h")
    with puppet(app) as target:
        for is_killed, lost in (False, 0), (True, 0), (False, 1), (False, 1):
            with service.running(status=-signal.SIGKILL if is_killed else 0):
                missing = service.store / "missing"
                wait_until(lambda path=missing: path.exists() and path.read_text(), "a record")
                target.do("burn 20")
                if is_killed:
                    service.process.kill()
            assert service.report()["losses"]["unstored_windows"] == lost


@pytest.mark.parametrize("free_bytes", [0, 300_000])
def test_a_full_disk_is_reported_and_loses_no_window(service, app, small_disk, free_bytes):
    service.store = small_disk / "store"
    service.configure()
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - free_bytes))
    with puppet(app) as target, service.running():
        target.do("burn 100")
        service.wait_for("store_waiting_windows", 2)
        assert "is too full" in service.log() and not service.windows()
        assert shutil.disk_usage(small_disk).free == free_bytes // 4096 * 4096
        (small_disk / "filler").unlink()
        service.wait_for_log("can be written again")
    assert service.metric("store_errors_total") and not service.metric("store_lost_windows_total")
    assert service.report()["totals"]["captures"] == service.metric("windows_total")
    assert service.list()[0]["has_binary"]


def test_every_binary_that_waits_for_room_is_copied(service, build, small_disk):
    service.store = small_disk / "store"
    service.configure(window="1h")
    tiny = build("wait.c", "-Wl,-z,noseparate-code", "-s")
    content, first_id = tiny.read_bytes(), bytes.fromhex(build_id(tiny))
    builds = [f"{number:040x}" for number in range(300)]
    for name in builds:
        (service.programs / name).write_bytes(content.replace(first_id, bytes.fromhex(name)))
        (service.programs / name).chmod(0o755)
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
    with contextlib.ExitStack() as programs:
        for name in builds:
            programs.enter_context(started(service.programs / name))
        with service.running():
            service.wait_for_log("recording", len(builds))
            programs.close()
            shutil.rmtree(service.programs)
            service.reload()
            service.wait_for_log("is too full", 2)
            (small_disk / "filler").unlink()
    assert set(builds) <= {path.name for path in service.copies("*")}


def test_a_disk_that_hangs_costs_no_binary_and_the_lost_windows_are_recorded(service, app, build):
    other = shutil.copy(build("puppet.c", "-O1"), service.programs / "other")
    service.configure(window="1h")
    service.store.mkdir()
    os.mkfifo(service.store / "clock")  # Reading it holds up the thread that writes the store.
    with puppet(app), service.running():
        while "does not keep up" not in service.log():
            service.reload()
        with puppet(other):
            service.wait_for_log(build_id(other))
        service.reload()
        (service.store / "clock").write_text("")
        wait_until(lambda: len(service.windows()) > 60, "the windows that waited")
        service.reload()
    lost = service.report("--build-id", build_id(app))["losses"]["unstored_windows"]
    assert 0 < lost <= service.metric("store_lost_windows_total")
    assert service.copies(build_id(other))


def test_a_window_that_spans_a_jump_of_the_clock_has_its_true_length(service, app):
    clock = Clock(service)
    with puppet(app) as target, clock.running():
        wait_until(lambda: target.do("burn 50") and service.windows(), "a window")
        before = service.windows()
        clock.set(365 * 86400)
        service.wait_for_log("later than it should be")
    assert set(before) < set(service.windows()) and service.list()[0]["has_binary"]
    assert all(int(re.search(r"_(\d+)s_", path.name)[1]) < 600 for path in service.windows())


def test_it_reports_readiness_and_feeds_the_watchdog(service, tmp_path, monkeypatch):
    service.configure(target="")
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    monkeypatch.setenv("WATCHDOG_USEC", "200000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(60)
        with service.running():
            messages = [manager.recv(4096).split()[0] for _ in range(3)]
    assert messages == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]


def test_promtool_accepts_the_metrics(service, app):
    promtool = debian_package("prometheus") / "usr/bin/promtool"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        service.configure(f"[metrics]\nlisten = {address}")
        require_root()
        assert "Address already in use" in refusal("daemon", "--config", service.config)

    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with puppet(app) as target, service.running():
        target.do("burn 100")
        service.wait_for("samples_total", 1)
        page = fetch(f"http://{address}/metrics").read().decode()
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetch(f"http://{address}/other")
    assert 'bpfprof_processes{target="app"} 1\n' in page
    for text in page, service.metrics_file.read_text():
        run(promtool, "check", "metrics", input=text)
    assert service.metric("store_profile_bytes") == sum(p.stat().st_size for p in service.windows())
    assert 0 < service.metric("overhead_seconds_total") < service.metric("target_cpu_seconds_total")
    assert service.metric("target_kernel_seconds_total") < service.metric(
        "target_cpu_seconds_total")
