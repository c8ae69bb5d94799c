"""A wheel's file name."""

import functools
import itertools
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple
from urllib.parse import unquote

from packaging.version import Version

from jaxwright.catalog.accelerator import Accelerator, of_project
from jaxwright.catalog.localtag import LocalTag
from jaxwright.catalog.projects import normalized

# File systems stop at 255, and the index and rclone add suffixes of their own.
MAX_NAME_LENGTH = 200
# packaging's reader is slow to import, and also takes spaces and brackets, as in a browser's "... (1).whl".
_PYTHON_TAGS = r"[A-Za-z_]\w* (?: \. [A-Za-z_]\w* )*"
_OTHER_TAGS = r"\w[\w+!]* (?: \. [\w+!]+ )*"
_NAME = re.compile(
    rf"""(?P<project> \w[\w.]* ) - (?P<version> \w[\w.+!]* ) (?: - (?P<build> [0-9][\w.+!]* ) )?
         - (?P<python> {_PYTHON_TAGS} ) - (?P<abi> {_OTHER_TAGS} ) - (?P<platform> {_OTHER_TAGS} ) \.whl""",
    re.ASCII | re.VERBOSE,
)
_OLD_MANYLINUX = {
    "manylinux1_": "manylinux_2_5_",
    "manylinux2010_": "manylinux_2_12_",
    "manylinux2014_": "manylinux_2_17_",
}

Role = Literal["jaxlib", "plugin", "pjrt", "other"]


class WheelName(NamedTuple):
    project: str
    version: Version
    build: str
    # As the name spells them: each may hold several, with dots between.
    python: str
    abi: str
    platform: str

    def __str__(self) -> str:
        return "-".join(str(part) for part in self if part) + ".whl"

    @classmethod
    def of_tags(cls, project: str, version: Version, tags: list[str]) -> "WheelName":
        """The name for these tags. One name cannot stand for every set of tags; then it stands for the first."""
        columns = zip(*(tag.split("-") for tag in tags), strict=True)
        joined = [".".join(dict.fromkeys(column)) for column in columns]
        name = cls(project, version, "", *joined)
        if len(str(name)) <= MAX_NAME_LENGTH and name.claims_only(tags):
            return name
        return cls(project, version, "", *tags[0].split("-"))

    def with_build(self, number: int) -> "WheelName":
        return self._replace(build=str(number or ""))

    @property
    def release(self) -> Version:
        return Version(self.version.base_version)

    @property
    def tags(self) -> list[str]:
        return single_tags(f"{self.python}-{self.abi}-{self.platform}")

    def claims_only(self, tags: Iterable[str]) -> bool:
        return set(map(_modern, self.tags)) <= set(map(_modern, tags))

    @property
    def build_number(self) -> int:
        digits = re.match(r"\d{1,9}", self.build)
        return int(digits[0]) if digits else 0

    @property
    def system(self) -> str | None:
        """windows, linux or other; None for a wheel that runs anywhere."""
        if self.platform == "any":
            return None
        if "win_amd64" in self.platform:
            return "windows"
        if re.search(r"linux.*x86_64", self.platform):
            return "linux"
        return "other"

    @property
    def glibc(self) -> Version | None:
        """The oldest glibc that it claims to run on."""
        claims = re.findall(r"manylinux_(\d+)_(\d+)_", _modern(self.platform))
        return min((Version(f"{major}.{minor}") for major, minor in claims), default=None)

    @property
    def local_tag(self) -> LocalTag:
        return LocalTag.read(self.version.local)

    @property
    def accelerator(self) -> Accelerator | None:
        """What the local tag says, or else a plugin's project. None if the name does not say."""
        return self.local_tag.accelerator or of_project(self.project)

    @property
    def role(self) -> Role:
        return role_of(self.project)

    @property
    def partner(self) -> str | None:
        """The project of a plugin's pjrt, or of a pjrt's plugin."""
        family = self.project.rpartition("_")[0]
        return {"plugin": f"{family}_pjrt", "pjrt": f"{family}_plugin"}.get(self.role)

    def goes_with(self, other: "WheelName") -> bool:
        """Whether the two are a plugin and its pjrt."""
        return other.version == self.version and other.project == self.partner and other.system == self.system


@functools.cache
def role_of(project: str) -> Role:
    if project == "jaxlib":
        return "jaxlib"
    if not of_project(project):
        return "other"
    if project.endswith("_plugin"):
        return "plugin"
    return "pjrt"


def single_tags(compressed: str) -> list[str]:
    """py2-none-any and py3-none-any for py2.py3-none-any. Unlike packaging, it keeps their order."""
    parts = [part.split(".") for part in compressed.lower().split("-")]
    return ["-".join(tag) for tag in itertools.product(*parts)]


@functools.cache
def parse_name(text: str) -> WheelName | None:
    found = _NAME.fullmatch(text)
    if not found or "__" in found["project"]:
        return None
    try:
        version = Version(found["version"])
    except ValueError:
        return None
    project, build = normalized(found["project"]), found["build"] or ""
    return WheelName(project, version, build, found["python"], found["abi"], found["platform"])


def name_meant(file_name: str) -> WheelName | None:
    """Also reads a name as a download leaves it: with %2B for +, or as a browser's second copy."""
    return parse_name(re.sub(r"(?i)( ?\(\d+\))?\.whl$", ".whl", unquote(file_name)))


def _modern(tag: str) -> str:
    for old, new in _OLD_MANYLINUX.items():
        tag = tag.replace(old, new)
    return tag
