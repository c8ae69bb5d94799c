"""What a wheel computes on: the CPU, CUDA with its cuDNN, or ROCm."""

import re
from typing import ClassVar

from msgspec import Struct
from packaging.version import Version

from jaxwright.catalog.facts import facts
from jaxwright.catalog.versions import cudnn_of_digits

# Ours, upstream's and the community's: cuda11.cudnn88, cuda118.cudnn880, cuda111, cuda.cudnn89.
_CUDA_TAG = re.compile(
    r"""cu(?:da)? (?P<line>1[0-9])? (?: (?P<minor>[0-9]) [0-9]? )?
        (?: \.cudnn (?P<cudnn>[1-9][0-9]{1,3}) )?
        (?: \. | $ )""",
    re.VERBOSE,
)
# rocm7, rocm60, rocm641, rocm7.0.2, rocm10. JAX never ran on ROCm 1.
_ROCM_TAG = re.compile(
    r"""rocm (?P<major>1[0-9] | [0-9])?
        (?: (?P<minor>[0-9]) [0-9]* | \. (?P<dotted_minor>[0-9]{1,3}) )?
        (?: \. [0-9]+ )*
        (?: \. | $ )""",
    re.VERBOSE,
)
_CPU_TAG = re.compile(r"cpu(?:\.|$)")
_PLUGIN = re.compile(r"(?:win)?jax[-_](?P<tag>(?:cuda|rocm)[0-9]+)[-_](?:plugin|pjrt)")


class Cpu(Struct, frozen=True):
    kind: ClassVar[str] = "cpu"
    name: ClassVar[str] = "the CPU"

    def __str__(self) -> str:
        return "CPU only"

    @property
    def tag(self) -> str:
        return "cpu"

    def driver_floor(self, platform: str) -> str | None:
        return None

    def libraries(self, platform: str) -> dict[str, str]:
        return {}


class Cuda(Struct, frozen=True):
    """Each version is as exact as it is known: 11.8, a bare 11, or None."""

    kind: ClassVar[str] = "cuda"
    name: ClassVar[str] = "CUDA"

    version: Version | None = None
    cudnn: Version | None = None

    def __str__(self) -> str:
        text = f"CUDA {self.version or '(version unknown)'}"
        if self.cudnn:
            text += f" and cuDNN {self.cudnn}"
        return text

    @property
    def line(self) -> int | None:
        """CUDA's major version."""
        return self.version.major if self.version else None

    @property
    def tag(self) -> str:
        tag = f"cuda{self.line or ''}"
        if self.cudnn:
            tag += f".cudnn{self.cudnn.major}{self.cudnn.minor}"
        return tag

    def driver_floor(self, platform: str) -> str | None:
        """Below this driver, nothing of the CUDA line runs."""
        line = facts("cuda")["line"].get(str(self.line), {})
        floor: str | None = line.get("driver", {}).get(platform)
        return floor

    def libraries(self, platform: str) -> dict[str, str]:
        """The file names that XLA opens at run time, by library."""
        line = facts("cuda")["line"].get(str(self.line), {})
        versions = dict(line.get("libraries", {}))
        if self.cudnn:
            versions["cudnn"] = str(self.cudnn.major)
        return {name: library_name(name, version, platform) for name, version in versions.items()}


class Rocm(Struct, frozen=True):
    kind: ClassVar[str] = "rocm"
    name: ClassVar[str] = "ROCm"

    version: Version | None = None

    def __str__(self) -> str:
        return f"ROCm {self.version or '(version unknown)'}"

    @property
    def tag(self) -> str:
        numbers = self.version.release[:2] if self.version else ()
        # rocm710 is how AMD writes 7.1.0, so 7.10 needs its dot.
        separator = "." if numbers[1:] >= (10,) else ""
        return "rocm" + separator.join(map(str, numbers))

    def driver_floor(self, platform: str) -> str | None:
        return None

    def libraries(self, platform: str) -> dict[str, str]:
        """HIP's runtime, which finds the rest of ROCm."""
        if not self.version:
            return {}
        return {"amdhip64": f"libamdhip64.so.{self.version.major}"}


Accelerator = Cpu | Cuda | Rocm
CPU = Cpu()


def split_tag(local: str) -> tuple[Accelerator | None, str]:
    """The accelerator that a local tag starts with, if any, and the rest of the tag."""
    if match := _CPU_TAG.match(local):
        return CPU, local[match.end() :]
    if match := _CUDA_TAG.match(local):
        version = _version(match["line"], match["minor"])
        cudnn = cudnn_of_digits(match["cudnn"]) if match["cudnn"] else None
        return Cuda(version, cudnn), local[match.end() :]
    if match := _ROCM_TAG.match(local):
        return Rocm(_version(match["major"], match["minor"] or match["dotted_minor"])), local[match.end() :]
    return None, local


def of_tag(local: str | None) -> Accelerator | None:
    """None if the tag does not say, which is not the same as the CPU."""
    accelerator, _ = split_tag(local or "")
    return accelerator


def of_project(project: str) -> Accelerator | None:
    """What a plugin's name says, as in jax-cuda12-plugin or jax_rocm7_pjrt."""
    match = _PLUGIN.fullmatch(project.lower())
    return of_tag(match["tag"]) if match else None


def library_name(name: str, version: str, platform: str) -> str:
    """The file name of one of NVIDIA's libraries."""
    if platform == "windows":
        return f"{name}64_{version.replace('.', '')}.dll"
    return f"lib{name}.so.{version}"


def _version(major: str | None, minor: str | None) -> Version | None:
    if not major:
        return None
    if not minor:
        return Version(major)
    return Version(f"{major}.{minor}")
