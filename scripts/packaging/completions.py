"""Usage: completions.py PROGRAM OUTPUT_FOLDER"""

import re
import sys
from pathlib import Path
from shlex import quote

from help_text import Command, Option, read_commands

BASH = """\
_bpfprof() {
    local cur prev words cword split
    _init_completion -s || return

    local choices= flags= operands=
    if ((cword == 1)); then
        COMPREPLY=($(compgen -W '%s --help --version' -- "$cur"))
        return
    fi
    case ${words[1]} in
%s
    esac

    local i
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- && $operands == command ]]; then
            _command_offset $((i + 1))
            return
        fi
    done
    if [[ $choices ]]; then
        COMPREPLY=($(compgen -W "$choices" -- "$cur"))
    elif [[ $cur == -* ]]; then
        COMPREPLY=($(compgen -W "$flags" -- "$cur"))
    elif [[ $operands == pid ]]; then
        _pids
    elif [[ $operands ]]; then
        _filedir
    fi
}
complete -F _bpfprof bpfprof
"""

ZSH = """\
#compdef bpfprof

if ((CURRENT == 2)); then
    local -a commands=(
        %s
    )
    _describe command commands
    return
fi
# By itself, zsh offers only the processes of this terminal.
local pids=':completion:*:*:bpfprof:*:processes'
zstyle -m $pids command '*' || zstyle $pids command 'ps -eo pid,user,comm'

shift words
((CURRENT--))
case $words[1] in
%s
esac
"""


def operand_kind(command: Command) -> str:
    for word, kind in ("PID", "pid"), ("COMMAND", "command"), ("FILE", "file"):
        if word in command.operands:
            return kind
    return ""


def bash_case(command: Command) -> str:
    flags = " ".join(option.long for option in command.options)
    lines = [f"{command.name})", f"    flags='{flags}' operands={operand_kind(command)}",
             "    case $prev in"]
    for option in command.options:
        action = (f"choices='{' '.join(option.choices)}'" if option.choices
                  else "_filedir; return" if option.takes_path else "return")
        if option.value:
            condition = "" if option.needs_value else "$split && "
            lines.append(f"    {' | '.join(option.flags)}) {condition}{action} ;;")
    return "\n".join(f"    {line}" for line in [*lines, "    esac", "    ;;"])


def bash(commands: list[Command]) -> str:
    return BASH % (" ".join(command.name for command in commands),
                   "\n".join(map(bash_case, commands)))


def zsh_specification(option: Option, flag: str) -> str:
    description = re.sub(r"[][:\\]", r"\\\g<0>", option.description)
    action = f"({' '.join(option.choices)})" if option.choices else (
        "_files" if option.takes_path else " ")
    value = option.value.strip("[]").replace(":", r"\:")
    if not option.value:
        return f"{flag}[{description}]"
    if not option.needs_value:
        return f"{flag}=-[{description}]::{value}:{action}"
    return f"*{flag}{'=' if flag == option.long else ''}[{description}]:{value}:{action}"


def zsh_case(command: Command) -> str:
    operands = {"pid": ":process:_pids", "command": "*:::command:_normal", "file": "*:file:_files"}
    words = [zsh_specification(option, flag) for option in command.options for flag in option.flags]
    if kind := operand_kind(command):
        words.append(operands[kind])
    arguments = " \\\n    ".join(map(quote, words))
    return f"{command.name}) _arguments -S {arguments} ;;"


def zsh(commands: list[Command]) -> str:
    described = [quote(f"{command.name}:{command.summary}") for command in commands]
    return ZSH % ("\n        ".join(described), "\n".join(map(zsh_case, commands)))


def fish_option(option: Option) -> str:
    words = ["-l", option.long[2:], "-d", option.description]
    if option.short:
        words += ["-s", option.short[1:]]
    if option.needs_value:
        words.append("-rF" if option.takes_path else "-x")
    if option.choices:
        words += ["-a", " ".join(option.choices)]
    return " ".join(map(quote, words))


def fish(commands: list[Command]) -> str:
    operands = {"pid": "-a '(__fish_complete_pids)'", "file": "-F", "": "-f",
                "command": "-a '(__fish_complete_subcommand --fcs-skip=2)'"}
    lines = ["-f", "-n __fish_use_subcommand -l help", "-n __fish_use_subcommand -l version"]
    for command in commands:
        lines.append(f"-n __fish_use_subcommand -a {command.name} -d {quote(command.summary)}")
        lines += [f"-n '__fish_seen_subcommand_from {command.name}' {words}" for words in
                  [operands[operand_kind(command)], *map(fish_option, command.options)]]
    return "".join(f"complete -c bpfprof {line}\n" for line in lines)


def main(program: str, output: str) -> None:
    commands = read_commands(program)
    for shell in bash, zsh, fish:
        Path(output, f"completions.{shell.__name__}").write_text(shell(commands), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
