"""Reads what Bazel prints about an action that failed: the tool, its command and its output."""

import re
from collections.abc import Iterator
from itertools import dropwhile, islice, takewhile
from pathlib import Path

from msgspec import Struct

_FAILURE = re.compile(r"failed: \((?P<ending>[^()]{1,40})\): (?P<tool>[^:]{1,200}?) failed: error executing")
# With --verbose_failures, these notes stand between the command and what it printed.
_NOTES = ("# Configuration: ", "# Execution platform: ", "# Runner: ")
_BAZEL_RESUMES = re.compile(r"(ERROR|INFO|WARNING|FAILED): |Target .* failed to build|\[[\d,]+ / [\d,]+\] ")
_SANDBOX_ADVICE = "Use --sandbox_debug"
_MAX_COMMAND_LINES = 100_000
_OUTPUT_LINES_SHOWN = 5


class FailedTool(Struct, frozen=True):
    name: str
    # As Bazel words it: "Exit 49", or a signal such as "Segmentation fault".
    ending: str

    @classmethod
    def named_in(cls, line: str) -> "FailedTool | None":
        if failure := _FAILURE.search(line):
            return cls(failure["tool"], failure["ending"])
        return None

    def __str__(self) -> str:
        if self.ending.startswith("Exit "):
            return f"{self.name} stopped with exit code {self.ending.removeprefix('Exit ')}"
        return f"{self.name} was ended by a signal ({self.ending})"


class FailedAction(Struct, frozen=True):
    tool: FailedTool
    # The number of the line that reports the failure.
    number: int
    # The folder, the variables and the command, in the system's shell. Empty without --verbose_failures.
    command: str
    # The first few lines that the tool printed.
    output: tuple[str, ...]


def first_failed_action(log: Path) -> FailedAction | None:
    with log.open(encoding="utf-8", errors="replace") as lines:
        for number, line in enumerate(lines, start=1):
            if tool := FailedTool.named_in(line):
                # Without --verbose_failures, a shortened command ends this same line.
                is_verbose = re.search(r" command( \(from target .*\))? ?$", line)
                command = _read_command(lines) if is_verbose else ""
                return FailedAction(tool, number, command, _read_output(lines))
    return None


def _read_command(lines: Iterator[str]) -> str:
    command: list[str] = []
    for line in islice(lines, _MAX_COMMAND_LINES):
        if line.startswith(_NOTES):
            return "".join(command).strip()
        command.append(line)
    # The log was cut short, and half a command must not be run.
    return ""


def _read_output(lines: Iterator[str]) -> tuple[str, ...]:
    after_notes = dropwhile(lambda line: line.startswith(_NOTES), lines)
    printed = takewhile(lambda line: not _BAZEL_RESUMES.match(line), after_notes)
    said = (line.rstrip() for line in printed if line.strip() and not line.startswith(_SANDBOX_ADVICE))
    return tuple(islice(said, _OUTPUT_LINES_SHOWN))
