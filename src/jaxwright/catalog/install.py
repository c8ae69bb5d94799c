"""What a wheel needs around it: upper bounds, and NVIDIA's libraries from pip or conda."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxwright.catalog.accelerator import Cuda
from jaxwright.catalog.facts import facts
from jaxwright.catalog.shell import command_line as _command_line
from jaxwright.catalog.versions import Pair, shorten

# The extra of our CUDA wheels that installs NVIDIA's packages.
CUDA_EXTRA = "cuda"
LAST_WITH_CUDNN_8 = Version("0.4.28")
# From this release on, GPU code is in plugins alone.
FIRST_WITHOUT_GPU_CODE = Version("0.4.30")
_LAST_UPSTREAM_CUDA = Version("12.3")


@functools.cache
def bounds(release: Version) -> tuple[str, ...]:
    return tuple(entry["requires"] for entry in _entries("bound", release))


def installable_jax(release: Version) -> Version:
    """The jax to install beside a release: its own, unless no installer takes that."""
    return Version(facts("install")["jax-instead"].get(str(release), str(release)))


def cuda_bounds(release: Version, line: int) -> list[str]:
    """For the libraries that one of upstream's extras brings."""
    return [entry["requires"].format(line=line) for entry in _entries("cuda-bound", release)]


def plugin_extra(release: Version) -> str:
    """The extra of a CUDA plugin that brings NVIDIA's libraries, as older pips need it spelt. Empty for none."""
    if release >= Version("0.6.0"):
        return "with-cuda"
    if release >= Version("0.4.30"):
        return "with_cuda"
    return ""


def linux_finds_pip_libraries(release: Version) -> bool:
    """Before 0.4.7, jaxlib's binaries have no search path into NVIDIA's packages."""
    return release >= Version("0.4.7")


@functools.cache
def libraries_for(cuda: Version) -> Version:
    """The CUDA whose libraries to install for a wheel built with `cuda`. For a bare line, upstream's last."""
    offered = [version for version in map(Version, facts("install")["nvidia"]) if version.major == cuda.major]
    wanted = cuda
    if len(cuda.release) == 1:
        wanted = min(max(offered, default=cuda), _LAST_UPSTREAM_CUDA)
    return min((version for version in offered if version >= wanted), default=cuda)


def nvidia_libraries(cuda: Cuda, release: Version, platform: str) -> list[str]:
    """NVIDIA's pip packages that run a wheel. Empty if its CUDA or cuDNN is not known. cuda-nvcc holds ptxas."""
    if not (cuda.version and cuda.cudnn):
        return []
    chosen = libraries_for(cuda.version)
    maths = facts("install")["nvidia"].get(str(chosen))
    if not maths:
        return []
    versions = dict.fromkeys(("cuda-runtime", "cuda-nvcc"), f"{chosen}.*") | maths
    if chosen.major >= 12:
        versions["nvjitlink"] = f"{chosen}.*"
    if cupti := _cupti(cuda.version, platform):
        versions["cuda-cupti"] = f"{cupti}.*"
    packages = [f"nvidia-{name}-cu{cuda.line}=={version}" for name, version in versions.items()]
    packages.append(f"nvidia-cudnn-cu{cuda.line}{cudnn_range(cuda.cudnn)}")
    if nccl := _oldest_nccl(release, platform):
        packages.append(f"nvidia-nccl-cu{cuda.line}>={nccl}")
    return packages


def conda_libraries(cuda: Cuda, release: Version, platform: str) -> list[str]:
    """The same from conda-forge, but for ptxas, which it lacks for CUDA 11."""
    if not (cuda.version and cuda.cudnn):
        return []
    if cuda.line == 11:
        # One package, whose last version runs every wheel of the line.
        packages = ["cudatoolkit=11.8"]
    else:
        packages = [f"cuda-version={libraries_for(cuda.version)}", "cuda-libraries"]
        if _cupti(cuda.version, platform):
            packages.append("cuda-cupti")
    packages.append(f"cudnn{cudnn_range(cuda.cudnn)}")
    if nccl := _oldest_nccl(release, platform):
        packages.append(f"nccl>={nccl}")
    return packages


def cudnn_range(cudnn: Version) -> str:
    return f">={cudnn.major}.{cudnn.minor},<{cudnn.major + 1}"


def _cupti(cuda: Version, platform: str) -> Version | None:
    """The version of the package that holds the file that XLA opens. Before 0.4.17, XLA starts without one."""
    # On Windows, XLA asks for a name that none of NVIDIA's files has.
    if platform == "windows":
        return None
    if cuda.major >= 12 or len(cuda.release) == 1:
        return libraries_for(cuda)
    # With CUDA 11 it asks for the very minor that it was built with, and the packages start at 11.7.
    if cuda >= Version("11.7"):
        return shorten(cuda, 2)
    return None


