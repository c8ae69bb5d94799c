"""The machine's memory and disk, and how many compiles they allow at once."""

import os
import shutil
import sys
from collections.abc import Iterator
from typing import NamedTuple

from jaxwright.errors import Problem
from jaxwright.settings import HOST_PLATFORM
from jaxwright.system.root import Root
from jaxwright.toolchain.host import is_wsl

GIB = 1 << 30
# Estimates, not measurements: XLA's largest files take about this much to compile.
_RAM_PER_JOB = 1.5 * GIB
_COMMIT_PER_JOB = 3 * GIB
_COMMIT_TO_LINK = 12 * GIB
_DISK_FOR_SMALL_BUILD = 1 * GIB
_DISK_TO_START = 10 * GIB
_DISK_TO_FINISH = 40 * GIB


class Memory(NamedTuple):
    ram: int
    # RAM with the page file or swap.
    commit: int


def memory() -> Memory:
    if sys.platform == "win32":
        import ctypes

        # MEMORYSTATUSEX. psutil reads the page file through performance counters, which may be switched off.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.WinDLL("kernel32").GlobalMemoryStatusEx(status)
        return Memory(status[1], status[3])
    import psutil

    ram = psutil.virtual_memory().total
    return Memory(ram, ram + psutil.swap_memory().total)


def fitting_jobs() -> int:
    return min(os.cpu_count() or 1, _jobs_for(memory()))


def _jobs_for(available: Memory) -> int:
    by_ram = available.ram // _RAM_PER_JOB
    by_commit = available.commit // _COMMIT_PER_JOB
    return max(1, int(min(by_ram, by_commit)))


def check_disk(root: Root, is_large: bool) -> Iterator[Problem]:
    least, enough = _DISK_FOR_SMALL_BUILD, _DISK_FOR_SMALL_BUILD
    if is_large:
        least, enough = _DISK_TO_START, _DISK_TO_FINISH
    free = shutil.disk_usage(root.path).free
    if free < enough:
        cause = f"{root} has {free / GIB:.1f} GiB free, and this build may need {enough // GIB}."
        yield Problem("Disk", cause, "Run jaxwright clean, or give --root a larger drive.", fatal=free < least)


def check_memory(jobs: int | None) -> Iterator[Problem]:
    available = memory()
    have = f"{available.ram / GIB:.0f} GiB of memory ({available.commit / GIB:.0f} with the page file)"
    if jobs and jobs > _jobs_for(available):
        cause = f"--jobs {jobs} may need more than this machine's {have}."
        yield Problem("Memory", cause, f"Use --jobs {_jobs_for(available)}, or leave it out.", fatal=False)
    if available.commit < _COMMIT_TO_LINK:
        yield Problem("Memory", f"Linking jaxlib may need more than {have}.", _more_memory(), fatal=False)


def _more_memory() -> str:
    if is_wsl():
        return (
            r"WSL caps its memory: set memory= and swap= under [wsl2] in %USERPROFILE%\.wslconfig, then wsl --shutdown."
        )
    if HOST_PLATFORM == "windows":
        return "Allow a page file of 32 GB: run SystemPropertiesPerformance, then Advanced, Virtual memory, Change."
    return "Add memory or swap."
