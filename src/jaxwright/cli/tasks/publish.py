"""publish."""

from pathlib import Path
from typing import Annotated

from jaxwright.cli.command import Json, command
from jaxwright.cli.terminal import Terminal
from jaxwright.errors import InputError
from jaxwright.settings import Settings
from jaxwright.system.address import Address, public_address


@command("wheels", "index_url", "root", "conda_mirror", bare="to")
def publish(
    settings: Settings,
    terminal: Terminal,
    to: Annotated[
        Address | None, "A folder, or an rclone remote such as azure:container/jax. Default: publish-to."
    ] = None,
    verify: Annotated[bool, "Read every hosted wheel back, and mend those that differ."] = False,
    wheels_url: Annotated[str | None, "Copy only the pages, and link to wheels hosted at this address."] = None,
    wheel_links: Annotated[
        Path | None, "A file of addresses, one a line, of wheels that are not at --wheels-url."
    ] = None,
    notes: Annotated[Path | None, "Write a Markdown table of the published wheels to this file."] = None,
    json: Json = False,
    dry: bool = False,
) -> None:
    """Copy the index to its host, and mend what is damaged there. With --dry, only show what would be sent."""
    from jaxwright.cli import publications
    from jaxwright.cli.indexing import editing_index, rclone_for
    from jaxwright.index import publishing
    from jaxwright.index.folder import previewing
    from jaxwright.index.host import reaching
    from jaxwright.index.ledger import Addresses
    from jaxwright.index.notes import release_notes
    from jaxwright.system import files

    address = to or settings.publish_to
    if not address:
        raise InputError("--to is required.", "Add it, or set publish-to: a folder, or a remote of rclone's.")
    if not settings.wheels.is_dir():
        raise InputError(f"There is no index in {settings.wheels}.", "Run this beside it, or name it with --wheels.")
    if wheel_links and not wheels_url:
        raise InputError("--wheel-links goes with --wheels-url.", "Add that, or leave both out.")
    given = Addresses(
        index_url=settings.index_url,
        wheels_url=wheels_url and public_address(wheels_url, "--wheels-url").rstrip("/"),
        elsewhere=_links_in(wheel_links),
    )

    if dry:
        index = previewing(settings.wheels, terminal)
    else:
        with editing_index(settings, terminal) as index:
            pass
    for problem in index.rejected:
        terminal.warn(f"Not published: {problem.cause}")

    with reaching(rclone_for(settings), address) as host:
        with terminal.step("Comparing with the host"):
            hosted = host.read()
            changes = publishing.compare(index, host, hosted, given, verify)
        if not dry:
            publishing.publish(index, host, hosted, changes, terminal)

    if json:
        terminal.json(publications.as_json(index, changes))
    elif dry:
        publications.show_planned(changes, hosted.ledger, terminal)
    else:
        publications.show_done(changes, terminal)

    if not dry and changes.clashes != index.clashes:
        with editing_index(settings, terminal) as index:
            index.note_clashes(changes.clashes)
    if not dry and notes:
        files.write(notes, release_notes(changes.on_pages))
    publications.judge(index, changes, address, terminal)


def _links_in(file: Path | None) -> dict[str, str]:
    """By file name."""
    from urllib.parse import unquote

    from jaxwright.system import files

    if not file:
        return {}
    links = {}
    for line in files.read_text(file).split():
        address = public_address(line, f"A line of {file}")
        name = unquote(address.rpartition("/")[2])
        if name.endswith(".whl"):
            links[name] = address
    return links
