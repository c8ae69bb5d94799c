"""Shows what compat found."""

import csv
import sys

from jaxwright.advice.compat import Answer, Match
from jaxwright.catalog.fit import python_of
from jaxwright.cli.terminal import Terminal

_COLUMNS = ("kind", "name", "python", "cuda", "cudnn", "gpus", "driver", "status")


def show(answer: Answer, terminal: Terminal, form: str) -> None:
    for reason in filter(None, (answer.no_wheel, answer.no_build)):
        terminal.note(reason)
    rows = list(map(_row, answer.matches))
    if form == "json":
        terminal.json([row | {"commands": match.commands} for row, match in zip(rows, answer.matches, strict=True)])
    elif form == "csv":
        # No cell can pass for a formula: each is a version, a checked name, or starts with a word of ours.
        commands = [next(iter(match.commands.values()))[0] for match in answer.matches]
        lines = [[*row.values(), command] for row, command in zip(rows, commands, strict=True)]
        csv.writer(sys.stdout, lineterminator="\n").writerows([[*_COLUMNS, "command"], *lines])
    elif rows:
        terminal.table([column.title() for column in _COLUMNS], [[cell or "" for cell in row.values()] for row in rows])
        wheels = [match for match in answer.matches if match.kind == "wheel"]
        for match in wheels:
            terminal.out(f"\nNo build is needed for {match.name}")
            terminal.commands(match.commands, python_of(match.offer.python_tag))
        if builds := answer.matches[len(wheels) :]:
            terminal.out("\nTo build:\n" + "\n".join(f"  {match.commands['build'][0]}" for match in builds))


def _row(match: Match) -> dict[str, str | None]:
    offer = match.offer
    gpus = " ".join(offer.gpu_code or ["unknown"]) if offer.uses_cuda else None
    values = (
        match.kind,
        match.name,
        python_of(offer.python_tag),
        offer.cuda,
        offer.cudnn,
        gpus,
        offer.driver_floor,
        match.status,
    )
    return {column: str(value) if value else None for column, value in zip(_COLUMNS, values, strict=True)}
