"""Finds where a build's Python, CUDA and cuDNN are. It is quick and writes nothing, so a plan can use it."""

from dataclasses import dataclass
from pathlib import Path

from jaxwright.errors import Problem, attempt
from jaxwright.settings import HOST_PLATFORM, Search
from jaxwright.toolchain.cuda import InstalledCuda, find_cuda
from jaxwright.toolchain.cudnn import InstalledCudnn, find_cudnn
from jaxwright.toolchain.needs import Needs
from jaxwright.toolchain.python import TargetPython, choose_python


@dataclass(frozen=True)
class Toolchain:
    python: TargetPython
    # None where it is not needed, or is among the missing.
    cuda: InstalledCuda | None = None
    cudnn: InstalledCudnn | None = None
    missing: tuple[Problem, ...] = ()

    @property
    def library_folders(self) -> list[Path]:
        """The installed originals, so that a wheel is tested with what a user would load."""
        return [folder for found in (self.cudnn, self.cuda) if found for folder in found.library_folders]


def locate(needs: Needs, search: Search) -> Toolchain:
    python = choose_python(needs, search)
    wanted = needs.cuda
    if not wanted or needs.platform != HOST_PLATFORM:
        return Toolchain(python)
    missing: list[Problem] = []
    cuda = attempt("CUDA", lambda: find_cuda(wanted, search), missing)
    cudnn = attempt("cuDNN", lambda: find_cudnn(wanted, search), missing)
    return Toolchain(python, cuda, cudnn, tuple(missing))
