"""Whether there is an NVIDIA GPU at all, and what is wrong with the driver's library."""

import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from packaging.version import Version

from jaxwright.advice.diagnose.findings import Finding, Mend
from jaxwright.advice.diagnose.loading import DRIVER, LIBRARY_PATH, WINDOWS, Library, Loader
from jaxwright.catalog.machine import driver_text
from jaxwright.toolchain import host

_DRIVERS_PAGE = "https://www.nvidia.com/drivers"
# Where the driver's own library is under WSL, in NVIDIA's containers, on Debian and on Red Hat.
_USUAL_FOLDERS = ("/usr/lib/wsl/lib", "/usr/local/nvidia/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib64")
_KERNEL_MODULE = Path("/proc/driver/nvidia/version")
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))

# What cuInit returns, from CUresult in cuda.h.
_SUCCESS, _STUB_LIBRARY, _SYSTEM_NOT_READY, _DRIVER_MISMATCH, _COMPAT_NOT_SUPPORTED = 0, 34, 802, 803, 804


def has_nvidia_device(driver: Library) -> bool:
    """For when nvidia-smi shows none: it is absent without a driver, and fails with a broken one."""
    return driver.answer in (_SUCCESS, _DRIVER_MISMATCH, _COMPAT_NOT_SUPPORTED) or _is_on_the_bus()


def _is_on_the_bus() -> bool:
    if sys.platform == "win32":
        import winreg

        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SYSTEM\CurrentControlSet\Enum\PCI") as key:
            count, _, _ = winreg.QueryInfoKey(key)
            return any("VEN_10DE" in winreg.EnumKey(key, number).upper() for number in range(count))
        return False
    for device in _PCI_DEVICES.glob("*"):
        with suppress(OSError):
            is_display = (device / "class").read_text().startswith("0x03")
            if is_display and (device / "vendor").read_text().strip() == "0x10de":
                return True
    return False


def new_driver() -> Mend:
    if host.is_wsl():
        # WSL uses the driver of Windows. One installed inside it hides that.
        command = f"explorer.exe {_DRIVERS_PAGE}"
    elif WINDOWS:
        command = f"start {_DRIVERS_PAGE}"
    elif shutil.which("ubuntu-drivers"):
        command = "sudo ubuntu-drivers install"
    else:
        command = f"xdg-open {_DRIVERS_PAGE}"
    return Mend(last_steps=(command,))


def check_driver(driver: Library, loader: Loader, reported: Version | None) -> tuple[Finding | None, Loader]:
    """The fault, if any, and the library path that is left once it is mended. `reported` is by nvidia-smi."""
    if driver.path and not driver.answer:
        return None, loader
    cause = _cause(driver, reported or _kernel_module())
    if mended := _path_to_a_working_driver(driver, loader):
        cause += f" The driver's own library works, once {LIBRARY_PATH} lets it load."
        return Finding("Driver", cause, mend=Mend(variables=mended.variables)), mended

    in_container = any(mark.exists() for mark in _CONTAINER_MARKS)
    if not driver.path or driver.answer == _STUB_LIBRARY:
        if not in_container:
            return Finding("Driver", cause, mend=new_driver()), loader
        advice = "Start the container with --gpus all, which brings in the host's driver."
    elif _is_cuda_compat(driver.path):
        advice = "Remove the cuda-compat package from the image, or update the host's driver."
    elif driver.answer == _SYSTEM_NOT_READY:
        advice = "Start nvidia-fabricmanager, in the driver's version."
    else:
        advice = "Restart the machine, as is needed after a driver update or a suspend."
    return Finding("Driver", cause, advice=advice), loader


def _cause(driver: Library, kernel: Version | None) -> str:
    if not driver.path:
        return f"{DRIVER} cannot be loaded."
    if driver.answer == _STUB_LIBRARY:
        return f"{driver.path} is the toolkit's stub, not the driver."
    of_kernel = f"the kernel's driver {driver_text(kernel)}" if kernel else "the kernel's driver"
    if _is_cuda_compat(driver.path):
        return f"{driver.path} is cuda-compat's library, which does not work with {of_kernel} and this GPU."
    if driver.answer in (_DRIVER_MISMATCH, _COMPAT_NOT_SUPPORTED):
        return f"{driver.path} does not match {of_kernel}."
    return f"{driver.path} does not start: cuInit gives error {driver.answer}."


def _is_cuda_compat(library: Path) -> bool:
    return "compat" in library.parts


def _path_to_a_working_driver(driver: Library, loader: Loader) -> Loader | None:
    """Found by trying: first without the folder of the faulty library, then with each usual folder in front."""
    if WINDOWS:
        return None
    trials = []
    if faulty := [folder for folder in loader.library_path if Path(folder, DRIVER).resolve() == driver.path]:
        trials.append(loader.without(faulty))
    for folder in [*loader.library_path, *_USUAL_FOLDERS]:
        copy = Path(folder, DRIVER)
        if copy.is_file() and copy.resolve() != driver.path:
            trials.append(loader.starting_with([folder]))
    return next((trial for trial in trials if trial.load([DRIVER]).libraries[DRIVER].answer == _SUCCESS), None)


def _kernel_module() -> Version | None:
    with suppress(OSError):
        if match := re.search(r"\s(\d{3}(?:\.\d+)+)\s", _KERNEL_MODULE.read_text()):
            return Version(match[1])
    return None
