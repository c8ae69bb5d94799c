"""A build's two dealings with the index: is each wheel needed, and here they are."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from msgspec import Struct, structs

from jaxwright.errors import ListingError
from jaxwright.index import ledger
from jaxwright.index.decision import Decision, Wanted, decide
from jaxwright.index.folder import Index, editing
from jaxwright.index.ledger import Entry
from jaxwright.settings import Search
from jaxwright.system import files
from jaxwright.system.report import Reporter
from jaxwright.toolchain.cuda import find_cuobjdump


class Destination(Struct, frozen=True):
    """The index that builds go into."""

    folder: Path
    index_url: str | None
    search: Search
    # What its host has, from any runner, by file name.
    published: Mapping[str, Entry] = {}
    # Copies the wheel at a path on that host to a file.
    fetch: Callable[[str, Path], None] | None = None

    def decide(self, wanted: Sequence[Wanted], rebuild: bool, reporter: Reporter) -> list[Decision]:
        with self._editing(reporter) as index:
            entries = self._with_published(index.ledger)
            available = {*index.listed, *self.published, *index.clashes}
            decisions = [decide(wheel, entries, available, rebuild) for wheel in wanted]
            for decision in decisions:
                if not decision.listed:
                    # Raises now, and not after the compile, if a file is in the way.
                    index.place_for(str(decision.name))
        return decisions

    def add(self, wheels: Sequence[Path], tested: str, reporter: Reporter) -> list[Entry]:
        from jaxwright.index.adding import add_copies

        with reporter.step("Listing the wheels"), self._editing(reporter) as index:
            return add_copies(index, wheels, tested)

    @contextmanager
    def files_of(self, entries: Sequence[Entry], scratch: Path) -> Iterator[list[Path]]:
        """A wheel that another runner published is on the host alone."""
        with tempfile.TemporaryDirectory(dir=scratch) as fetched:
            yield [self._file_of(entry, Path(fetched)) for entry in entries]

    def _file_of(self, entry: Entry, fetched: Path) -> Path:
        ours = self.folder / entry.path
        if ours.is_file() and files.sha256(ours) == entry.sha256:
            return ours
        copy = fetched / entry.file_name
        if self.fetch and entry.file_name in self.published:
            self.fetch(self.published[entry.file_name].path, copy)
        if not copy.is_file() or files.sha256(copy) != entry.sha256:
            raise ListingError(
                f"The new wheels need {entry.file_name}, and neither {self.folder} nor the host has it whole.",
                "Give --publish-to the index's host. If it is damaged there, yank it and add --rebuild.",
            )
        return copy

    def _editing(self, reporter: Reporter) -> AbstractContextManager[Index]:
        return editing(
            self.folder, reporter, index_url=self.index_url, find_cuobjdump=lambda: find_cuobjdump(self.search)
        )

    def _with_published(self, ours: Mapping[str, Entry]) -> list[Entry]:
        entries = {**self.published, **ours}
        for name in ours.keys() & self.published.keys():
            if ours[name].sha256 == self.published[name].sha256:
                entries[name] = ledger.merged(ours[name], self.published[name])
            else:
                entries[name] = structs.replace(ours[name], clash=self.published[name])
        return list(entries.values())
