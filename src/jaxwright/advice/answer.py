"""The one answer to "what do I install?"."""

from collections.abc import Iterable, Iterator

from jaxwright.catalog import published
from jaxwright.catalog.candidate import Candidate
from jaxwright.catalog.choosing import Choice, choose
from jaxwright.catalog.machine import Machine
from jaxwright.index import candidates
from jaxwright.index.ledger import Entry


def answer(machine: Machine, entries: Iterable[Entry] = (), builds: Iterable[Candidate] = ()) -> Choice:
    """`entries` are the index's wheels, the withdrawn ones too."""
    entries = list(entries)
    wheels = [*candidates.listed(entries), *_from_upstream(machine), *_to_adopt(entries)]
    # It has code for so few GPUs that it is no answer for someone who named none.
    if machine.gpu:
        wheels += published.third_party_wheels()
    return choose(machine, [*wheels, *builds])


def _from_upstream(machine: Machine) -> Iterator[Candidate]:
    yield from published.upstream_wheels()
    for release in machine.named_releases:
        if release > published.releases()[-1] and release in machine.releases:
            yield from published.upstream_wheels(release)


def _to_adopt(entries: list[Entry]) -> Iterator[Candidate]:
    """A name that the index has had stays taken, even by a wheel that was withdrawn."""
    taken = {(entry.name.version, entry.name.python) for entry in entries if entry.name.system == "windows"}
    for wheel in published.community_wheels():
        (python,) = wheel.pythons
        if (wheel.pins[0].version, f"cp3{python.minor}") not in taken:
            yield wheel
