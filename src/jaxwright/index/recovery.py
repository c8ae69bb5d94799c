"""Reads a folder's ledger, and recovers what it has lost from the other files. Writes nothing."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from jaxwright.errors import ListingError
from jaxwright.index import pages, storage
from jaxwright.index.ledger import FILE_NAME, Entry, Ledger, merged
from jaxwright.system import files

# In an index, the same text as the ledger, written after it.
COPY = "simple/ledger-copy.jsonl"
# On a host, what each publisher added or changed.
RECORDS = "records"
RECORD_PATTERN = f"{RECORDS}/{'[0-9a-f]' * 10}.jsonl"


class Loaded(NamedTuple):
    ledger: Ledger
    # The names that the ledger's own file lacked, or had in an earlier state.
    recovered: list[str]
    # The format of each record, by its path.
    records: dict[str, int]


def load(folder: Path, where: str) -> Loaded:
    """`where` names the folder in an error."""

    def parse(path: str, text: str) -> storage.Parsed:
        return storage.parse(text, f"{path} in {where}")

    # The copy is read first, so that beside a writer it is never the newer of the two.
    copy_text, text = _text(folder / COPY), _text(folder / FILE_NAME)
    own = parse(FILE_NAME, text)
    entries, addresses = dict(own.entries), own.addresses

    if copy_text and copy_text != text:
        copy = parse(COPY, copy_text)
        _merge_copy(entries, copy.entries)
        if not text:
            addresses = copy.addresses

    records = {}
    for file in sorted(folder.glob(RECORD_PATTERN)):
        path = f"{RECORDS}/{file.name}"
        record = parse(path, _text(file))
        records[path] = record.format
        for name, entry in record.entries.items():
            entries[name] = merged(entries.get(name, entry), entry)

    if not copy_text:
        for entry in pages.entries_in(folder):
            entries.setdefault(entry.file_name, entry)
        if own.format == 1 or not text:
            addresses = pages.addresses_in(folder)

    if len(entries) < own.promised:
        raise ListingError(
            f"{FILE_NAME} in {where} should hold {own.promised} wheels, and only {len(entries)} can be found.",
            f'Restore it from a backup or the host. To give the rest up, write "wheels": {len(entries)} in line 1.',
        )
    recovered = [name for name, entry in entries.items() if own.entries.get(name) != entry]
    return Loaded(Ledger(entries, addresses), recovered, records)


def _text(file: Path) -> str:
    try:
        return files.read_text(file).strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""


def _merge_copy(entries: dict[str, Entry], copied: dict[str, Entry]) -> None:
    for name, earlier in copied.items():
        entry = entries.get(name, earlier)
        # A decision that changed without its time was made by hand, and must win on the host too.
        if entry.yank_time == earlier.yank_time and entry.yanked != earlier.yanked:
            entry = replace(entry, yank_time=entry.yank_time + 1)
        if entry.removal_time == earlier.removal_time and entry.removed != earlier.removed:
            entry = replace(entry, removal_time=entry.removal_time + 1)
        entries[name] = merged(entry, earlier)