def _oldest_nccl(release: Version, platform: str) -> str | None:
    if platform == "windows":
        return None
    return next((entry["oldest"] for entry in _entries("nccl", release)), None)


def _entries(table: str, release: Version) -> list[dict[str, str]]:
    entries = facts("install")[table]
    return [entry for entry in entries if release.base_version in _specifiers(entry["releases"])]


_specifiers = functools.cache(SpecifierSet)


# Old names, to be deleted.


def nvidia_packages(cuda: Version, cudnn: Version) -> list[str]:
    return nvidia_libraries(Cuda(cuda, cudnn), Version("0"), "windows")


class Installable(NamedTuple):
    """A wheel, as far as installing it goes. `cuda` is as exact as is known."""

    project: str
    version: Version
    python: Version | None
    platform: str
    cuda: Version | None = None
    has_cuda_extra: bool = False


def pins(project: str, version: Version, extra: bool = False) -> list[str]:
    """A pin without the local part would match any pair, and jax must be of jaxlib's release."""
    wheel = f"{project}{f'[{CUDA_EXTRA}]' if extra else ''}=={version}"
    return [f"jax=={version.base_version}", wheel] if project == "jaxlib" else [wheel]


def pip_arguments(wheel: Installable, index: str, more: Sequence[str] = ()) -> list[str]:
    """`index` is the address of the index folder."""
    # A wheel that was dropped in by hand has upstream's metadata, so the bounds are always spelled out.
    limits = bounds(wheel.version) if wheel.project == "jaxlib" else ()
    source = ["--extra-index-url", f"{index.rstrip('/')}/simple/"]
    return [*pins(wheel.project, wheel.version, wheel.has_cuda_extra), *limits, *more, *source]


def conda_packages(cuda: Version, cudnn: Version) -> list[str]:
    # conda-forge has CUDA 11 as one package, whose last version runs every wheel of the line.
    libraries = ["cudatoolkit=11.8"] if cuda.major == 11 else [f"cuda-version={libraries_for(cuda)}", "cuda-libraries"]
    return [*libraries, f"cudnn{cudnn_range(cudnn)}"]


def commands(wheel: Installable, index: str) -> dict[str, list[str]]:
    """The lines to run with each installer."""
    from_conda, ptxas = [f"python={wheel.python}" if wheel.python else "python", "pip"], []
    pair = Pair.of_tag(wheel.version.local)
    if pair and pair.cudnn and wheel.cuda:
        from_conda += conda_packages(wheel.cuda, pair.cudnn)
        ptxas = [package for package in nvidia_packages(wheel.cuda, pair.cudnn) if "nvcc" in package]
    in_conda = pip_arguments(wheel._replace(has_cuda_extra=False), index, ptxas)
    lines = {
        "pip": [["pip", "install", *pip_arguments(wheel, index)]],
        "uv": [["uv", "pip", "install", *pip_arguments(wheel, index)]],
        "conda": [
            ["conda", "create", "-n", "jax", "--override-channels", "-c", "conda-forge", *from_conda],
            ["conda", "activate", "jax"],
            ["pip", "install", *in_conda],
        ],
    }
    return {tool: [command_line(words, wheel.platform) for words in steps] for tool, steps in lines.items()}


def command_line(words: list[str], platform: str) -> str:
    return _command_line(words, platform)


def official_release(release: Version) -> Version:
    """The first release from this one on that upstream still offers."""
    offered = SpecifierSet(facts("install")["official"])
    releases = facts("releases")
    known = [*(recipe["version"] for recipe in releases["recipe"]), *releases["without-recipe"]]
    later = [version for version in map(Version, known) if version >= release and version in offered]
    return min(later, default=release)


def official_arguments(release: Version, cuda: bool) -> list[str]:
    """For pip, to install upstream's own wheel. Its CUDA wheels are for Linux."""
    if not cuda:
        words = [f"jax=={release}", f"jaxlib=={release}"]
    elif release >= Version(facts("install")["plugins-from"]):
        words = [f"jax[cuda12]=={release}"]
    else:
        words = [f"jax[cuda12_pip]=={release}", "-f", facts("install")["official-cuda-page"]]
        words += ["nvidia-cudnn-cu12<9"] if release <= LAST_WITH_CUDNN_8 else []
    return [*words, *bounds(release)]


def official_command(release: Version, cuda: bool) -> str:
    # Double quotes suit every shell here, and the reader may be about to move to WSL2.
    return command_line(["pip", "install", *official_arguments(release, cuda)], "windows")
