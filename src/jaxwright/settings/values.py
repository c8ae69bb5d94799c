"""Turns what a person typed, in a flag, a variable or the settings file, into a value."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec

from jaxwright.errors import InputError
from jaxwright.system.address import Address

_Count = Annotated[int, msgspec.Meta(ge=1, le=999_999)]
_OTHER_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def dashed(name: str) -> str:
    """A parameter's name as a flag. One that Python reserves ends in an underscore, as from_ does."""
    return name.rstrip("_").replace("_", "-")


def convert(value: Any, kind: Any, source: str, base: Path) -> Any:
    """`source` says where it was typed. Relative paths start at `base`."""
    items = value if isinstance(value, list) else [value]
    inner_kind = next(iter(get_args(kind)), kind)
    converted = [_convert_one(_tidied(item, source), inner_kind, source, base) for item in items]
    if takes_several(kind):
        return tuple(converted)
    if len(set(converted)) != 1:
        raise InputError(f"{source} takes one value, not {len(converted)}.", "Give it once.")
    return converted[0]


def takes_several(kind: Any) -> bool:
    return Ellipsis in get_args(kind)


def _tidied(value: Any, source: str) -> str:
    """The text without the spaces and quotes that a shell or a paste left around it."""
    if not isinstance(value, str | int):
        raise InputError(f"{source} is neither text nor a number.", "Write the value in quotes.")
    text = str(value).strip(" \r\n")
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    if not text:
        raise InputError(f"{source} is empty.", "Give it a value, or leave it out.")
    if control := re.search(r"[\x00-\x1f]", text):
        raise InputError(
            f"{source} holds the control character {control[0]!r}.",
            "In TOML a backslash inside double quotes starts an escape: put paths in single quotes.",
        )
    return text


def _convert_one(text: str, kind: type, source: str, base: Path) -> Any:
    if kind is Path:
        return to_path(text, source, base)
    if kind is Address:
        return Address.parse(text, source)
    if kind is bool:
        spelling = _OTHER_BOOLEANS.get(text.lower(), text)
        return _scalar(spelling, bool, InputError(f"{source} is neither true nor false.", "Write true or false."))
    if kind is int:
        return _scalar(text, _Count, InputError(f"{source} is not a count.", "Give a whole number from 1 up."))
    return text


def _scalar(text: str, kind: Any, refusal: InputError) -> Any:
    try:
        return msgspec.convert(text, kind, strict=False)
    except msgspec.ValidationError as error:
        raise refusal from error


def refuse_address(text: str, source: str) -> None:
    """One that was pasted into the wrong setting would be shown with its secret, in a message or a folder's name."""
    if re.search(r"\w\w://|^:\w+,", text):
        raise InputError(f"{source} does not take an address.", "Check which setting it was meant for.")


def to_path(text: str, source: str, base: Path) -> Path:
    refuse_address(text, source)
    # Windows reads the end of "C:\dir\" as an escaped quote, and leaves the quote in the argument.
    text = text.removesuffix('"')
    if '" -' in text:
        raise InputError(
            f"{source} swallowed the words after it.",
            "A backslash before a closing quote hides that quote. Leave the last backslash out.",
        )
    if os.sep == "/":
        text = text.rstrip("\\")
    return Path(os.path.normpath(base / os.path.expanduser(text)))  # noqa: PTH111 - Path's raises on ~typo
