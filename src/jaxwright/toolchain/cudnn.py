"""Finds and checks cuDNN, in the layout of the zip, the 9.x installer, conda, pip or a Linux package."""

import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from packaging.version import Version

from jaxwright.catalog.accelerator import Cuda, library_name
from jaxwright.catalog.cuda import cudnn_first_part, cudnn_parts, needs_zlibwapi
from jaxwright.catalog.versions import satisfies
from jaxwright.errors import Problem, ToolchainError
from jaxwright.settings import HOST_PLATFORM, Search
from jaxwright.system import process
from jaxwright.toolchain import headers, places
from jaxwright.toolchain.cuda import InstalledCuda, installed
from jaxwright.toolchain.host import usable_gpu, with_libraries
from jaxwright.toolchain.layout import Layout, existing, first_file
from jaxwright.toolchain.needs import CudaNeed
from jaxwright.toolchain.nvidia_remedies import cudnn_remedy

# The names of cuDNN's files do not say which CUDA it is for, but the library does, and needs no GPU to say it.
_ASK_LIBRARY = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1], winmode=0).cudnnGetCudartVersion())"


class InstalledCudnn(Struct, frozen=True, dict=True):
    root: Path
    include: Path
    version: Version

    @property
    def library_folders(self) -> list[Path]:
        # The 9.x installer has a folder for each CUDA below include, lib and bin.
        variant = "" if self.include.name in ("include", "x86_64-linux-gnu") else f"/{self.include.name}"
        patterns = ["bin{}", "bin{}/x64", "lib{}/x64", "lib{}", "lib64", "lib/x86_64-linux-gnu"]
        return existing(self.root, [pattern.format(variant) for pattern in patterns])

    @property
    def library_name(self) -> str:
        return library_name("cudnn", str(self.version.major), HOST_PLATFORM)

    @functools.cached_property
    def needed(self) -> dict[str, Path | None]:
        """From each file's place in the copy to the original, if there is one."""
        header_names = ["cudnn", "cudnn_version", "cudnn_backend"]
        header_names += [f"cudnn_{part}" for part in cudnn_parts(self.version.major)]
        found = {f"include/{name}.h": first_file([self.include], f"{name}.h") for name in header_names}

        # The library cannot even give its version without its first part.
        shared = [self.library_name, *cudnn_first_part(self.version.major, HOST_PLATFORM)]
        if HOST_PLATFORM == "windows":
            libraries = ["lib/x64/cudnn.lib", *(f"bin/{name}" for name in shared)]
        else:
            libraries = [f"lib64/{name}" for name in shared]
        for place in libraries:
            found[place] = first_file(self.library_folders, Path(place).name)
        return found

    @functools.cached_property
    def layout(self) -> Layout:
        sources = {place: source for place, source in self.needed.items() if source}
        telling = [source for source in sources.values() if source.suffix == ".h" or source.name == self.library_name]
        return Layout(f"cudnn-{self.version}", sources, tuple(telling))


def _cuda_line(cudnn: InstalledCudnn, search: Search) -> int | None:
    library = first_file(cudnn.library_folders, cudnn.library_name)
    if not library:
        return None
    # Older ones link to cuBLAS, and a toolkit that was fetched is on no search path.
    toolkits = [folder for cuda in installed(search) for folder in cuda.library_folders]
    return _ask_library(library, (*cudnn.library_folders, *toolkits))


@functools.cache
def _ask_library(library: Path, search_path: tuple[Path, ...]) -> int | None:
    """It starts a process, and every build of a matrix asks."""
    environment = with_libraries(os.environ, search_path)
    answer = process.run([sys.executable, "-I", "-S", "-c", _ASK_LIBRARY, library], env=environment, timeout=60)
    if not answer.stdout.strip().isdecimal():
        return None
    return int(answer.stdout) // 1000


@functools.cache
def _at(folder: Path) -> tuple[InstalledCudnn, ...]:
    found = []
    for include in existing(folder, ["include", "include/1[0-9].*", "include/x86_64-linux-gnu"]):
        header = first_file([include], "cudnn_version.h") or first_file([include], "cudnn.h")
        if header and (version := headers.cudnn_version(header)):
            found.append(InstalledCudnn(folder, include, version))
    return tuple(found)


def _remedy(need: CudaNeed, search: Search) -> str:
    return cudnn_remedy(need.version, need.cudnn, search.root, path_named=bool(search.cudnn))


def find_cudnn(need: CudaNeed, search: Search) -> InstalledCudnn:
    """Of the wanted version: one for the right CUDA, then a whole one, then the newest patch."""
    found = [cudnn for folder in places.cudnn_folders(search) for cudnn in _at(folder)]
    matching = [cudnn for cudnn in found if satisfies(cudnn.version, need.cudnn)]
    if not matching:
        lines = [f"cuDNN {need.cudnn} was not found {places.in_words(search.cudnn)}."]
        lines += [f"cuDNN {cudnn.version} is in {cudnn.root}." for cudnn in found]
        raise ToolchainError("\n".join(lines), _remedy(need, search))
    if len(matching) == 1:
        return matching[0]

    def merit(cudnn: InstalledCudnn) -> tuple[bool, bool, Version]:
        is_for_this_cuda = _cuda_line(cudnn, search) == need.version.major
        is_whole = all(cudnn.needed.values())
        return is_for_this_cuda, is_whole, cudnn.version

    return max(matching, key=merit)


def check_cudnn(cudnn: InstalledCudnn, need: CudaNeed, search: Search) -> Iterator[Problem]:
    which = f"cuDNN {cudnn.version} in {cudnn.root}"
    if missing := [Path(place).name for place, source in cudnn.needed.items() if not source]:
        yield Problem("cuDNN", f"{which} lacks {', '.join(missing)}.", _remedy(need, search))
        return
    line = _cuda_line(cudnn, search)
    if line is None:
        cause = f"{which} does not load, so it may be for another CUDA line, and the wheel cannot be tested with it."
        yield Problem("cuDNN", cause, _remedy(need, search), fatal=False)
    elif line != need.version.major:
        yield Problem("cuDNN", f"{which} is for CUDA {line}, not {need.version.major}.", _remedy(need, search))


def check_zlibwapi(cudnn: InstalledCudnn, cuda: InstalledCuda, need: CudaNeed) -> Iterator[Problem]:
    """The smoke test will use this machine's GPU, so what that needs is checked before the compile."""
    if HOST_PLATFORM != "windows" or not needs_zlibwapi(cudnn.version):
        return
    folders = [*cudnn.library_folders, *cuda.library_folders, *map(Path, os.get_exec_path())]
    if not first_file(folders, "zlibwapi.dll") and usable_gpu(Cuda(need.version), need.gpus):
        yield Problem(
            "cuDNN",
            f"cuDNN {cudnn.version} needs zlibwapi.dll to run, and it is not on PATH.",
            f"Run conda install -c conda-forge libzlib-wapi, or copy a 64-bit one into {cudnn.root / 'bin'}.",
        )
