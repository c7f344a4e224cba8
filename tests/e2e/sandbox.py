"""Private namespaces in which a test runs real container runtimes, and the images for them."""

import contextlib
import hashlib
import json
import shutil
import subprocess
import tarfile
import uuid

from bench import servers
from bench.cache import debian_package
from harness import BUILD, make, run, started, tool, wait_until
from test_targets import cgroup, inside
from vm.machine import Image

SERVER_IMAGE = "localhost/server:1"
SERVER_USER = 1000
SERVE = ["/srv/sql_server", "/socket/sql"]
# Sleeps because the pause between runs is part of the load.
LOAD = ["/bin/sh", "-c", "while :; do /bin/sql_load /socket/sql /mix 1 0; sleep 1; done"]
CAPABILITIES = ["SYS_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH"]
CONTAINERD = f"""version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{SERVER_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni.conf_dir = "/run/cni"
cni.bin_dir = "/run/cni"
"""
# Where version 1 of cgroups has the controllers, the sandbox's version 2 can set no limits.
RUNC = """#!/bin/sh
for word; do
    [ "$last" != --bundle ] ||
        sed -Ei 's/"(cpu|memory|unified)":[{][^{}]*[}]/"\\1":{}/g' "$word/config.json"
    last=$word
done
exec RUNC "$@"
"""

# Only cgroup v2 is mounted, at a group of the test's own. No runtime can change a sysctl, or find
# a socket of the machine.
SET_UP = """set -e
mount -t tmpfs none /run
[ /var/run -ef /run ]
mount -t tmpfs none /var/lib
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --bind -o ro /proc/sys /proc/sys
ip link set lo up
echo ready
cat; exit
"""


def bpfprof_image():
    """Builds the image without arm64, so that these tests need no cross build."""
    image = BUILD / "native-image.tar"
    make("image", f"IMAGE={image}", "IMAGE_ARCHIVES=$(DIST)")
    return image


def server_files(folder):
    """A root with sql_server, which only its user can read, and with its load."""
    files = Image(folder / "server")
    files.add_program(servers.sql_programs() / "sql_server", SERVE[0])
    files.add_program(servers.sql_programs() / "sql_load", "/bin/sql_load")
    files.add_file(servers.TRAINING_MIX, "/mix")
    files.place(SERVE[0]).chmod(0o500)
    shutil.chown(files.place(SERVE[0]), SERVER_USER)
    return files.root


def server_image(folder):
    """By default it only sleeps, so it also serves as a pod's pause container."""
    parts = folder / "parts"
    parts.mkdir()
    with tarfile.open(parts / "layer.tar", "w") as layer:
        layer.add(server_files(folder), ".")
    layer_id = hashlib.sha256((parts / "layer.tar").read_bytes()).hexdigest()
    (parts / "config.json").write_text(json.dumps({
        "os": "linux", "architecture": "amd64",
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer_id}"]},
        # Sleeps because an idle container is what is wanted.
        "config": {"Cmd": ["/busybox/sleep", "1d"], "Env": ["PATH=/busybox"]}}))
    (parts / "manifest.json").write_text(json.dumps(
        [{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [SERVER_IMAGE]}]))
    return shutil.make_archive(folder / "server", "tar", parts)


class Sandbox:
    def __init__(self, pid, folder, path):
        self.folder = folder
        self.prefix = ["nsenter", f"--target={pid}", "--all", f"--wdns={folder}",
                       "env", "-i", f"PATH={path}", f"HOME={folder}"]
        self.daemons = contextlib.ExitStack()

    def run(self, *command, **options):
        return run(*self.prefix, *command, **options)

    def start(self, *command):
        """Starts a program that ends with the sandbox. Its messages are in NAME.log."""
        with open(self.folder / f"{command[0]}.log", "w") as log:
            return self.daemons.enter_context(started(
                *self.prefix, *command, stdin=subprocess.DEVNULL, stdout=log, stderr=log))

    def start_containerd(self):
        runc = debian_package("runc") / "usr/sbin/runc"
        (self.folder / "containerd.toml").write_text(CONTAINERD)
        (self.folder / "runc").write_text(RUNC.replace("RUNC", str(runc)))
        (self.folder / "runc").chmod(0o755)
        self.start("containerd", "--config", "containerd.toml")
        self.wait_for("ctr", "version")

    def wait_until(self, condition, what):
        """Polls slowly, since each check starts programs."""
        wait_until(condition, f"{what}; see the logs in {self.folder}", interval=0.3)

    def wait_for(self, *command):
        self.wait_until(lambda: self.run(*command, status=None).returncode == 0, command)


@contextlib.contextmanager
def sandbox(folder, programs):
    """`programs` are folders, to come first on the PATH."""
    tool("ip")
    path = ":".join(map(str, [folder, *programs, debian_package("containerd") / "usr/bin",
                              "/usr/bin", "/usr/sbin"]))
    with cgroup(f"t{uuid.uuid4().hex[:20]}") as group, started(*inside(
            group / "inner", "unshare", "--pid", "--mount-proc", "--net", "--ipc", "--uts",
            "--cgroup", "--kill-child", "sh", "-c", SET_UP)) as holder:
        assert holder.stdout.readline() == "ready\n"
        box = Sandbox(run("pgrep", "-P", holder.pid).stdout.strip(), folder, path)
        box.prefix[:0] = inside(group / "inner")
        with box.daemons:
            try:
                yield box
            finally:
                holder.stdin.close()
                holder.wait()
