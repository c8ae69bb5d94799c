"""What the index says today of the wheels that were installed from it."""

from collections.abc import Iterator
from email.parser import HeaderParser

from packaging.utils import canonicalize_name

from jaxwright.advice.diagnose.findings import Finding, Mend, Need
from jaxwright.advice.diagnose.installation import Package
from jaxwright.index import ledger
from jaxwright.index.ledger import Entry
from jaxwright.index.listing import Listing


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
