"""Gets Bazel: the recipe's official binary on Windows, and conda-forge's of the same major on Linux."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from jaxwright.errors import ToolchainError
from jaxwright.settings import HOST_PLATFORM, Mirrors
from jaxwright.system import process
from jaxwright.system.address import Address
from jaxwright.system.report import Reporter
from jaxwright.system.root import Root
from jaxwright.toolchain import conda
from jaxwright.toolchain.needs import BazelNeed

_MAX_BYTES = 200 << 20


@dataclass(frozen=True)
class Bazel:
    program: str
    version: Version
    startup_options: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def command(self) -> tuple[str, ...]:
        return (self.program, *self.startup_options)

    def with_startup_options(self, *options: str) -> "Bazel":
        return replace(self, startup_options=self.startup_options + options)


def named_bazel(program: Path, need: BazelNeed) -> Bazel:
    # Bazelisk would follow .bazelversion otherwise, and conda's Bazel has its Java beside it.
    variables = {"USE_BAZEL_VERSION": str(need.version)}
    java = program.parent.parent / "lib/jvm"
    if java.is_dir():
        variables["JAVA_HOME"] = str(java)

    answer = process.run([program, "--version"], env=os.environ | variables, timeout=300)
    said = re.search(r"bazel (\d+\.\d+\.\d+)", answer.stdout)
    remedy = f"Leave --bazel out, and jaxwright gets Bazel {need.version} itself."
    if not said:
        raise ToolchainError(f"{program} does not answer as Bazel: {answer.last_words()}", remedy)
    version = Version(said[1])
    if not need.version.major <= version.major <= need.newest_major:
        raise ToolchainError(f"{program} is Bazel {version}, which cannot build this release.", remedy)
    return Bazel(str(program), version, variables=variables)


def get_bazel(need: BazelNeed, root: Root, mirrors: Mirrors, reporter: Reporter) -> Bazel:
    if HOST_PLATFORM == "windows":
        return _official(need, root, mirrors.github, reporter)
    return _from_conda(need.version.major, root, mirrors.conda)


def unpacking_under(root: Root, bazel: Bazel) -> Bazel:
    """On Windows, Bazel would unpack itself into the user's profile, whose path may hold a space."""
    if HOST_PLATFORM != "windows":
        return bazel
    return bazel.with_startup_options(f"--output_user_root={(root.tools / 'bazel').as_posix()}")


def _official(need: BazelNeed, root: Root, github: Address, reporter: Reporter) -> Bazel:
    from jaxwright.system.download import Download, download

    name = f"bazel-{need.version}-windows-x86_64.exe"
    address = github.below(f"bazelbuild/bazel/releases/download/{need.version}/{name}")
    program = root.downloads / name
    download([Download(address, program, need.sha256, _MAX_BYTES)], reporter)
    return Bazel(str(program), need.version)


def _from_conda(major: int, root: Root, channel: Address) -> Bazel:
    prefix = conda.install(f"bazel {major}.*", f"bazel-{major}", root, channel, _date_ahead)
    record = next(prefix.glob("conda-meta/bazel-[0-9]*.json"))
    return Bazel(
        program=str(prefix / "bin/bazel-real"),
        version=Version(record.name.split("-")[1]),
        # Only the copy that the package unpacked finds its shared libraries.
        startup_options=(f"--output_user_root={prefix / 'share/bazel'}",),
        variables={"JAVA_HOME": str(prefix / "lib/jvm")},
    )


def _date_ahead(prefix: Path) -> None:
    """Bazel takes an unpacked file for tampered with unless it is dated nine years ahead."""
    later = time.time() + 20 * 365 * 86400
    for path in (prefix / "share/bazel/install").rglob("*"):
        os.utime(path, (later, later), follow_symlinks=False)
