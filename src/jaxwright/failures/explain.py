"""Finds the line of a log that decided a failure, and says why it failed and what to do."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from jaxwright.failures.logtext import Block, blocks
from jaxwright.failures.rules import Phrase, Rank, Rule, RuleBook, fold, rule_book

MAX_FINDINGS = 3
MAX_LINE_CHARACTERS = 500
# A search that has turned down this many lines goes on with only the last few that it finds in each block.
PATIENCE = 10_000
_LINES_WHEN_IMPATIENT, _TAIL_BYTES = 4, 2048

# These read lower-case text. Each starts with a literal, which is what keeps them fast.
_ERROR_SHAPES = (
    re.compile(rb"error(?=[ :#cl])(?<![-/\\_]error)(?: ?(?:[a-z]{1,3}\d{3,5}|#\d+(?:-d)?)? {0,3}:(?![:\d])| in \w+:)"),
    # A compiler's code in any language, an exception, and a line that XLA logs as an error.
    re.compile(
        rb":(?:(?<=\d:)(?:(?<= c[1-37]\d{3}:)|(?<= lnk[12]\d{3}:)| [ef] \S{1,200}:\d+\])"
        rb"|(?<=[ln ]:)(?![:\d])(?:(?<=exception:)|(?<=fatal:)|(?<=fatal   :)|(?<= d8\d{3} :)))"
    ),
    re.compile(rb":(?<=\b[ef]\d{4} \d\d:)"),
)
_CI_PREFIX = re.compile(r"\s*(?:#\d+ [\d.]+ |\[?(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d(?:\.\d+)?Z?\]? )?\s*")
# Progress, echoed commands and quoted source can hold any words without meaning them.
_ECHO = re.compile(
    r"\[[\d,]+ / [\d,]+\] |\d* *\| |(?:-+> *\d+ +)?raise |\w*fail\(|%s|SET \w+=|SUBCOMMAND:|INFO: From "
    r"|Inherited '|'\w+' options:|\+ (?:CategoryInfo|FullyQualified)|File \"[^\"]*\", line \d+(?:, in \S+)?$"
)
# PowerShell starts a program's first line with "python : ", which is not a compiler's "file(1): ".
_SEVERITY = re.compile(
    r"(?P<compiler>(?<!\w ): (?:command line )?(?:warning|note|remark)\b(?!: download)| (?:c[45]|lnk4|d9)\d{3} ?:)"
    r"|(?P<warning>warning(?: ?:|\])|^(?:info|debug):)"
    r"|(?<![-/\\_])error(?: \w+\d)? ?:(?![:\d])"
)

UNKNOWN_CAUSE = "jaxwright does not know the cause. This is the first real error in the log."
NO_DETAIL_CAUSE = "jaxwright does not know the cause. The log says that something failed, but not why."
UNKNOWN_REMEDY = (
    "Read the log from this line on. `jaxwright doctor` checks a machine that builds, and "
    "`jaxwright diagnose --python EXE` one that runs JAX."
)
NO_DETAIL_REMEDY = (
    "Save standard error as well as standard output (`> build.log 2>&1`), give Bazel --verbose_failures, "
    "and explain that log."
)


@dataclass(frozen=True)
class Finding:
    line: str
    number: int
    cause: str
    remedy: str
    known: bool
    rule: str | None = None
    phase: str | None = None


def explain(log: Path) -> list[Finding]:
    """What went wrong, most deciding first. A healthy log gives nothing."""
    search = _Search(rule_book())
    for block in blocks(log):
        search.read(block)
    return _deciding(search.hits.values())


_Searcher = Phrase | re.Pattern[bytes]


class _Line(NamedTuple):
    start: int
    text: str
    is_warning: bool


class _Hit(NamedTuple):
    rank: Rank
    # The block and the offset in it: one line of the file may hold many messages.
    place: tuple[int, int]
    finding: Finding


class _Search:
    """Keeps the first line that fits each rule, the first other error, and the first mere consequence."""

    def __init__(self, book: RuleBook) -> None:
        self.hits: dict[Rule | Rank, _Hit] = {}
        self._book = book
        self._turned_down: Counter[_Searcher] = Counter()
        self._blocks_read = 0
        phrases = [book.success, *book.errors, *book.consequences, *book.harmless]
        phrases += [phrase for rule in book.rules for phrase in rule.match]
        self._vocabulary = frozenset().union(*(phrase.words for phrase in phrases))

    def read(self, block: Block) -> None:
        self._block, self._folded, self._lower = block, fold(block.text), block.text.lower()
        self._words = self._vocabulary.intersection(self._folded.split())
        self._blocks_read += 1
        self._search(0)
        # What a build that succeeded printed on the way was no failure.
        if self._book.success.words <= self._words:
            for offset in deque(self._book.success.offsets(self._folded), 1):
                failure = self.hits.get(Rank.CONSEQUENCE)
                if not failure or failure.place > (self._blocks_read, offset):
                    self.hits.clear()
                    self._search(offset)

    def _search(self, start: int) -> None:
        for rule in self._book.rules:
            if rule not in self.hits or self.hits[rule].rank > rule.rank:
                for phrase in self._possible(rule.match):
                    self._try_rule(rule, phrase, start)
        if Rank.CONSEQUENCE not in self.hits:
            for phrase in self._possible(self._book.consequences):
                for line in self._lines(phrase, start):
                    if not line.is_warning:
                        self._keep(Rank.CONSEQUENCE, Rank.CONSEQUENCE, line)
                        break
        if Rank.UNKNOWN not in self.hits:
            searchers: list[_Searcher] = [*_ERROR_SHAPES, *self._possible(self._book.errors)]
            for searcher in searchers:
                self._try_error(searcher, start)

    def _possible(self, phrases: Iterable[Phrase]) -> list[Phrase]:
        return [phrase for phrase in phrases if phrase.words <= self._words]

    def _try_rule(self, rule: Rule, phrase: Phrase, start: int) -> None:
        for line in self._lines(phrase, start):
            rank = rule.rank_in_warning if line.is_warning else rule.rank
            if rank is not None and not _holds(line, rule.unless):
                self._keep(rule, rank, line)
                if rank == rule.rank:
                    return

    def _try_error(self, searcher: _Searcher, start: int) -> None:
        excuses = self._possible((*self._book.consequences, *self._book.harmless))
        for line in self._lines(searcher, start):
            if not line.is_warning and not _holds(line, excuses):
                self._keep(Rank.UNKNOWN, Rank.UNKNOWN, line)
                return

    def _offsets(self, searcher: _Searcher, start: int) -> Iterable[int]:
        def after(start: int) -> Iterator[int]:
            if isinstance(searcher, Phrase):
                return searcher.offsets(self._folded, start)
            return map(re.Match.start, searcher.finditer(self._lower, start))

        if self._turned_down[searcher] < PATIENCE:
            return after(start)
        # In a flood, the last few are all near the end.
        last = deque(after(max(start, len(self._folded) - _TAIL_BYTES)), _LINES_WHEN_IMPATIENT)
        return last if len(last) == _LINES_WHEN_IMPATIENT else deque(after(start), _LINES_WHEN_IMPATIENT)

    def _lines(self, searcher: _Searcher, first: int) -> Iterator[_Line]:
        """The lines that it finds from offset `first` on, if a tool meant them as messages."""
        end = 0
        for offset in self._offsets(searcher, first):
            if offset < end:
                continue
            start, end = self._block.span(offset)
            text = _excerpt(self._block.text, start, offset, end)
            severity = _SEVERITY.search(text.lower())
            kind = severity.lastgroup if severity else None
            if kind != "compiler" and not _ECHO.match(text):
                yield _Line(start, text, kind == "warning")
            self._turned_down[searcher] += 1

    def _keep(self, key: Rule | Rank, rank: Rank, line: _Line) -> None:
        place = (self._blocks_read, line.start)
        if key in self.hits and self.hits[key][:2] <= (rank, place):
            return
        number = self._block.number(line.start)
        if isinstance(key, Rule):
            finding = Finding(line.text, number, key.cause, key.remedy, True, key.name, key.phase)
        elif key is Rank.UNKNOWN:
            finding = Finding(line.text, number, UNKNOWN_CAUSE, UNKNOWN_REMEDY, known=False)
        else:
            finding = Finding(line.text, number, NO_DETAIL_CAUSE, NO_DETAIL_REMEDY, known=False)
        self.hits[key] = _Hit(rank, place, finding)


def _holds(line: _Line, phrases: Iterable[Phrase]) -> bool:
    folded = fold(line.text.encode())
    return any(phrase.is_in(folded) for phrase in phrases)


def _excerpt(data: bytes, start: int, offset: int, end: int) -> str:
    """The line without its CI timestamp. Of a long one: how it starts, and the part around `offset`."""
    head, room = 80, MAX_LINE_CHARACTERS - len(" ... ") - len(" ...")
    if end - start <= MAX_LINE_CHARACTERS:
        shown = data[start:end]
    elif offset - start <= room // 2:
        shown = data[start : start + room] + b" ..."
    else:
        resume = max(start + head, min(offset - head, end - room + head))
        stop = min(end, resume + room - head)
        shown = data[start : start + head] + b" ... " + data[resume:stop] + (b" ..." if stop < end else b"")
    text = shown.decode(errors="replace")
    prefix = _CI_PREFIX.match(text)
    return text[prefix.end() if prefix else 0 :].rstrip()


def _deciding(hits: Iterable[_Hit]) -> list[Finding]:
    # Where rules fit the same line equally well, the one that failures.toml lists first wins.
    order: dict[str | None, int] = {rule.name: index for index, rule in enumerate(rule_book().rules)}
    ranked = sorted(hits, key=lambda hit: (hit.rank, hit.place, order.get(hit.finding.rule, 0)))
    hinted = {hit.place for hit in ranked if hit.rank in (Rank.HINT, Rank.WARNING)}
    ranked = [hit for hit in ranked if not (hit.rank is Rank.UNKNOWN and hit.place in hinted)]
    chosen: dict[tuple[int, int], Finding] = {}
    for hit in ranked:
        if _adds_to(hit, ranked[0]):
            chosen.setdefault(hit.place, hit.finding)
    return list(chosen.values())[:MAX_FINDINGS]


def _adds_to(hit: _Hit, best: _Hit) -> bool:
    """Whether `hit` is worth showing beside the most deciding one."""
    if best.rank is Rank.SYMPTOM and hit.rank is Rank.UNKNOWN:
        return hit.place < best.place
    return hit.rank is best.rank or (best.rank, hit.rank) == (Rank.UNKNOWN, Rank.HINT)
