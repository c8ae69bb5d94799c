"""The one answer to "what do I install?"."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from jaxwright.catalog import published
from jaxwright.catalog.candidate import Candidate
from jaxwright.catalog.choosing import Choice, choose
from jaxwright.catalog.machine import Machine
from jaxwright.index import candidates
from jaxwright.index.ledger import Entry


def answer(machine: Machine, entries: Iterable[Entry] = (), builds: Iterable[Candidate] = ()) -> Choice:
    """`entries` are the index's wheels, the withdrawn ones too. `builds` are read only if no wheel fits."""
    wheels = known_wheels(machine, list(entries))
    choice = choose(machine, wheels)
    if choice.best:
        return choice
    return choose(machine, [*wheels, *builds])


def known_wheels(machine: Machine, entries: list[Entry]) -> list[Candidate]:
    return [
        *candidates.listed(entries),
        *published.upstream_wheels(),
        *published.beyond_the_catalog(machine),
        *published.third_party_wheels(machine),
        *_to_adopt(entries),
    ]


def _to_adopt(entries: list[Entry]) -> Iterator[Candidate]:
    """A name that the index has had stays taken, even by a wheel that was withdrawn."""
    taken = {(entry.name.version, entry.name.python) for entry in entries if entry.name.system == "windows"}
    for wheel in published.community_wheels():
        version = wheel.pins[0].version
        pythons = tuple(python for python in wheel.pythons if (version, f"cp3{python.minor}") not in taken)
        if pythons:
            yield replace(wheel, pythons=pythons)
