"""A real S3 server, SeaweedFS, on loopback and with its telemetry off."""

import contextlib
import http.client
import json
import os
import random
import socket
import subprocess
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

from bench.cache import conda

HOST = "127.0.0.1"
KEY_ID, SECRET = "TESTKEYID7F3A", "test/secret+9c41d07be2"
PARTS = ["master", "volume", "filer", "s3"]
START_SECONDS = 120


def free_ports(count: int) -> list[int]:
    """From below the kernel's own range, so that none is given away during a restart."""
    ports: list[int] = []
    while len(ports) < count:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, random.randrange(15000, 30000)))
            ports = list({*ports, probe.getsockname()[1]})
    return ports


def isolated_environment(home: Path) -> dict[str, str]:
    """Without the user's servers, keys and proxies."""
    return {name: value for name, value in os.environ.items()
            if not name.upper().startswith(("AWS_", "CREDENTIALS_"))
            and not name.upper().endswith("_PROXY")} | {"HOME": str(home)}


def write_credentials(path: Path, key_id: str = KEY_ID, secret: str = SECRET) -> Path:
    new = path.with_suffix(".new")
    new.write_text(f"[default]\naws_access_key_id = {key_id}\naws_secret_access_key = {secret}\n")
    return new.replace(path)


class Seaweed:
    """Its objects are put and seen through the filer, which shares no code with bpfprof's S3."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.process: Optional["subprocess.Popen[bytes]"] = None
        names = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]
        self.ports = dict(zip(names, free_ports(len(names))))
        self.endpoint = f"http://{HOST}:{self.ports['s3.port']}"
        self.credentials = write_credentials(folder / "credentials")
        self.environment = isolated_environment(folder) | {
            "AWS_ENDPOINT_URL": self.endpoint, "AWS_SHARED_CREDENTIALS_FILE": str(self.credentials)}
        (folder / "s3.json").write_text(json.dumps({"identities": [
            {"name": "test", "actions": ["Read", "Write", "List"],
             "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}]}]}))

    def start(self) -> None:
        flags = {**self.ports, "dir": ".", "ip": HOST, "ip.bind": HOST, "s3.ip.bind": HOST,
                 "master.telemetry": "false", "master.telemetry.url": "", "s3": "true",
                 "s3.config": "s3.json", "s3.port.iceberg": 0, "s3.iam": "false",
                 "s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock",
                 "master.volumeSizeLimitMB": 1024, "volume.max": 100, "volume.minFreeSpace": 0,
                 "master.electionTimeout": "100ms", "master.resumeState": "false"}
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                [conda("seaweedfs=4.18") / "bin" / "weed", "server",
                 *(f"-{name}={value}" for name, value in flags.items())],
                cwd=self.folder, env=isolated_environment(self.folder), stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                socket.create_connection((HOST, self.ports["s3.port"])).close()
                self.put("fleet/ready", b"ready")
                return
            time.sleep(0.1)
        raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()}")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        for part in PARTS:
            port = self.ports[f"{part}.port.grpc"]
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def ask(self, path: str, query: str = "", content: Optional[bytes] = None) -> bytes:
        filer = http.client.HTTPConnection(HOST, self.ports["filer.port"], timeout=START_SECONDS)
        with contextlib.closing(filer):
            filer.request("GET" if content is None else "PUT",
                          f"/buckets/{urllib.parse.quote(path)}{query}", content,
                          {"Accept": "application/json"})
            reply = filer.getresponse()
            if reply.status >= 300:
                raise OSError(f"the filer answered {reply.status} for {path}")
            return reply.read()

    def put(self, path: str, content: bytes) -> None:
        """`path` is BUCKET/KEY."""
        self.ask(path, content=content)

    def paths(self, folder: str) -> Iterator[str]:
        for entry in json.loads(self.ask(folder + "/", "?limit=100000"))["Entries"] or []:
            path = entry["FullPath"].removeprefix("/buckets/")
            yield from self.paths(path) if entry["Mode"] >> 31 else [path]


@contextlib.contextmanager
def seaweed(folder: Path) -> Iterator[Seaweed]:
    """A running server that has a bucket named "fleet"."""
    server = Seaweed(folder)
    try:
        server.start()
        yield server
    finally:
        server.kill()
