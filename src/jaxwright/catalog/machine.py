"""What someone has, and what their project asks for. Whatever is None was not stated, and rules nothing out."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from jaxwright.catalog.gpus import AmdGpu, GpuModel
from jaxwright.catalog.install import installable_jax
from jaxwright.catalog.projects import normalized

if TYPE_CHECKING:
    from packaging.requirements import Requirement

ARM = "linux-arm"
PLATFORM_NAMES = {"windows": "Windows", "linux": "Linux", ARM: "Linux on Arm"}


class JaxPin(NamedTuple):
    """A jax that goes with another release of jaxlib, as 0.4.8 does with 0.4.7."""

    jax: Version
    jaxlib: Version


class Project(Struct, frozen=True, dict=True):
    """A project's pins, without those of jaxlib and what belongs to it."""

    jax_pin: JaxPin | None = None
    pythons: SpecifierSet = field(default_factory=SpecifierSet)
    # Every pin that may clash with what a release needs, whichever installer it is for.
    pins: "tuple[Requirement, ...]" = ()
    # The words that keep the pins, for each installer.
    pip_words: tuple[str, ...] = ()
    conda_words: tuple[str, ...] = ()
    installer: str = "pip"

    def pins_of(self, project: str) -> "list[Requirement]":
        return self._pins_by_project.get(normalized(project), [])

    @functools.cached_property
    def _pins_by_project(self) -> "dict[str, list[Requirement]]":
        found = defaultdict(list)
        for pin in self.pins:
            found[normalized(pin.name)].append(pin)
        return found

    def without(self, pins: "Iterable[Requirement]") -> "Project":
        """Drops the words that install those projects."""
        names = {normalized(pin.name) for pin in pins}

        def kept(words: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(word for word in words if _project_in(word) not in names)

        return replace(self, pip_words=kept(self.pip_words), conda_words=kept(self.conda_words))

    def jax_for(self, release: Version) -> Version:
        if self.jax_pin and self.jax_pin.jaxlib == release:
            return installable_jax(self.jax_pin.jax)
        return installable_jax(release)


NO_PROJECT = Project()


def _project_in(word: str) -> str:
    """numpy, for numpy==1.26 and for conda-forge::numpy=1.26."""
    name, *_ = re.split(r"[^\w.-]", word.rpartition("::")[2])
    return normalized(name)


class Machine(Struct, frozen=True):
    platform: str | None = None
    python: Version | None = None
    # The Python on PATH. It rules nothing out, but a wheel for it comes first.
    likely_python: Version | None = None
    gpu: GpuModel | None = None
    driver: Version | None = None
    # Installed libraries, not the ceiling that nvidia-smi shows as "CUDA Version".
    cuda: Version | None = None
    cudnn: Version | None = None
    # baseline, avx or avx2
    cpu_features: str | None = None
    # The jaxlib releases that are wanted.
    releases: SpecifierSet = field(default_factory=SpecifierSet)
    project: Project = NO_PROJECT
    # cuda or rocm, for someone who wants one but names no GPU.
    wants: str | None = None

    @property
    def wanted_kind(self) -> str:
        """The kind of accelerator that an answer is to use."""
        if isinstance(self.gpu, AmdGpu):
            return "rocm"
        if self.gpu or self.driver or self.cuda or self.cudnn:
            return "cuda"
        return self.wants or "cpu"

    @property
    def named_releases(self) -> list[Version]:
        """Those that `releases` spells out, oldest first."""
        return sorted(Version(each.version.removesuffix(".*")) for each in self.releases)

    def allows_python(self, python: Version) -> bool:
        if self.python:
            return python == self.python
        return not self.project.pythons or overlap(self.project.pythons, SpecifierSet(f"=={python}.*"))


def driver_text(driver: Version) -> str:
    """As NVIDIA writes it: 470.82.01, where a Version would show 470.82.1."""
    first, *rest = driver.release
    return ".".join([str(first), *(f"{number:02}" for number in rest)])


def exactly(release: Version | None) -> SpecifierSet:
    """For Machine.releases. None is any release."""
    if release is None:
        return SpecifierSet()
    return SpecifierSet(f"=={release.base_version}")


def overlap(first: SpecifierSet, second: SpecifierSet) -> bool:
    """Whether any version meets both. If one does, so does one at or just above a bound of either."""
    both = first & second
    trials = [Version("0")]
    for specifier in both:
        with suppress(InvalidVersion):
            bound = Version(specifier.version.removesuffix(".*"))
            trials += [bound, Version(f"{bound.base_version}.0.0.1"), Version(f"{bound.base_version}.99999")]
    return any(both.contains(trial, prereleases=True) for trial in trials)
