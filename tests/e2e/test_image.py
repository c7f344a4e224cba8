"""The image, under Docker and containerd in private namespaces."""

import json
import os
import re
import subprocess

import pytest

from bench import servers
from bench.cache import debian_package
from harness import BPFPROF, ROOT, TIMEOUT, bpfprof, report, require_root, run, started, tool
from sandbox import (CAPABILITIES, LOAD, SERVE, SERVER_IMAGE, SERVER_USER, bpfprof_image, sandbox,
                     server_image)
from service import build_id

DOCKERD = {"containerd": "/run/containerd/containerd.sock", "bridge": "none", "iptables": False,
           "ip-forward": False, "ip-masq": False, "deprecated-key-path": "/run/key.json",
           "storage-driver": "overlay2", "oom-score-adjust": 0}


@pytest.fixture(scope="module")
def image():
    return bpfprof_image()


@pytest.fixture(scope="module")
def host(image, tmp_path_factory):
    require_root()
    folder = tmp_path_factory.mktemp("host")
    docker = debian_package("docker.io") / "usr"
    (folder / "docker.json").write_text(json.dumps(DOCKERD))
    (folder / "socket").mkdir()
    (folder / "socket").chmod(0o777)
    with sandbox(folder, [docker / "bin", docker / "sbin"]) as box:
        box.start_containerd()
        box.start("dockerd", "--config-file", "docker.json")
        box.wait_for("docker", "version")
        box.server_image = server_image(folder)
        box.run("docker", "load", "-i", box.server_image)
        box.image = box.run("docker", "load", "-i", image).stdout.split()[-1]
        yield box


def docker_run(host, *arguments, flags=("--pid=host",), capabilities=CAPABILITIES):
    return ["docker", "run", "--rm", "--network=none", "--read-only", "--cap-drop=ALL",
            *(f"--cap-add={name}" for name in capabilities), *flags,
            f"--volume={host.folder}:/profiles", host.image, *arguments]


def in_docker(host, *arguments, status=0, **options):
    return host.run(*docker_run(host, *arguments, **options), status=status)


def first_line(host, *flags):
    return host.run(BPFPROF, "attach", *flags, "--no-probes", "-d", "10ms",
                    "-o", "/dev/null").stderr.splitlines()[0]


@pytest.fixture(scope="module")
def sleeper(host):
    return host.run("docker", "run", "--detach", "--network=none", f"--user={SERVER_USER}",
                    "--name=idle", SERVER_IMAGE, SERVE[0], "/dev/shm/socket").stdout.strip()


def test_a_server_under_docker_is_exported_after_it_has_gone(host):
    for name, command in ("api", SERVE), ("load", LOAD):
        host.run("docker", "run", "--detach", "--network=none", f"--user={SERVER_USER}",
                 f"--name={name}", f"--label=role={name}", f"--volume={host.folder}/socket:/socket",
                 SERVER_IMAGE, *command)
    command = docker_run(host, "attach", "--label", "role=api", "--overhead", "20%",
                         "-o", "api.bpfprof", flags=("--pid=host", "--name=profiler"))
    with started(*host.prefix, *command, stderr=subprocess.PIPE) as capture:
        shown = capture.stderr.readline()
        pid = re.fullmatch(r"capturing process (\d+)\n", shown)[1]

        def cpu_ticks():
            return sum(map(int, host.run("cat", f"/proc/{pid}/stat").stdout.split()[13:15]))

        goal = cpu_ticks() + os.sysconf("SC_CLK_TCK") // 2
        host.wait_until(lambda: cpu_ticks() >= goal, "half a second of the server's work")
        host.run("docker", "kill", "--signal=INT", "profiler")
        shown += capture.communicate(timeout=TIMEOUT)[1]
    host.run("docker", "rm", "--force", "api", "load")
    assert capture.returncode == 0 and "warning" not in shown

    profile, server = host.folder / "api.bpfprof", servers.sql_programs() / "sql_server"
    assert "sqlite3VdbeExec" in [function["name"] for function in report(profile)["functions"][:3]]
    kept = host.folder / "bpfprof-binaries"
    assert next(kept.glob(f"*/{build_id(server)}")).read_bytes() == server.read_bytes()
    assert kept.stat().st_mode & 0o077 == 0
    exported = in_docker(host, "export", "api.bpfprof", "--format", "bolt", "-o", "-", flags=(),
                         capabilities=()).stdout
    assert exported == bpfprof("export", profile, "--format", "bolt", "--binary", server,
                               "-o", "-").stdout
    estimate = bpfprof("optimize", profile, "--bolt", tool("llvm-bolt-22"),
                       "-o", host.folder / "fast").stdout
    assert int(re.search(r"functions with a profile +(\d+)", estimate)[1]) > 30


