"""Uploads and s3:// inputs, against a real server."""

import base64
import contextlib
import hashlib
import json
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest

import synthetic
from bench.seaweed import KEY_ID, SECRET, isolated_environment, seaweed, write_credentials
from harness import (BPFPROF, ROOT, TIMEOUT, bpfprof, exact, refusal, report,
                     require_root, run, started, tool, wait_until)

HOUR = 3600


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    tool("micromamba")
    with seaweed(tmp_path_factory.mktemp("seaweed")) as running:
        yield running


def window(path, entries, build="a1"):
    profile = synthetic.Profile(identity=build)
    profile.probe(profile.function("main"), entries)
    return profile.write(path).read_bytes()


def window_name(number, age=0):
    end = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() - age))
    return f"{end}_1s_{number}-{number}.bpfprof"


class Host:
    """A daemon's configuration, store, log and metrics."""

    def __init__(self, folder, server, prefix):
        folder.mkdir(exist_ok=True)
        self.folder, self.server, self.url = folder, server, f"s3://fleet/{prefix}"
        self.credentials = write_credentials(folder / "bpfprof-s3")
        self.config = folder / "bpfprof.conf"
        self.configure()

    def configure(self, more=""):
        self.config.write_text(
            f"[daemon]\nwindow = 1s\n[metrics]\nfile = {self.folder}/metrics\n"
            f"[store]\npath = {self.folder}/store\nhourly-after = 9d\ndaily-after = 9d\n"
            f"[upload]\nto = {self.url}\nendpoint = {self.server.endpoint}\n{more}")

    def add_pending(self, series, name, content):
        path = self.folder / "store" / "profiles" / series / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        Path(f"{path}.pending").touch()

    def files(self, suffix):
        return list((self.folder / "store" / "profiles").rglob(f"*.{suffix}"))

    def objects(self):
        return list(self.server.paths(self.url.removeprefix("s3://")))

    def log(self):
        return (self.folder / "log").read_text()

    def metric(self, name):
        text = (self.folder / "metrics").read_text()
        return float(re.search(rf"^bpfprof_{name} (.*)", text, re.MULTILINE)[1])

    @contextlib.contextmanager
    def daemon(self):
        """It gets its keys as systemd would hand them over."""
        require_root()
        environment = isolated_environment(self.folder) | {
            "CREDENTIALS_DIRECTORY": str(self.folder), "BPFPROF_DEBUG": "1"}
        (self.folder / "metrics").unlink(missing_ok=True)
        with open(self.folder / "log", "a") as log, started(
                BPFPROF, "daemon", "--config", self.config, stderr=log, env=environment) as process:
            wait_until((self.folder / "metrics").exists, "the daemon")
            yield process
        assert SECRET not in self.log() and KEY_ID not in self.log()


def total(server, *arguments):
    text = bpfprof("report", "--json", *arguments, env=server.environment).stdout
    return json.loads(text)["functions"][0]["entries"]


def test_the_server_listens_on_loopback_alone(server):
    sockets = run(tool("ss"), "-Hlntup").stdout.splitlines()
    addresses = [line.split()[4] for line in sockets if f"pid={server.process.pid}," in line]
    assert sorted(addresses) == sorted(f"127.0.0.1:{port}" for port in server.ports.values())


@pytest.fixture(scope="module")
def backlog(server, tmp_path_factory):
    """1,500 windows, uploaded through a restart of the server and a crash of the daemon."""
    host = Host(tmp_path_factory.mktemp("host"), server, "many")
    for series, count, entries, age in (
            ("api.service/a1", 1100, 1, 3 * HOUR), ("api.service/a1", 100, 10**4, 0),
            ("api.service/b2", 100, 10**7, 0), ("worker%40%2A.service/c3", 200, 10**10, 0)):
        content = window(host.folder / "window", entries, series[-2:])
        for number in range(count):
            host.add_pending(series, window_name(age + number + 1, age + number), content)

    with host.daemon():
        wait_until(lambda: len(host.files("pending")) < 1400, "the first uploads")
        earlier = host.log()
        server.kill()
        wait_until(lambda: host.metric("upload_errors_total") >= earlier.count("trying again") + 2,
                   "retries")
        waiting = len(host.files("pending"))
        assert 0 < waiting == host.metric("upload_backlog_windows")
        assert host.metric("uploads_total") == 1500 - waiting
        assert host.metric("upload_backlog_bytes") == sum(
            path.with_suffix("").stat().st_size for path in host.files("pending"))
        server.start()
        host.outage = host.log().removeprefix(earlier)
        wait_until(lambda: len(host.files("pending")) < waiting, "the daemon to go on", TIMEOUT)

    # As if the daemon had died after an upload, but before removing its marker.
    for path in sorted(host.files("bpfprof"))[:50]:
        Path(f"{path}.pending").touch()
    with host.daemon():
        wait_until(lambda: not host.files("pending"), "the backlog to drain", TIMEOUT)
        wait_until(lambda: host.metric("uploads_total") and not host.metric("upload_backlog_bytes"),
                   "the metrics")
    return host


