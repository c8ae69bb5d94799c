"""Says what one line of a log means, whatever stands around it.

All shapes and all parts of phrases are one RE2 automaton, so a single pass over some text gives its *marks*:
the numbers of those that occur in it. What a line means follows from its marks alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import re2

from jaxwright.failures import shapes
from jaxwright.failures.rules import Phrase, Phrases, Rank, Rule, rule_book

Marks = frozenset[int]

# RE2 builds its automaton as it reads. Past this size it starts again, which costs time and changes no answer.
_AUTOMATON_BYTES = 256 << 20
_MEANINGS_KEPT = 1 << 15
_BATCH_LINES = 24


@dataclass(frozen=True)
class Fit:
    """A reason to show a line: a rule that fits it, or else that it is an error or a consequence."""

    rule: Rule | None
    rank: Rank
    # Finds the deciding words in the line.
    pattern: bytes


@dataclass(frozen=True)
class Meaning:
    fits: tuple[Fit, ...] = ()
    is_error: bool = False
    is_warning: bool = False
    is_success: bool = False
    # The rules whose traceback passes through this line.
    enters: tuple[Rule, ...] = ()
    # What fits this line if it ends the traceback of that rule.
    endings: tuple[Fit, ...] = ()


@dataclass(frozen=True, eq=False)
class _Sought:
    """A phrase, as the marks that a line must have."""

    marks: Marks
    # That of the longest part, which the fewest lines have.
    rarest: int
    pattern: bytes
    rule: Rule | None


class _PhraseTable:
    """Phrases by their rarest mark, so that the time to look through them does not grow with their number."""

    def __init__(self, phrases: Iterable[_Sought]) -> None:
        self._by_mark: dict[int, list[_Sought]] = defaultdict(list)
        for phrase in phrases:
            self._by_mark[phrase.rarest].append(phrase)
        self._rarest = frozenset(self._by_mark)

    def within(self, marks: Marks) -> list[_Sought]:
        if self._rarest.isdisjoint(marks):
            return []
        candidates = (phrase for mark in sorted(marks & self._rarest) for phrase in self._by_mark[mark])
        return [phrase for phrase in candidates if phrase.marks <= marks]


class Reader:
    def __init__(self) -> None:
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1  # type: ignore[attr-defined]
        options.max_mem = _AUTOMATON_BYTES
        # The stubs give Match the wrong type. It returns a list of numbers, or None.
        self._automaton: Any = re2.Set.SearchSet(options)
        self._quotations = re2.compile(shapes.ONLY_NOTES_AND_ECHOES, options)
        self._numbers: dict[bytes, int] = {}

        self._error = self._shape(shapes.ERROR)
        self._warning = self._shape(shapes.WARNING)
        self._note = self._shape(shapes.COMPILER_NOTE)
        self._quoted_warning = self._shape(shapes.ERROR_THAT_QUOTES_A_WARNING)
        self._echo = self._shape(shapes.ECHO)

        book = rule_book()
        self._success = self._table({None: book.success})
        self._errors = self._table({None: book.errors})
        self._consequences = self._table({None: book.consequences})
        self._harmless = self._table({None: book.harmless})
        self._matches = self._table({rule: rule.match for rule in book.rules})
        self._exclusions = self._table({rule: rule.unless for rule in book.rules})
        self._frames = self._table({rule: rule.traceback.through for rule in book.rules if rule.traceback})
        self._endings = self._table({rule: rule.traceback.ends_in for rule in book.rules if rule.traceback})
        self._automaton.Compile()
        self._meaning = lru_cache(_MEANINGS_KEPT)(self._work_out_meaning)

    def meanings(self, text: bytes, settled: set[Rule | Rank], in_traceback: bool) -> dict[bytes, Meaning]:
        """What the lines of lower-case `text` mean. One that can tell no more than is `settled` may be left out."""
        present = self._marks(text)
        wanted = self._wanted(present, settled, in_traceback)
        if not wanted or self._is_all_quotation(text, present):
            return {}
        # This loop is where a large log spends its time, so it looks up no attribute.
        marks_of, meaning_of, has_none_wanted = self._automaton.Match, self._meaning, wanted.isdisjoint
        meanings = {}
        for line in self._lines_worth_a_look(text, wanted):
            marks = marks_of(line)
            if marks is None or has_none_wanted(marks):
                continue
            if meaning := meaning_of(*marks):
                meanings[line] = meaning
        return meanings

    def _lines_worth_a_look(self, text: bytes, wanted: Marks) -> Iterator[bytes]:
        """Each distinct line, but for batches with no wanted mark: a call to RE2 costs more than a short line."""
        lines = list(set(text.split(b"\n")))
        for start in range(0, len(lines), _BATCH_LINES):
            batch = lines[start : start + _BATCH_LINES]
            if not wanted.isdisjoint(self._marks(b"\n".join(batch))):
                yield from batch

    def _marks(self, text: bytes) -> Marks:
        return frozenset(self._automaton.Match(text) or ())

    def _wanted(self, present: Marks, settled: set[Rule | Rank], in_traceback: bool) -> Marks:
        """Of the marks `present` in some text, those that a line must have one of to tell anything new."""
        phrases: list[_Sought] = []
        if Rank.CONSEQUENCE not in settled:
            successes = self._success.within(present)
            phrases += successes + self._consequences.within(present)
            # A success that comes before any failure undoes what was found.
            if successes:
                settled = set()
        frames = [frame for frame in self._frames.within(present) if frame.rule not in settled]
        phrases += frames
        phrases += [phrase for phrase in self._matches.within(present) if phrase.rule not in settled]
        wanted = {phrase.rarest for phrase in phrases}
        if Rank.UNKNOWN not in settled or frames or in_traceback:
            wanted |= present & {self._error}
            wanted |= {phrase.rarest for phrase in self._errors.within(present)}
        return frozenset(wanted)

    def _is_all_quotation(self, text: bytes, present: Marks) -> bool:
        """A flood of a compiler's notes or of echoes can be passed over whole."""
        if self._quoted_warning in present or self._frames.within(present):
            return False
        return self._quotations.fullmatch(text) is not None

    def _work_out_meaning(self, *numbers: int) -> Meaning | None:
        marks = frozenset(numbers)
        is_quoted = self._quoted_warning in marks
        if self._note in marks and not is_quoted:
            return None
        enters = tuple(frame.rule for frame in self._frames.within(marks) if frame.rule)
        if self._echo in marks:
            return Meaning(enters=enters) if enters else None

        is_warning = self._warning in marks and not is_quoted
        fits = self._rule_fits(self._matches, marks, is_warning)
        error = None
        if not is_warning:
            consequences = self._consequences.within(marks)
            if consequences:
                fits.append(Fit(None, Rank.CONSEQUENCE, consequences[0].pattern))
            elif not self._harmless.within(marks):
                error = self._error_pattern(marks)
        if error and not fits:
            fits.append(Fit(None, Rank.UNKNOWN, error))

        is_success = bool(self._success.within(marks))
        if not (fits or enters or is_success):
            return None
        endings = self._rule_fits(self._endings, marks, is_warning)
        return Meaning(tuple(fits), bool(error), is_warning, is_success, enters, tuple(endings))

    def _rule_fits(self, table: _PhraseTable, marks: Marks, is_warning: bool) -> list[Fit]:
        phrases = table.within(marks)
        if not phrases:
            return []
        excluded = {phrase.rule for phrase in self._exclusions.within(marks)}
        fits = []
        for phrase in phrases:
            rule = phrase.rule
            if rule is None or rule in excluded:
                continue
            rank = rule.rank_in_warning if is_warning else rule.rank
            if rank is not None:
                fits.append(Fit(rule, rank, phrase.pattern))
        return fits

    def _error_pattern(self, marks: Marks) -> bytes | None:
        if self._error in marks:
            return shapes.ERROR
        return next((phrase.pattern for phrase in self._errors.within(marks)), None)

    def _shape(self, pattern: bytes) -> int:
        return self._mark(b"(?m)" + pattern)

    def _mark(self, pattern: bytes) -> int:
        if pattern not in self._numbers:
            self._numbers[pattern] = self._automaton.Add(pattern)
        return self._numbers[pattern]

    def _table(self, phrases: dict[Rule | None, Phrases]) -> _PhraseTable:
        return _PhraseTable(self._sought(phrase, rule) for rule in phrases for phrase in phrases[rule])

    def _sought(self, phrase: Phrase, rule: Rule | None) -> _Sought:
        longest = phrase.patterns[0]
        return _Sought(frozenset(map(self._mark, phrase.patterns)), self._mark(longest), longest, rule)


@cache
def shared_reader() -> Reader:
    return Reader()
