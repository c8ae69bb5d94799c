"""Running Git, so that neither the user's settings nor a hook's variables change a file's bytes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from jaxwright.system import process

# The user's settings may still give Git a proxy or credentials.
_CONFIG = (
    "core.autocrlf=false",
    "core.eol=lf",
    "core.safecrlf=false",
    "core.longpaths=true",
    "core.attributesFile=",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "apply.whitespace=nowarn",
    "apply.ignoreWhitespace=no",
    "gc.auto=0",
    "maintenance.auto=false",
)
# Set when we run inside a hook or an alias, for another repository.
_FOREIGN_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


def in_store(
    store: Path,
    *arguments: str | Path,
    index: Path | None = None,
    work_tree: Path | None = None,
    cwd: Path | None = None,
    stdin: BinaryIO | None = None,
) -> process.Result:
    """In a bare repository of ours."""
    places = {"GIT_DIR": store, "GIT_INDEX_FILE": index, "GIT_WORK_TREE": work_tree}
    variables = {name: str(path) for name, path in places.items() if path}
    config = [word for setting in _CONFIG for word in ("-c", setting)]
    environment = _environment(variables | {"GIT_ATTR_NOSYSTEM": "1"})
    return process.run(["git", *config, *arguments], cwd=cwd or work_tree or store, env=environment, stdin=stdin)


def in_checkout(folder: Path, *arguments: str) -> process.Result:
    """In a checkout of the user's, with their settings. Not even its index is refreshed."""
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    return process.run(command, cwd=folder, env=_environment({"GIT_OPTIONAL_LOCKS": "0"}))


def _environment(variables: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _FOREIGN_VARIABLES}
    return {**inherited, "GIT_TERMINAL_PROMPT": "0", **variables}
