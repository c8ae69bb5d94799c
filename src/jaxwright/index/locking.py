"""One writer at a time."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jaxwright.system import files
from jaxwright.system.report import Reporter


@contextmanager
def locked(folder: Path, reporter: Reporter) -> Iterator[None]:
    """A lock file works on every drive, but only Windows keeps it from being deleted while held."""
    with files.lock(folder / ".lock", reporter), _folder_locked(folder, reporter):
        yield


@contextmanager
def _folder_locked(folder: Path, reporter: Reporter) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        # Some network drives lock no folders. A writer there still saves over no changed ledger.
        with suppress(OSError):
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                reporter.note(f"Waiting for another jaxwright, which holds {folder}.")
                fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
