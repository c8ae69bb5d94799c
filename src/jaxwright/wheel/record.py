"""RECORD: the hash and size of every member."""

import base64
import csv
import io
from collections.abc import Iterable
from typing import NamedTuple

from jaxwright.wheel.archive import Archive, DamageError

MAX_RECORD_BYTES = 32 << 20
_STRONG_HASHES = ("sha256", "sha384", "sha512")


class Hash(NamedTuple):
    algorithm: str
    # URL-safe base 64, without padding.
    digest: str

    @classmethod
    def of(cls, algorithm: str, digest: bytes) -> "Hash":
        return cls(algorithm, base64.urlsafe_b64encode(digest).decode().rstrip("="))

    def __str__(self) -> str:
        return f"{self.algorithm}={self.digest}"


class Row(NamedTuple):
    name: str
    hash: Hash
    size: int


def unrecorded(dist_info: str) -> set[str]:
    """RECORD itself, and its signatures."""
    return {f"{dist_info}/{name}" for name in ("RECORD", "RECORD.jws", "RECORD.p7s")}


def read(archive: Archive, dist_info: str) -> dict[str, Hash]:
    """Each member's hash. Whatever is in the wheel must be in RECORD, and the other way round."""
    exempt = unrecorded(dist_info)
    hashes = {}
    for name, recorded, size in _rows(archive.read(f"{dist_info}/RECORD", MAX_RECORD_BYTES)):
        if name in exempt or name.endswith("/"):
            continue
        member = archive.members.get(name)
        if not member:
            raise DamageError(f"lacks {name}, which its RECORD lists")
        if size not in ("", str(member.file_size)):
            raise DamageError(f"has a {name} whose size is not the one in its RECORD")
        algorithm, _, digest = recorded.partition("=")
        if algorithm not in _STRONG_HASHES:
            raise DamageError(f"has no strong hash for {name} in its RECORD")
        hashes[name] = Hash(algorithm, digest.rstrip("="))

    for name, member in archive.members.items():
        if name not in hashes and name not in exempt and not member.is_dir():
            raise DamageError(f"holds {name}, which its RECORD does not list")
    return hashes


def write(rows: Iterable[Row], dist_info: str) -> bytes:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerows(rows)
    table.writerow([f"{dist_info}/RECORD", "", ""])
    return text.getvalue().encode()


def _rows(content: bytes) -> list[tuple[str, str, str]]:
    lines = io.StringIO(content.decode(errors="replace"), newline="")
    try:
        return [(name, recorded, size) for name, recorded, size in filter(None, csv.reader(lines))]
    except (ValueError, csv.Error) as error:
        raise DamageError("has a RECORD that is not three columns of CSV") from error
