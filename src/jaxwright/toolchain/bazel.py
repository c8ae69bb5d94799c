"""Gets Bazel: the official binary of one version, checked against its checksum, or conda-forge's."""

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from jaxwright.errors import DownloadError, ToolchainError
from jaxwright.settings import HOST_PLATFORM, Mirrors
from jaxwright.system import process
from jaxwright.system.address import Address
from jaxwright.system.report import Reporter
from jaxwright.system.root import Root
from jaxwright.toolchain import conda
from jaxwright.toolchain.host import EXE
from jaxwright.toolchain.needs import BazelNeed

_MAX_BYTES = 200 << 20
_MAX_CHECKSUM_BYTES = 1 << 10


class Bazel(Struct, frozen=True):
    program: str
    version: Version
    startup_options: tuple[str, ...] = ()
    variables: Mapping[str, str] = {}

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
    oldest = need.oldest or Version(str(need.version.major))
    if version < oldest or version.major > need.newest_major:
        raise ToolchainError(f"{program} is Bazel {version}, which cannot build this release.", remedy)
    return Bazel(str(program), version, variables=variables)


def get_bazel(need: BazelNeed, root: Root, mirrors: Mirrors, reporter: Reporter) -> Bazel:
    major, minor = need.version.release[:2]
    if HOST_PLATFORM == "linux" and need.on_linux == "conda":
        return _from_conda(str(major), root, mirrors.conda)
    try:
        program = _official(need, root, mirrors.github, reporter)
    except DownloadError as error:
        remedy = f"Or name a Bazel {major} that you have with --bazel."
        if HOST_PLATFORM == "windows" or need.on_linux == "official":
            error.remedy += f"\n{remedy}"
            raise
        bazel = _from_conda(f"{major}.{minor}", root, mirrors.conda)
        reporter.warn(f"{error.cause} conda-forge's Bazel {bazel.version} stands in, which it will not for jaxlib.")
        return bazel
    return _unpacking_under(root, Bazel(str(program), need.version))


def as_named(root: Root, bazel: Bazel) -> Bazel:
    """A Bazel of the user's, ready to run. On Linux it may be a wrapper that chooses its own folders."""
    if HOST_PLATFORM != "windows":
        return bazel
    return _unpacking_under(root, bazel)


def _unpacking_under(root: Root, bazel: Bazel) -> Bazel:
    """Bazel would unpack itself into the user's home, whose path may hold a space."""
    return bazel.with_startup_options(f"--output_user_root={(root.tools / 'bazel').as_posix()}")


def _official(need: BazelNeed, root: Root, github: Address, reporter: Reporter) -> Path:
    from jaxwright.system.download import Download, download

    name = f"bazel-{need.version}-{HOST_PLATFORM}-x86_64{EXE}"
    release = f"bazelbuild/bazel/releases/download/{need.version}"
    program, published = root.downloads / name, root.downloads / f"{name}.sha256"
    try:
        sha256 = need.sha256
        if not sha256:
            address = github.below(f"{release}/{published.name}")
            download([Download(address, published, None, _MAX_CHECKSUM_BYTES)], reporter)
            sha256 = _checksum_in(published, address)
        download([Download(github.below(f"{release}/{name}"), program, sha256, _MAX_BYTES)], reporter)
    except DownloadError:
        # It may be the checksum that arrived damaged.
        published.unlink(missing_ok=True)
        raise
    program.chmod(0o755)
    return program


def _checksum_in(file: Path, address: Address) -> str:
    checksum = re.match(rb"[0-9a-f]{64}\b", file.read_bytes())
    if not checksum:
        raise DownloadError(f"{address} holds no sha256.", "Check github-mirror, and any proxy.")
    return checksum[0].decode()


def _from_conda(series: str, root: Root, channel: Address) -> Bazel:
    prefix = conda.install(f"bazel {series}.*", f"bazel-{series}", root, channel, _date_ahead)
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
