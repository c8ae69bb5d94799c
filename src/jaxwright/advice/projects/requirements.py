"""pip's requirements files."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement

from jaxwright.advice.projects.lines import Lines, text_of
from jaxwright.catalog.facts import facts
from jaxwright.errors import InputError

_OPTION = re.compile(r"(?P<flag>--[a-z-]+|-[a-z])[=\s]*(?P<value>.*)")
_JAX_WHEEL = re.compile(r"(?:^|[/\\])(jax|jaxlib)-(\d+(?:\.\d+)+)[^/\\]*\.(?:whl|tar\.gz)")
_PATH_OR_ADDRESS = re.compile(r"[\w+]+://|[./\\~]|[A-Za-z]:[/\\]|\S*[/\\]|\S+\.whl$")


def read(file: Path, lines: Lines, is_constraints: bool = False) -> None:
    if file.resolve() in lines.files_read:
        return
    lines.files_read.add(file.resolve())
    for number, line in _logical_lines(text_of(file)):
        add_line(line, f"line {number} of {file}", file.parent, lines, is_constraints)


def add_line(line: str, where: str, folder: Path, lines: Lines, is_constraints: bool = False) -> None:
    if option := _OPTION.fullmatch(line):
        _add_option(option["flag"], option["value"].strip("\"'"), where, folder, lines)
        return
    # A command line has no place for hashes, nor for other options of one requirement.
    text, *_ = re.split(r"\s+--?[A-Za-z]", line)
    pin = parse(text, where)
    if not pin:
        lines.keep(lines.pip_words, [text], where)
    elif is_constraints:
        lines.add_pin(pin)
    else:
        lines.add_for_pip(pin, where)


def parse(text: str, where: str) -> Requirement | None:
    """None for a bare path or address. A file of jax or jaxlib stands for its release."""
    location, semicolon, marker = text.partition(";")
    if wheel := _JAX_WHEEL.search(unquote(location)):
        text = f"{wheel[1]}=={wheel[2]}{semicolon}{marker}"
    elif _PATH_OR_ADDRESS.match(text) and not re.match(r"[\w.\[\],-]+\s*@", text):
        return None
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        # The line is not quoted, since it may hold a secret.
        raise InputError(f"The requirement in {where} cannot be read.", "Write it like jax==0.4.13.") from error


def _add_option(flag: str, value: str, where: str, folder: Path, lines: Lines) -> None:
    is_file = "://" not in value
    if flag in ("-r", "--requirement") and is_file:
        read(folder / value, lines)
    elif flag in ("-c", "--constraint") and is_file:
        read(folder / value, lines, is_constraints=True)
        lines.keep(lines.pip_words, ["-c", str(folder / value)], where)
    elif flag != "--require-hashes" and value not in _pages_of_jaxlib():
        lines.keep(lines.pip_words, list(filter(None, [flag, value])), where)


def _pages_of_jaxlib() -> list[str]:
    """The answer names the one that it needs."""
    elsewhere = facts("elsewhere")
    return [*elsewhere["pages"].values(), elsewhere["community"]["page"]]


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and with continued lines joined under the number of their first."""
    pieces: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        content = re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip()
        pieces.append(content.removesuffix("\\"))
        if content.endswith("\\"):
            continue
        if joined := " ".join(pieces).strip():
            yield number - len(pieces) + 1, joined
        pieces = []
