"""Gets Bazel: the recipe's official binary on Windows, and conda-forge's of the same major on Linux."""

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from jaxwright.catalog.recipes import Recipe
from jaxwright.errors import ToolchainError
from jaxwright.settings import HOST_PLATFORM, Settings
from jaxwright.system import process
from jaxwright.system.report import Reporter
from jaxwright.toolchain import conda

# Bazel 7 dropped options that these releases use.
_NEWEST_MAJOR = 6
_MAX_BYTES = 200 << 20


class Bazel(NamedTuple):
    # The program, with the startup options that this copy needs.
    command: tuple[str, ...]
    version: Version
    variables: Mapping[str, str]


def named_bazel(program: Path, recipe: Recipe) -> Bazel:
    # Bazelisk would follow .bazelversion otherwise, and conda's Bazel has its Java beside it.
    variables = {"USE_BAZEL_VERSION": str(recipe.bazel)}
    if (java := program.parent.parent / "lib/jvm").is_dir():
        variables["JAVA_HOME"] = str(java)
    answer = process.run([program, "--version"], env=os.environ | variables, timeout=300)
    remedy = f"Leave --bazel out, and jaxwright gets Bazel {recipe.bazel} itself."
    if not (said := re.search(r"bazel (\d+\.\d+\.\d+)", answer.stdout)):
        raise ToolchainError(f"{program} does not answer as Bazel: {answer.last_words()}", remedy)
    version = Version(said[1])
    if not recipe.bazel.major <= version.major <= max(_NEWEST_MAJOR, recipe.bazel.major):
        raise ToolchainError(f"{program} is Bazel {version}, which cannot build jaxlib {recipe.version}.", remedy)
    return Bazel((str(program),), version, variables)


def get_bazel(recipe: Recipe, settings: Settings, reporter: Reporter) -> Bazel:
    root = settings.short_root(HOST_PLATFORM)
    if HOST_PLATFORM == "windows":
        from jaxwright.system.download import Download, download

        name = f"bazel-{recipe.bazel}-windows-x86_64.exe"
        url = settings.github_mirror.below(f"bazelbuild/bazel/releases/download/{recipe.bazel}/{name}").whole
        program = root / "downloads" / name
        download([Download(url, program, recipe.bazel_sha256, _MAX_BYTES)], reporter)
        return Bazel((str(program),), recipe.bazel, {})
    major = recipe.bazel.major
    prefix = conda.install(f"bazel {major}.*", root / "tools" / f"bazel-{major}", settings, _date_ahead)
    version = Version(next(prefix.glob("conda-meta/bazel-[0-9]*.json")).name.split("-")[1])
    # Only the copy that the package unpacked finds its shared libraries.
    command = (str(prefix / "bin/bazel-real"), f"--output_user_root={prefix / 'share/bazel'}")
    return Bazel(command, version, {"JAVA_HOME": str(prefix / "lib/jvm")})


def _date_ahead(prefix: Path) -> None:
    """Bazel takes an unpacked file for tampered with unless it is dated nine years ahead."""
    later = time.time() + 20 * 365 * 86400
    for path in (prefix / "share/bazel/install").rglob("*"):
        os.utime(path, (later, later), follow_symlinks=False)
