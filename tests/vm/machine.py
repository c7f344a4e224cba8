"""
Boots a Debian kernel under QEMU's emulator, with no network, and runs commands in it.

    image = Image(directory)                # or Image(directory, arm64_board("pac-sve"))
    image.add_program(BPFPROF, "/usr/local/bin/bpfprof")
    with boot("6.1", image) as machine:
        print(machine.run("bpfprof doctor").stdout)
"""

import base64
import contextlib
import dataclasses
import os
import re
import select
import shutil
import subprocess
import tarfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Optional, Union

from vm import arm64
from vm.kernels import kernel_image

TOOLS = ["qemu-system-x86_64", "busybox", "cpio", "apt-get"]
ARM64_TOOLS = ["qemu-system-aarch64", "cpio", "readelf", *arm64.TOOLS]
TIMEOUT = 600
# Self-tests and mitigations only make the emulator slower.
KERNEL_OPTIONS = ["quiet", "panic=-1", "mitigations=off", "cryptomgr.notests"]
# Files come and go as a tar archive on this disk, since the serial port is slow.
DISK, DISK_SIZE = "/dev/nvme0n1", 1 << 30

GuestPath = Union[str, Path]


@dataclasses.dataclass(frozen=True)
class Board:
    """An emulated computer. Its character devices are named "console" and "commands"."""
    architecture: str  # as Debian names it
    qemu: Sequence[str]
    kernel_options: Sequence[str]


X86_BOARD = Board(
    "amd64", ["qemu-system-x86_64", "-cpu", "max", "-serial", "chardev:console",
              "-serial", "chardev:commands"],
    ["console=ttyS0", "port=ttyS1", "no_timer_check", "tsc=reliable"])


def arm64_board(cpu: str = "plain", icount: bool = False, cpus: int = 1) -> Board:
    """With `icount`, an instruction takes one nanosecond, and the PMU can count instructions."""
    return Board(
        "arm64", ["qemu-system-aarch64", "-M", "virt", "-cpu", arm64.CPUS[cpu], "-smp", str(cpus),
                  *(["-icount", "shift=0,sleep=off"] if icount else []),
                  "-serial", "chardev:console", "-device", "pci-serial,chardev=commands"],
        ["console=ttyAMA0", "port=ttyS0"])


def arm64_libraries(program: Path, found: dict[str, Path]) -> dict[str, Path]:
    """Adds what a program needs from the system root to `found`, by its path in the guest."""
    dynamic = subprocess.run(["readelf", "--dynamic", program], capture_output=True, text=True)
    for name in re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic.stdout):
        for folder in "lib", "lib/aarch64-linux-gnu", "usr/lib/aarch64-linux-gnu":
            library = arm64.sysroot() / folder / name
            if f"/{folder}/{name}" not in found and library.exists():
                found[f"/{folder}/{name}"] = library
                arm64_libraries(library, found)
    return found


def libraries(program: Path, architecture: str) -> dict[str, Path]:
    if architecture == "arm64":
        return arm64_libraries(program, {})
    needed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return {library: Path(library) for library in re.findall(r"(/\S+) \(0x", needed)}


class Image:
    """The guest's root file system, which starts with BusyBox. It is built in `directory`."""

    def __init__(self, directory: Path, board: Board = X86_BOARD):
        self.directory, self.board = directory, board
        self.root = directory / "root"
        for name in ("bin", "busybox", "dev", "etc", "proc", "root", "run", "sys", "tmp"):
            (self.root / name).mkdir(parents=True)
        self.add_file(Path(__file__).with_name("init"), "/init")
        busybox = ([*arm64.emulator(), str(arm64.sysroot() / "bin/busybox")]
                   if board.architecture == "arm64" else [shutil.which("busybox") or "busybox"])
        self.add_program(Path(busybox[-1]), "/bin/busybox")
        for applet in subprocess.check_output([*busybox, "--list"], text=True).split():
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
        for name, library in libraries(source, self.board.architecture).items():
            if not self.place(name).exists():
                self.add_file(library, name)

    def pack(self) -> Path:
        archive = self.directory / "initramfs"
        names = "\0".join(str(path.relative_to(self.root)) for path in self.root.rglob("*"))
        subprocess.run(["cpio", "--create", "--null", "--quiet", "--format=newc", "--owner=0:0",
                        f"--file={archive}"], input=names.encode(), cwd=self.root, check=True)
        return archive


