"""The ledger as text that people can compare and mend: a header, then a line for each wheel."""

import json
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from jaxwright.catalog import accelerator
from jaxwright.catalog.accelerator import Accelerator, Cuda
from jaxwright.catalog.install import CUDA_EXTRA
from jaxwright.errors import ListingError
from jaxwright.index.ledger import Addresses, Entry, Ledger, StoredAccelerator
from jaxwright.system import schema

FORMAT = 2


class _Header(Struct):
    format: Annotated[int, Meta(ge=1)]
    # How many lines follow, which shows a file that was cut at a line end.
    wheels: int = 0
    addresses: Addresses = Addresses()


class Parsed(NamedTuple):
    entries: dict[str, Entry]
    addresses: Addresses
    format: int
    promised: int


def to_text(ledger: Ledger) -> str:
    header = _Header(FORMAT, len(ledger.entries), ledger.addresses)
    entries = sorted(ledger.entries.values(), key=lambda entry: entry.path)
    # The standard library's JSON, unlike msgspec's, can hold a folder's name that is not UTF-8.
    return "".join(json.dumps(row) + "\n" for row in msgspec.to_builtins([header, *entries]))


def refuse_unstorable(entry: Entry, path: str) -> None:
    """What could not be read back would stop every later command."""
    if "\n" in path or "\r" in path:
        raise ListingError(f"The path {path!r} holds a line end, which no host can take.", "Rename its folder.")
    try:
        schema.convert(msgspec.to_builtins(entry) | {"path": path}, Entry)
    except schema.SchemaError as error:
        raise ListingError(f"The ledger cannot hold {path}: {error.cause}.", "Move it out of the index.") from error


def parse(text: str, where: str) -> Parsed:
    """Reads any format so far. `where` names the file in an error."""
    header = None
    entries: dict[str, Entry] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = schema.convert(json.loads(line), dict[str, Any])
            if header is None:
                header = _header(row, where)
                continue
            entry = _entry(row, header.format)
            if entries.setdefault(entry.file_name, entry) != entry:
                raise schema.SchemaError(f"it is a second line for {entry.file_name}", "Keep one of the two.")
        except schema.SchemaError as error:
            raise _damaged(number, where, error.cause, error.remedy) from error
        except (ValueError, RecursionError) as error:
            raise _damaged(number, where, "it is not JSON", "Mend that line.") from error
    header = header or _Header(FORMAT)
    return Parsed(entries, header.addresses, header.format, header.wheels)


def _damaged(number: int, where: str, cause: str, remedy: str) -> ListingError:
    return ListingError(
        f"Line {number} of {where} is damaged: {cause}.",
        f"{remedy} Or move the file away, and jaxwright recovers what the index's other files hold.",
    )


def _header(row: dict[str, Any], where: str) -> _Header:
    found = schema.convert({"format": row.get("format")}, _Header).format
    if found > FORMAT:
        raise ListingError(
            f"{where} has format {found}, and this jaxwright reads up to {FORMAT}.", "Upgrade jaxwright."
        )
    return schema.convert(row, _Header)


def _entry(row: dict[str, Any], found_format: int) -> Entry:
    reason = row.get("yanked")
    # What someone who edits the file writes.
    if isinstance(reason, bool):
        row["yanked"] = {True: "", False: None}[reason]
    # Format 1 took a reason that was not UTF-8, which no page can hold.
    if isinstance(reason, str):
        row["yanked"] = reason.encode(errors="replace").decode()
    entry = schema.convert(row, Entry)
    if found_format == 1:
        return with_derived_facts(entry)
    return entry


def with_derived_facts(entry: Entry) -> Entry:
    """Fills in what format 1 and the pages do not hold, as far as it follows from the rest."""
    was_built_for_cuda = bool(entry.inputs and entry.inputs.cuda)
    entry = replace(entry, computes_on=StoredAccelerator.of(_accelerator(entry)))
    if was_built_for_cuda:
        return replace(entry, extras=(CUDA_EXTRA,), has_dll_finder=entry.name.system == "windows")
    return entry


def _accelerator(entry: Entry) -> Accelerator | None:
    if entry.inputs:
        return entry.inputs.accelerator
    if named := entry.name.accelerator:
        return named
    if entry.gpus:
        return Cuda()
    if entry.gpus == ():
        return accelerator.CPU
    return None
