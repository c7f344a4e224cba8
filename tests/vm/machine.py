"""
Boots a Debian kernel under QEMU's emulator, with no network, and runs commands in it.

    image = Image(directory)
    image.add_program(BPFPROF, "/usr/local/bin/bpfprof")
    with boot("6.1", image) as machine:
        print(machine.run("bpfprof doctor").stdout)
"""

import base64
import contextlib
import re
import select
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Optional, Union

from vm.kernels import kernel_image

QEMU = "qemu-system-x86_64"
TOOLS = [QEMU, "busybox", "cpio", "apt-get"]
TIMEOUT = 600
# Self-tests and mitigations only make the emulator slower.
KERNEL_OPTIONS = ["console=ttyS0", "quiet", "panic=-1", "mitigations=off", "cryptomgr.notests",
                  "no_timer_check", "tsc=reliable"]

GuestPath = Union[str, Path]


class Image:
    """The guest's root file system, which starts with BusyBox. It is built in `directory`."""

    def __init__(self, directory: Path):
        self.directory = directory
        self.root = directory / "root"
        for name in ("bin", "busybox", "dev", "etc", "proc", "root", "run", "sys", "tmp"):
            (self.root / name).mkdir(parents=True)
        self.add_file(Path(__file__).with_name("init"), "/init")
        self.add_program(Path(shutil.which("busybox") or "busybox"), "/bin/busybox")
        for applet in subprocess.check_output(["busybox", "--list"], text=True).split():
            (self.root / "busybox" / applet).symlink_to("/bin/busybox")
        (self.root / "bin" / "sh").symlink_to("busybox")

    def place(self, path: GuestPath) -> Path:
        """Where to put a file so that the guest finds it at `path`."""
        place = self.root / Path(path).relative_to("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    def add_file(self, source: Path, path: Optional[GuestPath] = None) -> None:
        shutil.copy(source, self.place(path or source))

    def add_program(self, source: Path, path: Optional[GuestPath] = None) -> None:
        """Adds a program or library, and the libraries that it needs."""
        self.add_file(source, path)
        needed = subprocess.run(["ldd", source], capture_output=True, text=True).stdout
        for library in re.findall(r"(/\S+) \(0x", needed):
            if not self.place(library).exists():
                self.add_file(Path(library))

    def pack(self) -> Path:
        archive = self.directory / "initramfs"
        names = "\0".join(str(path.relative_to(self.root)) for path in self.root.rglob("*"))
        subprocess.run(["cpio", "--create", "--null", "--quiet", "--format=newc", "--owner=0:0",
                        f"--file={archive}"], input=names.encode(), cwd=self.root, check=True)
        return archive


class Machine:
    def __init__(self, qemu: "subprocess.Popen[bytes]", console: Path):
        assert qemu.stdin and qemu.stdout
        self.requests, self.answers, self.console = qemu.stdin, qemu.stdout, console

    def answer(self) -> bytes:
        line = self.answers.readline() if select.select([self.answers], [], [], TIMEOUT)[0] else b""
        assert line, f"the guest does not answer:\n{self.console.read_text(errors='replace')}"
        return line

    def exchange(self, script: str) -> tuple[int, bytes, bytes]:
        self.requests.write(base64.b64encode(script.encode()) + b"\n")
        self.requests.flush()
        status, stdout, stderr = self.answer().split(b",")
        return int(status), base64.b64decode(stdout), base64.b64decode(stderr)

    def run(self, script: str, status: Optional[int] = 0) -> "subprocess.CompletedProcess[str]":
        """Runs a shell script as root in /root, and checks its status unless `status` is None."""
        code, *outputs = self.exchange(script)
        stdout, stderr = (output.decode(errors="replace") for output in outputs)
        assert status in (None, code), f"{script}\nended with {code}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(script, code, stdout, stderr)

    def fetch(self, path: GuestPath, destination: Path) -> Path:
        code, content, errors = self.exchange(f"cat '{path}'")
        assert code == 0, errors
        destination.write_bytes(content)
        return destination


@contextlib.contextmanager
def boot(kernel: str, image: Image, init: Sequence[str] = (),
         options: Sequence[str] = (), devices: Sequence[str] = ()) -> Iterator[Machine]:
    """`init` is a command to become process 1, `options` go to the kernel, `devices` to QEMU."""
    console = image.directory / "console.log"
    console.touch()
    command = [QEMU, "-accel", "tcg", "-cpu", "max", "-nic", "none", "-m", "1024", "-nodefaults",
               "-display", "none", "-no-reboot", "-serial", f"file:{console}", "-serial", "stdio",
               *(word for device in devices for word in ("-device", device)),
               "-kernel", str(kernel_image(kernel)), "-initrd", str(image.pack()),
               "-append", " ".join([*KERNEL_OPTIONS, *options, "--", *init])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        try:
            machine = Machine(qemu, console)
            machine.answer()
            yield machine
        finally:
            qemu.kill()
