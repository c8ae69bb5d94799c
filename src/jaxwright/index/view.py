"""An index as it was last written, for a reader that must write nothing."""

from pathlib import Path
from typing import NamedTuple

from jaxwright.index import recovery
from jaxwright.index.ledger import Entry


class View(NamedTuple):
    folder: Path
    # By file name: all that was ever listed, and those that are not removed and have their file.
    entries: dict[str, Entry]
    present: dict[str, Entry]
    # The address that the pages were written for.
    index_url: str | None

    @property
    def offered(self) -> list[Entry]:
        """What people may be told to install."""
        return [entry for entry in self.present.values() if not entry.is_withdrawn]

    def address(self, index_url: str | None) -> str:
        """The folder as an installer is to be told of it. Without `index_url`, it is the one that the pages name."""
        return index_url or self.index_url or self.folder.as_uri()


def read(folder: Path) -> View:
    """A folder that does not exist is an empty index."""
    ledger = recovery.load(folder, str(folder)).ledger
    present = {name: entry for name, entry in ledger.entries.items() if _is_present(folder, entry)}
    return View(folder, ledger.entries, present, ledger.addresses.index_url)


def _is_present(folder: Path, entry: Entry) -> bool:
    file = folder / entry.path
    return not entry.removed and file.is_file() and file.stat().st_size == entry.size
