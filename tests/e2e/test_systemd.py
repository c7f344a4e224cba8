"""The shipped unit, under real systemd on Debian's kernel in QEMU."""

import json
import os
import re
from pathlib import Path

import pytest

from bench.seaweed import write_credentials
from harness import BPFPROF, ROOT, require, run, tool, wait_until
from service import build_id
from vm import kernels, machine

SHIPPED = ROOT / "scripts" / "systemd"
SYSTEMD = Path("/lib/systemd")
KERNEL = os.environ.get("BPFPROF_TEST_KERNEL", "6.12")
UNITS = {
    "sysinit.target": "[Unit]\nWants=systemd-journald.service",
    "basic.target": "[Unit]\nRequires=sysinit.target\nAfter=sysinit.target",
    "default.target": "[Unit]\nWants=basic.target bpfprof.service app.service",
    "app.service": "[Service]\nUser=nobody\nPrivateTmp=yes\nCPUWeight=1\nStandardInput=data\n"
                   "StandardInputText=burn 1000000\nExecStart=/srv/app",
    "bpfprof.service.d/keys.conf": "[Service]\nLoadCredential=bpfprof-s3:/etc/bpfprof/credentials",
    "bpfprof.service.d/emulator.conf": "[Service]\nRestartSec=0\nTimeoutStartSec=10min",
}
METRICS = "/var/lib/prometheus/node-exporter/bpfprof.prom"
# Nothing listens at the endpoint: to get that far, the daemon needs its keys and a socket.
TARGET = ("[daemon]\nwindow = 2s\noverhead = 10%\n[target web]\nunit = app\nprobes = yes\n"
          f"[metrics]\nfile = {METRICS}\nlisten = 127.0.0.1:9464\n"
          "[upload]\nto = s3://fleet\nendpoint = http://127.0.0.1:9000\n")


def test_the_unit_is_confined():
    analyze, unit = tool("systemd-analyze"), SHIPPED / "bpfprof.service"
    score = run(analyze, "security", "--offline=true", unit).stdout
    assert float(re.search(r"exposure level for bpfprof.service: ([\d.]+)", score)[1]) <= 4.0


def make_image(folder, build):
    image = machine.Image(folder)
    for program in (SYSTEMD / "systemd", SYSTEMD / "systemd-journald", tool("systemctl"),
                    tool("journalctl")):
        require(Path(program).exists(), program)
        image.add_program(program)
    image.add_program(BPFPROF, "/usr/bin/bpfprof")
    image.add_program(build("puppet.c"), "/srv/app")
    image.add_program(build("puppet.c", "-O1"), "/srv/app.new")
    for name in "systemd-journald.service", "systemd-journald.socket":
        image.add_file(SYSTEMD / "system" / name)
    image.add_file(SHIPPED / "bpfprof.service", SYSTEMD / "system" / "bpfprof.service")
    image.add_file(SHIPPED / "bpfprof.conf", "/etc/bpfprof/bpfprof.conf")
    for name, text in UNITS.items():
        image.place(f"/etc/systemd/system/{name}").write_text(text + "\n")
    image.place("/etc/os-release").write_text("ID=debian\n")
    image.place("/etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:\n")
    image.place("/var/tmp").mkdir()
    image.place(METRICS).touch()
    write_credentials(image.place("/etc/bpfprof/credentials"))
    return image


@pytest.fixture
def guest(build, tmp_path):
    for name in machine.TOOLS:
        tool(name)
    try:
        kernels.kernel_image(KERNEL)
    except LookupError as missing:
        require(False, missing)
    with machine.boot(KERNEL, make_image(tmp_path, build), [str(SYSTEMD / "systemd")],
                      ["systemd.log_level=warning"]) as booted:
        yield booted


def test_a_unit_is_profiled_through_an_upgrade_and_a_killed_daemon(guest, build):
    old, new = build_id(build("puppet.c")), build_id(build("puppet.c", "-O1"))

    def wait(script):
        guest.run(f"for try in $(seq 200); do {script} && exit; sleep 1; done; "
                  "journalctl -u bpfprof -u app | tail -40; exit 1")

    def show(name):
        return guest.run(f"systemctl show --value -p {name} bpfprof").stdout.strip()

    def wait_for_windows(identity):
        """Waits for two more windows, so that one of them lies wholly after this call."""
        count = f"$(ls /var/lib/bpfprof/profiles/app.service/{identity} 2>&- | wc -l)"
        wait(f"[ {count} -ge {int(guest.run(f'echo {count}').stdout) + 2} ]")

    wait("systemctl is-active bpfprof && systemctl is-active app")
    assert show("StatusText").startswith("profiling nothing")
    assert guest.run("bpfprof list").stdout == ""

    guest.run(f"echo '{TARGET}' >>/etc/bpfprof/bpfprof.conf; systemctl reload bpfprof")
    wait_for_windows(old)
    guest.run("mv /srv/app.new /srv/app; systemctl restart app")
    wait_for_windows(new)

    guest.run(f"kill -KILL {show('MainPID')}")
    wait_until(lambda: (show("NRestarts"), show("SubState")) == ("1", "running"), "a restart", 300)
    wait_for_windows(new)

    guest.run("echo 'colour = red' >>/etc/bpfprof/bpfprof.conf; systemctl reload bpfprof", status=1)
    wait("journalctl -u bpfprof -p err | grep 'keeping the old configuration'")
    guest.run("sed -i /colour/d /etc/bpfprof/bpfprof.conf; systemctl stop bpfprof app; rm /srv/app")
    assert show("Result") == "success"
    warnings = guest.run("journalctl -q -t bpfprof -p warning..warning").stdout.splitlines()
    assert warnings and all("connect to server" in line for line in warnings), warnings
    guest.run(f"grep '^bpfprof_upload_backlog_windows [1-9]' {METRICS}")

    # An emulator is slow enough for systemd's child to be caught before its exec.
    stored = {row["build_id"] for row in json.loads(guest.run("bpfprof list --json").stdout)}
    assert stored - {build_id(SYSTEMD / "systemd")} == {old, new}
    for options in "--unit app --since 1h", f"--build-id {old}":
        assert " hot " in guest.run(f"bpfprof export {options} --format bolt -o -").stdout
    found = json.loads(guest.run("bpfprof report --unit app --json").stdout)
    assert found["totals"]["probes"] > 0
    assert "libc.so.6" in [module["name"] for module in found["modules"]]
    guest.run("su nobody -s /bin/sh -c 'ls /var/lib/bpfprof'", status=1)
