"""This machine's system: its C library, its search paths, and whether it can build and test a wheel."""

import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.version import Version

from jaxwright.catalog.accelerator import Accelerator, Cuda
from jaxwright.catalog.gpus import compiled_code, runs_on
from jaxwright.errors import ToolchainError
from jaxwright.settings import HOST_PLATFORM
from jaxwright.toolchain.hardware import Gpu, gpus

EXE = ".exe" if HOST_PLATFORM == "windows" else ""
_SEARCH_PATHS = {"windows": ("PATH",), "linux": ("PATH", "LD_LIBRARY_PATH")}


def is_wsl() -> bool:
    return sys.platform == "linux" and "microsoft" in os.uname().release.lower()


def platform_tag(platform: str) -> str:
    """A Linux wheel claims this machine's glibc, which is never older than it needs."""
    if platform == "windows":
        return "win_amd64"
    if sys.platform == "linux" and (glibc := re.search(r"(\d+)\.(\d+)", os.confstr("CS_GNU_LIBC_VERSION") or "")):
        return f"manylinux_{glibc[1]}_{glibc[2]}_x86_64"
    return "linux_x86_64"


def with_libraries(environment: Mapping[str, str], folders: Iterable[Path]) -> dict[str, str]:
    """The environment, with programs and shared libraries looked for in `folders` first."""
    changed = dict(environment)
    first = list(map(str, folders))
    for name in _SEARCH_PATHS[HOST_PLATFORM]:
        changed[name] = os.pathsep.join(filter(None, [*first, changed.get(name)]))
    return changed


def usable_gpu(accelerator: Accelerator, compiled_for: tuple[str, ...]) -> Gpu | None:
    """A GPU of this machine that a wheel is meant to run on. A runner may well build for others."""
    if not isinstance(accelerator, Cuda):
        return None
    code = compiled_code(compiled_for)
    floor = Version(accelerator.driver_floor(HOST_PLATFORM) or "0")
    for gpu in gpus():
        if gpu.driver >= floor and runs_on(code, gpu.capability or 0):
            return gpu
    return None


def refuse_other_machine(platform: str) -> None:
    if sys.platform not in ("win32", "linux") or not sysconfig.get_platform().endswith(("amd64", "x86_64")):
        raise ToolchainError("Builds need Windows or Linux on x86-64.", "Use such a machine; plan runs anywhere.")
    if platform != HOST_PLATFORM:
        where = {"windows": "Windows", "linux": "Linux or in WSL2"}[platform]
        raise ToolchainError(
            f"A {platform.title()} wheel cannot be built on {HOST_PLATFORM.title()}.",
            f"Run this on {where}; plan runs anywhere.",
        )
