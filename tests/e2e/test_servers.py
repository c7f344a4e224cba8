"""Captures of real servers under load, and of work that is done in short threads and processes."""

import contextlib
import re
from pathlib import Path

import pytest

from bench import servers
from bench.accounting import family, family_times
from harness import TIMEOUT, attached, bpfprof, report, require, started, tool, wait_until

# Enough for a thousand samples in a few seconds of a target's CPU time.
BUDGET = ("--overhead", "10%")


def written_code(pid):
    """The executable mappings, in a process and its descendants, that show a uprobe's work."""
    found = []
    for member in family(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            # A written page of a file counts as anonymous. Private_Dirty would also count the
            # pages of a file that is new, and not yet on the disk.
            mappings = re.findall(r"^\S+ ..x. (?:\S+ ){3} *([^\n]*)\n.*?^Anonymous: +(\d+)",
                                  Path(f"/proc/{member}/smaps").read_text(), re.M | re.S)
            found += [name for name, copied in mappings if int(copied) or "[uprobes" in name]
    return found


class Watched:
    """Two captures of a server under load, and what was seen from outside meanwhile."""

    def __init__(self, server, profile, load, *later_loads):
        self.server, self.profile, self.later_loads = server, profile, later_loads
        self.written = set()
        with server.under_load(load):
            self.wait_for_answers()
            # The kernel counts a sample's own cost as user time, so times need a small budget.
            self.light, self.times = self.capture("5%", cpu_seconds=4)
            self.detailed, _ = self.capture("20%", cpu_seconds=3)
            self.wait_for_answers()
            self.written.update(written_code(server.pid))

    def wait_for_answers(self):
        enough = self.server.requests() + 1000
        wait_until(lambda: self.server.requests() > enough, "the server to answer")

    def capture(self, budget, cpu_seconds):
        pid = self.server.pid
        with attached(pid, self.profile, "--overhead", budget), contextlib.ExitStack() as loads:
            start = family_times(pid)
            for load in self.later_loads:
                loads.enter_context(self.server.under_load(load))
            for step in range(1, cpu_seconds + 1):
                wait_until(lambda: (family_times(pid) - start).total >= step, "the server to work")
                self.written.update(written_code(pid))
            times = family_times(pid) - start
        return report(self.profile), times


def samples(found, module=None):
    return {function["name"]: function["samples"] for function in found["functions"]
            if function["samples"] and module in (None, function["module"])}


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    require(servers.REDIS.exists(), "redis-tools")
    with servers.redis() as server:
        server.ask("set", "witness", "unchanged")
        yield Watched(server, tmp_path_factory.mktemp("redis") / "profile", server.load(8))


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    """Only backends from before the capture call translate(), and only later ones reverse()."""
    require(servers.PSQL.exists(), "postgresql-client-15")
    early = servers.ACCOUNT_LOOKUP + "SELECT length(translate(repeat('a', 999), 'bcdefghij', ''));"
    late = "SELECT length(reverse(repeat(repeat('a', 1000), 4000)));"
    with servers.postgres() as server:
        yield Watched(server, tmp_path_factory.mktemp("postgres") / "profile",
                      server.load(2, early), server.load(1, late, reconnecting=True))


@pytest.fixture(params=["redis", "postgres"])
def watched(request):
    return request.getfixturevalue(request.param)


def test_redis_stays_healthy(redis):
    assert redis.server.ask("get", "witness") == "unchanged"
    assert redis.server.info("stats")["total_error_replies"] == "0"


def test_postgres_stays_healthy(postgres):
    assert postgres.server.ask("SELECT count(*) FROM pgbench_accounts") == "100000"
    assert not re.search("ERROR|PANIC|terminated by|exited with", postgres.server.log())


def test_the_default_never_writes_to_code(watched):
    assert not watched.written


def test_probes_that_are_asked_for_are_seen_to_write(profile):
    with servers.sql_server() as server:
        with attached(server.pid, profile, "--exact", "--only", "sqlite3_exec"):
            server.checksum(servers.TEST_MIX, requests=1)
            assert str(servers.sql_programs() / "sql_server") in written_code(server.pid)


def test_redis_has_its_hot_functions(redis):
    own = samples(redis.detailed, servers.REDIS.name)
    hottest = sorted(own, key=own.get, reverse=True)[:25]
    assert len({"dictFind", "dictSdsKeyCompare", "processMultibulkBuffer", "processCommand",
                "call", "readQueryFromClient", "writeToClient"} & set(hottest)) >= 3, own


def test_postgres_has_its_hot_functions_in_old_backends_and_new(postgres):
    own = samples(postgres.detailed, "postgres")
    assert len({"base_yyparse", "core_yylex", "hash_search_with_hash_value"} & set(own)) >= 2, own
    for name in "translate", "text_reverse":
        assert own.get(name, 0) >= 0.01 * sum(own.values()), (name, own)


def test_cpu_time_agrees_with_the_kernel(watched):
    assert watched.light["totals"]["cpu_ns"] / 1e9 == pytest.approx(watched.times.total, rel=0.2)


def test_kernel_time_agrees_with_the_kernel(watched):
    totals = watched.light["totals"]
    assert totals["kernel_ns"] > 0
    assert totals["kernel_ns"] / totals["cpu_ns"] == pytest.approx(watched.times.kernel_share,
                                                                   abs=0.12)


def test_an_optimized_server_gives_the_same_answers(profile, tmp_path):
    mixes = servers.TRAINING_MIX, servers.TEST_MIX
    with servers.sql_server() as server:
        expected = [server.checksum(mix) for mix in mixes]
        assert expected[0] != expected[1]
        with attached(server.pid, profile, *BUDGET):
            assert server.checksum(mixes[0]) == expected[0]
            server.checksum(mixes[0], requests=10_000)

    optimized = tmp_path / "optimized"
    estimate = bpfprof("optimize", profile, "--bolt", tool("llvm-bolt-22"), "-o", optimized).stdout
    assert int(re.search(r"functions with a profile +(\d+)", estimate)[1]) > 200
    assert re.search(r"taken branches +-\d\d", estimate) and "unusable" not in estimate
    with servers.sql_server(optimized) as server:
        assert [server.checksum(mix) for mix in mixes] == expected


@pytest.mark.parametrize("children", ["fork", "exec"])
def test_short_threads_and_children_get_their_thirds(build, profile, children):
    with started(build("thirds.c"), children, 500) as target:
        with attached(target.pid, profile, *BUDGET, stop=None):
            target.communicate("\n", timeout=TIMEOUT)
        assert target.returncode == 0
    shares = {function["name"]: function["time_share"] for function in report(profile)["functions"]}
    thirds = [shares.get(name, 0) for name in ("in_main", "in_thread", "in_child")]
    assert sum(thirds) > 0.5
    assert [share / sum(thirds) for share in thirds] == pytest.approx([1 / 3] * 3, abs=0.06)


@pytest.fixture
def make(tmp_path):
    """The command that builds a project of 24 small files, once it is given a line of input."""
    for unit in range(24):
        (tmp_path / f"unit{unit}.c").write_text("".join(
            f"int f{i}(int *p, int n) {{ int s = {unit}; for (int i = 0; i < n; i++) "
            f"s += p[i] > {i} ? p[i] / {i + 3} : s * p[n - i]; return s; }}\n" for i in range(16)))
    (tmp_path / "Makefile").write_text(
        "all: $(patsubst %.c,%.o,$(wildcard *.c))\n"
        f"%.o: %.c | line\n\t{tool('gcc')} -O2 -c $<\n"
        "line:\n\tread line\n")
    return [tool("make"), "--silent", "-j4", "-C", tmp_path]


@pytest.mark.parametrize("command", ["run", "attach"])
def test_a_parallel_build_is_attributed_to_the_compiler(make, profile, tmp_path, command):
    if command == "run":
        bpfprof("run", *BUDGET, "-o", profile, "--", *make, input="\n")
    else:
        with started(*make) as target, attached(target.pid, profile, *BUDGET, stop=None):
            target.communicate("\n", timeout=TIMEOUT)
    assert len(list(tmp_path.glob("*.o"))) == 24

    found = report(profile)
    assert {module["name"]: module["time_share"] for module in found["modules"]}["cc1"] > 0.5
    # Debian's cc1 is stripped, but exports thousands of names for plugins.
    named = samples(found, "cc1")
    assert "bitmap_set_bit(bitmap_head*, int)" in named and len(named) > 100, named
    assert found["losses"].get("unmapped_records", 0) < 0.02 * found["totals"]["branch_records"]
