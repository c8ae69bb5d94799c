"""The commands that mend an examined environment, each one line for this machine's shell."""

import shutil
from dataclasses import dataclass

from packaging.version import Version

from jaxwright.advice.diagnose.installation import Installation
from jaxwright.catalog import fit, install
from jaxwright.catalog.gpus import dotted
from jaxwright.catalog.matrix import USUAL_RELEASE
from jaxwright.catalog.recipes import shipped_recipes
from jaxwright.catalog.support import buildable, nearest
from jaxwright.catalog.versions import Pair
from jaxwright.index import ledger
from jaxwright.settings import HOST_PLATFORM, Settings
from jaxwright.toolchain import host

COMPANIONS = ("numpy", "scipy", "ml_dtypes")
WINDOWS = HOST_PLATFORM == "windows"
_DRIVERS = "https://www.nvidia.com/drivers"
_WINJAX_PYTHON = Version("3.12")


@dataclass(frozen=True)
class Remedies:
    installed: Installation
    settings: Settings

    @property
    def release(self) -> Version:
        assert self.installed.release
        return self.installed.release

    def python(self, *arguments: str) -> str:
        return install.command_line([str(self.installed.executable), *arguments], HOST_PLATFORM)

    def pip(self, *arguments: str) -> str:
        if "pip" in self.installed.packages:
            return self.python("-m", "pip", "install", *arguments)
        # uv makes environments without pip.
        where = ["--python", str(self.installed.executable)]
        start = ["uv", "pip", "install", *where] if shutil.which("uv") else ["pip", *where, "install"]
        return install.command_line([*start, *arguments], HOST_PLATFORM)

    def reinstall(self) -> str:
        return self.pip("--force-reinstall", f"jax=={self.release}", *COMPANIONS[:2], *install.bounds(self.release))

    def another_wheel(self) -> str:
        """One from the index that suits this machine, else upstream's, else a build."""
        gpu, wanted = next(iter(host.gpus()), None), self.installed.release
        wishes = fit.Wishes(
            None, HOST_PLATFORM, self.installed.python, gpu=gpu and gpu.capability, driver=gpu and gpu.driver
        )
        entries = [
            e for e in ledger.present(self.settings.wheels).values() if e.name.project == "jaxlib" and e.yanked is None
        ]
        if suitable := [e for e in entries if e.offer.uses_cuda and not fit.ruled_out_by(e.offer, wishes)]:
            best = max(suitable, key=lambda entry: (entry.offer.release == wanted, entry.name.version))
            return self.pip(*install.pip_arguments(best.installable, self.settings.index_address))
        if not WINDOWS:
            if not wanted:
                return self.pip("jax[cuda12]")
            return self.pip(*install.official_arguments(install.official_release(wanted), cuda=True))
        releases = [
            r.version for r in buildable(shipped_recipes(), "windows", True) if self.installed.python in r.pythons
        ]
        if not releases or (wanted and wanted > install.LAST_WITH_CUDNN_8):
            return self.pip("winjax") if self.installed.python >= _WINJAX_PYTHON else "py -3.13 -m pip install winjax"
        gpus = f" --gpus {dotted(gpu.capability)}" if gpu and gpu.capability and gpu.capability < 100 else ""
        release = nearest(wanted or USUAL_RELEASE, releases)
        return f"jaxwright build --jaxlib {release} --cudnn 8.8 --python {self.installed.python}{gpus}"

    def nvidia_libraries(self, pair: Pair) -> str:
        inputs = self.installed.inputs
        if self.installed.plugins:
            return self.pip("winjax" if WINDOWS else f"jax[cuda{pair.line}]=={self.release}")
        assert pair.cudnn
        cuda = Version(inputs.cuda if inputs and inputs.cuda else str(pair.line))
        if WINDOWS and not inputs:
            # Only our wheels look into NVIDIA's pip packages on Windows. An active conda environment is on PATH.
            return install.command_line(
                ["conda", "install", "-c", "conda-forge", *install.conda_packages(cuda, pair.cudnn)], "windows"
            )
        return self.pip(*install.nvidia_packages(cuda, pair.cudnn))


def new_driver() -> str:
    if host.is_wsl():
        # WSL uses the driver of Windows. One installed inside it hides that.
        return f"explorer.exe {_DRIVERS}"
    if shutil.which("ubuntu-drivers"):
        return "sudo ubuntu-drivers install"
    return f"{'start' if WINDOWS else 'xdg-open'} {_DRIVERS}"