def test_each_window_arrives_once(server, backlog, tmp_path):
    assert len(backlog.objects()) == 1500
    bpfprof("merge", backlog.url, "-o", tmp_path / "fleet.bpfprof", env=server.environment)
    bpfprof("merge", backlog.folder / "store" / "profiles", "-o", tmp_path / "host.bpfprof")
    assert (tmp_path / "fleet.bpfprof").read_bytes() == (tmp_path / "host.bpfprof").read_bytes()
    assert report(tmp_path / "fleet.bpfprof")["totals"]["captures"] == 1500


def test_pauses_grow(backlog):
    pauses = [float(number) / (1000 if unit == "ms" else 1) for number, unit in re.findall(
        r"trying again in ([\d.]+) (m?s)", backlog.outage.split("uploads work again")[0])]
    assert len(pauses) >= 2
    assert all(2**count / 2 <= pause <= 2**count for count, pause in enumerate(pauses))


@pytest.mark.parametrize("below, options, entries", [
    ("", ["--unit", "api", "--build-id", "A1", "--since", "2h"], 100 * 10**4),
    ("", ["--until", "2 hours ago"], 1100),
    ("", ["--unit", "worker@*"], 200 * 10**10),
    ("/api.service/b2/", [], 100 * 10**7),
    ("", ["--build-id", "b", "--sample", "7"], 7 * 10**7)])
def test_selection(server, backlog, below, options, entries):
    assert total(server, backlog.url + below, *options) == exact(entries)


def test_diff_takes_two_builds_of_a_bucket(server, backlog):
    said = bpfprof("diff", backlog.url, "--unit", "api", "--sample", 3, env=server.environment)
    assert re.search("before: build a1.*after: build b2", said.stderr, re.DOTALL)


def test_list(server, backlog):
    rows = json.loads(bpfprof("list", backlog.url, "--json", env=server.environment).stdout)
    assert [(row["unit"], row["build_id"], row["windows"]) for row in rows] == [
        ("api.service", "a1", 1200), ("api.service", "b2", 100), ("worker@*.service", "c3", 200)]


def test_hosts_do_not_replace_each_others_windows(server, tmp_path):
    name = window_name(1)
    for entries in 1, 2:
        host = Host(tmp_path / str(entries), server, "twins")
        host.add_pending("api.service/a1", name, window(tmp_path / "window", entries))
        with host.daemon():
            wait_until(lambda: not host.files("pending"), "the upload")
    assert total(server, host.url) == exact(3)


def test_wrong_credentials_keep_the_backlog_until_they_are_corrected(server, tmp_path):
    host = Host(tmp_path, server, "rotated")
    host.add_pending("api.service/a1", window_name(1), window(tmp_path / "window", 5))
    write_credentials(host.credentials, secret="mistaken9secret")
    with host.daemon():
        wait_until(lambda: host.metric("upload_errors_total"), "a refusal")
        assert f"SignatureDoesNotMatch; check the credentials in {host.credentials}" in host.log()
        assert host.metric("upload_backlog_windows") == 1
        write_credentials(host.credentials)
        wait_until(lambda: not host.files("pending"), "the upload")
    assert "mistaken" not in host.log()
    assert total(server, host.url) == exact(5)


@pytest.mark.parametrize("key_id, secret, code", [
    (KEY_ID, "mistaken9secret", "SignatureDoesNotMatch"),
    ("MISTAKENID", SECRET, "InvalidAccessKeyId")])
def test_reading_with_wrong_credentials(server, tmp_path, key_id, secret, code):
    path = write_credentials(tmp_path / "keys", key_id, secret)
    message = refusal("report", "s3://fleet/many",
                      env=server.environment | {"AWS_SHARED_CREDENTIALS_FILE": str(path)})
    assert f"403 {code}; check the credentials in {path}" in message
    assert key_id not in message and secret not in message


def test_a_window_that_always_fails_does_not_hold_up_the_rest(server, tmp_path):
    host = Host(tmp_path, server, "stuck")
    host.add_pending("api.service/a1", window_name(1, HOUR), b"")
    os.truncate(host.files("bpfprof")[0], 600 << 20)
    host.add_pending("api.service/a1", window_name(2), window(tmp_path / "window", 5))
    with host.daemon():
        wait_until(lambda: host.metric("uploads_total"), "the upload")
    assert len(host.files("pending")) == 1 and total(server, host.url) == exact(5)


