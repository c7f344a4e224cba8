"""The commands and their options, read from --help, so that nothing made from them goes stale."""

import re
import subprocess
from dataclasses import dataclass, field

OPTION = re.compile(r"^  (?:(-\w), )?(--[\w-]+)(?:=(\S+))? +(.*)$", re.MULTILINE)
LIST_ITEM = re.compile(r"^  (\S+) +(.*)$", re.MULTILINE)


@dataclass
class Option:
    short: str  # "-o", or empty.
    long: str
    value: str  # "FILE"; "[edges]" if it may be left out; empty if there is none.
    description: str
    choices: list[str] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)  # If only some of export's formats have it.

    @property
    def flags(self) -> list[str]:
        return [self.short, self.long] if self.short else [self.long]

    @property
    def needs_value(self) -> bool:
        return bool(self.value) and not self.value.startswith("[")

    @property
    def takes_path(self) -> bool:
        return bool(re.fullmatch(r"FILE|FOLDER|DIR|PATH|OUT|\w*BINARY", self.value))


@dataclass
class Command:
    name: str
    summary: str
    operands: str
    options: list[Option]
    closing: list[str]  # The paragraphs after the options.


def ask(program: str, *arguments: str) -> str:
    return subprocess.run([program, *arguments], env={"LC_ALL": "C.UTF-8"}, check=True,
                          stdout=subprocess.PIPE, encoding="utf-8").stdout


def parse_options(text: str) -> list[Option]:
    return [Option(short, long, value, description,
                   choices=[value.strip("[]")] if value.startswith("[") else [])
            for short, long, value, description in OPTION.findall(text)]


def add_formats(program: str, command: Command) -> None:
    """Each format brings flags of its own, which --help explains once the format is named."""
    options = {option.long: option for option in command.options}
    common = set(options)
    listing = next(text for text in command.closing if text.startswith("Formats:"))
    for name, _ in LIST_ITEM.findall(listing):
        options["--format"].choices.append(name)
        for option in parse_options(ask(program, command.name, "--format", name, "--help")):
            if option.long not in common:
                options.setdefault(option.long, option).formats.append(name)
    command.options = list(options.values())


def read_command(program: str, name: str, summary: str) -> Command:
    usage, _, *paragraphs = ask(program, name, "--help").strip().split("\n\n")
    tables = [text for text in paragraphs if re.match(r"\w+ Options:", text)]
    command = Command(name, summary, usage.partition("]")[2].strip(),
                      parse_options("\n".join(reversed(tables))), paragraphs[len(tables):])
    if name == "export":
        add_formats(program, command)
    return command


def read_commands(program: str) -> list[Command]:
    return [read_command(program, name, summary)
            for name, summary in LIST_ITEM.findall(ask(program, "--help"))]
