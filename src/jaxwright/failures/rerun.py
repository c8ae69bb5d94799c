"""Saves the command of a failed action as a script, so that it can be run again without Bazel."""

import re
import shlex
import subprocess
from pathlib import Path

from jaxwright.system import files

_SANDBOX = re.compile(r"/sandbox/[\w-]+/\d+(?=/execroot/)")
_CMD_SYMBOLS = re.compile(r'[&|<>^()"]')
_BASH_STEP = re.compile(r"(?P<bash>[^\n]*?\\bash(?:\.exe)?) -c (?P<script>.*)", re.DOTALL)
_ABSOLUTE_PATH = re.compile(r"[A-Za-z]:[/\\].*")
_MAX_SPACES_IN_PATH = 12


def save_script(command: str, folder: Path) -> str:
    """Writes `command`, as Bazel printed it, into `folder`. Returns the line that runs it."""
    shell_script = folder.absolute() / "rerun.sh"
    if command.startswith("cd /d "):
        batch_file = shell_script.with_suffix(".cmd")
        files.write(batch_file, _batch_text(command, shell_script))
        return f'cmd /c call "{batch_file}"'
    # Bazel has deleted the sandbox, which only held links into the execution root.
    files.write(shell_script, _SANDBOX.sub("", command) + "\n")
    return f"sh {shlex.quote(str(shell_script))}"


def _batch_text(command: str, shell_script: Path) -> str:
    """On Windows, Bazel prints the folder, the variables and the command with no quoting at all."""
    change_folder, *lines = command.split("\n")
    folder = change_folder.removeprefix("cd /d ")
    batch = ["@echo off", "setlocal", f'cd /d "{folder}"', "if errorlevel 1 exit /b 1"]
    while lines[0].lstrip().startswith("SET "):
        assignment = lines.pop(0).lstrip()
        batch.append(_escaped(assignment))
    program, *arguments = _words("\n".join(lines).lstrip(), shell_script)
    batch.append(f'"{program}" {_escaped(subprocess.list2cmdline(arguments))}')
    return "".join(line.replace("%", "%%") + "\r\n" for line in batch)


def _escaped(text: str) -> str:
    return _CMD_SYMBOLS.sub(r"^\g<0>", text)


def _words(command_line: str, shell_script: Path) -> list[str]:
    """The program and its arguments. A step for bash may span lines, so it goes into `shell_script`."""
    if step := _BASH_STEP.fullmatch(command_line):
        files.write(shell_script, step["script"] + "\n")
        return [step["bash"], shell_script.as_posix()]
    pieces = command_line.split()
    words = []
    start = 0
    while start < len(pieces):
        count = _pieces_in_word(pieces[start : start + _MAX_SPACES_IN_PATH + 1])
        words.append(" ".join(pieces[start : start + count]))
        start += count
    return words


def _pieces_in_word(pieces: list[str]) -> int:
    """Only the disk can tell whether a space lies between two arguments or inside a path."""
    if path := _ABSOLUTE_PATH.search(pieces[0]):
        for count in range(len(pieces), 1, -1):
            if _exists(" ".join([path[0], *pieces[1:count]])):
                return count
    return 1


def _exists(path: str) -> bool:
    try:
        return Path(path).exists()
    except OSError:
        return False
