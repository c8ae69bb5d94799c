"""Checks a wheel in one pass, and makes its ledger entry."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from jaxwright.catalog.accelerator import Cuda
from jaxwright.catalog.gpus import compiled_code
from jaxwright.index.ledger import Entry, StoredAccelerator
from jaxwright.wheel import claims, provenance
from jaxwright.wheel.binaries import gpu_code
from jaxwright.wheel.checking import Binary
from jaxwright.wheel.names import WheelName
from jaxwright.wheel.provenance import Provenance
from jaxwright.wheel.reader import Wheel, open_wheel

# Called only for a wheel that needs it, since looking for toolkits takes time.
FindCuobjdump = Callable[[], Path | None]


class Checked(NamedTuple):
    file: Path
    # Its path is the bare name that the file is to have.
    entry: Entry
    metadata: bytes


class GpuReader(NamedTuple):
    cuobjdump: Path | None = None
    # Where the wheel's binaries are unpacked for it.
    folder: Path | None = None


def check(file: Path, index_folder: Path, find_cuobjdump: FindCuobjdump, copy_to: BinaryIO | None = None) -> Checked:
    digest = hashlib.sha256()

    def take(_member: object, stored: bytes) -> None:
        digest.update(stored)
        if copy_to:
            copy_to.write(stored)

    with open_wheel(file) as wheel:
        wheel.check_name(index_folder)
        with gpu_reader(wheel, wheel.true_name, find_cuobjdump) as reader:
            binaries = wheel.verify(take, reader.folder)
            return described(wheel, file.name, digest.hexdigest(), binaries, reader)


@contextmanager
def gpu_reader(wheel: Wheel, name: WheelName, find_cuobjdump: FindCuobjdump) -> Iterator[GpuReader]:
    """Only a CUDA wheel that does not say what it was built for needs one."""
    is_needed = isinstance(name.accelerator, Cuda) and not wheel.inputs
    cuobjdump = is_needed and find_cuobjdump()
    if not cuobjdump:
        yield GpuReader()
        return
    with tempfile.TemporaryDirectory() as folder:
        yield GpuReader(cuobjdump, Path(folder))


def described(wheel: Wheel, file_name: str, sha256: str, binaries: list[Binary], reader: GpuReader) -> Checked:
    """Of a wheel whose hashes have been checked."""
    stated = wheel.provenance or Provenance()
    if stated.inputs:
        gpus: tuple[str, ...] | None = compiled_code(stated.inputs.gpus)
    else:
        gpus = gpu_code(binaries, reader.cuobjdump)
    entry = Entry(
        path=file_name,
        size=wheel.path.stat().st_size,
        sha256=sha256,
        metadata_sha256=hashlib.sha256(wheel.metadata).hexdigest(),
        requires_python=" ".join(wheel.headers.get("Requires-Python", "").split()) or None,
        gpus=gpus,
        inputs=stated.inputs,
        origin=stated.origin,
        computes_on=StoredAccelerator.of(claims.accelerator_of(wheel, binaries)),
        cpu_features=claims.cpu_features_of(wheel),
        extras=tuple(extra.strip() for extra in wheel.headers.get_all("Provides-Extra", [])),
        has_dll_finder=wheel.has_dll_finder,
        metadata_size=len(wheel.metadata),
        contents_sha256=_contents_sha256(wheel),
    )
    return Checked(wheel.path, entry, wheel.metadata)


def _contents_sha256(wheel: Wheel) -> str:
    """Leaves out the two files that hold the build tag and the history."""
    left_out = {f"{wheel.dist_info}/{name}" for name in ("WHEEL", provenance.FILE_NAME)}
    rows = [f"{member},{wheel.record[member]}\n" for member in wheel.record.keys() - left_out]
    return hashlib.sha256("".join(sorted(rows)).encode()).hexdigest()