class Machine:
    """A running guest, which is reached through the files that `boot` made in `directory`."""

    def __init__(self, directory: Path, architecture: str):
        self.directory, self.architecture = directory, architecture
        self.console, self.disk = directory / "console.log", directory / "disk"
        # Neither waits for QEMU to open its end.
        self.requests = os.open(directory / "commands.in", os.O_RDWR)
        self.answers = os.open(directory / "commands.out", os.O_RDONLY | os.O_NONBLOCK)

    def close(self) -> None:
        os.close(self.requests)
        os.close(self.answers)

    def answer(self, start: bytes) -> bytes:
        """The rest of the line with this start. Answers to abandoned requests are passed over."""
        received = bytearray()
        while not (received.endswith(b"\n") and start in received):
            ready = select.select([self.answers], [], [], TIMEOUT)[0]
            more = os.read(self.answers, 1 << 16) if ready else b""
            assert more, f"the guest does not answer:\n{self.console.read_text(errors='replace')}"
            received += more
        return bytes(received).partition(start)[2]

    def run(self, script: str, status: Optional[int] = 0) -> "subprocess.CompletedProcess[str]":
        """Runs a shell script as root in /root, and checks its status unless `status` is None."""
        number = b"%d" % time.monotonic_ns()
        os.write(self.requests, number + b" " + base64.b64encode(script.encode()) + b"\n")
        code, *outputs = self.answer(number + b",").split(b",")
        stdout, stderr = (base64.b64decode(output).decode(errors="replace") for output in outputs)
        assert status in (None, int(code)), f"{script}\nended with {int(code)}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(script, int(code), stdout, stderr)

    def put(self, files: Mapping[str, Path]) -> None:
        """Copies files and folders to these absolute paths in the guest."""
        with self.disk.open("r+b") as disk:
            with tarfile.open(fileobj=disk, mode="w", dereference=True) as archive:
                for path, source in files.items():
                    archive.add(source, path)
            size = disk.tell()
        self.run(f"dd if={DISK} bs=1M count={(size >> 20) + 1} iflag=direct | tar -xo -C /")

    def put_program(self, source: Path, path: Optional[GuestPath] = None) -> str:
        """Copies a program and the libraries that the guest lacks. Returns its path there."""
        needed = libraries(source, self.architecture)
        missing = self.run(f"for file in {' '.join(needed)}; do [ -e $file ] || echo $file; done")
        self.put({str(path or source): source,
                  **{name: needed[name] for name in missing.stdout.split()}})
        return str(path or source)

    def fetch(self, path: GuestPath, destination: Path) -> Path:
        size = self.run(f"wc -c <'{path}' && dd if='{path}' of={DISK} bs=1M conv=fsync").stdout
        with self.disk.open("rb") as disk:
            destination.write_bytes(disk.read(int(size)))
        return destination


@contextlib.contextmanager
def boot(kernel: str, image: Image, init: Sequence[str] = (), options: Sequence[str] = (),
         devices: Sequence[str] = (), megabytes: int = 1024) -> Iterator[Machine]:
    """`init` is a command to become process 1, `options` go to the kernel, `devices` to QEMU."""
    board, directory = image.board, image.directory
    for pipe in "commands.in", "commands.out":
        os.mkfifo(directory / pipe)
    with contextlib.closing(Machine(directory, board.architecture)) as machine:
        machine.console.touch()
        machine.disk.touch()
        os.truncate(machine.disk, DISK_SIZE)
        command = [*board.qemu, "-accel", "tcg", "-nic", "none", "-m", str(megabytes),
                   "-nodefaults", "-display", "none", "-no-reboot",
                   "-chardev", f"file,id=console,path={machine.console}",
                   "-chardev", f"pipe,id=commands,path={directory / 'commands'}",
                   "-drive", f"id=disk,if=none,format=raw,cache=unsafe,file={machine.disk}",
                   *(word for device in ["nvme,drive=disk,serial=files", *devices]
                     for word in ("-device", device)),
                   "-kernel", str(kernel_image(kernel, board.architecture)),
                   "-initrd", str(image.pack()), "-append",
                   " ".join([*KERNEL_OPTIONS, *board.kernel_options, *options, "--", *init])]
        # QEMU inherits this end of the pipe, so that a failure to start ends the wait for it.
        with open(directory / "commands.out", "wb") as answers:
            qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=answers)
        with qemu:
            try:
                machine.answer(b"ready")
                yield machine
            finally:
                qemu.kill()
