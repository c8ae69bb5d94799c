"""The least that checking and listing wheels takes: inflate and hash each member, and hash each file.

python benchmarks/floor.py WHEEL...

It uses every core, compares nothing and writes nothing.
"""

import hashlib
import os
import struct
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

from isal import igzip_lib

PIECE = 1 << 19


def work(path: str) -> None:
    with open(path, "rb") as file:  # noqa: PTH123 - nothing that is not needed is imported
        hashlib.file_digest(file, "sha256")
        for member in zipfile.ZipFile(file).infolist():
            file.seek(member.header_offset)
            file.seek(sum(struct.unpack("<26xHH", file.read(30))), os.SEEK_CUR)
            inflater, digest = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE), hashlib.sha256()
            for left in range(member.compress_size, 0, -PIECE):
                stored = file.read(min(left, PIECE))
                if member.compress_type == zipfile.ZIP_STORED:
                    digest.update(stored)
                    continue
                while not inflater.eof and (piece := inflater.decompress(stored, 2 * PIECE)):
                    digest.update(piece)
                    stored = b""


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(work, sorted(sys.argv[1:], key=os.path.getsize, reverse=True)))