def test_a_server_that_only_says_yes_is_not_taken_for_s3(server, tmp_path):
    host = Host(tmp_path, server, "agreeable")
    host.add_pending("api.service/a1", window_name(1), window(tmp_path / "window", 5))
    with socket.create_server(("127.0.0.1", 0)) as agreeable:
        host.config.write_text(host.config.read_text().replace(
            server.endpoint, f"http://127.0.0.1:{agreeable.getsockname()[1]}"))
        agreeable.settimeout(TIMEOUT)
        with host.daemon(), agreeable.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            wait_until(lambda: "no ETag" in host.log(), "a refusal")
            agreeable.close()
    assert host.files("pending")


def test_an_upload_has_the_checksum_that_object_lock_requires(server, tmp_path):
    host = Host(tmp_path, server, "locked")
    content = window(tmp_path / "window", 5)
    host.add_pending("api.service/a1", window_name(1), content)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host.config.write_text(host.config.read_text().replace(
            server.endpoint, f"http://127.0.0.1:{listener.getsockname()[1]}"))
        listener.settimeout(TIMEOUT)
        with host.daemon(), listener.accept()[0] as connection:
            request = connection.recv(4096)
    assert b"Content-MD5: " + base64.b64encode(hashlib.md5(content).digest()) in request


def test_a_silent_server_holds_up_neither_a_reload_nor_the_end(server, tmp_path):
    host = Host(tmp_path, server, "silent")
    host.add_pending("api.service/a1", window_name(1), window(tmp_path / "window", 5))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host.config.write_text(host.config.read_text().replace(
            server.endpoint, f"http://127.0.0.1:{silent.getsockname()[1]}"))
        silent.settimeout(TIMEOUT)
        with host.daemon() as daemon, silent.accept()[0]:
            daemon.send_signal(signal.SIGHUP)
            wait_until(lambda: host.log().count("profiling nothing") == 2, "the reload")
            daemon.terminate()
            assert daemon.wait(TIMEOUT) == 0
    assert "no time left; trying again at the next start" in host.log() and host.files("pending")


def test_profiles_put_there_by_hand(server, tmp_path):
    server.put("fleet/by hand/a+b&c=d%20é?.bpfprof", window(tmp_path / "window", 1))
    server.put("fleet/by hand/deep/er.bpfprof", window(tmp_path / "window", 10))
    server.put("fleet/by hand/notes.txt", b"no profile")
    server.put("fleet/by hand too/other.bpfprof", window(tmp_path / "window", 100))
    assert total(server, "s3://fleet/by hand") == exact(11)
    assert total(server, "s3://fleet/by hand/deep/er.bpfprof", tmp_path / "window") == exact(110)
    assert total(server, tmp_path / "window", "--weighted", "2,s3://fleet/by hand")["count"] == 122

    server.put("fleet/by hand/damaged.bpfprof", b"no profile")
    assert "s3://fleet/by hand/damaged.bpfprof" in refusal(
        "report", "s3://fleet/by hand", env=server.environment)
    assert total(server, "s3://fleet/by hand", "--keep-going") == exact(11)


@pytest.mark.parametrize("url, cause", [
    ("s3://absent", "NoSuchBucket; create the bucket"), ("s3://fleet/absent", "no such profile"),
    ("s3://fleet/absent.bpfprof", "404 NoSuchKey")])
def test_nothing_there(server, url, cause):
    assert cause in refusal("report", url, env=server.environment)


def test_the_manual_from_a_running_program_to_a_faster_one(server, build, tmp_path):
    app = tmp_path / "app"
    app.write_bytes(build("weights.c", "-Wl,--emit-relocs", "-g").read_bytes())
    app.chmod(0o755)
    host = Host(tmp_path / "host", server, "prod")
    host.configure(f"[target app]\nexecutable = {app}\n")
    with started(app, 10**12), host.daemon() as daemon:
        wait_until(lambda: host.metric("uploads_total") >= 2, "two windows")
        daemon.send_signal(signal.SIGTERM)
        assert daemon.wait(TIMEOUT) == 0
    assert len(host.objects()) == len(host.files("bpfprof")) and not host.files("pending")

    (tmp_path / "bpfprof").symlink_to(BPFPROF)
    (tmp_path / "llvm-bolt").symlink_to(tool("llvm-bolt-22"))
    manual = (ROOT / "docs" / "fleet.md").read_text().split("## Read")[1]
    recipe = re.search(r"```sh\nexport .*\n((?:.*\n)*?)```", manual)[1]
    run("sh", "-ec", recipe.replace("s3://profiles", "s3://fleet"), cwd=tmp_path,
        env=server.environment | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert " work " in (tmp_path / "app.fdata").read_text()
    assert ".bolt.org.text" in run("readelf", "-SW", tmp_path / "app.fast").stdout
    run(tmp_path / "app.fast")
