"""What publish prints."""

from pathlib import Path

from jaxwright.cli.replacements import show_replacements
from jaxwright.cli.terminal import Terminal
from jaxwright.errors import PublishError
from jaxwright.index import publishing
from jaxwright.index.audit import Fault
from jaxwright.index.folder import Index
from jaxwright.index.ledger import Entry, Ledger
from jaxwright.index.publishing import Changes
from jaxwright.index.remedies import task_line
from jaxwright.system.address import Address


def as_json(index: Index, changes: Changes) -> dict[str, object]:
    new = {entry.file_name for entry in changes.new}
    published = []
    for entry in changes.on_pages:
        ours = publishing.our_copy(index, entry)
        published.append(
            {
                "wheel": entry.file_name,
                "new": entry.file_name in new,
                "file": ours and index.folder / ours.path,
                "size": entry.size,
                "sha256": entry.sha256,
                "metadata_size": entry.metadata_size,
                "metadata_sha256": entry.metadata_sha256,
            }
        )
    return {
        "published": published,
        "removed": [name for name, entry in changes.known.items() if entry.removed],
        "mended": [fault.file.path for fault in changes.mended],
        "damaged": [fault.file.path for fault in changes.unmended],
        "clashes": [entry.file_name for entry in publishing.unsettled_clashes(index, changes)],
    }


def show_planned(changes: Changes, before: Ledger, terminal: Terminal) -> None:
    for entry in changes.new:
        if changes.addresses.wheels_url or entry.path in changes.arrived:
            terminal.out(f"Would list {entry.path}")
        else:
            terminal.out(f"Would send {entry.path} ({entry.size / 1e6:,.1f} MB)")
    for fault in changes.mended:
        terminal.out(f"Would mend {fault.file.path}, which {fault.finding}")
    for name, entry in changes.known.items():
        if entry.state != before.entries[name].state:
            terminal.out(f"Would mark {name} as {entry.state}")
    for path in changes.to_delete:
        terminal.out(f"Would delete {path}")
    terminal.out(f"Wheels to publish: {len(changes.new)} new, {len(changes.on_pages)} in all. Nothing was changed.")


def show_done(changes: Changes, terminal: Terminal) -> None:
    for fault in changes.mended:
        terminal.out(f"Mended: {fault}")
    for path in changes.to_delete:
        terminal.out(f"Deleted: {path}")
    terminal.out(f"Wheels published: {len(changes.new)} new, {len(changes.on_pages)} in all.")
    if index_url := changes.addresses.index_url:
        show_replacements(changes.new, [*changes.known.values(), *changes.new], index_url, terminal.out)


def judge(index: Index, changes: Changes, address: Address, terminal: Terminal) -> None:
    """Fails unless the host serves what its pages say, and has all of ours."""
    _warn_of_overruled(index, changes, terminal)
    causes, remedies = [], []

    faults = []
    for fault in changes.unmended:
        if fault.file.entry.yanked is None:
            faults.append(fault)
        else:
            terminal.warn(f"On the host, the yanked {fault}. remove takes its link away.")
    if faults:
        causes += ["On the host:", *map(str, faults)]
        remedies += _for_faults(faults, index, address)

    if clashing := publishing.unsettled_clashes(index, changes):
        causes += [_clash_in_words(entry, changes.clashes[entry.file_name]) for entry in clashing]
        remedies += _for_clashes(clashing, changes.clashes, index)

    if causes:
        raise PublishError("\n".join(causes), "\n".join(remedies))


def _warn_of_overruled(index: Index, changes: Changes, terminal: Terminal) -> None:
    for name, ours in index.ledger.items():
        theirs = changes.known.get(name)
        if theirs and theirs.sha256 == ours.sha256 and theirs.state != ours.state:
            terminal.warn(f"{name} is {ours.state} here, but {theirs.state} on the host by a later decision.")


def _for_faults(faults: list[Fault], index: Index, address: Address) -> list[str]:
    names = dict.fromkeys(fault.file.entry.file_name for fault in faults)
    words = [word for name in names for word in ("--wheel", name)]
    advice = "Publish from a machine that has the files. Or give them up, and publish again:"
    if names.keys() <= index.ledger.keys():
        return [advice, task_line(index.folder, "remove", *words)]
    if str(address) == address.whole:
        return [advice, task_line(index.folder, "remove", *words, "--publish-to", address.whole)]
    return [advice, "Set JAXWRIGHT_PUBLISH_TO to the host, and run", task_line(index.folder, "remove", *words)]


def _clash_in_words(ours: Entry, theirs: Entry) -> str:
    if theirs.name.build_number < ours.name.build_number:
        return f"{ours.file_name} would replace the host's {theirs.file_name}, but does not run wherever that does."
    if not theirs.size:
        return f"The host has {ours.file_name} with other bytes, or another publisher began to send it."
    return f"The host has {ours.file_name} with other bytes, and keeps its own."


def _for_clashes(entries: list[Entry], hosted: dict[str, Entry], index: Index) -> list[str]:
    words = [word for entry in entries for word in ("--wheel", entry.file_name)]
    lines = ["To keep the host's, and set ours aside:", task_line(index.folder, "remove", *words)]

    # retag takes a plugin only with its pjrt, so all that share a local tag go in one command.
    by_tag: dict[str, list[str | Path]] = {}
    for entry in entries:
        local = entry.name.version.local
        if local and publishing.can_replace(entry, hosted[entry.file_name]):
            by_tag.setdefault(local, []).extend(["--wheel", index.folder / entry.path])
    if by_tag:
        lines.append("To replace the host's with ours, under the next build tag, run this and publish again:")
    for local, files in by_tag.items():
        lines.append(task_line(index.folder, "retag", *files, "--local", local, "--rebuild"))
    return [*lines, "To have both, first give ours a name of its own with retag --local LABEL."]
