"""Keeps two publishers from uploading different bytes under one name at once.

Object stores have no locks. So each leaves a claim first and then looks for others' claims,
and at least one of two sees the other's.
A claim is never deleted once its upload may have begun.
"""

from collections.abc import Collection

from jaxwright.index.host import Host
from jaxwright.index.ledger import Entry
from jaxwright.index.recovery import RECORDS
from jaxwright.system import files

_FOLDER = f"{RECORDS}/claims"


def stake(host: Host, entries: Collection[Entry]) -> None:
    host.send_texts({_path(entry): f"{entry.file_name}\n" for entry in entries})


def withdraw(host: Host, entries: Collection[Entry]) -> None:
    host.delete([_path(entry) for entry in entries])


class Claims:
    """Those that are on the host now."""

    def __init__(self, host: Host) -> None:
        # From the digest of a name to the hashes that it is claimed for.
        self._claimed: dict[str, set[str]] = {}
        for claim in host.names_in(_FOLDER):
            name, _, sha256 = claim.partition("-")
            # Anything longer or shorter is a claim that is being written.
            if len(sha256) == 64 and sha256.isalnum():
                self._claimed.setdefault(name, set()).add(sha256)

    def has(self, entry: Entry) -> bool:
        return entry.sha256 in self._claimed.get(_digest(entry), set())

    def rival_of(self, entry: Entry) -> str | None:
        """The sha256 of other bytes that its name is claimed for."""
        others = self._claimed.get(_digest(entry), set()) - {entry.sha256}
        return min(others, default=None)


def _digest(entry: Entry) -> str:
    """A wheel's name with a hash behind it may be too long for a file."""
    return files.short_digest(str(entry.name))


def _path(entry: Entry) -> str:
    return f"{_FOLDER}/{_digest(entry)}-{entry.sha256}"
