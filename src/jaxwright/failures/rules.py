"""The rules of failures.toml, and the phrases by which they are found.

A phrase is whole words, not a regular expression. So one look at a block's words rules out nearly every
phrase, and no rule can make the search slower than linear.
"""

import re
import string
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

_WORD_BYTES = (string.ascii_lowercase + string.digits + "_\n").encode()
_FOLD = bytes(byte if byte in _WORD_BYTES else 32 for byte in bytes(range(256)).lower())


class Rank(IntEnum):
    """How much a line decides. The lowest wins."""

    CAUSE = 0
    SYMPTOM = 1
    UNKNOWN = 2
    HINT = 3
    WARNING = 4
    CONSEQUENCE = 5


def fold(text: bytes) -> bytes:
    """Lower case, with a space for each byte that is not part of an ASCII word. Offsets stay as they were."""
    return text.translate(_FOLD)


class Phrase:
    """Words in a row, whatever their case and the punctuation between them. `*` skips ahead in the line."""

    def __init__(self, text: str) -> None:
        self._parts = [fold(part.encode()).split() for part in text.split("*")]
        self.words = frozenset(word for part in self._parts for word in part)

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        # The first word comes before its boundary test, as `re` finds a literal start many times faster.
        first, *rest = (
            rb"%s(?<!\w%s)%s\b" % (word, word, b"".join(rb"\s{1,40}" + more for more in others))
            for word, *others in self._parts
        )
        # Taking the rest of the line, matched or not, means that no line is read twice.
        later = b"".join(rb"(?>[^\n]*?%s)" % part for part in rest)
        return re.compile(rb"%s(%s)?[^\n]*" % (first, later))

    def offsets(self, folded: bytes, start: int = 0) -> Iterator[int]:
        """Where the phrase starts, once for each line that holds it."""
        return (found.start() for found in self._pattern.finditer(folded, start) if found.lastindex)

    def is_in(self, folded: bytes) -> bool:
        return next(self.offsets(folded), None) is not None


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    phase: str
    match: tuple[Phrase, ...]
    unless: tuple[Phrase, ...]
    rank: Rank
    rank_in_warning: Rank | None
    cause: str
    remedy: str


class RuleBook(NamedTuple):
    rules: tuple[Rule, ...]
    errors: tuple[Phrase, ...]
    consequences: tuple[Phrase, ...]
    harmless: tuple[Phrase, ...]
    success: Phrase


@cache
def rule_book() -> RuleBook:
    data = tomllib.loads(Path(__file__).with_name("failures.toml").read_text(encoding="utf-8"))
    return RuleBook(
        rules=tuple(_rule(name, table) for name, table in data["rules"].items()),
        errors=tuple(map(Phrase, data["errors"])),
        consequences=tuple(map(Phrase, data["consequences"])),
        harmless=tuple(map(Phrase, data["harmless"])),
        success=Phrase(data["success"]),
    )


def _rule(name: str, table: dict[str, Any]) -> Rule:
    rank = Rank[table.get("rank", "cause").upper()]
    in_warning = Rank.WARNING if table.get("in-warnings") else None
    return Rule(
        name=name,
        phase=table["phase"],
        match=tuple(map(Phrase, table["match"])),
        unless=tuple(map(Phrase, table.get("unless", ()))),
        rank=rank,
        # pip and JAX only warn, and carry on without the GPU.
        rank_in_warning=in_warning or (rank if table["phase"] in ("install", "run") else None),
        cause=table["cause"],
        remedy=table["remedy"],
    )
