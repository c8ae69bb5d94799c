"""Finds the ROCm of this machine. No build downloads one."""

import os
import re
from pathlib import Path

from msgspec import Struct
from packaging.version import Version

from jaxwright.catalog.versions import satisfies, shorten
from jaxwright.errors import ToolchainError
from jaxwright.system import files

# Where XLA's configure step reads the version, from ROCm 5.2 on and before.
_VERSION_HEADERS = ("include/rocm-core/rocm_version.h", "include/rocm_version.h")
_COMPILER = "bin/hipcc"


class InstalledRocm(Struct, frozen=True):
    root: Path
    version: Version

    @property
    def library_folders(self) -> list[Path]:
        return [self.root / "lib"]


def find_rocm(wanted: Version, named: Path | None) -> InstalledRocm:
    rejected = []
    remedy = f"Install ROCm {wanted} with its development packages, as AMD's guide says, or name it with --rocm-path."
    for folder in _folders(named):
        version = _version_in(folder)
        if not version:
            rejected.append(f"{folder} has no {_VERSION_HEADERS[0]}.")
        elif not satisfies(version, wanted):
            rejected.append(f"{folder} is ROCm {version}.")
            remedy += f"\nOr build for that one, with --rocm {shorten(version, 2)}."
        elif not (folder / _COMPILER).is_file():
            rejected.append(f"{folder} has no {_COMPILER}.")
        else:
            return InstalledRocm(folder, version)
    where = f"in {named}" if named else "on this machine"
    raise ToolchainError("\n".join([f"ROCm {wanted} was not found {where}.", *rejected]), remedy)


def _folders(named: Path | None) -> list[Path]:
    if named:
        places = [named]
    else:
        places = [Path(value) for name in ("ROCM_PATH", "ROCM_HOME") if (value := os.environ.get(name))]
        places += [Path("/opt/rocm"), *sorted(Path("/opt").glob("rocm-*"), reverse=True)]
    return list(dict.fromkeys(place.resolve() for place in places if place.is_dir()))


def _version_in(folder: Path) -> Version | None:
    headers = [folder / name for name in _VERSION_HEADERS]
    text = "".join(files.read_text(header) for header in headers if header.is_file())
    parts = dict(re.findall(r"#\s*define\s+ROCM_VERSION_(MAJOR|MINOR|PATCH)\s+([0-9]{1,4})\b", text))
    if len(parts) < 3:
        return None
    return Version(f"{parts['MAJOR']}.{parts['MINOR']}.{parts['PATCH']}")
