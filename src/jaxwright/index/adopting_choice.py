"""Which of a place's wheels to adopt, and which of them belong together."""

from collections.abc import Sequence

from msgspec import Struct
from packaging.tags import cpython_tags
from packaging.version import Version

from jaxwright.catalog.versions import cpython_tag, parse_jaxlib, parse_platform, parse_python, values
from jaxwright.errors import UnsupportedError
from jaxwright.index.adopting_places import FoundWheel
from jaxwright.wheel.names import WheelName

_LATEST = "latest"


class Narrowing(Struct, frozen=True):
    """What is left empty narrows nothing."""

    releases: tuple[Version, ...] = ()
    wants_latest: bool = False
    pythons: tuple[Version, ...] = ()
    platforms: tuple[str, ...] = ()

    @classmethod
    def typed(cls, jaxlib: Sequence[str], python: Sequence[str], platform: Sequence[str]) -> "Narrowing":
        releases = [release.lower() for release in values(jaxlib)]
        return cls(
            releases=tuple(parse_jaxlib(release) for release in releases if release != _LATEST),
            wants_latest=_LATEST in releases,
            pythons=tuple(map(parse_python, values(python))),
            platforms=tuple(map(parse_platform, values(platform))),
        )

    def suits_the_machine(self, name: WheelName) -> bool:
        if self.platforms and name.system not in (None, *self.platforms):
            return False
        return not self.pythons or any(_runs_in(name, python) for python in self.pythons)


def narrow(found: list[FoundWheel], narrowing: Narrowing) -> list[FoundWheel]:
    """A pjrt suits every Python, so it is chosen for its plugin's sake."""
    if not found:
        raise UnsupportedError(
            "No wheel of jaxlib, a plugin or a pjrt is there.",
            "Give --from a wheel, or a folder or page that has some.",
        )
    companions = set(_pjrts_of(found, among=found))
    suitable = [wheel for wheel in found if wheel not in companions and narrowing.suits_the_machine(wheel.name)]

    releases = set(narrowing.releases)
    if narrowing.wants_latest and suitable:
        releases.add(max(wheel.name.release for wheel in suitable))
    chosen = [wheel for wheel in suitable if not releases or wheel.name.release in releases]
    if not chosen:
        raise _nothing_fits(found, narrowing)
    return chosen + _pjrts_of(chosen, among=found)


def one_of_each_name(found: list[FoundWheel]) -> tuple[list[FoundWheel], list[FoundWheel]]:
    """Those to adopt, and other builds under the same names. The newest CUDA knows the most GPUs."""
    namesakes: dict[tuple[WheelName, int | None], list[FoundWheel]] = {}
    for wheel in found:
        namesakes.setdefault((wheel.name, wheel.cuda_line), []).append(wheel)
    kept: list[FoundWheel] = []
    passed_over: list[FoundWheel] = []
    for wheels in namesakes.values():
        newest = max(wheels, key=lambda wheel: wheel.cuda or Version("0"))
        kept.append(newest)
        passed_over += [wheel for wheel in wheels if wheel.cuda and wheel.cuda != newest.cuda]
    return kept, passed_over


def _pjrts_of(wheels: list[FoundWheel], among: list[FoundWheel]) -> list[FoundWheel]:
    plugins: dict[Version, list[WheelName]] = {}
    for wheel in wheels:
        if wheel.name.role == "plugin":
            plugins.setdefault(wheel.name.version, []).append(wheel.name)
    return [wheel for wheel in among if any(map(wheel.name.goes_with, plugins.get(wheel.name.version, [])))]


def _runs_in(name: WheelName, python: Version) -> bool:
    accepted = cpython_tags(python.release, [cpython_tag(python)], platforms=["any"])
    kinds = {f"{tag.interpreter}-{tag.abi}" for tag in accepted} | {"py3-none"}
    return any(tag.rpartition("-")[0] in kinds for tag in name.tags)


def _nothing_fits(found: list[FoundWheel], narrowing: Narrowing) -> UnsupportedError:
    """Shows the Pythons of the release that was asked for, or else the releases."""
    cause = f"None of the {len(found)} wheels there fits --jaxlib, --python and --platform."
    of_the_release = [wheel.name for wheel in found if wheel.name.release in narrowing.releases]
    names = of_the_release or [wheel.name for wheel in found]
    releases = ", ".join(map(str, sorted({name.release for name in names})))
    machines = ", ".join(sorted({f"{name.python} on {name.system or 'any system'}" for name in names}))
    return UnsupportedError(cause, f"It has {releases}, for {machines}.")
