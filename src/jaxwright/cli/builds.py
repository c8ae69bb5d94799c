"""Shows the results of builds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from jaxwright.catalog.candidate import Candidate
from jaxwright.catalog.commands import install_commands, replace_commands
from jaxwright.cli.replacements import show_replacements
from jaxwright.cli.terminal import Terminal
from jaxwright.index import candidates, view
from jaxwright.index.ledger import TESTED, Entry
from jaxwright.pipeline.matrix import Outcome
from jaxwright.system.report import duration

_HEADER = ("Build", "Result", "Time", "Actions run", "Reused", "Tested")


class _Index(NamedTuple):
    folder: Path
    address: str
    offered: list[Entry]
    # With those that are withdrawn, or on the host alone.
    known: list[Entry]

    def candidate(self, outcome: Outcome) -> Candidate:
        candidate = candidates.of_entry(outcome.entries[0], [*outcome.entries, *self.offered])
        return replace(candidate, own_jax=outcome.plan.job.own_jax)


def collect(running: Iterable[Outcome], count: int, terminal: Terminal) -> list[Outcome]:
    """In a matrix, each failure is reported as it comes."""
    outcomes = []
    for outcome in running:
        outcomes.append(outcome)
        if outcome.error and count > 1:
            terminal.error(outcome.error)
    return outcomes


def show_outcomes(
    outcomes: list[Outcome], wheels: Path, index_url: str | None, terminal: Terminal, as_json: bool
) -> None:
    rows = list(map(_row, outcomes))
    terminal.summary(_HEADER, rows)
    listed = view.read(wheels)
    replaced = [entry for outcome in outcomes for entry in outcome.replaces]
    index = _Index(wheels, listed.address(index_url), listed.offered, [*replaced, *listed.entries.values()])
    if as_json:
        terminal.json([_as_json(outcome, index) for outcome in outcomes])
    elif len(outcomes) > 1 or not outcomes[0].error:
        terminal.table(_HEADER, rows)
        for outcome in outcomes:
            _show_wheels(outcome, index, terminal, in_brief=len(outcomes) > 1)


def raise_first_failure(outcomes: list[Outcome]) -> None:
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if not errors:
        return
    if len(outcomes) == 1:
        raise errors[0]
    kind = type(errors[0])
    raise kind(f"{len(errors)} of {len(outcomes)} builds failed.", "See above. The same command retries just those.")


def _row(outcome: Outcome) -> tuple[str, ...]:
    run = reused = tested = ""
    if outcome.result == "built":
        run, reused = str(outcome.actions_run), str(outcome.actions_reused)
    if outcome.entries:
        tested = TESTED[outcome.entries[0].tested]
    return outcome.plan.target.id, outcome.result, duration(outcome.seconds), run, reused, tested


def _show_wheels(outcome: Outcome, index: _Index, terminal: Terminal, in_brief: bool) -> None:
    if not outcome.entries:
        return
    terminal.out()
    for entry in outcome.entries:
        file = index.folder / entry.path
        if not file.is_file():
            terminal.out(f"{entry.file_name} is published already, from the same inputs")
        elif outcome.result == "built":
            terminal.out(str(file))
        else:
            terminal.out(f"{file} is in the index already, from the same inputs")

    candidate = index.candidate(outcome)
    commands = install_commands(candidate, index.address)
    if in_brief:
        commands = {"pip": commands["pip"]}
    terminal.commands(commands, outcome.plan.target.python)
    if outcome.replaces:
        show_replacements(outcome.entries, index.known, index.address, terminal.out)


def _as_json(outcome: Outcome, index: _Index) -> dict[str, Any]:
    described: dict[str, Any] = {
        "id": outcome.plan.target.id,
        "result": outcome.result,
        "seconds": round(outcome.seconds, 2),
        "actions_run": outcome.actions_run,
        "actions_reused": outcome.actions_reused,
        "wheel": None,
        "wheels": [index.folder / entry.path for entry in outcome.entries],
        "tested": None,
        "install": None,
        "replace": None,
        "error": None,
    }
    if outcome.entries:
        described["wheel"] = described["wheels"][0]
        described["tested"] = outcome.entries[0].tested
        described["install"] = install_commands(index.candidate(outcome), index.address)
    if outcome.replaces:
        described["replace"] = replace_commands(index.candidate(outcome), index.address)
    if outcome.error:
        described["error"] = {"cause": outcome.error.cause, "remedy": outcome.error.remedy}
    return described
