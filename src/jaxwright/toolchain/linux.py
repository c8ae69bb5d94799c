"""The gcc that a build needs on Linux, and the traps of WSL2."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from jaxwright.errors import Problem, ToolchainError, attempt
from jaxwright.settings import Search
from jaxwright.system import process
from jaxwright.toolchain import headers, host
from jaxwright.toolchain.cuda import InstalledCuda
from jaxwright.toolchain.needs import HostTools, ToolQuery

# The oldest gcc with the C++17 that XLA uses.
_OLDEST_GCC = 8
_NEWEST_GCC = 14
SYSTEM_PATH = (Path("/usr/local/bin"), Path("/usr/bin"), Path("/bin"))


def find_tools(query: ToolQuery, problems: list[Problem]) -> HostTools | None:
    needs = query.needs
    problems += check_wsl(query.search)
    # XLA's configure step reads each library's soname with objdump.
    if needs.cuda and needs.is_large and not shutil.which("objdump"):
        problems.append(Problem("binutils", "objdump was not found.", "Run sudo apt install binutils"))

    needs_cxx = needs.is_large or needs.cuda is not None
    found = attempt("gcc", lambda: _find_gcc(query.toolchain.cuda, needs_cxx), problems)
    if not found:
        return None
    gcc, version = found
    return HostTools(
        compiler=f"gcc {version}, {host.platform_tag('linux')}",
        found={"gcc": f"{version} at {gcc}"},
        variables={"CC": str(gcc), "GCC_HOST_COMPILER_PATH": str(gcc)},
        path=tuple(dict.fromkeys([gcc.parent, *SYSTEM_PATH])),
    )


def _find_gcc(cuda: InstalledCuda | None, needs_cxx: bool) -> tuple[Path, Version]:
    newest = None
    if cuda and (host_config := cuda.header("crt/host_config.h")):
        newest = headers.newest_gcc(host_config)
    names = [os.environ.get("CC", "gcc"), "gcc"]
    names += [f"gcc-{major}" for major in range(newest or _NEWEST_GCC, _OLDEST_GCC - 1, -1)]

    rejected = []
    for gcc in dict.fromkeys(filter(None, map(shutil.which, names))):
        said = process.run([gcc, "-dumpfullversion"], timeout=30).stdout.strip()
        if not re.fullmatch(r"\d+(\.\d+)+", said):
            rejected.append(f"{gcc} is not a gcc that runs.")
        elif Version(said).major < _OLDEST_GCC:
            rejected.append(f"{gcc} is {said}, too old for C++17.")
        elif cuda and newest and Version(said).major > newest:
            rejected.append(f"{gcc} is {said}, and CUDA {cuda.version} takes gcc {newest} at most.")
        elif needs_cxx and not process.run([gcc, "-x", "c++", "-E", os.devnull], timeout=30).ok:
            rejected.append(f"{gcc} cannot compile C++.")
        else:
            return Path(gcc).absolute(), Version(said)
    package = f"g++-{newest}" if newest else "g++"
    raise ToolchainError("\n".join(["No usable gcc was found.", *rejected]), f"Run sudo apt install {package}")


def check_wsl(search: Search) -> Iterator[Problem]:
    if not host.is_wsl():
        return
    import psutil

    mounts = psutil.disk_partitions(all=True)
    windows_drives = [mount.mountpoint for mount in mounts if mount.fstype in ("9p", "drvfs", "virtiofs")]
    for flag, folder in (("--root", search.root.path), ("--work", search.work)):
        if folder and any(map(folder.resolve().is_relative_to, windows_drives)):
            yield Problem(
                "WSL",
                f"{folder} is on a Windows drive, which is many times slower from WSL and ignores case.",
                f"Give {flag} a folder in your Linux home.",
                # The compile happens under the root. The work folder only holds logs and wheels.
                fatal=flag == "--root",
            )
