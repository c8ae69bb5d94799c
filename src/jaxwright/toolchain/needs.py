"""What a build needs of the machine. A builder says it, and the rest of this folder finds and checks it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from packaging.version import Version

from jaxwright.errors import Problem
from jaxwright.settings import Search
from jaxwright.toolchain.layout import Layout

if TYPE_CHECKING:
    from jaxwright.toolchain.cuda import InstalledCuda


@dataclass(frozen=True)
class CudaNeed:
    """A toolkit and a cuDNN on this machine."""

    version: Version
    cudnn: Version
    gpus: tuple[str, ...]
    # Tables below [needs] in cuda.toml, and more headers.
    parts: tuple[str, ...]
    headers: tuple[str, ...] = ()


@dataclass(frozen=True)
class BazelNeed:
    version: Version
    # Of the official Windows binary.
    sha256: str
    # The newest major that --bazel may name.
    newest_major: int


@dataclass(frozen=True)
class HostTools:
    """The compiler and the shell, as Bazel is to be told of them."""

    # With its exact version, since it goes into the key of every compile.
    compiler: str
    # What the doctor shows.
    found: Mapping[str, str]
    variables: Mapping[str, str]
    path: tuple[Path, ...]
    layouts: tuple[Layout, ...] = field(default=())


class ToolQuery(NamedTuple):
    """All that the choice of a compiler depends on."""

    needs: "Needs"
    search: Search
    cuda: "InstalledCuda | None"
    bazel: Version


@dataclass(frozen=True)
class Needs:
    platform: str
    python: Version
    # What that Python must have installed.
    packages: tuple[str, ...]
    bazel: BazelNeed
    # Adds each thing that is missing to the list of problems.
    find_tools: Callable[[ToolQuery, list[Problem]], HostTools | None]
    cuda: CudaNeed | None = None
    # A build of hours also needs Git, C++, much disk and memory, and on Windows short paths and symbolic links.
    is_large: bool = True
