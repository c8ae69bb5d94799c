"""What a build needs of the machine. A builder says it, and the rest of this folder finds and checks it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct
from packaging.version import Version

from jaxwright.errors import Problem
from jaxwright.settings import Search
from jaxwright.toolchain.layout import Layout

if TYPE_CHECKING:
    from jaxwright.toolchain.locate import Toolchain

# Whether the build compiles with a clang of this machine.
ClangNeed = Literal["required", "if-named", "unused"]


class CudaNeed(Struct, frozen=True):
    """A toolkit and a cuDNN on this machine."""

    version: Version
    cudnn: Version
    gpus: tuple[str, ...]
    # Tables below [needs] in cuda.toml, and more headers.
    parts: tuple[str, ...]
    headers: tuple[str, ...] = ()


class BazelNeed(Struct, frozen=True):
    version: Version
    # Of the official binary. None where it is to be read from beside that.
    sha256: str | None
    # The newest major that --bazel may name, and the oldest version if that is not the first of its major.
    newest_major: int
    oldest: Version | None = None
    # conda-forge's of the same major; the official binary; or that, and conda-forge's where it cannot be had.
    on_linux: Literal["conda", "official", "either"] = "conda"


class HostTools(Struct, frozen=True):
    """The compiler and the shell, as Bazel is to be told of them."""

    # With its exact version, since it goes into the key of every compile.
    compiler: str
    # What the doctor shows.
    found: Mapping[str, str]
    variables: Mapping[str, str]
    path: tuple[Path, ...]
    layouts: tuple[Layout, ...] = ()


class ToolQuery(NamedTuple):
    """All that the choice of a compiler depends on."""

    needs: "Needs"
    search: Search
    toolchain: "Toolchain"
    bazel: Version


class Needs(Struct, frozen=True):
    platform: str
    python: Version
    # What that Python must have installed.
    packages: tuple[str, ...]
    bazel: BazelNeed
    # Adds each thing that is missing to the list of problems.
    find_tools: Callable[[ToolQuery, list[Problem]], HostTools | None]
    cuda: CudaNeed | None = None
    clang: ClangNeed = "unused"
    rocm: Version | None = None
    needs_python_headers: bool = True
    # A build of hours also needs Git, C++, much disk and memory, and on Windows short paths and symbolic links.
    is_large: bool = True
