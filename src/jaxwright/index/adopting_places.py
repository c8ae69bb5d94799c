"""Finds JAX's wheels in a place: a file, a folder, a wheel's URL, an index or a page of links."""

import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import parse_qs, unquote, urljoin, urlsplit

from msgspec import Struct
from packaging.version import Version

from jaxwright.catalog.accelerator import Cuda
from jaxwright.catalog.projects import normalized
from jaxwright.catalog.versions import parse_cuda
from jaxwright.errors import InputError, WheelError
from jaxwright.system import files
from jaxwright.system.address import Address, local_path
from jaxwright.system.download import Page, read_page
from jaxwright.wheel.names import WheelName, name_meant, role_of
from jaxwright.wheel.reader import open_wheel

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

MAX_PAGE_BYTES = 16 << 20
MAX_PAGES = 50
_WEB = ("http", "https")
_CUDA_FOLDER = re.compile(r"(?i)cu(da)?[-_]?1[0-9]\.?[0-9]")
_SHA256 = re.compile(r"[0-9a-f]{64}")

Place = Path | Address


class FoundWheel(Struct, frozen=True):
    name: WheelName
    place: Place
    # What the folder's name says, as in cuda118/.
    cuda: Version | None = None
    sha256: str | None = None

    @property
    def cuda_line(self) -> int | None:
        """Tells apart two wheels whose names leave it to their folders."""
        named = self.name.accelerator
        if isinstance(named, Cuda) and named.line:
            return named.line
        return self.cuda.major if self.cuda else None


class _Link(NamedTuple):
    place: Place
    sha256: str | None = None

    @property
    def path(self) -> PurePosixPath:
        if isinstance(self.place, Path):
            return PurePosixPath(self.place.as_posix())
        return PurePosixPath(unquote(self.place.parts.path))

    @property
    def is_wheel(self) -> bool:
        return self.path.suffix.lower() == ".whl"

    @property
    def leads_to_jax(self) -> bool:
        """An index's page for one of JAX's projects, or the index's own list of them."""
        folder = self.path
        if folder.name == "index.html":
            folder = folder.parent
        return folder.name == "simple" or role_of(normalized(folder.name)) != "other"


def find_wheels(place: Place) -> list[FoundWheel]:
    """Other projects' wheels, and those that the place has yanked, are left out."""
    start = _link(place.whole) if isinstance(place, Address) else _Link(place)
    if isinstance(start.place, Path) and not start.place.exists():
        raise InputError(f"There is no file or folder {start.place}.", "Check --from. An address starts with https://.")
    if start.is_wheel:
        return [_named_wheel(start)]

    links = _wheels_in(start)
    found = [_found(link, name) for link in links if (name := name_meant(link.path.name))]
    return [wheel for wheel in found if wheel.name.role != "other"]


def _named_wheel(link: _Link) -> FoundWheel:
    name = name_meant(link.path.name)
    if not name and isinstance(link.place, Path):
        with open_wheel(link.place) as wheel:
            name = wheel.true_name
    if not name:
        raise WheelError("The address does not end in a valid name for a wheel.", "Download it, and adopt the file.")
    if name.role == "other":
        raise InputError(f"{name} is not jaxlib, a plugin or a pjrt.", "Copy it into the index folder, and run index.")
    return _found(link, name)


def _found(link: _Link, name: WheelName) -> FoundWheel:
    folder = link.path.parent.name
    cuda = parse_cuda(folder) if _CUDA_FOLDER.fullmatch(folder) else None
    return FoundWheel(name, link.place, cuda, link.sha256)


def _wheels_in(start: _Link) -> list[_Link]:
    if isinstance(start.place, Path) and start.place.is_dir():
        links = list(_wheels_below(start.place))
        # The simple/ folder of an index holds pages alone.
        if links or not (start.place / "index.html").is_file():
            return links
    return list(_wheels_linked_from(start))


def _wheels_below(folder: Path) -> Iterator[_Link]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        links = [_Link(Path(parent, name)) for name in sorted(names)]
        yield from (link for link in links if link.is_wheel)


def _wheels_linked_from(start: _Link) -> Iterator[_Link]:
    """A page that has wheels is a flat one. One that has none may be an index, whose projects' pages have them."""
    pages = [start]
    seen = {start.path}
    for page in pages:
        links = list(_links_on(page.place))
        wheels = [link for link in links if link.is_wheel]
        yield from wheels
        if wheels:
            continue
        for link in links:
            if link.leads_to_jax and link.path not in seen:
                seen.add(link.path)
                pages.append(link)
        if len(pages) > MAX_PAGES:
            raise InputError(f"{start.place} leads to over {MAX_PAGES} pages.", "Name the page that has the wheels.")


def _links_on(place: Place) -> Iterator[_Link]:
    page = _read(place)
    soup = _parse(page, place)
    base = soup.find("base", href=True)
    base_href = str(base["href"]) if base else ""
    # A page on the web must not name a file of this machine.
    schemes = _WEB if isinstance(place, Address) else (*_WEB, "file")

    for anchor in soup.find_all("a", href=True):
        if anchor.has_attr("data-yanked"):
            continue
        try:
            url = urljoin(urljoin(page.url, base_href), str(anchor["href"]).strip())
            if urlsplit(url).scheme in schemes:
                yield _link(_with_credentials_of(place, url))
        except (ValueError, InputError):
            # A browser could not follow it either.
            continue


def _parse(page: Page, place: Place) -> "BeautifulSoup":
    from bs4 import BeautifulSoup, ParserRejectedMarkup
    from bs4.filter import SoupStrainer

    try:
        # It warns of a page that looks like XML or a file's name, which simply has no links.
        with warnings.catch_warnings(action="ignore"):
            return BeautifulSoup(page.text, "html.parser", parse_only=SoupStrainer(["a", "base"]))
    except ParserRejectedMarkup as error:
        raise InputError(f"{place} cannot be read as HTML.", "Name a page of links, or a .whl file.") from error


def _read(place: Place) -> Page:
    if isinstance(place, Address):
        return read_page(place, MAX_PAGE_BYTES)
    file = place
    if place.is_dir():
        file = place / "index.html"
    if file.stat().st_size > MAX_PAGE_BYTES:
        raise InputError(f"{file} is over {MAX_PAGE_BYTES >> 20} MiB.", "Name a page of links, or a wheel.")
    return Page(file.as_uri(), files.read_text(file))


def _with_credentials_of(page: Place, url: str) -> str:
    """The page's login and query serve the links on its own server, and are sent to no other."""
    if isinstance(page, Path):
        return url
    link, ours = urlsplit(url), page.parts
    if (link.scheme, link.hostname, link.port) != (ours.scheme, ours.hostname, ours.port):
        return url
    return link._replace(netloc=ours.netloc, query=link.query or ours.query).geturl()


def _link(url: str) -> _Link:
    parts = urlsplit(url)
    stated = parse_qs(parts.fragment).get("sha256", [""])[0].lower()
    sha256 = stated if _SHA256.fullmatch(stated) else None
    if parts.scheme != "file":
        return _Link(Address.parse(url.partition("#")[0], "a link"), sha256)
    return _Link(local_path(url), sha256)
