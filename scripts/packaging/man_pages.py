"""Usage: man_pages.py PROGRAM EXAMPLE_CONFIGURATION DOCS_FOLDER OUTPUT_FOLDER"""

import sys
from pathlib import Path

from help_text import Command, Option, ask, read_commands

INTRODUCTION = (
    "bpfprof profiles a running, unmodified program, and writes what BOLT, clang, rustc and GCC "
    "need to make it faster. Only capturing needs root. Results go to standard output, and "
    "messages to standard error.")
EXIT_STATUS = "0 on success, 1 on failure, and 2 for a wrong command line."
CONFIGURATION_PATH = "/etc/bpfprof/bpfprof.conf"


def text(words: str) -> str:
    """Keeps roff from reading commands into it, or changing what would be typed."""
    for plain, escaped in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"):
        words = words.replace(plain, escaped)
    return "\\&" + words if words.startswith(".") else words


def verbatim(lines: list[str]) -> list[str]:
    return [".nf", *map(text, lines), ".fi"]


def describe_option(option: Option) -> list[str]:
    flags = ", ".join(rf"\fB{text(flag)}\fR" for flag in option.flags)
    if option.needs_value:
        flags += rf" \fI{text(option.value)}\fR"
    elif option.value:
        flags += f"[={text(option.value[1:])}"
    only = f" (for {', '.join(option.formats)})" if option.formats else ""
    return [".TP", flags, text(option.description + only)]


def command_page(command: Command) -> list[str]:
    lines = [".SH SYNOPSIS", f".B bpfprof {command.name}",
             text(f"[OPTIONS] {command.operands}".strip()), ".SH DESCRIPTION",
             text(command.summary + ".")]
    sections = []
    for paragraph in command.closing:
        heading, *rest = paragraph.splitlines()
        if heading.endswith(":") and rest:
            sections += [f".SH {text(heading[:-1].upper())}",
                         *verbatim([line.removeprefix("  ") for line in rest])]
        else:
            lines += [".PP", *map(text, paragraph.splitlines())]
    lines.append(".SH OPTIONS")
    for option in command.options:
        lines += describe_option(option)
    return [*lines, *sections, ".SH SEE ALSO", ".BR bpfprof (1)"]


def main_page(commands: list[Command], docs: str) -> list[str]:
    lines = [".SH SYNOPSIS", ".B bpfprof", "COMMAND [OPTIONS]", ".br", ".B bpfprof",
             text("--help | --version"), ".SH DESCRIPTION", INTRODUCTION, ".SH COMMANDS"]
    for command in commands:
        lines += [".TP", rf".BR bpfprof\-{command.name} (1)", text(command.summary)]
    return [*lines, ".SH EXIT STATUS", EXIT_STATUS, ".SH SEE ALSO", ".BR bpfprof.conf (5),",
            text(f"and the manual in {docs}.")]


def configuration_page(example: str) -> list[str]:
    return [".SH SYNOPSIS", CONFIGURATION_PATH, ".SH DESCRIPTION",
            text("An INI file, which 'bpfprof daemon --check' validates. As shipped, it reads:"),
            ".PP", *verbatim(example.splitlines()), ".SH SEE ALSO", r".BR bpfprof\-daemon (1)"]


def main(program: str, example: str, docs: str, output: str) -> None:
    commands = read_commands(program)
    version = ask(program, "--version").strip()

    def write(name: str, section: int, summary: str, body: list[str]) -> None:
        # The date stays empty, so that the same source gives the same pages.
        head = [f'.TH {text(name.upper())} {section} "" "{version}"', ".SH NAME",
                rf"{text(name)} \- {text(summary[0].lower() + summary[1:])}"]
        path = Path(output, f"man{section}", f"{name}.{section}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([*head, *body, ""]), encoding="utf-8")

    write("bpfprof", 1, "Profile a running program, for BOLT and profile-guided compilers",
          main_page(commands, docs))
    write("bpfprof.conf", 5, "What the bpfprof service profiles, keeps and uploads",
          configuration_page(Path(example).read_text(encoding="utf-8")))
    for command in commands:
        write(f"bpfprof-{command.name}", 1, command.summary, command_page(command))


if __name__ == "__main__":
    main(*sys.argv[1:])
