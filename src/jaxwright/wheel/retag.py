"""Gives a wheel another local tag: file name, METADATA, .dist-info and RECORD together."""

import hashlib
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zipfile import ZipInfo

from msgspec import Struct
from packaging.version import Version

from jaxwright.catalog.accelerator import Accelerator, Cuda
from jaxwright.catalog.install import CUDA_EXTRA
from jaxwright.errors import InputError
from jaxwright.system import files
from jaxwright.wheel import claims, record, requirements
from jaxwright.wheel.binaries import held_accelerator
from jaxwright.wheel.checking import Binary
from jaxwright.wheel.metadata import set_header
from jaxwright.wheel.names import MAX_NAME_LENGTH, WheelName
from jaxwright.wheel.provenance import FILE_NAME as PROVENANCE_FILE
from jaxwright.wheel.provenance import Provenance
from jaxwright.wheel.reader import DLL_FINDER, Wheel
from jaxwright.wheel.zipwriter import Writer


class Changes(Struct, frozen=True):
    local: str
    # As exact as it is known.
    cuda: Version | None = None
    build: int = 0
    platform: str | None = None
    # A CUDA wheel that is given provenance also gets the cuda extra and, for Windows, the DLL finder.
    provenance: Provenance | None = None


class Retagged(NamedTuple):
    sha256: str
    metadata: bytes
    binaries: list[Binary]
    provenance: Provenance | None


def new_name(wheel: Wheel, changes: Changes) -> WheelName:
    old = wheel.true_name
    name = old.with_build(changes.build)._replace(
        version=Version(f"{wheel.version.public}+{changes.local}"), platform=changes.platform or old.platform
    )
    if (excess := len(str(name)) - MAX_NAME_LENGTH) > 0:
        raise InputError(
            f"The label makes a file name of over {MAX_NAME_LENGTH} characters.", f"Shorten it by {excess} or more."
        )
    return name


def retag(wheel: Wheel, changes: Changes, output: BinaryIO, unpack_to: Path | None = None) -> Retagged:
    """Checks the whole wheel while copying it. On an error, what `output` holds must be thrown away."""
    name = new_name(wheel, changes)
    built = changes.provenance.inputs if changes.provenance else None
    claims.check_against_statements(wheel, name.local_tag, built)

    copy = _Copy(wheel, name, Writer(output))
    copy.written_anew = _members_written_anew(wheel, name, changes, copy.dist_info)
    binaries = wheel.verify(copy.take, unpack_to)
    claims.check_against_contents(wheel, name.local_tag, built, binaries)
    sha256 = copy.finish()
    metadata = copy.written_anew[f"{copy.dist_info}/METADATA"]
    return Retagged(sha256, metadata, binaries, changes.provenance or wheel.provenance)


class _Copy:
    """The new wheel: the old one's members as they are stored, then those written anew, then RECORD."""

    def __init__(self, wheel: Wheel, name: WheelName, writer: Writer) -> None:
        self._wheel = wheel
        self._writer = writer
        self._old_stem = wheel.dist_info.removesuffix(".dist-info")
        self._new_stem = f"{name.project}-{name.version}"
        self.dist_info = f"{self._new_stem}.dist-info"
        self.written_anew: dict[str, bytes] = {}
        self._unrecorded = record.unrecorded(self.dist_info)
        self._rows: list[record.Row] = []
        self._current: ZipInfo | None = None

    def take(self, member: ZipInfo | None, stored: bytes) -> None:
        if member is None:
            return
        target = self._renamed(member.filename)
        if target in self.written_anew or target in self._unrecorded:
            return
        if member is not self._current:
            self._current = member
            self._writer.start(member, target)
            if not member.is_dir():
                self._rows.append(record.Row(target, self._wheel.record[member.filename], member.file_size))
        self._writer.write(stored)

    def finish(self) -> str:
        """Returns the sha256 of the whole."""
        # Its date and permissions serve for the new members, so that the same input gives the same bytes.
        like = self._wheel.archive.members[f"{self._wheel.dist_info}/METADATA"]
        for target, content in self.written_anew.items():
            self._writer.add(like, target, content)
            content_hash = record.Hash.of("sha256", hashlib.sha256(content).digest())
            self._rows.append(record.Row(target, content_hash, len(content)))
        self._writer.add(like, f"{self.dist_info}/RECORD", record.write(self._rows, self.dist_info))
        self._writer.finish()
        return self._writer.digest.hexdigest()

    def _renamed(self, member: str) -> str:
        if member.startswith((f"{self._old_stem}.dist-info/", f"{self._old_stem}.data/")):
            return self._new_stem + member.removeprefix(self._old_stem)
        return member


def _members_written_anew(wheel: Wheel, name: WheelName, changes: Changes, dist_info: str) -> dict[str, bytes]:
    """jaxlib/version.py is never one: its parser breaks on a local tag."""
    provenance = changes.provenance or wheel.provenance
    known = claims.stated_accelerator(name, provenance) or held_accelerator(wheel.glance())
    accelerator = claims.most_exact([known, Cuda(changes.cuda)])
    # A plugin and a current jaxlib find NVIDIA's packages in upstream's own way.
    has_own_way = name.partner or claims.leaves_gpu_to_plugin(name)
    equipped_for = None
    if changes.provenance and isinstance(accelerator, Cuda) and not has_own_way:
        equipped_for = accelerator

    members: dict[str, bytes] = {}
    if equipped_for and name.system == "windows":
        members |= _dll_finder(wheel, name.project)
    # Provenance of an older format holds private paths, which a wheel of a new name must not pass on.
    if provenance and (changes.provenance or name != wheel.true_name):
        members[f"{dist_info}/{PROVENANCE_FILE}"] = provenance.to_json().encode()
    members[f"{dist_info}/METADATA"] = _metadata(wheel, name, accelerator, equipped_for)
    members[f"{dist_info}/WHEEL"] = _wheel_file(wheel, name, changes)
    return members


def _dll_finder(wheel: Wheel, package: str) -> dict[str, bytes]:
    finder, start = f"{package}/{DLL_FINDER}", f"{package}/__init__.py"
    if finder in wheel.archive.members:
        return {}
    import_line = f"\nfrom . import {DLL_FINDER.removesuffix('.py')}\n"
    return {
        finder: (files.shipped("templates") / DLL_FINDER).read_bytes(),
        start: wheel.read(start) + import_line.encode(),
    }


def _metadata(wheel: Wheel, name: WheelName, accelerator: Accelerator | None, equipped_for: Cuda | None) -> bytes:
    text = set_header(wheel.metadata, "Version", [str(name.version)])
    required = wheel.requirements
    if name.role == "jaxlib":
        required = requirements.of_jaxlib(required, name, accelerator)
    elif name.role == "plugin":
        required = requirements.of_plugin(required, name, accelerator)

    extras = wheel.headers.get_all("Provides-Extra", [])
    packages = requirements.cuda_extra(name, equipped_for) if equipped_for else []
    if packages and CUDA_EXTRA not in extras:
        required = [*required, *packages]
        text = set_header(text, "Provides-Extra", [*extras, CUDA_EXTRA])
    if required != wheel.requirements:
        text = set_header(text, "Requires-Dist", required)
    return text


def _wheel_file(wheel: Wheel, name: WheelName, changes: Changes) -> bytes:
    text = set_header(wheel.read_info("WHEEL"), "Build", filter(None, [name.build]))
    if changes.platform:
        text = set_header(text, "Tag", name.tags)
    return text
