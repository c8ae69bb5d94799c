"""Reads a log in blocks of bounded size, and undoes what terminals, shells and build.py did to its lines."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from jaxwright.errors import InputError

MAX_LOG_BYTES = 2 << 30
BLOCK_CHARACTERS = 1 << 16
# A line longer than a block is read in pieces that overlap by this much, so that no message is cut in two.
_OVERLAP = 1024

# Marks that keep line numbers true: a break that the file has and the message has not, and the reverse.
_JOINED, _SPLIT = b"\x01", b"\x02"
_CONTROLS = bytes([*range(1, 7), *range(14, 26), *range(28, 32)])
_COLOUR = re.compile(rb"\x1b\[[0-9;?]{0,32}[A-Za-z]")
_DUMP = re.compile(rb"""b(?<![^\s=(]b)(['"])([^\n]{16,})""")
_CONSOLE_WIDTHS = (79, 80, 119, 120)
_WIDEST_CONSOLE = 250
_NEW_MESSAGE = re.compile(
    rb"""$|\s\s|\[|[A-Z]{4,7}:|[\w.]{3,60}Error:|[\w.]{2,20} :|Traceback|At line|b['"]|\d{4}-\d\d-"""
    rb"|(?:[A-Za-z]:[/\\]|external[/\\]|bazel-out[/\\])\S{1,250}[(:]\d"
)


class Block:
    """Whole lines of a log as UTF-8, one message a line. `text` starts and ends with a line break."""

    def __init__(self, marked: bytes, first_number: int) -> None:
        self._marked = marked
        self._first_number = first_number
        self.text = b"\n" + marked.replace(_JOINED, b"").replace(_SPLIT, b"") + b"\n"

    def span(self, offset: int) -> tuple[int, int]:
        """Where the line that holds `offset` starts and ends."""
        return self.text.rfind(b"\n", 0, offset + 1) + 1, self.text.find(b"\n", offset + 1)

    def number(self, start: int) -> int:
        """The number, in the file, of the line that starts at `start`."""
        breaks = self.text.count(b"\n", 1, start)
        before = b"".join(self._marked.split(b"\n", breaks)[:breaks])
        return self._first_number + breaks + before.count(_JOINED) - before.count(_SPLIT)


def blocks(log: Path) -> Iterator[Block]:
    encoding = _encoding(log)
    from_powershell = encoding.startswith("utf-16")
    number, carried = 1, b""
    with log.open(encoding=encoding, errors="replace") as file:
        while text := file.read(BLOCK_CHARACTERS):
            text += file.readline(BLOCK_CHARACTERS)
            # NULs come from UTF-16 inside other text: PowerShell's >>, or a message from WSL.
            data = carried + text.encode().translate(None, b"\0" + _JOINED + _SPLIT)
            from_powershell = from_powershell or b"NativeCommandError" in data
            carried = _overlap(data[data.rfind(b"\n") + 1 :])
            plain = _COLOUR.sub(b"", data) if b"\x1b" in data else data
            yield Block(_undump(_unwrap(plain, from_powershell)), number)
            number += data.count(b"\n")


def _encoding(log: Path) -> str:
    if log.is_dir():
        raise InputError(f"{log} is a folder, not a log.", "Give --log one file in it.")
    if not log.is_file():
        raise InputError(f"There is no log file {log}.", "Check the path. Save piped output to a file first.")
    if log.stat().st_size > MAX_LOG_BYTES:
        raise InputError(
            f"{log} is larger than {MAX_LOG_BYTES >> 30} GiB.", "Save its last part to a file and give that."
        )
    with log.open("rb") as file:
        start = file.read(4096)
    has_mark = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    controls = len(start) - len(start.translate(None, _CONTROLS))
    if not has_mark and (b"\0\0\0\0" in start or controls * 50 > len(start)):
        raise InputError(f"{log} is not text.", "Give the log itself. If it is in an archive, unpack it first.")
    return json.detect_encoding(start)


def _overlap(unfinished_line: bytes) -> bytes:
    still_a_dump = len(unfinished_line) > _OVERLAP and _DUMP.search(unfinished_line)
    return (b"b'" if still_a_dump else b"") + unfinished_line[-_OVERLAP:]


def _unwrap(data: bytes, from_powershell: bool) -> bytes:
    """Rejoins lines that were broken at the console's edge: after a space, or else at the last column."""
    # A flood of tiny lines was not wrapped, and is the one input that would be slow to look through.
    if data.count(b"\n") * 8 > len(data):
        return data
    lines = data.split(b"\n")
    lengths = list(map(len, lines))
    longest = max(lengths)
    # Without PowerShell, the only sign of wrapping is that no line is wider than a console.
    if not (from_powershell or longest in _CONSOLE_WIDTHS):
        return data
    widths = set(_CONSOLE_WIDTHS) if from_powershell else {longest}
    # A console of any other width shows itself as a ceiling that several lines reach.
    if min(_CONSOLE_WIDTHS) < longest < _WIDEST_CONSOLE and lengths.count(longest) > 1:
        widths.add(longest)
    ends = [
        line + _JOINED
        if (len(line) in widths or (line[-1:] == b" " and 40 < len(line) < _WIDEST_CONSOLE))
        and line != following
        and not _NEW_MESSAGE.match(following)
        else line + b"\n"
        for line, following in pairwise(lines)
    ]
    return b"".join(ends) + lines[-1]


def _undump(data: bytes) -> bytes:
    """Upstream's build.py prints what it captured as one bytes literal, with its line breaks escaped."""
    if b"\\n" not in data:
        return data
    return _DUMP.sub(_unescape, data).replace(b"\\r\\n", _SPLIT + b"\n")


def _unescape(dump: re.Match[bytes]) -> bytes:
    quote, body = dump.groups()
    # NUL stands for an escaped backslash meanwhile, so that C:\\nvidia keeps its n.
    body = body.removesuffix(quote).replace(b"\\\\", b"\0").replace(b"\\r", b"").replace(b"\\t", b" ")
    body = _COLOUR.sub(b"", body.replace(b"\\x1b", b"\x1b").replace(b"\\'", b"'"))
    return body.replace(b"\\n", _SPLIT + b"\n").replace(b"\0", b"\\")
