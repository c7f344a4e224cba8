"""A capture that is killed, hung up on or out of disk still leaves its profile."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
import types

import pytest

from bench import cache
from harness import (BPFPROF, PROGRAMS, TIMEOUT, attached, bpfprof, exact, functions, profile_rows,
                     puppet, report, require_root, run, started, tool, wait_until)
from oracle import Rows

# Each capture's options, and what its target does before the checkpoint and again after it.
KINDS = {
    "default": (["--overhead", "20%"], "burn 200"),
    "probes": (["--probes", "--overhead", "20%"], "burn 600"),
    "contexts": (["--contexts", "--overhead", "20%"], "burn 200"),
    "exact": (["--exact=edges", "--contexts"], "call 100"),
    "heap": (["--heap", "--heap-interval", "1", "--overhead", "100%"], "burn-leak 20"),
}


def wait_for_checkpoint(profile, since=0):
    wait_until(lambda: profile.exists() and profile.stat().st_mtime_ns > since and
               report(profile)["end_time_ns"] > since, "a checkpoint")


@pytest.fixture(scope="module")
def captures(build, tmp_path_factory):
    """Runs all the captures at once, to share the wait. Each gives its checkpoint and its final
    profile."""
    folder, found = tmp_path_factory.mktemp("checkpoints"), {}
    tool("micromamba")
    node = cache.conda("nodejs=24") / "bin" / "node"
    module = folder / "calls.wasm"
    run(tool("wat2wasm"), "--debug-names", PROGRAMS / "wasm" / "calls.wat", "-o", module)
    with contextlib.ExitStack() as stack:
        def capture(kind, pid, *options, stop=signal.SIGINT):
            found[kind] = types.SimpleNamespace(final=folder / kind, since=0,
                                                checkpoint=folder / f"{kind}.checkpoint")
            stack.enter_context(attached(pid, folder / kind, *options, stop=stop))

        host = stack.enter_context(started(node, PROGRAMS / "wasm" / "host.js", "--argument=9",
                                           module))
        while "sum " not in host.stdout.readline():
            assert host.poll() is None
        capture("wasm", host.pid, "--wasm", stop=signal.SIGKILL)
        targets = {}
        for kind, (options, work) in KINDS.items():
            targets[kind] = stack.enter_context(puppet(build("puppet.c")))
            capture(kind, targets[kind].pid, *options)
            targets[kind].do(work)
            found[kind].since = time.time_ns()
        for kind in found.values():
            wait_for_checkpoint(kind.final, kind.since)
            shutil.copy(kind.final, kind.checkpoint)
        for kind, (_, work) in KINDS.items():
            targets[kind].do(work)
    return found


def test_a_checkpoint_says_that_it_is_one_and_the_final_profile_does_not(captures):
    for kind in KINDS:
        assert report(captures[kind].checkpoint)["losses"]["unfinished_captures"] == 1
        assert not report(captures[kind].final)["losses"].get("unfinished_captures")
        assert report(captures[kind].final)["totals"]["captures"] == 1
    shown = bpfprof("report", captures["default"].checkpoint).stdout
    assert "killed" in shown and "Nothing was lost" not in shown


@pytest.mark.parametrize("kind", ["default", "probes", "contexts"])
def test_samples_are_in_it_and_count_once(captures, kind):
    for profile in captures[kind].checkpoint, captures[kind].final:
        rows = profile_rows(profile)
        sampled_ns = sum(row[2] for row in rows["sampled_times"] + rows["kernel_times"])
        assert sampled_ns == pytest.approx(report(profile)["totals"]["cpu_ns"], rel=0.25)
        assert report(profile)["functions"][0]["name"] == "hot"
        assert bool(rows["context_times"]) == (kind == "contexts")


def test_probes_on_cold_code_are_in_it(captures):
    assert functions(captures["probes"].checkpoint)["idle"]["probe"]["entries"] == 0


def test_exact_counts_are_lower_bounds_in_it_and_stay_exact(captures, build):
    checkpoint, final = captures["exact"].checkpoint, captures["exact"].final
    assert functions(checkpoint)["counted"]["entries"] == {"count": 100, "quality": "at_least"}
    assert functions(final)["counted"]["entries"] == exact(200)
    for profile, calls in (checkpoint, 100), (final, 200):
        rows = Rows(profile, build("puppet.c"))
        chains = rows.named_contexts()
        assert sum(count for context, count in rows.tables["context_entries"]
                   if chains[context][-2:] == ("counted", "helper")) == 2 * calls
        assert {count for first, _, count in rows.rows("counted_runs", 2)
                if rows.names.get(first) == "counted"} == {calls}


def test_live_blocks_are_in_it_and_count_once(captures):
    def leaked(profile):
        return sum(site[5] for site in profile_rows(profile)["heap_sites"])

    checkpoint, final = captures["heap"].checkpoint, captures["heap"].final
    assert 0 < leaked(checkpoint) < leaked(final)
    # In each round the target frees 20,000 blocks and keeps 79.
    for profile in checkpoint, final:
        blocks = sum(site[3] for site in profile_rows(profile)["heap_sites"])
        assert 79 * blocks == 20_079 * leaked(profile)


def test_webassembly_outlasts_sigkill(captures, tmp_path):
    assert "often" in {f["name"] for f in report(captures["wasm"].final)["wasm"]["functions"]}
    bpfprof("export", captures["wasm"].final, "--format", "v8-wasm", "-o", tmp_path)
    assert not list(captures["wasm"].final.parent.glob(".bpfprof-*"))


def test_edges_of_code_that_is_running_outlast_sigkill(target, build, profile):
    target.do("spin 1 600000")
    with attached(target.pid, profile, "--exact=edges", stop=signal.SIGKILL):
        wait_for_checkpoint(profile)
    rows = Rows(profile, build("puppet.c"))
    entries = functions(profile)["hot"]["entries"]["count"]
    # Each call loops 200 times.
    assert max(row[2] for row in rows.rows("counted_runs", 2)) == pytest.approx(
        200 * entries, rel=0.05)
    assert " hot " in bpfprof("export", profile, "--format", "bolt", "-o", "-").stdout


def test_sighup_does_not_end_a_capture_under_nohup(target, profile):
    with attached(target.pid, profile, "--exact", prefix=[tool("nohup")]) as capture:
        capture.send_signal(signal.SIGHUP)
        capture.send_signal(signal.SIGUSR1)
        assert "dropped" in capture.stderr.readline()
        target.do("call 9")
    assert functions(profile)["counted"]["entries"] == exact(9)


def test_a_reader_of_the_messages_may_go_away(target, profile):
    require_root()
    with started(BPFPROF, "attach", target.pid, "--exact", "-o", profile,
                 stderr=subprocess.PIPE) as capture:
        while "capturing" not in capture.stderr.readline():
            assert capture.poll() is None
        capture.stderr.close()
        target.do("call 9")
        capture.terminate()
        assert capture.wait(TIMEOUT) == 0
    assert functions(profile)["counted"]["entries"] == exact(9)


def test_messages_do_not_land_in_the_profile_when_standard_error_is_closed(profile):
    require_root()
    run("sh", "-c", f"{BPFPROF} run --only nothing -o - -- true 2>&- >{profile}")
    assert report(profile)["totals"]["captures"] == 1


@contextlib.contextmanager
def rescued(target, path, folder):
    """A capture that is to fail to write `path`. It has `messages` once the block is left."""
    with attached(target.pid, path, "--exact", status=1,
                  env=os.environ | {"TMPDIR": str(folder)}) as capture:
        target.do("call 9")
        yield capture
    spare = re.search(r"the profile is in (\S+) instead", capture.messages.splitlines()[-1])[1]
    assert [str(path) for path in folder.glob("rescued-*")] == [spare]
    assert functions(spare)["counted"]["entries"] == exact(9)
    assert os.stat(spare).st_mode & 0o777 == 0o600


def test_a_full_disk_sends_the_profile_elsewhere(target, small_disk, tmp_path):
    (small_disk / "profile").write_text("old")
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
    with rescued(target, small_disk / "profile", tmp_path) as capture:
        assert "No space left on device; the profile is in" in capture.stderr.readline()
    assert (small_disk / "profile").read_text() == "old" and len(os.listdir(small_disk)) == 2


def test_a_folder_that_was_removed_sends_it_elsewhere(target, tmp_path):
    (tmp_path / "gone").mkdir()
    with rescued(target, tmp_path / "gone" / "profile", tmp_path):
        (tmp_path / "gone").rmdir()


def test_a_closed_pipe_sends_it_elsewhere(target, tmp_path):
    with rescued(target, "-", tmp_path) as capture:
        capture.stdout.close()
        capture.stdout = None
