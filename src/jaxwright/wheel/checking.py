"""Checks every member against RECORD, on two cores, while the stored bytes go to whoever wants them.

Inflating is the slowest step, and one member cannot be split. So a second thread does nothing but
inflate. The first hashes, feeds the sink, and then helps. Both take the largest member that is left,
so that small ones fill the end.
"""

import hashlib
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipInfo

from jaxwright.system import memory
from jaxwright.system.background import Ahead
from jaxwright.wheel.archive import Archive, DamageError
from jaxwright.wheel.record import Hash

_THREADED_FROM_BYTES = 4 << 20
_BINARY_NAME = re.compile(r"\.(pyd|dll|so(\.\d+)*)$")
# The compilers' sections for GPU code. PE names its sections in its header, and ELF near its end.
PE_CUDA_SECTION = b".nv_fatb"
_PE_ROCM_SECTION = b".hip_fat"
_ELF_CUDA_SECTION = b"\0.nv_fatbin\0"
_ELF_ROCM_SECTION = b"\0.hip_fatbin\0"
_PE_HEADER_BYTES = 4096
_ELF_TAIL_BYTES = 4 << 20

# Takes each piece of the file as it is stored, with the member whose data it is.
Sink = Callable[[ZipInfo | None, bytes], object]


class Binary(NamedTuple):
    name: str
    has_cuda_code: bool
    # Where it was unpacked, if that was asked for.
    file: Path | None
    has_rocm_code: bool = False


class _MemberCheck:
    """Looks at one member's contents as they stream past."""

    def __init__(self, member: ZipInfo, recorded: Hash | None) -> None:
        self.member = member
        self._recorded = recorded
        self._hashed = hashlib.new(recorded.algorithm if recorded else "sha256")

    def update(self, piece: bytes) -> None:
        self._hashed.update(piece)

    def finish(self) -> None:
        found = Hash.of(self._hashed.name, self._hashed.digest())
        if self._recorded and self._recorded != found:
            raise DamageError(f"has a {self.member.filename} whose hash is not the one in its RECORD")


class _BinaryCheck(_MemberCheck):
    """Also finds out whether a library holds GPU code, and unpacks it if there is a folder for that."""

    def __init__(self, member: ZipInfo, recorded: Hash | None, folder: Path | None) -> None:
        super().__init__(member, recorded)
        self._file = folder and folder / f"{member.header_offset}.dll"
        self._bytes_left = member.file_size
        self._head = b""
        self._tail = bytearray()
        self.found = Binary(member.filename, False, self._file)

    def update(self, piece: bytes) -> None:
        super().update(piece)
        self._bytes_left -= len(piece)
        self._head += piece[: _PE_HEADER_BYTES - len(self._head)]
        if self._head.startswith(b"\x7fELF") and self._bytes_left < _ELF_TAIL_BYTES:
            self._tail += piece
        if self._file:
            with self._file.open("ab") as unpacked:
                unpacked.write(piece)

    def finish(self) -> None:
        super().finish()
        self.found = self.found._replace(
            has_cuda_code=PE_CUDA_SECTION in self._head or _ELF_CUDA_SECTION in self._tail,
            has_rocm_code=_PE_ROCM_SECTION in self._head or _ELF_ROCM_SECTION in self._tail,
        )
        self._tail.clear()


class _Piece(NamedTuple):
    check: _MemberCheck
    # None at the member's end.
    contents: bytes | None

    def hand_in(self) -> None:
        if self.contents is None:
            self.check.finish()
        else:
            self.check.update(self.contents)


def check_members(archive: Archive, hashes: Mapping[str, Hash], sink: Sink, unpack_to: Path | None) -> list[Binary]:
    """Returns the libraries among the members."""
    memory.keep_freed()
    checks = [_check_for(member, hashes.get(name), unpack_to) for name, member in archive.members.items()]
    waiting = sorted(checks, key=lambda check: check.member.compress_size)

    def own_steps() -> Iterator[None]:
        for member, stored in archive.walk():
            sink(member, stored)
            yield
        for piece in _unpack(archive, waiting):
            piece.hand_in()
            yield

    # Off the main thread we are one of a pool, which keeps the cores busy already.
    if archive.size < _THREADED_FROM_BYTES or threading.current_thread() is not threading.main_thread():
        for _ in own_steps():
            pass
    else:
        with Ahead(_unpack(archive, waiting)) as inflated:
            for _ in own_steps():
                for piece in inflated.ready():
                    piece.hand_in()
            for piece in inflated.rest():
                piece.hand_in()

    # The sink and the checks each read the file, and must have seen the same bytes.
    archive.check_unchanged()
    return [check.found for check in checks if isinstance(check, _BinaryCheck)]


def glance_at_binaries(archive: Archive) -> list[Binary]:
    found = []
    for name, member in archive.members.items():
        if _BINARY_NAME.search(name):
            head = next(archive.contents(member, _PE_HEADER_BYTES), b"")
            found.append(Binary(name, PE_CUDA_SECTION in head, None, _PE_ROCM_SECTION in head))
    return found


def _check_for(member: ZipInfo, recorded: Hash | None, unpack_to: Path | None) -> _MemberCheck:
    if _BINARY_NAME.search(member.filename):
        return _BinaryCheck(member, recorded, unpack_to)
    return _MemberCheck(member, recorded)


def _unpack(archive: Archive, waiting: list[_MemberCheck]) -> Iterator[_Piece]:
    """Another thread may take from `waiting` too."""
    while True:
        try:
            check = waiting.pop()
        except IndexError:
            return
        for contents in archive.contents(check.member):
            yield _Piece(check, contents)
        yield _Piece(check, None)
