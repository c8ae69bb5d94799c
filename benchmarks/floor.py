"""The least that checking wheels takes. It compares nothing, and makes no ledger and no page.

python benchmarks/floor.py WHEEL...            inflates and hashes each member, and hashes each file, on every core
python benchmarks/floor.py --one WHEEL [COPY]  the same for one wheel on two threads, and copies its bytes to the disk
"""

import hashlib
import os
import queue
import struct
import sys
import threading
import zipfile
from contextlib import suppress

from isal import igzip_lib

PIECE = 1 << 18
WRITE_BACK = 8 << 20


def contents(file, member: zipfile.ZipInfo):
    file.seek(member.header_offset)
    file.seek(sum(struct.unpack("<26xHH", file.read(30))), os.SEEK_CUR)
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE)
    for left in range(member.compress_size, 0, -PIECE):
        stored = file.read(min(left, PIECE))
        if member.compress_type == zipfile.ZIP_STORED:
            yield stored
            continue
        while not inflater.eof and (piece := inflater.decompress(stored, 4 * PIECE)):
            yield piece
            stored = b""


def check(path: str) -> None:
    with open(path, "rb") as file:  # noqa: PTH123 - nothing that is not needed is imported
        hashlib.file_digest(file, "sha256")
        for member in zipfile.ZipFile(file).infolist():
            digest = hashlib.sha256()
            for piece in contents(file, member):
                digest.update(piece)


def check_one(path: str, copy: str | None = None) -> None:
    """One thread inflates, the largest member first. The other hashes and copies, and then helps."""
    members = sorted(zipfile.ZipFile(path).infolist(), key=lambda member: member.compress_size)
    inflated, of_members, of_file = queue.Queue(16), hashlib.sha256(), hashlib.sha256()

    def unpack():
        with open(path, "rb") as file, suppress(IndexError):  # noqa: PTH123
            while True:
                yield from contents(file, members.pop())

    def inflate() -> None:
        for piece in unpack():
            inflated.put(piece)

    def catch_up() -> None:
        while not inflated.empty():
            of_members.update(inflated.get())

    inflating = threading.Thread(target=inflate)
    inflating.start()
    with open(path, "rb") as file, open(copy or os.devnull, "wb") as output:  # noqa: PTH123
        while stored := file.read(PIECE):
            of_file.update(stored)
            output.write(stored)
            if copy and output.tell() % WRITE_BACK == 0:
                os.posix_fadvise(output.fileno(), output.tell() - WRITE_BACK, WRITE_BACK, os.POSIX_FADV_DONTNEED)
            catch_up()
        for piece in unpack():
            of_members.update(piece)
            catch_up()
        while inflating.is_alive():
            with suppress(queue.Empty):
                of_members.update(inflated.get(timeout=0.001))
        catch_up()
        if copy:
            output.flush()
            os.fsync(output.fileno())


if __name__ == "__main__":
    # Has glibc keep freed memory, as in jaxwright.system.memory.
    bytes(16 << 20)
    if sys.argv[1] == "--one":
        check_one(*sys.argv[2:])
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(check, sorted(sys.argv[1:], key=os.path.getsize, reverse=True)))
