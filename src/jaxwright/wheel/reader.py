"""Opens a wheel, and checks that it is what its name and its RECORD say."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path

from packaging.version import InvalidVersion, Version

from jaxwright.catalog.projects import normalized
from jaxwright.catalog.shell import command_line
from jaxwright.errors import WheelError
from jaxwright.settings import HOST_PLATFORM
from jaxwright.wheel import record
from jaxwright.wheel.archive import Archive, DamageError, LimitError
from jaxwright.wheel.checking import Binary, Sink, check_members, glance_at_binaries
from jaxwright.wheel.names import MAX_NAME_LENGTH, WheelName, parse_name, single_tags
from jaxwright.wheel.provenance import FILE_NAME as PROVENANCE_FILE
from jaxwright.wheel.provenance import Inputs, Provenance

# The module that retag adds to a Windows CUDA wheel.
DLL_FINDER = "_find_cuda.py"
MAX_METADATA_BYTES = 4 << 20
_PROJECT = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_TAG_PART = r"\w{1,60}(\.\w{1,60}){0,7}"
_TAG = re.compile(f"{_TAG_PART}-{_TAG_PART}-{_TAG_PART}", re.ASCII)
_MAX_TAG_LINES = 32


@contextmanager
def open_wheel(path: Path) -> Iterator["Wheel"]:
    if not path.is_file():
        raise WheelError(f"There is no file {path}.", "Name a .whl file.")
    with _naming_damage(path):
        archive = Archive(path)
    with archive.file:
        with _naming_damage(path):
            wheel = Wheel(path, archive)
        yield wheel


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        cause = f"{path.name} {error}, which is past the limit."
        raise WheelError(cause, "Check that it is the right file.") from error
    except DamageError as error:
        raise WheelError(f"{path.name} {error}.", "Download or build it again.") from error


class Wheel:
    def __init__(self, path: Path, archive: Archive) -> None:
        self.path = path
        self.archive = archive
        self.dist_info = _find_dist_info(archive)
        self.metadata = self.read_info("METADATA")
        self.headers = _headers(self.metadata)
        self.project = _project(self.headers)
        self.version = _version(self.headers)
        wheel_headers = _headers(self.read_info("WHEEL"))
        _check_wheel_version(wheel_headers)
        self.tags = _tags(wheel_headers)
        self.provenance: Provenance | None = None
        if f"{self.dist_info}/{PROVENANCE_FILE}" in archive.members:
            self.provenance = Provenance.from_json(self.read_info(PROVENANCE_FILE))
        self.record = record.read(archive, self.dist_info)

    def read(self, member: str) -> bytes:
        """A small member, whole."""
        with _naming_damage(self.path):
            return self.archive.read(member, MAX_METADATA_BYTES)

    def read_info(self, name: str) -> bytes:
        return self.read(f"{self.dist_info}/{name}")

    @property
    def inputs(self) -> Inputs | None:
        """Of a wheel that jaxwright built."""
        return self.provenance.inputs if self.provenance else None

    @property
    def has_dll_finder(self) -> bool:
        return any(member.endswith(f"/{DLL_FINDER}") for member in self.record)

    @property
    def requirements(self) -> list[str]:
        """Each on one line."""
        return [" ".join(text.split()) for text in self.headers.get_all("Requires-Dist", [])]

    @property
    def true_name(self) -> WheelName:
        """The name that its contents call for. The file's own build tag and tags stand if they are true."""
        project = normalized(self.project)
        claimed = parse_name(self.path.name)
        if claimed and claimed.claims_only(self.tags):
            return claimed._replace(project=project, version=self.version)
        return WheelName.of_tags(project, self.version, self.tags)

    def check_name(self, index_folder: Path | None = None) -> None:
        """pip refuses a wheel that was only renamed. The remedy is to retag it into `index_folder`."""
        name, true = self.path.name, self.true_name
        claimed = parse_name(name)
        inside = f"inside, it is {true} in {self.dist_info}."
        if not claimed:
            raise WheelError(f"{name} is not a valid name for a wheel: {inside}", f"Name it {true}.")
        if len(name) > MAX_NAME_LENGTH:
            raise WheelError(f"{name} has over {MAX_NAME_LENGTH} characters.", "Retag it with a shorter label.")
        if claimed == true and self._dist_info_is_of(true):
            return

        local = claimed.version.local
        differs_in_local_tag_alone = (
            claimed._replace(version=true.version) == true and claimed.version.public == true.version.public
        )
        if local and differs_in_local_tag_alone:
            words = ["jaxwright", "retag", "--wheel", str(self.path.absolute()), "--local", local]
            if index_folder:
                words += ["--wheels", str(index_folder)]
            remedy = f"Run:\n{command_line(words, HOST_PLATFORM)}"
        elif claimed != true:
            remedy = f"Name it {true}."
        else:
            remedy = "Download or build it again."
        raise WheelError(f"{name} was only renamed: {inside}", remedy)

    def verify(self, sink: Sink = lambda _member, _stored: None, unpack_to: Path | None = None) -> list[Binary]:
        """Checks every member's hash, feeds `sink` the whole file meanwhile, and returns the libraries."""
        with _naming_damage(self.path):
            return check_members(self.archive, self.record, sink, unpack_to)

    def glance(self) -> list[Binary]:
        """The libraries, as far as their names and headers tell. It checks nothing, and is quick."""
        with _naming_damage(self.path):
            return glance_at_binaries(self.archive)

    def _dist_info_is_of(self, name: WheelName) -> bool:
        project, _, version = self.dist_info.removesuffix(".dist-info").rpartition("-")
        try:
            return normalized(project) == name.project and Version(version) == name.version
        except InvalidVersion:
            return False


def _find_dist_info(archive: Archive) -> str:
    top_folders = {name.partition("/")[0] for name in archive.members}
    found = [folder for folder in top_folders if folder.endswith(".dist-info")]
    if len(found) != 1:
        raise DamageError(f"has {len(found)} .dist-info folders, where a wheel has one")
    return found[0]


def _headers(content: bytes) -> Message:
    return HeaderParser().parsestr(content.decode(errors="replace"))


def _project(headers: Message) -> str:
    project = headers.get("Name", "").strip()
    if not _PROJECT.fullmatch(project):
        raise DamageError("has no valid Name in its METADATA")
    return project


def _version(headers: Message) -> Version:
    try:
        return Version(headers.get("Version", ""))
    except ValueError as error:
        raise DamageError("has no valid Version in its METADATA") from error


def _check_wheel_version(headers: Message) -> None:
    found = headers.get("Wheel-Version", "").strip()
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})+", found):
        raise DamageError("has no valid Wheel-Version in its WHEEL file")
    if Version(found).major > 1:
        raise DamageError(f"has Wheel-Version {found}, which installers refuse")


def _tags(headers: Message) -> list[str]:
    lines = [line.strip() for line in headers.get_all("Tag", [])]
    if not lines or not all(map(_TAG.fullmatch, lines)):
        raise DamageError("has no valid Tag in its WHEEL file")
    if len(lines) > _MAX_TAG_LINES:
        raise LimitError(f"has more than {_MAX_TAG_LINES} tags")
    return [tag for line in lines for tag in single_tags(line)]
