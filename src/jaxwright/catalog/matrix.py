"""From rows of settings to the list of builds, in the order that reuses most."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import asdict
from packaging.version import Version

from jaxwright.catalog.accelerator import CPU, Accelerator, Cuda, Rocm
from jaxwright.catalog.target import Request, Target
from jaxwright.errors import InputError, UnsupportedError

MAX_BUILDS = 2000


class Axes(Struct, frozen=True):
    """The values of one row, of which every combination is built. An empty axis leaves the choice to the rules."""

    releases: Sequence[Version]
    cudas: Sequence[Version] = ()
    cudnns: Sequence[Version] = ()
    rocms: Sequence[Version] = ()
    pythons: Sequence[Version] = ()

    def combinations(self) -> list[tuple[Version, Accelerator, Version | None]]:
        pythons = _or_unchosen(self.pythons)
        pairs = len(_or_unchosen(self.cudas)) * len(_or_unchosen(self.cudnns))
        count = len(self.releases) * max(pairs, len(self.rocms)) * len(pythons)
        if count > MAX_BUILDS:
            raise InputError(f"The matrix has {count} combinations; the limit is {MAX_BUILDS}.", "Split it.")
        return list(itertools.product(self.releases, self._accelerators(), pythons))

    def _accelerators(self) -> list[Accelerator]:
        if not (self.cudas or self.cudnns):
            return [Rocm(version) for version in self.rocms] or [CPU]
        if self.rocms:
            raise InputError("One build is asked for both CUDA and ROCm.", "Give each a [[matrix]] row, or a command.")
        pairs = itertools.product(_or_unchosen(self.cudas), _or_unchosen(self.cudnns))
        return [Cuda(cuda, cudnn) for cuda, cudnn in pairs]


class Matrix(Struct, frozen=True):
    targets: list[Target]
    # Why each combination that was left out cannot be built.
    left_out: list[str]


def expand(rows: Iterable[list[Request]], resolve: Callable[[Request], Target]) -> Matrix:
    """Every valid combination. A value that is part of none is refused, since it would silently not be built."""
    targets: dict[str, Target] = {}
    left_out = []
    for requests in rows:
        built_values: set[tuple[str, object]] = set()
        refusals: list[tuple[Request, UnsupportedError]] = []
        for request in requests:
            try:
                target = resolve(request)
            except UnsupportedError as refusal:
                refusals.append((request, refusal))
            else:
                targets.setdefault(target.id, target)
                built_values |= _values(request)

        for request, error in refusals:
            if not _values(request) <= built_values:
                raise error
            left_out.append(error.cause)
    return Matrix(sorted(targets.values(), key=_reuse_order), list(dict.fromkeys(left_out)))


def _or_unchosen(versions: Sequence[Version]) -> list[Version | None]:
    return [*versions] or [None]


def _values(request: Request) -> set[tuple[str, object]]:
    """Its value on each axis."""
    return {("release", request.release), ("python", request.python), *asdict(request.accelerator).items()}


def _reuse_order(target: Target) -> tuple[object, ...]:
    """Within a group, Python changes less often than cuDNN: it touches more files."""
    cudnn = target.accelerator.cudnn if isinstance(target.accelerator, Cuda) else None
    variant = (target.tag.cpu_features, target.gpus, target.tag.label)
    return target.recipe.version, target.group, variant, target.python, cudnn or Version("0")
