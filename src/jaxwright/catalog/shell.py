"""Writes a command so that a shell hands each word to the program as it is."""

import re
import shlex
from collections.abc import Sequence

_PLAIN_ON_WINDOWS = re.compile(r"[\w+=./:\\-]+")
# Between double quotes, PowerShell still reads these. It takes curly quotes for straight ones.
_READ_BY_POWERSHELL = re.compile(r"""[`"\u201c-\u201e] | \$[\w({?^$:]""", re.VERBOSE)
# And cmd reads a variable's name. The %20 of an address is none, but %CD% and %DATE% are.
_READ_BY_CMD = re.compile(r"%(?![0-9a-f]{2})[^%]+% | %(?:cd|date)%", re.VERBOSE | re.IGNORECASE)


def command_line(words: Sequence[str], platform: str) -> str:
    """For sh, or on Windows one line for both cmd and PowerShell. Where no line serves both, one for each."""
    if platform != "windows":
        return shlex.join(words)
    if any(_READ_BY_POWERSHELL.search(word) or _READ_BY_CMD.search(word) for word in words):
        return f"In cmd: {_for_cmd(words)}\nIn PowerShell: {_for_powershell(words)}"
    program, *arguments = words
    return " ".join([_program(program), *map(_double_quoted, arguments)])


def _program(path: str) -> str:
    """PowerShell takes a line that starts with a quote for a string, so the quote opens later."""
    if _PLAIN_ON_WINDOWS.fullmatch(path):
        return path
    start = re.match(r"[A-Za-z]:[\\/]|[\w.\\/]?", path)
    assert start
    return f'{start[0]}"{path[start.end() :]}"'


def _double_quoted(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    return _between_quotes(word)


def _between_quotes(word: str) -> str:
    # To the program, backslashes before a quote would escape it.
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", word)
    return '"' + escaped.replace('"', '""') + '"'


def _for_cmd(words: Sequence[str]) -> str:
    program, *arguments = words
    if _READ_BY_CMD.search(program):
        return " ".join(map(_cmd_word, words))
    return " ".join([_program(program), *map(_cmd_word, arguments)])


def _cmd_word(word: str) -> str:
    """In %"PATH"% the quotes are part of the name, and cmd leaves a variable that does not exist as it is."""
    if not _READ_BY_CMD.search(word):
        return _double_quoted(word)
    return "%".join(piece and _between_quotes(piece) for piece in word.split("%"))


def _for_powershell(words: Sequence[str]) -> str:
    line = " ".join(map(_single_quoted, words))
    if line.startswith("'"):
        return f"& {line}"
    return line


def _single_quoted(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    return "'" + re.sub(r"(['\u2018-\u201b])", r"\1\1", word) + "'"
