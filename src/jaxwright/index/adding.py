"""Puts wheels into the index, as they are or retagged."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import structs
from msgspec.structs import replace

from jaxwright.errors import ListingError
from jaxwright.index.checking import Checked, check, described, gpu_reader
from jaxwright.index.folder import Index
from jaxwright.index.ledger import Entry, builds_of, furthest
from jaxwright.index.reach import Reach, shortfalls
from jaxwright.system import files
from jaxwright.wheel.provenance import Origin
from jaxwright.wheel.reader import Wheel, open_wheel
from jaxwright.wheel.retag import Changes, new_name, retag


def add_copies(index: Index, wheels: Sequence[Path], tested: str) -> list[Entry]:
    """All of them, or none. One that is listed with the same bytes stays, and gains the test."""
    with ExitStack() as stack:
        copies = [stack.enter_context(copied(index, wheel)) for wheel in wheels]
        return index.add(copies, tested)


def add_all_retagged(index: Index, wheels: Sequence[tuple[Wheel, Changes]], rebuild: bool) -> list[Entry]:
    """All of them, or none. With `rebuild`, one that differs gets the next build tag."""
    with ExitStack() as stack:
        results = []
        for wheel, changes in wheels:
            results.append(stack.enter_context(_next_build(index, wheel, changes, rebuild)))
        added = index.add(results)
    sources = [wheel.path for wheel, _ in wheels]
    return list(map(index.note_source, added, sources))


@contextmanager
def _next_build(index: Index, wheel: Wheel, changes: Changes, rebuild: bool) -> Iterator[Checked]:
    builds = builds_of(new_name(wheel, changes), index.ledger.values())
    if not builds:
        with retagged(index, wheel, replace(changes, build=0)) as result:
            yield result
        return

    latest = builds[-1]
    with retagged(index, wheel, replace(changes, build=latest.name.build_number)) as result:
        alike = [build for build in builds if _is_alike(build, result.entry)]
        # A repeated command finds its own earlier result, and lists nothing new.
        is_offered = latest == index.listed.get(latest.file_name) and not latest.is_withdrawn
        if is_offered and latest in alike:
            yield result._replace(entry=latest)
            return
        # Under the next build tag, a bad wheel would be offered again.
        for build in alike:
            index.refuse_withdrawn(build)
        if result.entry.sha256 == latest.sha256:
            yield result
            return
        _refuse_to_replace(latest, result.entry, rebuild)

    with retagged(index, wheel, replace(changes, build=latest.name.build_number + 1)) as result:
        # What it installs has been tested already.
        tested = furthest(build.tested for build in [result.entry, *alike])
        yield result._replace(entry=structs.replace(result.entry, tested=tested))


def _refuse_to_replace(latest: Entry, new: Entry, rebuild: bool) -> None:
    taken = f"{latest.file_name} was listed with other bytes, and lock files may hold that hash ({latest.sha256})."
    beside = "Give --local a label of your choice, to list this wheel beside it."
    if narrower := shortfalls(Reach.of_entry(new), Reach.of_entry(latest)):
        why = f"This wheel cannot replace it, since it would not run wherever that one runs: {'; '.join(narrower)}."
        raise ListingError(f"{taken}\n{why}", beside)
    if not rebuild:
        raise ListingError(taken, f"{beside}\nOr add --rebuild to replace it for everyone, under the next build tag.")


def _is_alike(first: Entry, second: Entry) -> bool:
    """They install the same files, and say the same of what they were built for."""
    if first.sha256 == second.sha256:
        return True
    same_files = first.contents_sha256 == second.contents_sha256
    return same_files and first.accelerator == second.accelerator


@contextmanager
def copied(index: Index, wheel: Path, origin: Origin | None = None) -> Iterator[Checked]:
    """A checked copy in the index folder. It is deleted unless the block adds it."""
    with files.scratch(index.folder) as copy:
        with files.writing(copy) as output:
            checked = check(wheel, index.folder, index.find_cuobjdump, output)
        yield _with_origin(checked._replace(file=copy), origin)


@contextmanager
def retagged(index: Index, wheel: Wheel, changes: Changes) -> Iterator[Checked]:
    """As `copied`, with the changes made."""
    name = new_name(wheel, changes)
    with files.scratch(index.folder) as copy:
        with gpu_reader(wheel, name, index.find_cuobjdump) as reader:
            with files.writing(copy) as output:
                made = retag(wheel, changes, output, reader.folder)
            with open_wheel(copy) as result:
                checked = described(result, str(name), made.sha256, made.binaries, reader)
        # A wheel that needed no mending states no origin inside it.
        yield _with_origin(checked, Origin("retagged", str(wheel.true_name), None))


def _with_origin(checked: Checked, origin: Origin | None) -> Checked:
    entry = structs.replace(checked.entry, origin=checked.entry.origin or origin)
    return checked._replace(entry=entry)