def test_a_container_of_containerds_own(host, image):
    ctr = "ctr", "--namespace=team"
    for archive in image, host.server_image:
        host.run(*ctr, "images", "import", archive)
    assert host.run(*ctr, "run", "--rm", host.image, "help").stdout == bpfprof("--help").stdout
    host.run(*ctr, "run", "--detach", "--null-io", "--label=app=nap", SERVER_IMAGE, "sleeper")
    pid = host.run(*ctr, "tasks", "ls").stdout.split()[4]
    assert first_line(host, "--container", "sleeper", "--label", "app=nap") == \
        f"capturing process {pid}"


def test_a_container_sees_cgroups_as_the_host_does(host, sleeper):
    in_docker(host, "attach", f"--cgroup=/docker/{sleeper}", "-d", "10ms", "-o", "/dev/null",
              flags=["--pid=host", "--cgroupns=private"])


@pytest.mark.parametrize("dropped", CAPABILITIES)
def test_no_capability_of_the_daemonset_can_be_spared(host, sleeper, dropped):
    manifest = (ROOT / "scripts/kubernetes/bpfprof.yaml").read_text()
    assert f"add: [{', '.join(CAPABILITIES)}]" in manifest
    fewer = [name for name in CAPABILITIES if name != dropped]
    in_docker(host, "attach", "--container=idle", "-d", "10ms", "-o", "/dev/null",
              capabilities=fewer, status=1)


def findings(result):
    return "\n".join(re.findall(r"^(?:no|limited) .*", result.stdout, re.M))


def test_doctor_in_a_container_that_has_all_it_needs(host):
    result = in_docker(host, "doctor", flags=["--pid=host", "--tmpfs=/var/lib/bpfprof"])
    assert not re.search("privileges|containers|store|BPF|breakpoints|probes", findings(result))
    assert re.findall(r"(\w+)\.sock answers", result.stdout) == ["containerd", "docker"]


def test_doctor_names_what_a_plain_container_lacks(host):
    shown = findings(in_docker(host, "doctor", flags=(), capabilities=(), status=1))
    for cure in [*(f"--cap-add {name}" for name in CAPABILITIES), "--pid=host", "DOCKER_HOST",
                 "/var/lib/bpfprof is no writable volume"]:
        assert cure in shown
    shown = findings(in_docker(host, "doctor", flags=["--env=KUBERNETES_SERVICE_HOST=none"],
                               capabilities=(), status=1))
    assert "securityContext.capabilities" in shown and "hostPID: true" in shown


def test_doctor_names_a_filter_and_a_hidden_file(host):
    (host.folder / "seccomp.json").write_text(json.dumps({
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": ["perf_event_open"], "action": "SCMP_ACT_ERRNO"}]}))
    shown = findings(in_docker(host, "doctor", status=1, flags=[
        "--security-opt=seccomp=seccomp.json", "--tmpfs=/sys/kernel/btf"]))
    assert "a filter refuses perf_event_open()" in shown and "bpf()" not in shown
    assert "remove the mount that hides it" in shown


@pytest.mark.parametrize("flags, script, words", [
    ("--mount", "umount -l /sys", "/sys is not mounted"),
    ("--mount", "umount -l /proc", "/proc is not mounted"),
    ("--pid --fork", "true", "/proc is of another PID namespace"),
    ("--map-root-user", "true", "user namespace"),
    ("--mount", "mount -t tmpfs none /sys/kernel; mkdir /sys/kernel/security; "
     "echo 'none [confidentiality]' >/sys/kernel/security/lockdown", "lockdown=integrity")])
def test_doctor_names_a_missing_mount_or_namespace(flags, script, words):
    require_root()
    assert words in findings(run("unshare", *flags.split(), "sh", "-c",
                                 f"{script}; exec {BPFPROF} doctor", status=1))
