"""bpfprof on a real pseudo-terminal, with pyte to show what a person would see."""

import contextlib
import fcntl
import os
import select
import termios

import pyte

from harness import BPFPROF, started, wait_until


class Terminal:
    def __init__(self, columns, rows):
        self.master, self.slave = os.openpty()
        self.screen = pyte.Screen(columns, rows)
        self.stream, self.received = pyte.ByteStream(self.screen), b""
        self.resize(columns, rows)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        termios.tcsetwinsize(self.master, (rows, columns))

    def settings(self):
        return termios.tcgetattr(self.slave)

    def press(self, keys):
        os.write(self.master, keys.encode())

    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            data = os.read(self.master, 1 << 16)
            self.received += data
            self.stream.feed(data)
        return "\n".join(self.screen.display)

    def wait_for(self, *texts):
        wait_until(lambda: (shown := self.text()) and all(text in shown for text in texts), texts)

    def finish(self):
        """Returns the exit status."""
        wait_until(lambda: self.text() and self.process.poll() is not None, "the exit")
        self.text()
        return self.process.returncode


@contextlib.contextmanager
def on_terminal(*arguments, columns=100, rows=24, **variables):
    terminal = Terminal(columns, rows)
    terminal.first_settings = terminal.settings()
    environment = {name: value for name, value in os.environ.items()
                   if name not in ("COLUMNS", "NO_COLOR")} | {"TERM": "xterm", **variables}
    try:
        with started(BPFPROF, *arguments, stdin=terminal.slave, stdout=terminal.slave,
                     stderr=terminal.slave, env=environment, start_new_session=True,
                     preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as terminal.process:
            yield terminal
    finally:
        os.close(terminal.master)
        os.close(terminal.slave)
