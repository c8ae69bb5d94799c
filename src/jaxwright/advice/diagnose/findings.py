"""A fault that was found, and the changes that mend it. Changes add up, so that one command can make them all."""

from collections.abc import Iterable, Mapping
from enum import Flag, auto
from functools import reduce
from operator import or_
from typing import TypeVar

from msgspec import Struct, field

from jaxwright.advice.diagnose.installation import Package

_Item = TypeVar("_Item")


class Need(Flag):
    """What a finding asks of JAX's own packages. Their versions are chosen once, for all findings together."""

    NOTHING = 0
    # jax, jaxlib, the plugin and their companions, in versions that belong together.
    MATCHING_VERSIONS = auto()
    NVIDIA_PACKAGES = auto()
    PTXAS = auto()
    # The installed jaxlib or plugin will not do.
    ANOTHER_WHEEL = auto()


class Mend(Struct, frozen=True):
    """Changes, in the order in which they are made."""

    # None unsets one.
    variables: Mapping[str, str | None] = {}
    # The command that adopts or builds a wheel.
    first_steps: tuple[str, ...] = ()
    uninstall: tuple[str, ...] = ()
    # In the versions that they have.
    reinstall: tuple[Package, ...] = ()
    install: tuple[str, ...] = ()
    # For each place beside the package index, the installer's flags that name it.
    sources: tuple[tuple[str, ...], ...] = ()
    # Whole commands.
    last_steps: tuple[str, ...] = ()

    def __add__(self, other: "Mend") -> "Mend":
        return Mend(
            variables={**self.variables, **other.variables},
            first_steps=_each_once(self.first_steps + other.first_steps),
            uninstall=_each_once(self.uninstall + other.uninstall),
            reinstall=_each_once(self.reinstall + other.reinstall),
            install=_each_once(self.install + other.install),
            sources=_each_once(self.sources + other.sources),
            last_steps=_each_once(self.last_steps + other.last_steps),
        )


class Finding(Struct, frozen=True):
    subject: str
    cause: str
    need: Need = Need.NOTHING
    mend: Mend = field(default_factory=Mend)
    # What to do, in words, where no command should do it unasked.
    advice: str = ""
    fatal: bool = True
    # It is not about the GPU alone, so it is mended where there is none, and may explain a failed import.
    affects_cpu: bool = False
    # Its command mends nothing, but makes JAX say more.
    only_asks: bool = False


def needs_of(findings: Iterable[Finding]) -> Need:
    return reduce(or_, (finding.need for finding in findings), Need.NOTHING)


def _each_once(items: tuple[_Item, ...]) -> tuple[_Item, ...]:
    return tuple(dict.fromkeys(items))
