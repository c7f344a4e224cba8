"""The image under containerd, on Debian's kernel with cgroup v2 alone, under QEMU."""

import re
import shlex
import shutil

from bench.cache import debian_package
from harness import ROOT, require, tool
from sandbox import CAPABILITIES, LOAD, SERVE, bpfprof_image, server_files
from vm import kernels, machine

KERNEL = "6.12"
CONTAINERD = 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n'
# It captures until the server has run in user mode for 70 ticks of 10 ms.
CAPTURE = """: >messages; ATTACH 2>messages & capture=$!
until grep -q capturing messages; do kill -0 $capture || break; sleep 0.2; done
stat=/proc/$(pidof sql_server)/stat; goal=$(($(cut -d' ' -f14 $stat) + 70))
until [ "$(cut -d' ' -f14 $stat)" -ge $goal ]; do sleep 0.2; done
chroot /proc/1/root ctr tasks kill --signal=SIGINT attach
wait $capture; status=$?; cat messages >&2; exit $status
"""


def guest_files(folder):
    files = machine.Image(folder / "guest")
    for program in [debian_package("runc") / "usr/sbin/runc",
                    *(debian_package("containerd") / "usr/bin" / name
                      for name in ("containerd", "containerd-shim-runc-v2", "ctr"))]:
        files.add_program(program, f"/usr/bin/{program.name}")
    try:
        files.add_file(kernels.kernel_module(KERNEL, "overlay"), "/overlay.ko")
    except LookupError as missing:
        require(False, missing)
    # Importing a second image would take the emulator long.
    shutil.copytree(server_files(folder), files.place("/server"), symlinks=True)
    files.place("/server/socket").mkdir()
    files.add_file(bpfprof_image(), "/bpfprof.tar")
    files.add_file(ROOT / "tests/vm/containerd-init", "/containerd-init")
    files.place("/etc/containerd.toml").write_text(CONTAINERD)
    return files


def test_a_server_in_another_container_is_exported_after_it_has_gone(tmp_path):
    for name in machine.TOOLS:
        tool(name)
    with machine.boot(KERNEL, guest_files(tmp_path), init=["/containerd-init"],
                      options=["cgroup_no_v1=all"]) as guest:
        def ctr_command(*words):
            return shlex.join(["chroot", "/proc/1/root", "ctr", *words])

        def ctr(*words):
            return guest.run(ctr_command(*words))

        guest.run("until [ -e /run/containerd/containerd.sock ]; do sleep 0.2; done")
        image = ctr("images", "import", "/bpfprof.tar").stdout.split()[1]
        ctr("run", "--detach", "--null-io", "--cpus=0.2", "--rootfs", "/server", "api", *SERVE)
        load = guest.run(f"chroot /server {shlex.join(LOAD)} >/dev/null 2>&1 & echo $!")
        assert guest.run("cat /proc/$(pidof sql_server)/cgroup").stdout == "0::/default/api\n"

        profiler = ["run", "--rm", "--read-only",
                    "--mount=type=bind,src=/tmp,dst=/profiles,options=bind"]
        attach = ctr_command(
            *profiler, "--seccomp", "--with-ns=pid:/proc/1/ns/pid", "--with-ns=cgroup:",
            *(f"--cap-add=CAP_{name}" for name in CAPABILITIES), image, "attach", "bpfprof",
            "attach", "--container=api", "--overhead=20%", "-o", "api.bpfprof")
        shown = guest.run(CAPTURE.replace("ATTACH", attach))
        assert "kept" in shown.stderr and "warning" not in shown.stderr
        ctr("tasks", "delete", "--force", "api")
        guest.run(f"kill {load.stdout.strip()}; rm -r /server/srv")
        exported = ctr(*profiler, image, "export", "bpfprof", "export", "api.bpfprof",
                       "--format=bolt", "-o", "-").stdout
        assert len(re.findall("^1 sqlite3VdbeExec ", exported, re.M)) > 10
