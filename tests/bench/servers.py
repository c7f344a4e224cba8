"""
Redis, PostgreSQL and a server on SQLite, for tests and benchmarks. Each lives in a temporary
folder, listens only on a Unix socket there, and has a load generator and a count of its requests.
"""

import contextlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional, Union

from bench.cache import cached, debian_package
from bench.measure import ROOT, Command, run, running, scratch
from bench.workloads import INPUTS, UNTIL_KILLED, versions

STARTING_SECONDS = 60
# Debian's redis-server is a link to this file, in a package that also starts a system service.
REDIS = Path("/usr/bin/redis-check-rdb")
POSTGRES_PACKAGE = "postgresql-15"
POSTGRES_PROGRAMS = Path("usr/lib/postgresql/15/bin")
PSQL = "/" / POSTGRES_PROGRAMS / "psql"
TRAINING_MIX = INPUTS / "server_training.sql"
TEST_MIX = INPUTS / "server_test.sql"

# PostgreSQL's own statistics lag by up to ten seconds, so a sequence counts the requests.
ACCOUNT_LOOKUP = r"""\set account random(1, 100000)
SELECT abalance, nextval('requests') FROM pgbench_accounts WHERE aid = :account;
"""


@dataclass(frozen=True)
class Server(ABC):
    process: "subprocess.Popen[bytes]"
    folder: Path

    @property
    def pid(self) -> int:
        return self.process.pid

    @abstractmethod
    def load(self, connections: int) -> Command:
        """A load generator that runs until it is killed."""

    @abstractmethod
    def requests(self) -> int:
        """How many it has answered so far, by its own count."""

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def wait_until_answering(self) -> None:
        deadline = time.monotonic() + STARTING_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(RuntimeError, OSError):
                self.requests()
                return
            time.sleep(0.02)
        raise RuntimeError(f"{type(self).__name__} did not start:\n{self.log()}")

    @contextlib.contextmanager
    def under_load(self, command: Command) -> Iterator["subprocess.Popen[bytes]"]:
        """A load generator that must last until the block is left."""
        with running(command) as generator:
            yield generator
            if generator.poll() is not None:
                raise RuntimeError(f"{command[0]} ended early:\n{self.log()}")


@contextlib.contextmanager
def serving(command: Command, folder: Path, stop: signal.Signals = signal.SIGKILL,
            **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with open(folder / "log", "w") as log, subprocess.Popen(
            [str(word) for word in command], cwd=folder, stdin=subprocess.DEVNULL, stdout=log,
            stderr=log, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


class Redis(Server):
    def ask(self, *command: str) -> str:
        return run("redis-cli", "-e", "-s", self.folder / "socket", *command).stdout.strip()

    def info(self, section: str) -> dict[str, str]:
        """A section of INFO, such as "commandstats"."""
        lines = self.ask("info", section).splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def load(self, connections: int) -> Command:
        """It sets keys, among few enough that nearly all exist after a second."""
        return ["redis-benchmark", "-s", self.folder / "socket", "-q", "-c", connections,
                "-n", 2**31 - 1, "-r", 10_000, "-t", "set"]

    def requests(self) -> int:
        return int(self.info("stats")["total_commands_processed"])


@contextlib.contextmanager
def redis() -> Iterator[Redis]:
    with scratch() as folder, serving(
            ["redis-server", "--port", 0, "--unixsocket", folder / "socket", "--save", ""],
            folder, executable=REDIS) as process:
        server = Redis(process, folder)
        server.wait_until_answering()
        yield server


class Postgres(Server):
    """Its pid is the postmaster's."""

    @property
    def address(self) -> str:
        return f"host={self.folder} port=5432 user=postgres dbname=postgres"

    def ask(self, sql: str) -> str:
        return run(PSQL, "--no-psqlrc", "-qAt", "-c", sql, self.address).stdout.strip()

    def pgbench(self, *options: Union[str, int, Path]) -> Command:
        return [self.folder / POSTGRES_PROGRAMS / "pgbench", *options, self.address]

    def load(self, connections: int, script: str = ACCOUNT_LOOKUP,
             reconnecting: bool = False) -> Command:
        """By default it is pgbench's select-only load. Reconnecting, each request has a backend."""
        file = self.folder / f"script{hash(script)}"
        file.write_text(script)
        return self.pgbench("--no-vacuum", "--client", connections, "--time", 86400,
                            "--file", file, *(["--connect"] if reconnecting else []))

    def requests(self) -> int:
        """Those of the default load."""
        return int(self.ask("SELECT coalesce(sum(last_value), 0) FROM pg_sequences"))


def without_privileges(folder: Path) -> dict[str, Any]:
    """Options for subprocess, since PostgreSQL refuses to be root. That user gets the folder."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextlib.contextmanager
def postgres() -> Iterator[Postgres]:
    """With pgbench's tables, of 100,000 accounts."""
    settings = {"listen_addresses": "", "fsync": "off", "autovacuum": "off", "jit": "off",
                "dynamic_shared_memory_type": "mmap"}
    with scratch() as folder:
        # A copy, because another user may not be able to reach the cache.
        shutil.copytree(debian_package(POSTGRES_PACKAGE) / "usr", folder / "usr", symlinks=True,
                        ignore=shutil.ignore_patterns("bitcode", "doc", "locale", "man"))
        programs, data = folder / POSTGRES_PROGRAMS, folder / "data"
        options: dict[str, Any] = {"env": {}, **without_privileges(folder)}
        subprocess.run([programs / "initdb", "--no-sync", "--no-locale", "--auth=trust",
                        "--username=postgres", data], check=True, cwd=folder,
                       stdout=subprocess.DEVNULL, **options)
        with serving([programs / "postgres", "-D", data, "-k", folder,
                      *(f"--{name}={value}" for name, value in settings.items())],
                     folder, stop=signal.SIGQUIT, **options) as process:
            server = Postgres(process, folder)
            server.wait_until_answering()
            run(*server.pgbench("--initialize", "--quiet"))
            server.ask("CREATE UNLOGGED SEQUENCE requests")
            yield server


def sql_programs() -> Path:
    """A folder with sql_load, and with sql_server linked so that BOLT can rewrite it."""
    sources = ROOT / "tests" / "programs"
    flags: dict[str, list[str]] = {"sql_server": ["-l:libsqlite3.a", "-lm", "-Wl,-q"],
                                   "sql_load": []}

    def make(directory: Path) -> None:
        for name in flags:
            run("gcc", "-O2", "-pthread", sources / f"{name}.c", *flags[name],
                "-o", directory / name)

    return cached("sql-server",
                  [versions("libsqlite3-dev"), str(flags), *sorted(sources.glob("sql_*"))], make)


class SqlServer(Server):
    def load(self, connections: int, mix: Path = TRAINING_MIX,
             requests: int = UNTIL_KILLED) -> Command:
        return [sql_programs() / "sql_load", self.folder / "socket", mix, connections, requests]

    def checksum(self, mix: Path, requests: int = 2000) -> str:
        """Of its answers to a fixed series of requests, on each of two connections."""
        return run(*self.load(2, mix, requests)).stdout.strip()

    def requests(self) -> int:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.folder / "socket"))
            connection.sendall(b".requests\0")
            return int(connection.recv(64).rstrip(b"\0"))


@contextlib.contextmanager
def sql_server(binary: Optional[Path] = None) -> Iterator[SqlServer]:
    with scratch() as folder, serving(
            [binary or sql_programs() / "sql_server", folder / "socket"], folder) as process:
        server = SqlServer(process, folder)
        server.wait_until_answering()
        yield server
