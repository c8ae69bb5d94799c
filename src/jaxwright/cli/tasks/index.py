"""index, yank and publish."""

from pathlib import Path
from typing import Annotated

from jaxwright.cli.command import Json, command
from jaxwright.cli.terminal import Terminal
from jaxwright.errors import InputError, ListingError, PublishError
from jaxwright.settings import Settings, to_address


@command("wheels", "index_url", "cuda_path")
def index(
    settings: Settings,
    terminal: Terminal,
    recheck: Annotated[bool, "Read every wheel again, changed or not."] = False,
    json: Json = False,
) -> None:
    """Bring the index's pages up to date with the wheels in its folder."""
    from jaxwright.index.folder import editing

    with editing(settings, terminal, recheck) as folder:
        rejected = folder.rejected
    if json:
        terminal.json({"listed": sorted(folder.listed), "rejected": [problem._asdict() for problem in rejected]})
    else:
        terminal.problems(rejected)
        terminal.out(f"Wheels listed: {len(folder.listed)}. Open {settings.wheels / 'index.html'} to pick one.")
    if rejected:
        raise ListingError(
            f"Files not listed: {len(rejected)}. They are left where they are.", "See each remedy above."
        )


@command("wheels", "index_url")
def yank(
    settings: Settings,
    terminal: Terminal,
    wheel: Annotated[Path, "The wheel's file name."],
    reason: Annotated[str | None, "What installers are to tell their users."] = None,
    undo: Annotated[bool, "Offer the wheel again."] = False,
) -> None:
    """Withdraw a wheel. Its file stays, so that an exact pin or a lock file still installs."""
    from jaxwright.index.folder import editing

    if undo and reason:
        raise InputError("--undo takes no --reason.", "Leave one of them out.")
    with editing(settings, terminal) as folder:
        entry = folder.yank(wheel.name, None if undo else reason or "")
    terminal.out(f"{entry.file_name} is {'offered again' if undo else 'yanked'}.")


@command("wheels", "index_url", "root", "conda_mirror")
def publish(
    settings: Settings,
    terminal: Terminal,
    to: Annotated[str, "A folder, or an rclone remote such as azure:container/jax."],
    wheels_url: Annotated[str | None, "Copy only the pages, and link to wheels hosted at this address."] = None,
    notes: Annotated[Path | None, "Write a Markdown table of the published wheels to this file."] = None,
) -> None:
    """Copy the index to its host, and never replace or drop a wheel that is published there."""
    from jaxwright.index import pages, publishing
    from jaxwright.index.folder import editing
    from jaxwright.system import files

    if not settings.wheels.is_dir():
        raise InputError(f"There is no index in {settings.wheels}.", "Run this beside it, or name it with --wheels.")
    wheels_url = wheels_url and to_address(wheels_url, "--wheels-url")
    with editing(settings, terminal) as folder:
        for problem in folder.rejected:
            terminal.warn(f"Not published: {problem.cause}")
    outcome = publishing.publish(folder, to, wheels_url, terminal)
    if notes:
        files.write(notes, pages.release_notes(outcome.published))
    terminal.out(f"Wheels published: {len(outcome.new)} new, {len(outcome.published)} in all.")
    if outcome.conflicts:
        raise PublishError(
            "\n".join(["The host has these names with other bytes, and keeps its own:", *outcome.conflicts]),
            "Retag each with --rebuild to publish it under the next build tag.",
        )
