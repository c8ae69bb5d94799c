"""The exact commands that install a candidate. None of them removes an environment, or changes its Python."""

import re
from urllib.parse import quote, urlsplit

from msgspec.structs import replace
from packaging.version import Version

from jaxwright.catalog import gpus, install
from jaxwright.catalog.accelerator import Cuda, Rocm
from jaxwright.catalog.candidate import Candidate, Pin, Source
from jaxwright.catalog.cuda import first_cudnn_without
from jaxwright.catalog.fit import clashing_pins, python_for
from jaxwright.catalog.machine import Machine
from jaxwright.catalog.shell import command_line

INSTALLERS = ("pip", "uv", "conda")
_ANY_MACHINE = Machine()
_START = {"pip": ["pip", "install"], "uv": ["uv", "pip", "install"]}
_FROM_OUR_INDEX = (Source.INDEX, Source.ADOPT, Source.BUILD)


def install_commands(candidate: Candidate, index: str, machine: Machine | None = None) -> dict[str, list[str]]:
    """The lines to run with each installer. `index` is the address of the index folder.

    Without a machine, they serve every GPU that the candidate has code for.
    """
    machine = machine or _with_oldest_gpu(candidate)
    return {installer: _install_lines(candidate, index, machine, installer) for installer in INSTALLERS}


def _with_oldest_gpu(candidate: Candidate) -> Machine:
    if candidate.kind != "cuda" or not candidate.gpu_code:
        return _ANY_MACHINE
    return Machine(gpu=gpus.NvidiaGpu("", min(map(gpus.number, candidate.gpu_code))))


def _install_lines(candidate: Candidate, index: str, machine: Machine, installer: str) -> list[str]:
    # Such a candidate is offered only with the words that these pins must go.
    if clashes := clashing_pins(candidate, machine.project):
        machine = replace(machine, project=machine.project.without(pin for pin, _ in clashes))
    if installer == "conda":
        lines = _conda_steps(candidate, index, machine)
    else:
        lines = [
            [*_START[installer], *requirements(candidate, machine), *source_arguments(candidate, index, installer)]
        ]
    platform = candidate.platform or machine.platform or "windows"
    return [command_line(words, platform) for words in lines]


def replace_commands(candidate: Candidate, index: str) -> dict[str, list[str]]:
    """For someone who has an earlier build of the same version, which an installer otherwise takes as done."""
    pins = [_requirement(pin._replace(extra=""), exact=True) for pin in candidate.pins if pin.version.local]
    pins = pins or [_requirement(candidate.pins[0]._replace(extra=""), exact=True)]
    flags = {"pip": "--force-reinstall", "uv": "--reinstall"}
    lines = {}
    for name, start in _START.items():
        words = [*start, flags[name], "--no-deps", *pins, *source_arguments(candidate, index, name)]
        lines[name] = [command_line(words, candidate.platform or "windows")]
    return lines


def first_step(candidate: Candidate, machine: Machine = _ANY_MACHINE) -> str | None:
    """The command that adopts or builds it, where one is needed."""
    if not candidate.first_step:
        return None
    words = [*candidate.first_step, "--python", str(python_for(candidate, machine))]
    return command_line(words, candidate.platform or "windows")


def steps(candidate: Candidate, index: str, machine: Machine | None = None, installer: str | None = None) -> list[str]:
    """All that is to be typed, with one installer. A build ends by printing its own install command."""
    machine = machine or _with_oldest_gpu(candidate)
    lines = []
    if first := first_step(candidate, machine):
        lines.append(first)
    if candidate.source is not Source.BUILD:
        lines += _install_lines(candidate, index, machine, installer or best_installer(candidate, machine))
    return lines


def best_installer(candidate: Candidate, machine: Machine = _ANY_MACHINE) -> str:
    """conda where only its libraries would be found, and else the project's."""
    if not candidate.finds_pip_libraries and _conda_libraries(candidate):
        return "conda"
    return machine.project.installer


def caveats(candidate: Candidate) -> list[str]:
    """What it needs that no printed command brings."""
    accelerator = candidate.accelerator
    if isinstance(accelerator, Rocm):
        return [f"{accelerator} must be installed, with a driver that supports the GPU."]
    if not isinstance(accelerator, Cuda) or candidate.jax_extra or _brings_libraries(candidate):
        return []
    if not _pip_libraries(candidate):
        return [f"It does not say which libraries it needs, so {accelerator} must be installed."]
    if not candidate.finds_pip_libraries:
        return ["It cannot find NVIDIA's pip packages: CUDA and cuDNN come from conda, and ptxas must be on PATH."]
    return []


def requirements(candidate: Candidate, machine: Machine = _ANY_MACHINE) -> list[str]:
    """jax, the wheels, NVIDIA's libraries, the upper bounds and the project's own pins."""
    project = machine.project
    jax = project.jax_for(candidate.release)
    if candidate.jax_extra and jax == candidate.release:
        words = [f"jax[{candidate.jax_extra}]=={jax}", *_cuda_bounds(candidate)]
    elif _brings_libraries(candidate):
        words = [*_pinned(candidate, jax), *_cuda_bounds(candidate)]
    elif candidate.finds_pip_libraries:
        words = [*_pinned(candidate, jax), *_pip_libraries(candidate)]
    else:
        words = _pinned(candidate, jax)
    gets_libraries = candidate.jax_extra or _brings_libraries(candidate) or candidate.finds_pip_libraries
    if gets_libraries and isinstance(candidate.accelerator, Cuda):
        words += _cudnn_bound(candidate, machine, f"nvidia-cudnn-cu{candidate.accelerator.line}")
    return [*words, *_bounds(candidate), *project.pip_words]


