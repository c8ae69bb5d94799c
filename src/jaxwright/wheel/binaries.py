"""What a wheel's binaries hold and need."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from packaging.version import Version

from jaxwright.catalog.accelerator import CPU, Accelerator, Cuda, Rocm
from jaxwright.catalog.gpus import in_order
from jaxwright.settings import HOST_PLATFORM
from jaxwright.wheel.checking import PE_CUDA_SECTION, Binary

# How a container of GPU code starts: its magic number, version and header size. Its length follows.
_CONTAINER_START = bytes.fromhex("50ed55ba01001000")
_CONTAINER_HEADER_BYTES = 16
_LISTED_CODE = re.compile(r"(?m)^(ELF|PTX) file.*\.sm_(\d+[a-z]?)\.(?:cubin|ptx)\s*$")
_PREFIX_OF_KIND = {"ELF": "sm", "PTX": "compute"}


class Needs(NamedTuple):
    libraries: list[str]
    glibc: Version | None


class _Linkage(Struct):
    """What a Linux binary asks of the loader."""

    needed: list[str] = []
    rpath: list[str] = []
    runpath: list[str] = []
    symbol_versions: list[str] = []


def held_accelerator(binaries: list[Binary]) -> Accelerator:
    """The kind that the binaries are for. They do not tell its version."""
    if any(binary.has_cuda_code or "/cuda/" in binary.name for binary in binaries):
        return Cuda()
    if any(binary.has_rocm_code or "/rocm/" in binary.name for binary in binaries):
        return Rocm()
    return CPU


def gpu_code(binaries: list[Binary], cuobjdump: Path | None) -> tuple[str, ...] | None:
    """sm_80 for machine code and compute_80 for PTX. None if there is some that could not be read."""
    if held_accelerator(binaries) == CPU:
        return ()
    found: set[str] = set()
    for binary in binaries:
        if not binary.has_cuda_code:
            continue
        listed = cuobjdump and binary.file and _list_code(binary.file, cuobjdump)
        if not listed:
            return None
        found |= listed
    return in_order(found) or None


def _list_code(file: Path, cuobjdump: Path) -> set[str]:
    from jaxwright.system import process

    answer = process.run([cuobjdump, "--list-elf", "--list-ptx", _readable_here(file)], timeout=600)
    if not answer.ok:
        return set()
    return {f"{_PREFIX_OF_KIND[kind]}_{capability}" for kind, capability in _LISTED_CODE.findall(answer.stdout)}


def _readable_here(file: Path) -> Path:
    """Linux's cuobjdump cannot open a Windows binary, but does read its GPU code once that stands alone."""
    if HOST_PLATFORM == "windows":
        return file
    import pefile

    try:
        with pefile.PE(str(file), fast_load=True) as image:
            section = b"".join(part.get_data() for part in image.sections if part.Name == PE_CUDA_SECTION)
    except pefile.PEFormatError:
        return file
    alone = file.with_suffix(".fatbin")
    alone.write_bytes(b"".join(_containers(section)))
    return alone


def _containers(section: bytes) -> Iterator[bytes]:
    """The linker pads between them, and cuobjdump stops at padding."""
    end = 0
    while (start := section.find(_CONTAINER_START, end)) >= 0:
        body = start + _CONTAINER_HEADER_BYTES
        length = int.from_bytes(section[start + len(_CONTAINER_START) : body], "little")
        end = body + length
        yield section[start:end]


def needs(binaries: list[Binary]) -> Needs:
    """The libraries that unpacked binaries link to and the wheel does not bring, and the newest glibc symbol."""
    linked: set[str] = set()
    symbol_versions: set[str] = set()
    for binary in binaries:
        if not (binary.file and binary.file.exists()):
            continue
        with binary.file.open("rb") as opened:
            magic = opened.read(4)
        if magic.startswith(b"MZ"):
            linked.update(_pe_imports(binary.file))
        elif magic == b"\x7fELF":
            linkage = _linkage(binary.file)
            linked.update(linkage.needed)
            symbol_versions.update(linkage.symbol_versions)

    brought = {binary.name.rpartition("/")[2].lower() for binary in binaries}
    libraries = sorted(name for name in linked if name.lower() not in brought)
    glibcs = re.findall(r"\bGLIBC_(\d+\.\d+)", " ".join(symbol_versions))
    return Needs(libraries, max(map(Version, glibcs), default=None))


def search_path(elf: Path) -> list[Path]:
    """The folders in which a Linux binary looks for a library before the system's, in the loader's order."""
    linkage = _linkage(elf)
    from_environment = os.environ.get("LD_LIBRARY_PATH", "")
    lists = [*linkage.rpath, from_environment]
    if linkage.runpath:
        lists = [from_environment, *linkage.runpath]
    folders = ":".join(lists).split(":")
    return [Path(folder.replace("$ORIGIN", str(elf.parent))) for folder in folders if folder]


def _pe_imports(file: Path) -> list[str]:
    import pefile

    imports = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
    try:
        with pefile.PE(str(file), fast_load=True) as image:
            image.parse_data_directories([imports], import_dllnames_only=True)
            entries = getattr(image, "DIRECTORY_ENTRY_IMPORT", [])
    except pefile.PEFormatError:
        return []
    names = [entry.dll.decode(errors="replace").lower() for entry in entries]
    # These are names for parts of Windows itself.
    return [name for name in names if not name.startswith("api-ms-win-")]


def _linkage(file: Path) -> _Linkage:
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerNeedSection

    linkage = _Linkage()
    with suppress(ELFError), file.open("rb") as opened:
        image = ELFFile(opened)
        dynamic = image.get_section_by_name(".dynamic")
        if isinstance(dynamic, DynamicSection):
            for kind in ("needed", "rpath", "runpath"):
                tags = dynamic.iter_tags(f"DT_{kind.upper()}")
                setattr(linkage, kind, [getattr(tag, kind) for tag in tags])
        versions = image.get_section_by_name(".gnu.version_r")
        if isinstance(versions, GNUVerNeedSection):
            for _library, entries in versions.iter_versions():
                linkage.symbol_versions += [entry.name for entry in entries]
    return linkage
