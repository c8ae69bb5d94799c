"""Turns the log of a failed build into the error that the user sees."""

import re
from collections import deque
from itertools import islice, takewhile
from pathlib import Path

from jaxwright.errors import BuildError
from jaxwright.failures.action import FailedAction, first_failed_action
from jaxwright.failures.explain import Finding, explain
from jaxwright.failures.rerun import save_script

_CONTEXT_LINES = 4
_MAX_LINE_CHARACTERS = 300
_TRACEBACK_FRAME = re.compile(r'\s+File "')
_NEXT_MESSAGE = re.compile(
    r"(ERROR|INFO|WARNING|FAILED|Loading|Analyzing): |Target |\[[\d,]+ / |\s*\(?cd |# Configuration: |$"
)


def build_error(log: Path, exit_code: int) -> BuildError:
    """Why the build that wrote `log` failed. A failed tool's command is saved beside the log as a script."""
    whole_log = f"The whole log is {log}. What was compiled is kept."
    findings = explain(log)
    if not findings:
        return BuildError(f"The build stopped with exit code {exit_code}, and its log shows no error.", whole_log)
    finding = findings[0]
    action = first_failed_action(log)
    is_actions_line = action is not None and action.number == finding.number

    quoted = [finding.line]
    cause = finding.cause
    remedies = [finding.remedy]
    if action and is_actions_line:
        quoted += _shortened(list(action.output))
        if not finding.known:
            cause, remedies = _tool_failure(action), []
    elif not finding.known:
        quoted = _in_context(finding, log)
    if action and (is_actions_line or not finding.known):
        remedies.append(_how_to_rerun(action, log))

    heading = f"The build failed at line {finding.number} of its log:"
    return BuildError("\n".join([heading, *quoted, cause]), "\n".join([*remedies, whole_log]))


def _tool_failure(action: FailedAction) -> str:
    if action.output:
        return f"{action.tool}. jaxwright does not know the cause."
    return f"{action.tool}, and printed nothing."


def _how_to_rerun(action: FailedAction, log: Path) -> str:
    if not action.command:
        return f"The log lacks the whole command of {action.tool.name}, which Bazel prints with --verbose_failures."
    try:
        return f"Run that one command again: {save_script(action.command, log.parent)}"
    except OSError:
        return f"To run that one command again, copy it from line {action.number + 1} of the log."


def _in_context(finding: Finding, log: Path) -> list[str]:
    """With no cause to give, the rest of the message is the next best thing."""
    with log.open(encoding="utf-8", errors="replace") as file:
        lines = (line.rstrip() for line in file)
        before = list(deque(islice(lines, finding.number - 1), maxlen=2))
        following = islice(lines, 1, 1 + _CONTEXT_LINES)
        after = list(takewhile(lambda line: not _NEXT_MESSAGE.match(line), following))
    # The last frame of a traceback says where the error is: a place, and its line of source.
    if not (before and _TRACEBACK_FRAME.match(before[0])):
        before = []
    return [*_shortened(before), finding.line, *_shortened(after)]


def _shortened(lines: list[str]) -> list[str]:
    return [line[:_MAX_LINE_CHARACTERS] for line in lines]
