"""The archive of `make dist`, in a root that holds no library."""

import json
import os
import re
import shutil
import socket
import tarfile
import urllib.request

import pytest

import aws
from bench.seaweed import free_ports, write_credentials
from harness import (BUILD, NO_RUNTIMES, ROOT, TIMEOUT, exact, make, require_root, run, started,
                     tool, wait_until)

PROGRAM = "/opt/bpfprof/bin/bpfprof"


@pytest.fixture(scope="module")
def archive():
    make("dist")
    version = run(BUILD / "bpfprof", "--version").stdout.split()[1]
    return BUILD / f"bpfprof-{version}-{os.uname().machine}.tar.gz"


class Root:
    """The unpacked archive, the kernel's file systems, and nothing else."""

    def __init__(self, path, archive):
        self.path = path
        for name in "opt/bpfprof", "proc", "sys", "etc":
            (path / name).mkdir(parents=True)
        run("tar", "-xf", archive, "--strip-components=1", "-C", path / "opt/bpfprof")
        (path / "etc/hosts").write_text("127.0.0.1 localhost bucket\n")
        write_credentials(path / "keys")

    def command(self, *words, **variables):
        require_root()
        return ["unshare", "--mount", "sh", "-c",
                'mount --bind /proc "$0/proc" && mount --rbind /sys "$0/sys" && exec "$@"',
                self.path, "env", "-i", *map("=".join, variables.items()), shutil.which("chroot"),
                self.path, *words]

    def bpfprof(self, *arguments, status=0, **variables):
        return run(*self.command(PROGRAM, *arguments, **variables), status=status)

    def list(self, url, status=0, **variables):
        return self.bpfprof("list", "s3://fleet", status=status, AWS_ENDPOINT_URL=url,
                            AWS_SHARED_CREDENTIALS_FILE="/keys", **variables)


@pytest.fixture
def root(tmp_path, archive):
    return Root(tmp_path / "root", archive)


def test_it_is_small_and_installs_by_unpacking(archive):
    assert archive.stat().st_size < 20e6
    with tarfile.open(archive) as opened:
        tops, names = zip(*(name.partition("/")[::2] for name in opened.getnames()))
    assert set(tops) == {archive.name.removesuffix(".tar.gz")}
    assert {"bin/bpfprof", "lib/systemd/system/bpfprof.service", "share/man/man1/bpfprof.1",
            "share/doc/bpfprof/LICENSE", "share/doc/bpfprof/bpfprof.conf"} <= set(names)


def test_the_build_downloads_no_source_and_names_the_cure():
    shown = run(ROOT / "scripts/dist/source", "bash", status=1).stderr
    assert "run 'sudo scripts/setup build'" in shown


def test_all_that_was_linked_has_its_licence(root):
    folder = root.path / "opt/bpfprof/share/doc/bpfprof/licenses"
    linked = set(re.findall(r"^(/usr/\S+\.a)\(", (BUILD / "static/bpfprof.map").read_text(), re.M))
    owners = run("dpkg-query", "--search", *map(os.path.realpath, linked)).stdout
    packages = {line.split(":")[0] for line in owners.splitlines()}
    assert "libgnutls28-dev" in packages and "libssl-dev" not in packages
    for package in packages | {"libzydis-dev", "libdebuginfod-dev"}:
        assert re.search(rf"^{package} +\S+=\S+ +\w", (folder / "README").read_text(), re.M)
        notice = (folder / f"{package}.txt").read_text()
        for name in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", notice):
            assert (folder / name).is_file()


def test_it_captures_reports_and_exports(root, build):
    shutil.copy(build("weights.c", "-static", "-g"), root.path / "app")
    assert " programs load\n" in root.bpfprof("doctor", **NO_RUNTIMES).stdout
    root.bpfprof("run", "--exact=edges", "--only", "unusual", "-o", "é.bpfprof", "--", "/app")
    functions = json.loads(root.bpfprof("report", "é.bpfprof", "--json").stdout)["functions"]
    assert [row["entries"] for row in functions if row["name"] == "unusual"] == [exact(50)]
    root.bpfprof("report", "é.bpfprof", "--html", "page.html")
    for name in "bolt", "llvm-sample":
        assert "unusual" in root.bpfprof("export", "é.bpfprof", "--format", name, "-o", "-").stdout


