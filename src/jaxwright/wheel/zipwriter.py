"""Writes a zip from bytes that are compressed already.

zipfile has no public way to do that. This file alone uses its undocumented ZipInfo.FileHeader and
ZipFile.filelist, and imports only the standard library so that a test can run it on every Python.
"""

import hashlib
import zipfile
import zlib
from copy import copy
from typing import BinaryIO
from zipfile import ZipInfo

_HAS_DESCRIPTOR, _UTF8_NAME = 0x08, 0x800


class Writer:
    """Hashes the result as it goes. To zipfile, it is a file that cannot seek."""

    def __init__(self, file: BinaryIO) -> None:
        self.digest = hashlib.sha256()
        self._file = file
        self._members: list[ZipInfo] = []
        self._size = 0

    def start(self, like: ZipInfo, name: str) -> None:
        """Begins a member. Its stored bytes follow through write."""
        member = copy(like)
        member.filename = name
        member.header_offset = self._size
        member.extra = b""
        member.flag_bits &= ~_HAS_DESCRIPTOR
        if not name.isascii():
            # Left to itself, zipfile chooses another encoding in some Pythons.
            member.flag_bits |= _UTF8_NAME
        self._members.append(member)
        self.write(member.FileHeader())

    def add(self, like: ZipInfo, name: str, content: bytes) -> None:
        """Stores `content` as it is, because compressors differ between machines and the output must not."""
        member = copy(like)
        member.compress_type = zipfile.ZIP_STORED
        member.flag_bits = 0
        member.CRC = zlib.crc32(content)
        member.file_size = member.compress_size = len(content)
        self.start(member, name)
        self.write(content)

    def finish(self) -> None:
        with zipfile.ZipFile(self, "w") as directory:  # type: ignore[call-overload]
            directory.filelist = self._members

    def write(self, data: bytes) -> int:
        self.digest.update(data)
        self._size += len(data)
        return self._file.write(data)

    def tell(self) -> int:
        return self._size

    def flush(self) -> None:
        self._file.flush()
