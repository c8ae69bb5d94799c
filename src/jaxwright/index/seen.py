"""What each file looked like when it was last read, so that an unchanged one is not read again."""

import json
from contextlib import suppress
from pathlib import Path

from jaxwright.index.scanning import Stamp
from jaxwright.system import files, schema

# Deleting it costs only time.
FILE_NAME = ".seen.json"

# By path: the stamp, and the file's sha256.
_Files = dict[str, tuple[Stamp, str]]


class Seen:
    def __init__(self, folder: Path) -> None:
        self._file = folder / FILE_NAME
        self.before: _Files = {}
        self._now: _Files = {}
        with suppress(OSError, ValueError):
            self.before = schema.convert(json.loads(self._file.read_bytes()), _Files)

    def sha256_of(self, path: str, stamp: Stamp) -> str | None:
        """None for a file that is new or has changed."""
        old_stamp, sha256 = self.before.get(path, (None, None))
        if old_stamp != stamp:
            return None
        return sha256

    def note(self, path: str, stamp: Stamp, sha256: str) -> None:
        self._now[path] = stamp, sha256

    def save(self) -> None:
        """Files that were not noted are forgotten."""
        files.write(self._file, json.dumps(self._now), durable=False)
