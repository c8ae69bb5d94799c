"""Shows what became of the wheels that were to be adopted."""

from collections.abc import Iterable
from pathlib import Path

from jaxwright.cli.terminal import Terminal
from jaxwright.index.adopting import Outcome


def follow(arriving: Iterable[Outcome], total: int, terminal: Terminal) -> list[Outcome]:
    outcomes = []
    for outcome in arriving:
        outcomes.append(outcome)
        if outcome.error:
            terminal.warn(f"{outcome.name} is not adopted: {outcome.error.cause}\n  remedy: {outcome.error.remedy}")
        terminal.progress("wheels done", len(outcomes), total)
    return outcomes


def show(outcomes: list[Outcome], folder: Path, terminal: Terminal, as_json: bool) -> None:
    """Ends with the exit code of the first failure, if there was one."""
    if as_json:
        terminal.json({"wheels": [_as_json(outcome, folder) for outcome in outcomes]})
    else:
        terminal.table(["Wheel", "State"], [[_listed_name(outcome), outcome.state] for outcome in outcomes])
    if any(outcome.state == "adopted" for outcome in outcomes):
        terminal.note("Their code was not run, so the index shows them as not tested. compat gives the install line.")

    errors = [outcome.error for outcome in outcomes if outcome.error]
    if errors:
        raise type(errors[0])(f"Wheels not adopted: {len(errors)} of {len(outcomes)}.", "See each remedy above.")


def _listed_name(outcome: Outcome) -> str:
    return outcome.entry.file_name if outcome.entry else str(outcome.name)


def _as_json(outcome: Outcome, folder: Path) -> dict[str, object]:
    entry, error = outcome.entry, outcome.error
    return {
        "original": str(outcome.name),
        "state": outcome.state,
        "wheel": entry and folder / entry.path,
        "sha256": entry and entry.sha256,
        "error": error and error.cause,
    }
