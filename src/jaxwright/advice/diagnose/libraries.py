"""What is wrong with the CUDA libraries and the ptxas that XLA would use."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from jaxwright.advice.diagnose.command import has_old_pip
from jaxwright.advice.diagnose.driver import new_driver
from jaxwright.advice.diagnose.findings import Finding, Mend, Need
from jaxwright.advice.diagnose.installation import Installation
from jaxwright.advice.diagnose.loading import CXX_RUNTIME, DRIVER, LIBRARY_PATH, WINDOWS, ZLIB, Loaded, Loader
from jaxwright.advice.diagnose.loading import cuda_libraries as names_for
from jaxwright.catalog import cuda as nvidia
from jaxwright.catalog.accelerator import Cuda
from jaxwright.settings import HOST_PLATFORM
from jaxwright.system import process
from jaxwright.toolchain import host

# From this release XLA gets round a ptxas that is newer than the driver, by compiling serially.
_FIRST_THAT_TAKES_A_NEWER_PTXAS = Version("0.4")


class Ptxas(NamedTuple):
    path: Path
    # None if it does not run.
    version: Version | None

    def __str__(self) -> str:
        return f"{self.path} ({self.version or 'does not run'})"


def check_cxx_runtime(loaded: Loaded) -> Iterator[Finding]:
    if loaded.missing([CXX_RUNTIME]):
        command = "winget install Microsoft.VCRedist.2015+.x64" if WINDOWS else "sudo apt install libstdc++6"
        yield Finding(
            "C++ runtime", f"{CXX_RUNTIME} cannot be loaded.", mend=Mend(last_steps=(command,)), stops_jax=True
        )


def opened_by_other_libraries(cuda: Cuda) -> list[str]:
    """XLA opens its libraries in NVIDIA's pip packages, but those look for these on LD_LIBRARY_PATH first."""
    names = [f"libnvJitLink.so.{cuda.line}", f"libcublasLt.so.{cuda.line}"]
    if cuda.cudnn:
        major = cuda.cudnn.major
        names += [f"libcudnn_{part}.so.{major}" for part in nvidia.cudnn_parts(major)]
    return names


def shadows(loader: Loader, names: list[str]) -> dict[str, list[str]]:
    """The folders of LD_LIBRARY_PATH that have their own copy of one of these libraries, and which."""
    from_pip = {file.resolve() for file in loader.installed.find("nvidia/*/lib/*")}
    found = {}
    for folder in loader.library_path:
        copies = [Path(folder, name) for name in names if Path(folder, name).is_file()]
        if others := [copy.name for copy in copies if copy.resolve() not in from_pip]:
            found[folder] = others
    return found


def shadowed_now(cuda: Cuda, loader: Loader, loaded: Loaded) -> dict[str, list[str]]:
    from_pip = {file.name: file.resolve() for file in loader.installed.find("nvidia/*/lib/*")}
    loaded_elsewhere = [
        name for name in names_for(cuda) if loaded.libraries[name].path not in (None, from_pip.get(name))
    ]
    exposed = dict.fromkeys([*opened_by_other_libraries(cuda), *loaded_elsewhere])
    return shadows(loader, [name for name in exposed if name in from_pip])


def out_of_the_shadow(loader: Loader, shadowing: dict[str, list[str]]) -> Loader:
    """Takes the folders off LD_LIBRARY_PATH, unless JAX needs something else in them. Then pip's go in front."""
    needed = ("libpython*", CXX_RUNTIME, DRIVER)
    if not any(next(Path(folder).glob(pattern), None) for folder in shadowing for pattern in needed):
        return loader.without(list(shadowing))
    # By NVIDIA's layouts, since the packages may not be there yet. CUDA 13 has most libraries in one folder.
    site = loader.installed.site
    places = [site / "nvidia" / name / "lib" for name in ("nvjitlink", "cublas", "cudnn", "cu13")]
    names = [name for names in shadowing.values() for name in names]
    present = [file.parent for name in names for file in loader.installed.find(f"nvidia/*/lib/{name}")]
    return loader.starting_with(list(map(str, present or places)))


