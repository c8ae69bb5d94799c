"""Wheels that are alike to a rule get one answer, which keeps the page small and quick to write."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from jaxwright.catalog.candidate import Candidate

# In a text that a group shares, where the script puts each wheel's own release.
RELEASE = "<release>"


class Groups(NamedTuple):
    # One wheel of each group.
    samples: list[Candidate]
    # For each wheel, the number of its group.
    of_wheel: list[int]


def grouped(wheels: Iterable[Candidate], key: Callable[[Candidate], Hashable]) -> Groups:
    groups = Groups([], [])
    numbers: dict[Hashable, int] = {}
    for wheel in wheels:
        number = numbers.setdefault(key(wheel), len(numbers))
        if number == len(groups.samples):
            groups.samples.append(wheel)
        groups.of_wheel.append(number)
    return groups
