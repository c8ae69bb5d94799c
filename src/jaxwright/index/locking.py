"""One writer at a time."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jaxwright.system import files
from jaxwright.system.report import Reporter


@contextmanager
def locked(folder: Path, reporter: Reporter) -> Iterator[None]:
    """A lock file works on every drive, but only Windows keeps it from being deleted while held."""
    lock_file = folder / ".lock"
    with ExitStack() as held:
        # files.lock takes the same flock, but is slow to import. It also makes the file, and serves every drive.
        if not _flock(lock_file, os.O_RDWR, held, reporter):
            held.enter_context(files.lock(lock_file, reporter))
        # Some network drives lock no folders. A writer there still saves over no changed ledger.
        _flock(folder, os.O_RDONLY, held, reporter)
        yield


def _flock(path: Path, access: int, held: ExitStack, reporter: Reporter) -> bool:
    """Locks a file or a folder until `held` ends. False where that cannot be done."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        handle = os.open(path, access)
        held.callback(os.close, handle)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            reporter.note(f"Waiting for another jaxwright, which holds {path}.")
            fcntl.flock(handle, fcntl.LOCK_EX)
    except OSError:
        return False
    return True
