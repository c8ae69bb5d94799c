"""Rewrites the headers of METADATA and WHEEL, and leaves every other byte as it is."""

import re
from collections.abc import Iterable


def set_header(content: bytes, name: str, values: Iterable[str]) -> bytes:
    """Puts `values` where the header first stood, or else after the others."""
    first_line = content.partition(b"\n")[0]
    line_end = b"\r\n" if first_line.endswith(b"\r") else b"\n"
    blank_line = re.search(rb"(?m)^\r?\n", content)
    body_start = blank_line.start() if blank_line else len(content)
    head = content[:body_start].rstrip(b"\r\n") + line_end

    with_continuation_lines = rb"(?im)^" + name.encode() + rb":.*\n(?:[ \t].*\n)*"
    before, *after = re.split(with_continuation_lines, head)
    lines = [f"{name}: {value}".encode() + line_end for value in values]
    return b"".join([before, *lines, *after, content[body_start:]])