def shadow_finding(shadowing: dict[str, list[str]], mended: Loader, verb: str, fatal: bool) -> Finding:
    lines = [
        f"{folder} is on {LIBRARY_PATH}, so its {', '.join(names)} {verb} the copy from pip."
        for folder, names in shadowing.items()
    ]
    return Finding("CUDA", "\n".join(lines), mend=Mend(variables=mended.variables), fatal=fatal)


def check_cuda(installed: Installation, cuda: Cuda, loaded: Loaded) -> Iterator[Finding]:
    needs = [need for part in installed.parts_for(cuda) for need in part.nvidia_needs]
    causes = []
    for need in needs:
        if need.name in installed.packages and not installed.satisfies(need):
            causes.append(f"The plugin needs {need}, and {installed.version(need.name)} is installed.")
    if missing := loaded.missing(names_for(cuda)):
        causes.append(f"These cannot be loaded: {', '.join(missing)}.")
        if any(need.name not in installed.packages for need in needs):
            causes.append("The plugin was installed without the extra that brings NVIDIA's packages.")
            if has_old_pip(installed):
                causes.append(f"{installed.packages['pip']} is too old to read that extra in every release.")
    if causes:
        yield Finding("CUDA", "\n".join(causes), Need.NVIDIA_PACKAGES)


def cudnn_version(cuda: Cuda, loaded: Loaded) -> Version | None:
    number = loaded.libraries[cuda.libraries(HOST_PLATFORM)["cudnn"]].answer
    return nvidia.cudnn_of_number(number) if number else None


def check_cudnn(cuda: Cuda, loaded: Loaded) -> Iterator[Finding]:
    version = cudnn_version(cuda, loaded)
    if not (version and cuda.cudnn):
        return
    if not nvidia.cudnn_runs(cuda.cudnn, version):
        cause = f"{version} would load, and the wheel was built with {cuda.cudnn}."
        yield Finding("cuDNN", cause, Need.NVIDIA_PACKAGES)
    elif WINDOWS and nvidia.needs_zlibwapi(version) and loaded.missing([ZLIB]):
        mend = Mend(last_steps=("conda install -c conda-forge libzlib-wapi",))
        yield Finding("cuDNN", f"{version} needs {ZLIB}, which cannot be loaded.", mend=mend)


def find_ptxas(installed: Installation, cuda: Cuda, loaded: Loaded) -> Ptxas | None:
    """A plugin looks in NVIDIA's pip package first, and an old jaxlib on PATH."""
    folder = "cu13" if cuda.line == 13 else "cuda_nvcc"
    from_pip = installed.find(f"nvidia/{folder}/bin/ptxas{host.EXE}")
    on_path = [Path(loaded.ptxas)] if loaded.ptxas else []
    places = on_path + from_pip
    if installed.plugin_parts:
        places = from_pip + on_path
    if not places:
        return None
    said = re.search(r"release (\d+\.\d+)", process.run([places[0], "--version"], timeout=60).stdout)
    return Ptxas(places[0], Version(said[1]) if said else None)


def check_ptxas(installed: Installation, ptxas: Ptxas | None, driver: Version | None) -> Iterator[Finding]:
    if not (ptxas and ptxas.version):
        yield Finding("ptxas", "XLA needs it to compile, and none runs.", Need.PTXAS)
        return
    matching = Version(nvidia.matching_driver(ptxas.version, HOST_PLATFORM) or "0")
    jaxlib = installed.jaxlib
    if driver and driver < matching and jaxlib and jaxlib.release < _FIRST_THAT_TAKES_A_NEWER_PTXAS:
        cause = f"It is older than ptxas {ptxas.version}, which {jaxlib} cannot get round."
        yield Finding("Driver", cause, mend=new_driver())
