"""Tells those who have an earlier build how to get the one that replaces it."""

from collections.abc import Callable, Collection, Iterable

from jaxwright.catalog.commands import replace_commands
from jaxwright.index import candidates, ledger
from jaxwright.index.ledger import Entry


def show_replacements(
    entries: Iterable[Entry], known: Collection[Entry], index_address: str, say: Callable[[str], None]
) -> None:
    """For each of `entries` that has an earlier build among `known`."""
    # A plugin and its pjrt share their commands.
    by_commands: dict[tuple[str, ...], list[str]] = {}
    for entry in entries:
        if not entry.name.build or entry.is_withdrawn:
            continue
        if earlier := ledger.predecessor(entry, known):
            commands = replace_commands(candidates.of_entry(entry, known), index_address)
            lines = tuple(line for lines in commands.values() for line in lines)
            by_commands.setdefault(lines, []).append(f"{entry.file_name} replaces {earlier.file_name}.")
    for lines, sentences in by_commands.items():
        advice = "An environment that has the earlier build keeps it, even with --upgrade, until one of these is run:"
        say("\n".join(sentences))
        say("\n    ".join([advice, *lines]))
