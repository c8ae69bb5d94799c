"""Puts wheels into the index, as they are or retagged."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from jaxwright.index.checking import Checked, check, described, gpu_reader
from jaxwright.index.folder import Index
from jaxwright.index.ledger import Entry, builds_of
from jaxwright.system import files
from jaxwright.wheel.provenance import Origin
from jaxwright.wheel.reader import Wheel, open_wheel
from jaxwright.wheel.retag import Changes, new_name, retag


def add_copies(index: Index, wheels: Sequence[Path], tested: str) -> list[Entry]:
    """All of them, or none. One that is listed with the same bytes stays, and gains the test."""
    with ExitStack() as stack:
        copies = [stack.enter_context(copied(index, wheel)) for wheel in wheels]
        return index.add(copies, tested)


def add_copy(index: Index, wheel: Path, tested: str) -> Entry:
    return add_copies(index, [wheel], tested)[0]


def add_retagged(index: Index, wheel: Wheel, changes: Changes, rebuild: bool) -> Entry:
    return add_all_retagged(index, [(wheel, changes)], rebuild)[0]


def add_all_retagged(index: Index, wheels: Sequence[tuple[Wheel, Changes]], rebuild: bool) -> list[Entry]:
    """All of them, or none. With `rebuild`, a result that differs from the latest build gets the next build tag."""
    with ExitStack() as stack:
        results = [stack.enter_context(_next_build(index, wheel, changes, rebuild)) for wheel, changes in wheels]
        added = index.add(results)
    return [index.note_source(entry, wheel.path) for entry, (wheel, _) in zip(added, wheels, strict=True)]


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
        if latest in alike and index.listed.get(latest.file_name) == latest and not latest.is_withdrawn:
            yield result._replace(entry=latest)
            return
        # Under the next build tag, a bad wheel would be offered again.
        for build in alike:
            index.refuse_withdrawn(build)
        if not rebuild or result.entry.sha256 == latest.sha256:
            yield result
            return
    with retagged(index, wheel, replace(changes, build=latest.name.build_number + 1)) as result:
        yield result


def _is_alike(first: Entry, second: Entry) -> bool:
    """They install the same files, and say the same of what they were built for."""
    if first.sha256 == second.sha256:
        return True
    return first.contents_sha256 == second.contents_sha256 and first.computes_on == second.computes_on


@contextmanager
def copied(index: Index, wheel: Path, origin: Origin | None = None) -> Iterator[Checked]:
    """A checked copy in the index folder, ready for `Index.add`. It is deleted unless the block adds it."""
    with files.scratch(index.folder) as copy:
        with files.writing(copy) as output:
            checked = check(wheel, index.find_cuobjdump, output)
        entry = structs.replace(checked.entry, origin=checked.entry.origin or origin)
        yield Checked(copy, entry, checked.metadata)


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
        yield checked