def source_arguments(candidate: Candidate, index: str, installer: str = "pip") -> list[str]:
    """Where the installer is to look, beside the package index."""
    if candidate.page:
        return ["-f", candidate.page]
    if candidate.source not in _FROM_OUR_INDEX:
        return []
    if candidate.platform == "linux":
        # An index on a drive of Windows, as WSL2 sees it.
        index = re.sub(r"^file:///([A-Za-z]):/", lambda drive: f"file:///mnt/{drive[1].lower()}/", index)
    return index_arguments(index, installer)


def index_arguments(index: str, installer: str = "pip") -> list[str]:
    # Encoded, an address holds nothing that a shell reads between double quotes.
    address = quote(index.rstrip("/"), safe="%/:@[]+=,~")
    words = ["--extra-index-url", f"{address}/simple/"]
    if installer == "uv":
        # Or uv would look for a project only in the first index that has it, and find no other jaxlib than ours.
        return [*words, "--index-strategy", "unsafe-best-match"]
    parts = urlsplit(address)
    if parts.scheme == "http":
        return [*words, "--trusted-host", parts.netloc]
    return words


def _conda_steps(candidate: Candidate, index: str, machine: Machine) -> list[list[str]]:
    """There is no -y, with which conda and mamba delete an environment of the same name unasked."""
    python = python_for(candidate, machine)
    name = _environment_name(candidate, python)
    libraries = _conda_libraries(candidate)
    if libraries:
        libraries += _cudnn_bound(candidate, machine, "cudnn")
    interpreter = f"python={python or 3}"
    packages = [interpreter, "pip", *libraries, *machine.project.conda_words]

    if libraries:
        bare = [pin._replace(extra="") for pin in candidate.pins]
        ptxas = [package for package in _pip_libraries(candidate) if "nvcc" in package]
        pinned = _pinned(candidate, machine.project.jax_for(candidate.release), bare)
        from_pip = [*pinned, *_bounds(candidate), *ptxas, *machine.project.pip_words]
    else:
        from_pip = requirements(candidate, machine)
    return [
        ["conda", "create", "-n", name, "--override-channels", "-c", "conda-forge", *packages],
        ["conda", "activate", name],
        ["pip", "install", *from_pip, *source_arguments(candidate, index)],
    ]


def _environment_name(candidate: Candidate, python: Version | None) -> str:
    """One that nobody would have chosen for an environment of their own, as jax-0.4.11-cuda11.cudnn88-py311."""
    main = next((pin for pin in candidate.pins if pin.project.endswith("-plugin")), candidate.pins[0])
    variant = main.version.local or (candidate.accelerator and candidate.accelerator.tag) or ""
    parts = ["jax" if candidate.is_jax else main.project, str(candidate.release), variant]
    if python:
        parts.append(f"py{python.major}{python.minor}")
    return re.sub(r"[^\w.-]", "-", "-".join(filter(None, parts)))


def _conda_libraries(candidate: Candidate) -> list[str]:
    """Empty where pip brings them: upstream's wheels and every plugin name the versions that they need."""
    cuda = candidate.accelerator
    if not isinstance(cuda, Cuda) or candidate.is_plugin:
        return []
    if candidate.source not in _FROM_OUR_INDEX and candidate.finds_pip_libraries:
        return []
    return install.conda_libraries(cuda, candidate.release, candidate.platform or "windows")


def _pip_libraries(candidate: Candidate) -> list[str]:
    if not isinstance(candidate.accelerator, Cuda):
        return []
    return install.nvidia_libraries(candidate.accelerator, candidate.release, candidate.platform or "windows")


def _brings_libraries(candidate: Candidate) -> bool:
    """Whether its own pins require NVIDIA's packages."""
    return candidate.source is Source.THIRD_PARTY or any(pin.extra for pin in candidate.pins)


def _pinned(candidate: Candidate, jax: Version, pins: list[Pin] | None = None) -> list[str]:
    exact = candidate.source in _FROM_OUR_INDEX
    wheels = [_requirement(pin, exact) for pin in pins or candidate.pins]
    if not candidate.is_jax:
        return wheels
    return [*(candidate.own_jax or [f"jax=={jax}"]), *wheels]


def _requirement(pin: Pin, exact: bool) -> str:
    """Without a local tag, == takes any variant that an index has, and prefers it. === does not."""
    name = pin.project
    if pin.extra:
        name += f"[{pin.extra}]"
    if exact and not pin.version.local:
        return f"{name}==={pin.version}"
    return f"{name}=={pin.version}"


def _bounds(candidate: Candidate) -> tuple[str, ...]:
    # A wheel that was dropped into the index by hand has upstream's metadata, so they are always spelt out.
    if not candidate.is_jax:
        return ()
    return install.bounds(candidate.release)


def _cudnn_bound(candidate: Candidate, machine: Machine, package: str) -> list[str]:
    """An installer takes the newest cuDNN of the wheel's major, which may have dropped this GPU."""
    cuda, first = candidate.accelerator, first_cudnn_without(machine.gpu)
    if not (first and isinstance(cuda, Cuda) and cuda.line and cuda.cudnn):
        return []
    # A wheel that needs a later cuDNN could not be installed with the bound.
    if cuda.cudnn.major == first.major and cuda.cudnn < first:
        return [f"{package}<{first}"]
    return []


def _cuda_bounds(candidate: Candidate) -> list[str]:
    """Our own extra has them already."""
    cuda = candidate.accelerator
    if not (isinstance(cuda, Cuda) and cuda.line) or any(pin.extra == install.CUDA_EXTRA for pin in candidate.pins):
        return []
    return install.cuda_bounds(candidate.release, cuda.line)
