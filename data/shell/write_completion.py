"""Writes a shell's completion for a program: write_completion.py PROGRAM SHELL OUTPUT."""

import re
import sys
from pathlib import Path
from shlex import quote

from options import Command, Option, Program, read_program

# It does without the bash-completion package, so that it can simply be sourced.
BASH = r"""
_@FUNCTION@_files() {
  compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

_@FUNCTION@_words() {
  mapfile -t COMPREPLY < <(compgen -W "$1" -- "$word")
}

_@FUNCTION@() {
  local word=$2 previous=$3 command=@COMMAND@

  COMPREPLY=()
  # Bash makes three words of --name=value.
  if [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then
    word='' previous=${COMP_WORDS[COMP_CWORD - 1]}
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $previous == --* ]] || return 0
  fi
  case $command:$previous:$word in
@CASES@
  esac
}

complete -F _@FUNCTION@ @PROGRAM@
"""


def bash_value(option: Option) -> str:
    if option.choices:
        return f"_@FUNCTION@_words {quote(option.choices)}"
    return {"FILE": "_@FUNCTION@_files -f", "DIR": "_@FUNCTION@_files -d"}.get(option.value, ":")


def bash_cases(command: Command, others: list[str]) -> list[str]:
    cases = [
        f"{command.name}:{spelling}:*) {bash_value(option)}"
        for option in command.options
        for spelling in option.spellings
        if option.value
    ]
    names = quote(" ".join(f"--{option.name}" for option in command.options))
    rest = f"words {quote(' '.join(others))}" if others else f"words {names}"
    if command.operand:
        rest = "files -o plusdirs -f -X '!*.[ojp][nst][no2]*'"  # .onnx, .json and .pt2
    return [
        *cases,
        f"{command.name}:*:-*) _@FUNCTION@_words {names}",
        f"{command.name}:*) _@FUNCTION@_{rest}",
    ]


def bash(program: Program) -> str:
    cases = bash_cases(program.top, [command.name for command in program.commands])
    cases += [case for command in program.commands for case in bash_cases(command, [])]
    return (
        BASH.lstrip()
        .replace("@CASES@", "\n".join(f"  {case} ;;" for case in cases))
        .replace("@COMMAND@", "${COMP_WORDS[*]:1:COMP_CWORD > 1}" if program.commands else "")
        .replace("@FUNCTION@", program.name.replace("-", "_"))
        .replace("@PROGRAM@", program.name)
    )


def zsh_escape(text: str) -> str:
    return re.sub(r"([][:\\])", r"\\\1", text)


def zsh_arguments(command: Command, *more: str) -> str:
    specs = list(more)
    for option in command.options:
        action = {"FILE": "_files", "DIR": "_files -/"}.get(option.value, " ")
        action = f"({option.choices})" if option.choices else action
        value = f":{zsh_escape(option.value)}:{action}" if option.value else ""
        for spelling in option.spellings:
            equals = "=" if value and spelling.startswith("--") else ""
            specs.append(f"*{spelling}{equals}[{zsh_escape(option.summary)}]{value}")
    specs += [':file:_files -g "*.(onnx|pt2|json)(-.)"'] if command.operand else []
    return " \\\n    ".join(["_arguments :", *map(quote, specs)])


def zsh(program: Program) -> str:
    lines = [f"#compdef {program.name}"]
    if not program.commands:
        return "\n".join([*lines, zsh_arguments(program.top), ""])
    listing = " ".join(quote(f"{c.name}:{c.summary}") for c in program.commands)
    lines += ["if (( CURRENT == 2 )); then", f"  local -a names=({listing})"]
    lines += [f"  _describe command names || {zsh_arguments(program.top)}", "  return", "fi"]
    lines += ["shift words", "(( CURRENT-- ))", "case $words[1] in"]
    lines += [f"  {command.name}) {zsh_arguments(command)} ;;" for command in program.commands]
    return "\n".join([*lines, "esac", ""])


def fish_lines(start: str, command: Command) -> list[str]:
    lines = [] if command.operand else [f"{start} -f"]
    for option in command.options:
        value = {"": "", "FILE": " -rF", "DIR": " -xa '(__fish_complete_directories)'"}
        kind = f" -xa {quote(option.choices)}" if option.choices else value.get(option.value, " -x")
        letter = f" -s {option.letter}" if option.letter else ""
        lines.append(f"{start}{letter} -l {option.name}{kind} -d {quote(option.summary)}")
    return lines


def fish(program: Program) -> str:
    start = f"complete -c {program.name}"
    first = f"{start} -n __fish_use_subcommand" if program.commands else start
    lines = fish_lines(first, program.top)
    for command in program.commands:
        lines.append(f"{first} -a {command.name} -d {quote(command.summary)}")
        lines += fish_lines(f"{start} -n '__fish_seen_subcommand_from {command.name}'", command)
    return "\n".join([*lines, ""])


def main(program: str, shell: str, output: str) -> None:
    write = {"bash": bash, "zsh": zsh, "fish": fish}[shell]
    Path(output).write_text(write(read_program(Path(program).absolute())), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
