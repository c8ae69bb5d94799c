"""The page's plain list of files, which serves `pip -f` and a browser without JavaScript."""

import functools
import itertools
import re
from contextlib import suppress

from msgspec import Struct
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from jaxwright.catalog import commands
from jaxwright.catalog.candidate import Candidate
from jaxwright.catalog.shell import command_line
from jaxwright.index.ledger import Entry
from jaxwright.index.picker import cards

# A wheel takes about 1 KB with its facts and command, and about 0.2 KB as a bare link.
MAX_IN_FULL = 250
UNKNOWN_ADDRESS = "INDEX_ADDRESS"


class File(Struct):
    entry: Entry
    link: str
    # In a list in full.
    facts: list[str] = []
    commands: list[str] = []
    caveats: list[str] = []

    @property
    def short_name(self) -> str:
        """What sets it apart from the others of its version."""
        name = self.entry.name
        words = [name.python, cards.system_of(name.system), name.build and f"build {name.build}"]
        return " ".join(filter(None, words))

    @property
    def requires_python(self) -> str | None:
        """Only where its tag does not settle it."""
        requires = self.entry.requires_python
        if requires and _tag_meets(self.entry.name.python, self.entry.name.abi, requires):
            return None
        return requires


class Listing(Struct):
    is_in_full: bool
    # By heading and then by project and version, newest first.
    sections: dict[str, dict[str, list[File]]]
    # What the links are relative to, if not the page.
    base: str
    # What to give pip, and the word in it that stands for an address that is not known.
    index_arguments: str
    unknown_address: str | None

    @property
    def names(self) -> list[str]:
        """In the order of the links."""
        versions = (files for section in self.sections.values() for files in section.values())
        return [file.entry.file_name for files in versions for file in files]


def of(wheels: list[tuple[Entry, str]], offered: list[Candidate], index_url: str | None) -> Listing:
    is_in_full = len(wheels) <= MAX_IN_FULL
    base = "" if is_in_full else _shared_start([link for _, link in wheels])
    files = [File(entry, link.removeprefix(base)) for entry, link in reversed(wheels)]
    files.sort(key=lambda file: file.entry.name.role == "other")
    address = index_url or UNKNOWN_ADDRESS
    if is_in_full:
        _describe(files, offered, address)
    index_arguments = command_line(commands.index_arguments(address), "windows")
    return Listing(is_in_full, _sections(files), base, index_arguments, None if index_url else UNKNOWN_ADDRESS)


def _sections(files: list[File]) -> dict[str, dict[str, list[File]]]:
    good = [file.entry.name for file in files if not file.entry.is_withdrawn]
    latest_builds = {name.with_build(0): name.build_number for name in sorted(good, key=lambda name: name.build_number)}

    sections: dict[str, dict[str, list[File]]] = {"current": {}, "replaced": {}, "yanked": {}}
    for file in files:
        name = file.entry.name
        if file.entry.is_withdrawn:
            section = sections["yanked"]
        elif name.build_number < latest_builds[name.with_build(0)]:
            section = sections["replaced"]
        else:
            section = sections["current"]
        version = f"{name.project} {name.version}".removeprefix("jaxlib ")
        section.setdefault(version, []).append(file)
    return sections


def _describe(files: list[File], offered: list[Candidate], address: str) -> None:
    by_name = {file.entry.file_name: file for file in files}
    siblings = cards.yanked_siblings(offered, [file.entry for file in files])
    for wheel in offered:
        file, facts = by_name[wheel.name], cards.facts_of(wheel)
        file.facts = [facts.accelerator, facts.status, *facts.needs]
        file.caveats = commands.caveats(wheel)
        if wheel.name in siblings:
            file.caveats.append("Install it by its link: a pin of this version may take a yanked wheel.")
        else:
            file.commands = commands.steps(wheel, address)


def _shared_start(links: list[str]) -> str:
    """The folder, on another host, that all the links lead into."""
    first, last = min(links).split("/"), max(links).split("/")
    shared = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first[:-1], last[:-1], strict=False))
    start = "".join(f"{part}/" for part, _ in shared)
    return start if re.match(r"\w+://[^/]*/", start) else ""


@functools.cache
def _tag_meets(python: str, abi: str, requires: str) -> bool:
    tag = re.fullmatch(r"cp3(\d+)", python)
    if not tag or abi == "abi3":
        return False
    with suppress(InvalidSpecifier):
        specifiers = SpecifierSet(requires)
        # One that names a patch release may exclude a part of the minor.
        return all(each.version.count(".") < 2 for each in specifiers) and all(
            specifiers.contains(f"3.{tag[1]}.{patch}") for patch in (0, 99)
        )
    return False