def test_the_service_uploads_over_tls(root, build, tmp_path):
    shutil.copy(build("steady.c", "-static"), root.path / "app")
    certificate, bucket, (port,) = aws.make_certificate(tmp_path), aws.Bucket(), free_ports(1)
    shutil.copy(certificate, root.path / "authority")
    with (aws.serving(bucket, certificate) as server,
          socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager):
        manager.bind(str(root.path / "notify"))
        manager.settimeout(TIMEOUT)
        (root.path / "conf").write_text(
            f"[daemon]\nwindow = 1s\noverhead = 10%\n[target app]\nexecutable = /app\n"
            f"[metrics]\nlisten = 127.0.0.1:{port}\n"
            f"[upload]\nto = s3://fleet\nendpoint = {server.url}\ncredentials = /keys\n")
        command = root.command(PROGRAM, "daemon", "--config", "/conf", NOTIFY_SOCKET="/notify",
                               AWS_CA_BUNDLE="/authority")
        with started(*command) as daemon:
            assert manager.recv(4096).startswith(b"READY=1\n")
            # In the daemon's own mount namespace, where its path is /app.
            with started("nsenter", "--target", daemon.pid, "--mount", "--root", "/app", 10**6):
                wait_until(lambda: bucket.objects, "an upload")
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"uploads_total" in opener.open(f"http://127.0.0.1:{port}/metrics").read()
            daemon.terminate()
            assert daemon.wait(TIMEOUT) == 0
        assert "app" in root.list(server.url, AWS_CA_BUNDLE="/authority").stdout
    assert "leaf" in root.bpfprof("report", "--store", "/var/lib/bpfprof").stdout


@pytest.mark.parametrize("path", ["etc/ssl/certs/ca-certificates.crt",
                                  "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                  "opt/bpfprof/share/bpfprof/ca-certificates.crt"])
def test_authorities_are_the_machines_or_else_its_own(root, tmp_path, path):
    certificate, bucket = aws.make_certificate(tmp_path), aws.Bucket()
    with aws.serving(bucket, certificate) as server:
        assert "is not trusted" in root.list(server.url, status=1).stderr
        (root.path / path).parent.mkdir(parents=True, exist_ok=True)
        with open(root.path / path, "a") as authorities:
            authorities.write(certificate.read_text())
        root.list(server.url)
    assert len(bucket.users) == 1


def test_it_loads_none_of_the_machines_modules(archive, tmp_path):
    """Here there are some to load: for a name service, and for a character set."""
    (tmp_path / "nsswitch.conf").write_text("passwd: compat\nhosts: compat\n")
    trace = run("unshare", "--mount", "sh", "-c",
                f'mount --bind {tmp_path}/nsswitch.conf /etc/nsswitch.conf && exec "$@"', "sh",
                tool("strace"), "-f", "-e", "trace=openat", "env", "-i", "CHARSET=EUC-JP",
                "AWS_ENDPOINT_URL=http://127.0.0.1:1", BUILD / "static/bpfprof", "list",
                "s3://fleet", "--unit", "a", status=1).stderr
    own = trace[trace.index("nsswitch.conf"):]
    assert "/.aws/credentials" in own and not re.search(r"(gconv/|libnss_)\S*\.so", trace)


def test_what_is_left_out_stays_out_of_reach(root):
    """A server may offer Kerberos or set a cookie, and a proxy may be one for SOCKS."""
    offer = 401, "", ("WWW-Authenticate", "Negotiate"), ("Set-Cookie", "a=b; Domain=bucket")
    with aws.serving(lambda request: offer) as server:
        assert "answered 401" in root.list(f"http://bucket:{server.server_port}", status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(TIMEOUT)
        with started(*root.command(
                PROGRAM, "list", "s3://fleet", AWS_ENDPOINT_URL="http://bucket",
                AWS_SHARED_CREDENTIALS_FILE="/keys",
                ALL_PROXY=f"socks5h://127.0.0.1:{proxy.getsockname()[1]}")):
            with proxy.accept()[0] as client:
                assert client.recv(16) == b"\x05\x01\x00"  # One method: no authentication.
