"""index, yank and remove."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from jaxwright.cli.command import Json, command
from jaxwright.cli.terminal import Terminal
from jaxwright.errors import InputError, ListingError, suggest
from jaxwright.settings import Settings

if TYPE_CHECKING:
    from jaxwright.index.folder import Index

WheelNames = Annotated[tuple[Path, ...], "A wheel's file name. May be repeated."]
MAX_REASON_LENGTH = 1000
# Comparing a misspelt name with more than this many takes longer than reading the table.
_MAX_SUGGESTED_FROM = 500
_WITHDRAWING_OPTIONS = ("wheels", "index_url", "publish_to", "root", "conda_mirror")


@command("wheels", "index_url", "cuda_path")
def index(
    settings: Settings,
    terminal: Terminal,
    recheck: Annotated[bool, "Read every wheel again, changed or not."] = False,
    json: Json = False,
) -> None:
    """Bring the index's pages up to date with the wheels in its folder, and show them."""
    from jaxwright.cli import listings
    from jaxwright.cli.indexing import editing_index

    with editing_index(settings, terminal, recheck) as folder:
        rejected = folder.rejected
    if json:
        terminal.json(listings.as_json(folder))
    else:
        listings.show(folder, terminal)
    if rejected:
        raise ListingError(
            f"Files not listed: {len(rejected)}. They are left where they are.", "See each remedy above."
        )


@command(*_WITHDRAWING_OPTIONS)
def yank(
    settings: Settings,
    terminal: Terminal,
    wheel: WheelNames,
    reason: Annotated[str | None, "What installers are to tell their users."] = None,
    undo: Annotated[bool, "Offer the wheel again."] = False,
) -> None:
    """Have installers pass over a wheel. An exact pin or a lock file still installs it."""
    from jaxwright.cli import listings
    from jaxwright.cli.indexing import editing_index

    if undo and reason:
        raise InputError("--undo takes no --reason.", "Leave one of them out.")
    _check_reason(reason or "")
    with editing_index(settings, terminal) as folder:
        names = _known_names(wheel, folder, settings)
        if undo:
            entries = [folder.yank(name, None) for name in names]
        else:
            entries = [folder.yank(name, reason or "") for name in names]
    if undo:
        listings.show_undone(folder, entries, terminal)
    else:
        listings.show_yanked(folder, entries, terminal)


@command(*_WITHDRAWING_OPTIONS)
def remove(
    settings: Settings, terminal: Terminal, wheel: WheelNames, undo: Annotated[bool, "List the wheel again."] = False
) -> None:
    """Take a wheel off the pages, and at the next publish off the host. Its name stays taken."""
    from jaxwright.cli import listings
    from jaxwright.cli.indexing import editing_index

    with editing_index(settings, terminal) as folder:
        names = _known_names(wheel, folder, settings)
        change = folder.restore if undo else folder.remove
        entries = [change(name) for name in names]
    if undo:
        listings.show_undone(folder, entries, terminal)
    else:
        listings.show_removed(folder, entries, terminal)


def _check_reason(reason: str) -> None:
    try:
        reason.encode()
    except UnicodeEncodeError:
        raise InputError("--reason is not UTF-8 text.", "Set the terminal to UTF-8, or write it in ASCII.") from None
    if len(reason) > MAX_REASON_LENGTH:
        raise InputError(f"--reason has {len(reason):,} characters.", f"Keep it to {MAX_REASON_LENGTH:,}.")


def _known_names(wheels: tuple[Path, ...], folder: "Index", settings: Settings) -> list[str]:
    """Checks every name before any is changed. One that we lack is looked up on the host."""
    names = list(dict.fromkeys(wheel.name for wheel in wheels))
    hosted = {}
    if settings.publish_to and not set(names) <= folder.ledger.keys():
        from jaxwright.cli.indexing import rclone_for
        from jaxwright.index import host

        hosted = host.published(rclone_for(settings), settings.publish_to)

    known = hosted | folder.ledger
    for name in names:
        if name not in known:
            remedy = "Check --wheels."
            if known:
                remedy = suggest(name, list(known)[-_MAX_SUGGESTED_FROM:])
            if not settings.publish_to:
                remedy += " For a wheel that only the host has, add --publish-to."
            raise ListingError(f"{name} is not in the index {folder.folder}.", remedy)
    for name in names:
        if name not in folder.ledger:
            folder.take_over(hosted[name])
    return names
