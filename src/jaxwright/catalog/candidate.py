"""One way to get JAX: a wheel somewhere, or a build that could be made."""

from enum import Enum
from typing import NamedTuple

from msgspec import Struct
from packaging.version import Version

from jaxwright.catalog.accelerator import Accelerator
from jaxwright.catalog.localtag import USUAL_CPU_FEATURES


class Source(Enum):
    """In the order of preference. The value is the kind that compat shows."""

    INDEX = "wheel"
    UPSTREAM = "upstream"
    THIRD_PARTY = "third-party"
    ADOPT = "adopt"
    BUILD = "build"

    @property
    def effort(self) -> int:
        """What must be done before an installer can be run: nothing, a download, or hours of compiling."""
        return {Source.ADOPT: 1, Source.BUILD: 2}.get(self, 0)


class Pin(NamedTuple):
    project: str
    version: Version
    # The extra that brings NVIDIA's libraries, if the wheel has one.
    extra: str = ""


class Candidate(Struct, frozen=True):
    source: Source
    name: str
    release: Version
    # None for a wheel that runs anywhere.
    platform: str | None
    # Empty for any Python.
    pythons: tuple[Version, ...]
    # With the oldest CUDA and cuDNN that it runs on. None when it is not known.
    accelerator: Accelerator | None
    # How far it was tested, or the evidence for a build.
    status: str
    # The wheels to install, without jax. A plugin comes with its pjrt and a jaxlib.
    pins: tuple[Pin, ...]
    # Machine code and PTX, or AMD's targets. None when it is not known.
    gpu_code: tuple[str, ...] | None = None
    cpu_features: str = USUAL_CPU_FEATURES
    # Higher is better tested. It compares candidates of one source.
    trust: int = 0
    # The label of a variant with someone's own changes.
    label: str = ""
    # An extra of jax that stands for all the pins.
    jax_extra: str = ""
    # The words that install jax from a fork or a working tree, whose version may be on no index.
    own_jax: tuple[str, ...] = ()
    # A page of links, for wheels that the package index lacks.
    page: str = ""
    # Whether it can find CUDA in NVIDIA's pip packages.
    finds_pip_libraries: bool = True
    # The command that puts it into the index first, all but its --python.
    first_step: tuple[str, ...] = ()
    # Why it may not exist as described.
    doubt: str = ""

    @property
    def is_jax(self) -> bool:
        """An index may list other projects too."""
        return any(pin.project == "jaxlib" for pin in self.pins)

    @property
    def is_plugin(self) -> bool:
        return any(pin.project.endswith("-plugin") for pin in self.pins)

    @property
    def kind(self) -> str | None:
        """That of its accelerator."""
        return self.accelerator.kind if self.accelerator else None
