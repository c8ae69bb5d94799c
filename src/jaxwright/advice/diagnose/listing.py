"""What the index says today of the wheels that were installed from it."""

from collections.abc import Iterator
from email.parser import HeaderParser
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from jaxwright.advice.diagnose.findings import Finding, Mend, Need
from jaxwright.advice.diagnose.installation import Package
from jaxwright.errors import JaxwrightError
from jaxwright.index import ledger, storage, view
from jaxwright.index.ledger import Entry

_TIMEOUT_SECONDS = 5


class Listing(NamedTuple):
    # Of the index folder, as an installer is to be told of it.
    address: str
    # All that was ever listed, and that without the wheels whose files have gone missing.
    entries: list[Entry]
    available: list[Entry]
    # Why the index could not be read.
    trouble: str | None = None


def read(folder: Path, index_url: str | None) -> Listing:
    """The folder if it holds an index, and otherwise the published one. Diagnosing goes on without either."""
    try:
        local = view.read(folder)
        if local.entries or not index_url:
            address = local.address(index_url)
            available = [entry for name, entry in local.entries.items() if name in local.present or entry.removed]
            return Listing(address, list(local.entries.values()), available)
        address = f"{index_url.rstrip('/')}/{ledger.FILE_NAME}"
        entries = list(storage.parse(_fetch(address), address).entries.values())
        return Listing(index_url, entries, entries)
    except JaxwrightError as error:
        trouble = error.cause
    except OSError as error:
        trouble = str(error)
    return Listing(index_url or folder.as_uri(), [], [], trouble)


def _fetch(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme.lower() == "file":
        from urllib.request import url2pathname

        share = f"//{parts.netloc}" if parts.netloc else ""
        return Path(url2pathname(share + parts.path)).read_text(encoding="utf-8", errors="replace")
    import requests

    response = requests.get(address, timeout=_TIMEOUT_SECONDS)
    response.raise_for_status()
    return response.content.decode(errors="replace")


def entry_of(package: Package, listing: Listing) -> Entry | None:
    """An installer keeps the wheel's tags and build tag in the file WHEEL."""
    wheel = HeaderParser().parsestr(package.text("WHEEL"))
    tags, build = set(wheel.get_all("Tag", [])), wheel.get("Build", "")
    for entry in listing.entries:
        name = entry.name
        is_same_version = (canonicalize_name(name.project), name.version) == (package.name, package.version)
        if is_same_version and name.build == build and tags & set(name.tags):
            return entry
    return None


def check_listing(packages: list[Package], listing: Listing) -> Iterator[Finding]:
    """None of these stops JAX by itself, but whoever keeps the index has found the wheel wanting."""
    for package in packages:
        entry = entry_of(package, listing)
        if not entry:
            continue
        fates = []
        if entry.yanked is not None:
            fates.append(f"yanked ({entry.yanked or 'no reason was given'})")
        if entry.removed:
            fates.append("removed")
        successor = ledger.successor(entry, listing.available)
        if successor:
            fates.append(f"replaced by {successor.file_name}")
        if not fates:
            continue
        cause = f"The installed {entry.file_name} was {' and '.join(fates)}."
        if successor:
            # Both have one version, so an installer would find nothing to do.
            yield Finding("Index", cause, mend=Mend(reinstall=(package,)), fatal=False, affects_cpu=True)
        else:
            yield Finding("Index", cause, Need.ANOTHER_WHEEL, fatal=False, affects_cpu=True)
