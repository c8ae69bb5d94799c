"""Finds the wheels in an index folder, and checks those that are new or changed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jaxwright.errors import FileError, JaxwrightError, WheelError
from jaxwright.index.checking import Checked, FindCuobjdump, check
from jaxwright.system import files

_MAX_THREADS = 8
# Threads only pay where inflating and hashing, which release the GIL, are most of the work.
_THREADED_FROM_BYTES = 1 << 20


class Stamp(NamedTuple):
    """Changes when the file does."""

    size: int
    modified: int
    changed: int
    number: int

    @classmethod
    def of(cls, file: Path) -> "Stamp":
        try:
            status = file.stat()
        except OSError:
            # A link that leads nowhere. Checking it will say so.
            return cls(0, 0, 0, 0)
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


class Scan(NamedTuple):
    # By path below the folder, in order.
    wheels: dict[str, Stamp]
    # What a killed writer left.
    partial: list[Path]

    def sweep(self) -> None:
        """Only for the holder of the lock, beside whom nobody is writing."""
        for file in self.partial:
            with suppress(OSError):
                file.unlink()


def scan(folder: Path) -> Scan:
    wheels, partial = {}, []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        below = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        for name in names:
            if files.is_partial(name):
                partial.append(Path(parent, name))
            elif name.lower().endswith(".whl") and not name.startswith("."):
                wheels[below + name] = Stamp.of(Path(parent, name))
    return Scan(dict(sorted(wheels.items())), partial)


def check_all(
    folder: Path, wheels: dict[str, Stamp], find_cuobjdump: FindCuobjdump
) -> Iterator[tuple[str, Checked | JaxwrightError]]:
    """Each path, in order, with what came of checking it."""

    def attempt(path: str) -> Checked | JaxwrightError:
        try:
            return check(folder / path, folder, find_cuobjdump)
        except WheelError as error:
            return error
        except OSError as error:
            return FileError.of(error)

    size = sum(stamp.size for stamp in wheels.values())
    if len(wheels) < 2 or size < len(wheels) * _THREADED_FROM_BYTES:
        yield from zip(wheels, map(attempt, wheels), strict=True)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    try:
        # With the smallest last, no core is left alone with a large one.
        largest_first = sorted(wheels, key=lambda path: wheels[path].size, reverse=True)
        outcomes = {path: pool.submit(attempt, path) for path in largest_first}
        for path in wheels:
            yield path, outcomes[path].result()
    finally:
        pool.shutdown(cancel_futures=True)
