"""Reads a program's commands and options from its --help, which comes from its option tables."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

# The values that are worth offering. A test finds each in the option's own help.
CHOICES = {
    "device": "cpu gpu opencl cuda",
    "loss": "mean-square cross-entropy",
    "optimiser": "none momentum adam sharded-adam",
    "parallel": "data tensor sequence stages none",
    "picture": "overview graph curve report",
    "precision": "float16 bfloat16",
    "runtime": "engine onnxruntime pytorch",
}
OPTION = re.compile(r"^  (?:-(\w), )?--([\w-]+)(?:=(\S+))? {2,}(.+)$", re.MULTILINE)
COMMAND = re.compile(r"^ *([a-z][a-z-]*) {2,}(.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Option:
    letter: str  # empty for none, as is the value
    name: str
    value: str
    summary: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def choices(self) -> str:
        return CHOICES.get(self.name, "")


@dataclass(frozen=True)
class Command:
    name: str  # empty for the program itself
    summary: str
    operand: str  # the file that it takes, or empty
    options: list[Option]


@dataclass(frozen=True)
class Program:
    name: str
    top: Command
    commands: list[Command]


def ask(program: Path, *words: str) -> str:
    env = {**os.environ, "LC_ALL": "C.UTF-8", "LANGUAGE": "", "ASAN_OPTIONS": "detect_leaks=0"}
    return subprocess.check_output([program, *words, "--help"], encoding="utf-8", env=env)


def read_command(text: str, name: str = "", summary: str = "") -> Command:
    options = [Option(*fields) for fields in OPTION.findall(text)]
    if len(options) != len(re.findall(r"^  -", text, re.MULTILINE)):
        raise ValueError(f"An option could not be read from this help:\n{text}")
    operand = text.partition("[OPTION…]")[2].partition("\n")[0].strip()
    return Command(name, summary, operand, options)


def read_program(path: Path) -> Program:
    text = ask(path)
    commands = [
        read_command(ask(path, name), name, summary) for name, summary in COMMAND.findall(text)
    ]
    plain = [
        Option("h", "help", "", "List the commands"),
        Option("", "version", "", "Show the version"),
    ]
    top = Command("", "", "", plain) if commands else read_command(text)
    return Program(path.name, top, commands)
