"""What a retagged wheel requires."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxwright.catalog import install
from jaxwright.catalog.accelerator import Accelerator, Cuda
from jaxwright.catalog.projects import normalized
from jaxwright.catalog.versions import is_bare
from jaxwright.wheel.names import WheelName

if TYPE_CHECKING:
    from packaging.requirements import Requirement

# By project, as a file name spells it.
_Specifiers = dict[str, SpecifierSet]


def of_jaxlib(original: list[str], name: WheelName, accelerator: Accelerator | None) -> list[str]:
    """With the upper bounds that upstream left out, and with NVIDIA's packages of the wheel's own CUDA."""
    bounds = _specifiers(install.bounds(name.release))
    if name.release <= install.LAST_WITH_CUDNN_8:
        bounds |= _specifiers(["nvidia-cudnn-cu11<9", "nvidia-cudnn-cu12<9"])
    exact: _Specifiers = {}
    if isinstance(accelerator, Cuda) and accelerator.version and accelerator.cudnn:
        exact[_cudnn_project(accelerator)] = SpecifierSet(install.cudnn_range(accelerator.cudnn))
        if not is_bare(accelerator.version):
            exact |= _specifiers(_nvidia_packages(name, accelerator))
    return [_rewrite(text, exact, bounds) for text in original]


def of_plugin(original: list[str], name: WheelName, accelerator: Accelerator | None) -> list[str]:
    """With its own pjrt by full version, since any local tag would satisfy upstream's pin."""
    assert name.partner
    pjrt = name.partner.replace("_", "-")
    if specifier_of(original, name.partner) is None:
        original = [pjrt, *original]
    exact = _specifiers([f"{pjrt}=={name.version}"])
    bounds: _Specifiers = {}
    if isinstance(accelerator, Cuda) and accelerator.cudnn:
        own_cudnn = {_cudnn_project(accelerator): SpecifierSet(install.cudnn_range(accelerator.cudnn))}
        if cudnn_required_instead(original, accelerator):
            # A build may use a cuDNN that upstream's fixed range leaves out.
            exact |= own_cudnn
        else:
            bounds |= own_cudnn
    return [_rewrite(text, exact, bounds) for text in original]


def cuda_extra(name: WheelName, cuda: Cuda) -> list[str]:
    """Empty unless the CUDA and the cuDNN are known, and NVIDIA has pip packages for them."""
    return [f'{package}; extra == "{install.CUDA_EXTRA}"' for package in _nvidia_packages(name, cuda)]


def cudnn_required_instead(requirements: list[str], cuda: Cuda) -> SpecifierSet | None:
    """The cuDNN that the requirements ask for, if no release of this one is among them."""
    required = specifier_of(requirements, _cudnn_project(cuda))
    if not (required and cuda.cudnn):
        return None
    # NVIDIA's versions have four parts: 9.10 may be 9.10.2.21.
    if any(version in required for version in (cuda.cudnn, Version(f"{cuda.cudnn}.9999"))):
        return None
    return required


def specifier_of(requirements: list[str], project: str) -> SpecifierSet | None:
    for requirement in filter(None, map(_parse, requirements)):
        if normalized(requirement.name) == project:
            return requirement.specifier
    return None


def _nvidia_packages(name: WheelName, cuda: Cuda) -> list[str]:
    return install.nvidia_libraries(cuda, name.release, name.system or "linux")


def _cudnn_project(cuda: Cuda) -> str:
    return f"nvidia_cudnn_cu{cuda.line}"


def _specifiers(requirements: Iterable[str]) -> _Specifiers:
    """Of our own requirements, where one that does not parse is a fault and must not be passed over."""
    from packaging.requirements import Requirement

    return {normalized(parsed.name): parsed.specifier for parsed in map(Requirement, requirements)}


def _parse(text: str) -> "Requirement | None":
    # Its parser is slow to import, and only a retag needs it.
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def _rewrite(text: str, exact: _Specifiers, bounds: _Specifiers) -> str:
    """`exact` takes the place of what a requirement says, and `bounds` adds to it."""
    requirement = _parse(text)
    if not requirement:
        return text
    project = normalized(requirement.name)
    bounded = requirement.specifier & bounds.get(project, SpecifierSet())
    specifier = exact.get(project, bounded)
    if specifier == requirement.specifier:
        return text
    requirement.specifier = specifier
    return str(requirement)
