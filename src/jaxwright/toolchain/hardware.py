"""This machine's GPUs, driver and processor."""

import functools
import os
import platform
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from jaxwright.catalog.gpus import AmdGpu, GpuModel, NvidiaGpu, parse_gpu
from jaxwright.catalog.machine import ARM, Machine
from jaxwright.errors import InputError
from jaxwright.settings import HOST_PLATFORM
from jaxwright.system import process

_SMI_ROW = re.compile(r"(?m)^(?P<driver>\d+(?:\.\d+)+), (?P<name>[^,\n]+)(?:, (?P<capability>.*))?$")
# Windows keeps each display adapter under this class.
_DISPLAY_ADAPTERS = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}"
# For IsProcessorFeaturePresent, from Windows 10 2004 on. Earlier ones deny all three.
_PF_SSSE3, _PF_AVX, _PF_AVX2 = 36, 39, 40


class Gpu(NamedTuple):
    """One of NVIDIA's, as nvidia-smi reports it."""

    name: str
    driver: Version
    capability: int | None


def this_machine(python: Version | None = None) -> Machine:
    """With the first of NVIDIA's GPUs, or else one of AMD's."""
    gpu: GpuModel | None = None
    driver = None
    if gpus():
        first = gpus()[0]
        gpu, driver = NvidiaGpu(first.name, first.capability), first.driver
    else:
        gpu = _jetson() or amd_gpu()
    system = HOST_PLATFORM
    # Windows on Arm runs x86 wheels itself.
    if system == "linux" and platform.machine() in ("aarch64", "arm64"):
        system = ARM
    return Machine(platform=system, python=python, gpu=gpu, driver=driver, cpu_features=cpu_features())


@functools.cache
def gpus() -> tuple[Gpu, ...]:
    """NVIDIA's GPUs. Drivers before 510 refuse a query for the capability."""
    smi = shutil.which("nvidia-smi") or shutil.which("/usr/lib/wsl/lib/nvidia-smi")
    if not smi:
        return ()
    for fields in ("driver_version,name,compute_cap", "driver_version,name"):
        answer = process.run([smi, f"--query-gpu={fields}", "--format=csv,noheader"], timeout=30)
        if rows := list(_SMI_ROW.finditer(answer.stdout)):
            return tuple(map(_reported, rows))
    return ()


def _reported(row: re.Match[str]) -> Gpu:
    """The capability may be absent, or [N/A], and then it goes by the name."""
    capability = _capability(row["capability"] or "") or _capability(row["name"])
    return Gpu(row["name"].strip(), Version(row["driver"]), capability)


def _capability(text: str) -> int | None:
    gpu = _known(text)
    return gpu.capability if isinstance(gpu, NvidiaGpu) else None


def _known(text: str) -> GpuModel | None:
    try:
        return parse_gpu(text)
    except InputError:
        return None


def _jetson() -> GpuModel | None:
    """Most have no nvidia-smi."""
    board = _text_of(Path("/proc/device-tree/model")).strip("\0\n")
    if "jetson" not in board.lower():
        return None
    return _known(board)


@functools.cache
def amd_gpu() -> AmdGpu | None:
    """One that ROCm can use or whose name is known. Many a processor has a Radeon inside that serves only a screen."""
    found = [_known(text) for text in (*_amd_names(), *_kernel_targets())]
    return next((gpu for gpu in found if isinstance(gpu, AmdGpu) and gpu.target), None)


def has_amd_gpu() -> bool:
    """By the device on Linux, and by the driver's files on Windows and under WSL, which hides the device."""
    vendors = [_text_of(path).strip() for path in Path("/sys/class/drm").glob("card*/device/vendor")]
    system = Path(os.environ.get("SYSTEMROOT", "/mnt/c/Windows"), "System32")
    return "0x1002" in vendors or (system / "atiadlxx.dll").exists() or bool(shutil.which("rocminfo"))


def _amd_names() -> list[str]:
    if sys.platform == "win32":
        return _display_adapters()
    rocminfo = shutil.which("rocminfo") or shutil.which("/opt/rocm/bin/rocminfo")
    if not rocminfo:
        return []
    report = process.run([rocminfo], timeout=30).stdout
    names = []
    for target, name in re.findall(r"(?ms)^\s*Name:\s+(gfx\w+)\s*$.*?Marketing Name:[ \t]*([^\n]*)", report):
        names += [name.strip(), target]
    return names


def _kernel_targets() -> list[str]:
    """The amdgpu driver gives gfx90a as 90010, with or without ROCm."""
    targets = []
    for node in sorted(Path("/sys/class/kfd/kfd/topology/nodes").glob("*/properties")):
        if match := re.search(r"gfx_target_version ([1-9]\d*)(\d\d)(\d\d)\n", _text_of(node)):
            major, minor, step = map(int, match.groups())
            targets.append(f"gfx{major}{minor:x}{step:x}")
    return targets


def _display_adapters() -> list[str]:
    names: list[str] = []
    if sys.platform == "win32":
        import winreg

        for number in range(16):
            try:
                with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"{_DISPLAY_ADAPTERS}\{number:04}") as key:
                    names.append(str(winreg.QueryValueEx(key, "DriverDesc")[0]))
            except OSError:
                continue
    return names


@functools.cache
def cpu_features() -> str | None:
    """baseline, avx or avx2. None when it is not known, or the processor is not x86."""
    flags = _cpu_flags()
    if not flags:
        return None
    return next((name for name in ("avx2", "avx") if name in flags), "baseline")


def _cpu_flags() -> set[str]:
    if sys.platform == "win32":
        import ctypes

        has = ctypes.WinDLL("kernel32").IsProcessorFeaturePresent
        numbers = {"ssse3": _PF_SSSE3, "avx": _PF_AVX, "avx2": _PF_AVX2}
        return {name for name, number in numbers.items() if has(number)}
    line = re.search(r"(?m)^flags\s*:(.*)", _text_of(Path("/proc/cpuinfo")))
    return set(line[1].split()) if line else set()


def _text_of(path: Path) -> str:
    """Of one of the kernel's files, which may be absent or closed to this user."""
    try:
        return path.read_text(encoding="ascii", errors="replace")
    except OSError:
        return ""
