"""The settings, declared once. A flag beats the environment, which beats jaxwright.toml."""

import sys
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

from msgspec import Struct

from jaxwright.settings.recipes import UserRecipe
from jaxwright.system.address import Address
from jaxwright.system.root import Root

FILE_NAME = "jaxwright.toml"
GITHUB = "https://github.com"
HOST_PLATFORM = "windows" if sys.platform == "win32" else "linux"
_NVIDIA = "https://developer.download.nvidia.com"

Words = tuple[str, ...]


class Row(Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """One [[matrix]] row. What it leaves out comes from the settings above it."""

    jaxlib: Words | None = None
    cuda: Words | None = None
    cudnn: Words | None = None
    rocm: Words | None = None
    python: Words | None = None
    gpus: Words | None = None
    cpu_features: str | None = None
    local: str | None = None


class Mirrors(NamedTuple):
    github: Address
    nvidia: Address
    conda: Address

    def for_github(self, address: Address) -> Address:
        """Where to fetch from. Only an address on GitHub changes."""
        if address.whole.startswith(f"{GITHUB}/"):
            return self.github.below(address.whole.removeprefix(f"{GITHUB}/"))
        return address


class Search(NamedTuple):
    """Where to look for tools: only where the user said, or else in the usual places and under the root."""

    root: Root
    cuda: tuple[Path, ...] = ()
    cudnn: tuple[Path, ...] = ()
    rocm: Path | None = None
    clang: Path | None = None
    msvc: Path | None = None
    msys2: Path | None = None
    bazel: Path | None = None
    # Every --python of every row, as typed.
    pythons: Words = ()
    # The folder for logs and unlisted wheels, which the doctor looks at too.
    work: Path | None = None


class Settings(Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """A field with help is a flag (--cuda-path), a variable (JAXWRIGHT_CUDA_PATH) and a key (cuda-path)."""

    jaxlib: Annotated[Words, "The jaxlib release, such as 0.4.11 or latest. Repeat for a matrix."] = ()
    cuda: Annotated[Words, "The CUDA version, such as 11.8. Repeat for a matrix."] = ()
    cudnn: Annotated[Words, "The cuDNN version, such as 8.8. Repeat for a matrix."] = ()
    rocm: Annotated[Words, "The ROCm version, such as 7, for an AMD GPU."] = ()
    python: Annotated[Words, "The wheel's Python: a version or an interpreter. Repeat for a matrix."] = ()
    gpus: Annotated[Words, "GPUs or compute capabilities, such as 8.6, sm_75,compute_86 or gfx1100."] = ()
    cpu_features: Annotated[str | None, "What the wheel needs of a CPU: baseline, avx (default) or avx2."] = None
    local: Annotated[str | None, "A label that ends the wheel's local tag, to name a variant."] = None
    source: Annotated[Path | None, "A working tree of jax, to build as it is."] = None
    xla_source: Annotated[Path | None, "A working tree of XLA, to build as it is."] = None
    platform: Annotated[str | None, "windows or linux. The default is this machine's."] = None
    cuda_path: Annotated[tuple[Path, ...], "Look for CUDA only here. May be repeated."] = ()
    cudnn_path: Annotated[tuple[Path, ...], "Look for cuDNN only here. May be repeated."] = ()
    rocm_path: Annotated[Path | None, "The ROCm install to use."] = None
    clang_path: Annotated[Path | None, "The clang, or the LLVM install, to use."] = None
    msvc_path: Annotated[Path | None, "The Visual Studio install, or one toolset in it, to use."] = None
    msys2_path: Annotated[Path | None, "The MSYS2 install to use."] = None
    bazel: Annotated[Path | None, "A Bazel program to use in place of the recipe's."] = None
    bazel_option: Annotated[Words, "One more option for bazel build. May be repeated."] = ()
    jobs: Annotated[int | None, "Compiles at once. The default fits the cores and the memory."] = None
    remote_cache: Annotated[Address | None, "The address of a Bazel remote cache."] = None
    wheels: Annotated[Path, "The index folder. The default is wheels."] = Path("wheels")
    work: Annotated[Path, "The folder for each build's rc, log and wheels. The default is build."] = Path("build")
    root: Annotated[Path | None, "The short folder for sources, toolchains and caches."] = None
    index_url: Annotated[str | None, "The address at which users reach the index folder."] = None
    publish_to: Annotated[Address | None, "Where the index is published. build looks there first."] = None
    accept_nvidia_license: Annotated[bool, "Accept NVIDIA's licences for CUDA and cuDNN."] = False
    github_mirror: Annotated[Address, "An address that stands in for GitHub's."] = Address(GITHUB, GITHUB)
    nvidia_mirror: Annotated[Address, "An address that stands in for NVIDIA's site."] = Address(_NVIDIA, _NVIDIA)
    conda_mirror: Annotated[Address, "A channel that stands in for conda-forge."] = Address(
        "conda-forge", "conda-forge"
    )

    # These come from the file alone.
    matrix: tuple[Row, ...] = ()
    recipes: dict[str, UserRecipe] = {}

    # The loader sets these: where the file is, and whether a flag overruled its rows.
    folder: Path = Path()
    matrix_set_aside: bool = False

    @property
    def mirrors(self) -> Mirrors:
        return Mirrors(self.github_mirror, self.nvidia_mirror, self.conda_mirror)

    @property
    def search(self) -> Search:
        pythons = self.python + tuple(text for row in self.matrix for text in row.python or ())
        return Search(
            root=self.root_for(HOST_PLATFORM),
            cuda=self.cuda_path,
            cudnn=self.cudnn_path,
            rocm=self.rocm_path,
            clang=self.clang_path,
            msvc=self.msvc_path,
            msys2=self.msys2_path,
            bazel=self.bazel,
            pythons=pythons,
            work=self.work,
        )

    def root_for(self, platform: str) -> Root:
        return Root(self.root) if self.root else Root.usual(platform)


class Option(NamedTuple):
    kind: Any
    help: str


OPTIONS = {
    name: Option(*get_args(hint)) for name, hint in Settings.__annotations__.items() if hasattr(hint, "__metadata__")
}
BUILD_OPTIONS = tuple(name for name in OPTIONS if "nvidia" not in name)
