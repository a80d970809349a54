"""Writes a man page: write_man_page.py PROGRAM TEMPLATE VERSION OUTPUT.

The template's @OPTIONS@ becomes the program's commands and options.
"""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from options import Option, Program, read_program


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-")
    return r"\&" + "".join(c if c.isascii() else rf"\[u{ord(c):04X}]" for c in text)


def describe(options: Iterable[Option]) -> list[str]:
    lines = []
    for option in options:
        names = ", ".join(rf"\fB{escape(spelling)}\fR" for spelling in option.spellings)
        value = rf" \fI{escape(option.value)}\fR" if option.value else ""
        lines += [".TP", names + value, escape(option.summary + ".")]
    return lines


def describe_program(program: Program) -> list[str]:
    """An option that several commands share is described once, and named under each."""
    uses = Counter(option for command in program.commands for option in command.options)
    shared = [option for option in uses if uses[option] > 2 and option.name != "help"]
    lines = [".SH COMMANDS"] if program.commands else []
    for command in program.commands:
        names = [rf"\fB{escape('--' + o.name)}\fR" for o in command.options if o in shared]
        lines += [f".SS {escape(f'{command.name} {command.operand}'.strip())}"]
        lines += [escape(command.summary + ".")]
        lines += describe(o for o in command.options if o not in shared and o.name != "help")
        lines += [".PP", f"Shared options: {', '.join(names)}."] if names else []
    return [*lines, ".SH OPTIONS", *describe([*shared, *program.top.options])]


def main(program: str, template: str, version: str, output: str) -> None:
    options = "\n".join(describe_program(read_program(Path(program).absolute())))
    text = Path(template).read_text("utf-8")
    Path(output).write_text(
        text.replace("@VERSION@", version).replace("@OPTIONS@", options), "utf-8"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
