"""Moves checked wheels to their names together, so that not even a kill leaves some behind."""

import json
from collections.abc import Container, Mapping
from pathlib import Path

from jaxwright.index.checking import Checked
from jaxwright.system import files

# By path, the hash of each wheel that is being added with others, until the ledger has them.
_JOURNAL = ".adding.json"


def move_in(folder: Path, wheels: Mapping[str, Checked]) -> None:
    """`wheels` are by path. Whatever happens, `settle` must follow, here or in the next run."""
    if len(wheels) > 1:
        hashes = {path: wheel.entry.sha256 for path, wheel in wheels.items()}
        files.write(folder / _JOURNAL, json.dumps(hashes))
    for path, wheel in wheels.items():
        files.write(folder / f"{path}.metadata", wheel.metadata, durable=False)
        files.replace(wheel.file, folder / path)


def settle(folder: Path, recorded: Container[str]) -> None:
    """Deletes those that did not reach the ledger. They are copies, whose originals remain."""
    journal = folder / _JOURNAL
    if not journal.exists():
        return
    for path, sha256 in json.loads(journal.read_bytes()).items():
        file = folder / path
        if file.name not in recorded and file.is_file() and files.sha256(file) == sha256:
            file.unlink()
            (folder / f"{path}.metadata").unlink(missing_ok=True)
    journal.unlink()
