"""From the settings to the list of builds, in the order that reuses most."""

import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from msgspec import structs
from packaging.version import Version

from jaxwright.catalog import versions
from jaxwright.catalog.gpus import parse_gpus
from jaxwright.catalog.recipes import Recipe, all_recipes
from jaxwright.catalog.target import CPU_FEATURES, Request, Target, resolve
from jaxwright.errors import InputError, UnsupportedError
from jaxwright.settings import HOST_PLATFORM, Row, Settings

MAX_BUILDS = 2000
# The release whose toolchain is examined when none is named.
USUAL_RELEASE = Version("0.4.11")

_Value = TypeVar("_Value")


class Matrix(NamedTuple):
    targets: list[Target]
    # Why each combination that was left out cannot be built.
    left_out: list[str]


def expand(
    settings: Settings, *, canary: bool, release_optional: bool, python_version: Callable[[str], Version]
) -> Matrix:
    """Every valid combination. A value that is part of none is refused, since it would silently not be built."""
    recipes = all_recipes(settings)
    targets: dict[object, Target] = {}
    left_out = ["the file's [[matrix]] rows, since the pair is named outside it."] if settings.matrix_set_aside else []
    for row in settings.matrix or (Row(),):
        chosen = structs.replace(settings, **{k: v for k, v in structs.asdict(row).items() if v is not None})
        if not chosen.jaxlib and not release_optional:
            raise InputError("No jaxlib release is named.", "Add --jaxlib 0.4.11, or --canary to prove the toolchain.")
        used: set[tuple[str, object]] = set()
        refusals: list[tuple[set[tuple[str, object]], UnsupportedError]] = []
        for request in _requests(chosen, canary, python_version):
            parts = set(request._asdict().items())
            try:
                target = _resolve(request, recipes, settings, named=bool(chosen.jaxlib))
            except UnsupportedError as refusal:
                refusals.append((parts, refusal))
            else:
                targets.setdefault((target.id, target.gpus, target.cpu_features), target)
                used |= parts
        for parts, error in refusals:
            if not parts <= used:
                raise error
            left_out.append(error.cause)
    return Matrix(sorted(targets.values(), key=_reuse_order), list(dict.fromkeys(left_out)))


def _resolve(request: Request, recipes: Mapping[Version, Recipe], settings: Settings, *, named: bool) -> Target:
    try:
        return resolve(request, recipes, settings.folder)
    except UnsupportedError as refusal:
        for release in () if named else (version for version in recipes if version > request.jaxlib):
            try:
                return resolve(request._replace(jaxlib=release), recipes, settings.folder)
            except UnsupportedError:
                continue
        raise refusal from None


def _requests(settings: Settings, canary: bool, python_version: Callable[[str], Version]) -> Iterator[Request]:
    def axis(typed: list[str], parse: Callable[[str], _Value]) -> list[_Value | None]:
        return list({str(value): value for value in map(parse, typed)}.values()) or [None]

    releases = axis(versions.values(settings.jaxlib), versions.parse_jaxlib)
    cudas = axis(versions.values(settings.cuda), versions.parse_cuda)
    cudnns = axis(versions.values(settings.cudnn), versions.parse_cudnn)
    pythons = axis(python_values(settings), python_version)
    if (count := len(releases) * len(cudas) * len(cudnns) * len(pythons)) > MAX_BUILDS:
        raise InputError(f"The matrix has {count} combinations; the limit is {MAX_BUILDS}.", "Split it.")
    platform = versions.parse_platform(settings.platform or HOST_PLATFORM)
    features = versions.parse_choice(settings.cpu_features or "avx", "CPU feature set", {f: f for f in CPU_FEATURES})
    running = Version(f"{sys.version_info.major}.{sys.version_info.minor}")
    gpus = parse_gpus(settings.gpus)
    for release, cuda, cudnn, python in itertools.product(releases, cudas, cudnns, pythons):
        # A list of GPUs in the settings is not meant for the CPU rows of a matrix.
        wanted = gpus if cuda or cudnn or not settings.matrix else ()
        yield Request(release or USUAL_RELEASE, platform, running, cuda, cudnn, python, wanted, features, canary)


def python_values(settings: Settings) -> list[str]:
    """Each --python, as a version or as the path of an interpreter, which is never split."""
    return [word for text in settings.python for word in ([text] if is_path(text) else versions.values([text]))]


def is_path(text: str) -> bool:
    return "/" in text or "\\" in text or text.lower().endswith(".exe")


def _reuse_order(target: Target) -> tuple[object, ...]:
    # Within a lane, Python changes least often: it touches more files than cuDNN does.
    return (
        target.recipe.version,
        target.lane,
        target.cpu_features,
        target.gpus,
        target.python,
        target.cudnn or Version("0"),
    )
