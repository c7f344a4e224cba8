"""Captures on Debian's own kernels, under QEMU."""

import pytest

from harness import BPFPROF, TOOLS, exact, functions, report, require, tool
from oracle import Rows, check_calls, check_contexts, check_edges, trace
from test_contexts import samples
from test_heap import sites
from vm import kernels, machine

HARDWARE_TESTS = [f"hardware_{job}_test" for job in ("records", "self_test", "events")]
NOBODY = "/usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups"
START_PUPPET = """rm -f in out; mkfifo in out; puppet <in >out & target=$!; exec 3>in 4<out
ask() { echo "$1" >&3; read -r answer <&4; }
attach() {
    : >messages; bpfprof attach $target -o profile "$@" 2>messages 3>&- & capture=$!
    until grep -q capturing messages; do kill -0 $capture || break; sleep 0.1; done
}
finish() { kill $capture; wait $capture; status=$?; cat messages >&2; exit $status; }
ask pid
"""


@pytest.fixture(scope="module", params=kernels.KERNELS)
def guest(request, build, tmp_path_factory):
    for name in machine.TOOLS:
        tool(name)
    image = machine.Image(tmp_path_factory.mktemp("image"))
    image.add_program(BPFPROF, "/usr/bin/bpfprof")
    for name in HARDWARE_TESTS:
        image.add_program(TOOLS.parent / "unit" / name, f"/usr/bin/{name}")
    image.add_program(tool("setpriv"), "/usr/bin/setpriv")
    for source in "puppet.c", "calls.c", "oddities.c", "exceptions.cpp", "allocations.cpp", \
            "device.c":
        image.add_program(build(source), f"/usr/bin/{build(source).name}")
    # An emulated trap is slow, so only a function that is called seldom can be timed.
    image.add_program(build("steady.c", "-DLEAVES_PER_STEP=1000"), "/usr/bin/steady")
    try:
        kernels.kernel_image(request.param)
    except LookupError as missing:
        require(False, missing)
    with machine.boot(request.param, image, devices=["e1000,romfile=,addr=5"]) as booted:
        booted.version = request.param
        yield booted


def test_doctor_finds_the_kind_of_probe_by_trying(guest):
    assert guest.run("cat /proc/sys/kernel/perf_event_paranoid").stdout == "3\n"
    shown = guest.run("bpfprof doctor").stdout
    assert {"6.1": "perf uprobes", "6.12": "uprobe_multi"}[guest.version] in shown
    assert " programs load\n" in shown


def test_hardware_records_are_counted_alike(guest):
    for name in HARDWARE_TESTS:
        assert "PASSED" in guest.run(f"CI=1 {name}").stderr


@pytest.mark.parametrize("source", ["calls.c", "exceptions.cpp"])
def test_exact_edges(guest, build, profile, source):
    program = build(source)
    guest.run(f"bpfprof run --exact=edges --contexts -o profile -- {program.name}")
    rows = Rows(guest.fetch("profile", profile), f"/usr/bin/{program.name}")
    check_calls(rows, trace(program))
    assert "main" in check_edges(rows, trace(program))
    check_contexts(rows, program, [program])


def test_functions_that_start_with_avx_give_the_same_results(guest, profile):
    probed = guest.run("bpfprof run --exact=edges -o profile -- oddities")
    assert probed.stdout == guest.run("oddities").stdout
    assert functions(guest.fetch("profile", profile))["starts_with_avx"]["entries"] == exact(10)


def test_attach_counts_every_thread_and_worker(guest, profile):
    guest.run(START_PUPPET + "ask add-worker; attach --exact --only counted; ask 'threads 5 10'; "
              "ask 'finish-workers 7'; ask 'call 1'; finish")
    assert functions(guest.fetch("profile", profile))["counted"]["entries"] == exact(58)


def test_the_default_capture(guest, profile):
    guest.run(START_PUPPET +
              "attach --overhead 20%; ask 'burn 1500'; ask 'burn-threads 2 1000'; finish")
    found = report(guest.fetch("profile", profile))
    assert found["functions"][0]["name"] == "hot" and found["totals"]["branch_records"] > 1000


def test_breakpoints_count_and_disarm_themselves(guest, profile):
    """An emulated run is slow enough that it may end before a trial has met its function."""
    for ms in 4000, 8000, 16000:
        guest.run(f"bpfprof run --overhead 20% -o profile -- steady {ms}")
        totals = report(guest.fetch("profile", profile))["totals"]
        if totals["breakpoint_hits"]:
            break
    assert 0 < totals["breakpoint_hits"] <= 64 * (totals["wall_ns"] / 0.15e9 + 1)


def test_nothing_reads_a_device_that_the_target_has_mapped(guest, profile):
    """A read clears the card's register of interrupt causes, which the program would notice."""
    card = "/sys/bus/pci/devices/0000:00:05.0"
    guest.run(f"echo 1 >{card}/enable")
    assert int(guest.run(f"device {card}/resource0 100 peek").stdout) > 0
    result = guest.run("bpfprof run --contexts --overhead 20% -o profile -- "
                       f"device {card}/resource0 3000")
    found = functions(guest.fetch("profile", profile))
    assert result.stdout == "0\n" and found["wait_a_little"]["samples"] > 10


def test_sampled_stacks_and_the_heap(guest, profile):
    guest.run("bpfprof run --contexts --heap --heap-interval 1 --overhead 20% -o profile -- "
              "allocations 500 100")
    rows = Rows(guest.fetch("profile", profile), "/usr/bin/allocations")
    assert [sites(rows)["many"][column] for column in ("blocks", "live_blocks")] == [500, 0]
    guest.run(START_PUPPET + "attach --contexts --overhead 20%; ask 'burn 1000'; finish")
    chain = samples(Rows(guest.fetch("profile", profile), "/usr/bin/puppet")).most_common(1)[0][0]
    assert chain[0] == "_start" and "main" in chain


def test_too_many_perf_uprobes_are_refused_before_any_is_planted(guest):
    result = guest.run("bpfprof run --exact -o profile -- bpfprof --version", status=None)
    assert result.returncode == {"6.1": 1, "6.12": 0}[guest.version]
    assert guest.version != "6.1" or "--only" in result.stderr


def test_paranoid_3_needs_cap_sys_admin(guest):
    capabilities = "+bpf,+perfmon,+sys_ptrace"
    result = guest.run(f"{NOBODY} --inh-caps={capabilities} --ambient-caps={capabilities} "
                       "bpfprof run -o /dev/null -- calls", status=1)
    assert "CAP_SYS_ADMIN" in result.stderr


def test_a_kernel_without_btf_gets_a_clear_message(guest):
    result = guest.run("mount -t tmpfs none /sys/kernel/btf; bpfprof run -o profile -- calls; "
                       "status=$?; umount /sys/kernel/btf; exit $status", status=1)
    assert "Linux 6.1 or later" in result.stderr and len(result.stderr.splitlines()) == 1
