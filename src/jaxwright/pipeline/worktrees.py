"""Reads the state of a working tree of the user's. Nothing in it is ever written."""

from collections.abc import Iterable
from pathlib import Path

from packaging.version import Version

from jaxwright.catalog.jaxtree import release_of
from jaxwright.catalog.recipes import Tree
from jaxwright.catalog.target import WorkingTree
from jaxwright.errors import InputError
from jaxwright.system import files, git

_FLAGS: dict[Tree, str] = {"jax": "--source", "xla": "--xla-source"}


def read_working_tree(folder: Path, tree: Tree) -> WorkingTree:
    if not folder.is_dir():
        raise InputError(f"{_FLAGS[tree]} {folder} is not a folder.", "Check the path.")
    answer = git.in_checkout(folder, "rev-parse", "HEAD", "--show-prefix")
    if not answer.ok:
        raise InputError(
            f"{folder} is not a Git checkout with a commit: {answer.last_words(1)}",
            f"Give {_FLAGS[tree]} a clone of {tree}.",
        )
    commit, _, below_top = answer.stdout.strip().partition("\n")
    if below_top:
        raise InputError(
            f"{folder} is inside a checkout, not its top.", f"Give {_FLAGS[tree]} the folder that holds .git."
        )
    return WorkingTree(folder, commit, _edits(folder))


def release_in(jax: WorkingTree) -> Version:
    version_file = jax.folder / "jax/version.py"
    text = files.read_text(version_file) if version_file.is_file() else ""
    release = release_of(text)
    if not release:
        raise InputError(f"{version_file} does not name a release.", "Give --source a checkout of jax.")
    return release


def refuse_littering(trees: Iterable[WorkingTree], folders: dict[str, Path]) -> None:
    """`folders` are those that a build writes to, by their flag."""
    for working_tree in trees:
        for flag, folder in folders.items():
            if folder.resolve().is_relative_to(working_tree.folder.resolve()):
                raise InputError(
                    f"The build would write to {folder}, inside your working tree.",
                    f"Run it from a folder outside {working_tree.folder}, or give {flag} one.",
                )


def _edits(folder: Path) -> str:
    status = git.in_checkout(folder, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
    if not status.ok:
        raise InputError(
            f"Git cannot read {folder}: {status.last_words()}", "Mend the checkout until git status works."
        )
    # Each entry is two letters of status, a space and a path.
    names = sorted({entry[3:] for entry in status.stdout.split("\0") if entry})
    if not names:
        return ""
    return files.short_digest(*(f"{name} {_state_of(folder / name)}" for name in names))


def _state_of(path: Path) -> str:
    if path.is_symlink():
        return f"link to {path.readlink()}"
    if not path.is_file():
        return "absent"
    is_executable = bool(path.stat().st_mode & 0o100)
    return f"{files.sha256(path)} {is_executable}"
