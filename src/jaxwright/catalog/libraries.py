"""The JAX that goes with a project's Flax, Optax and the like.

Those state no upper bound, and each new JAX removes names that their older versions import.
"""

from collections.abc import Iterator
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxwright.catalog import published
from jaxwright.catalog.facts import facts
from jaxwright.catalog.machine import Project


class Ceiling(NamedTuple):
    """The newest release to take, and the library that dates the project."""

    release: Version
    library: str
    version: Version


def ceiling(project: Project, releases: SpecifierSet) -> Ceiling | None:
    """None where the project bounds JAX itself, or holds no library back."""
    allowed = list(releases.filter(published.releases()))
    if published.releases()[-1] not in allowed:
        return None
    # The project worked when its newest pin was made, with the JAX of that day.
    newest = max(_held_back(project), default=None)
    if not newest:
        return None
    of_its_time = [release for release in allowed if release <= newest.release]
    return newest._replace(release=max(of_its_time, default=allowed[0]))


def _held_back(project: Project) -> Iterator[Ceiling]:
    for library, jax_by_version in facts("libraries").items():
        pins = project.pins_of(library)
        if not pins:
            continue
        known = [Version(text) for text in jax_by_version]
        allowed = [version for version in known if all(pin.specifier.contains(version) for pin in pins)]
        if allowed and max(allowed) < max(known):
            version = max(allowed)
            yield Ceiling(Version(jax_by_version[str(version)]), library, version)
