"""Puts a build's sources into its group's folder: all of them, fixes included, or no change at all.

The fixes go into a Git index, not onto files. Only a finished tree is checked out, and Git then touches
just the files that differ, so Bazel sees no change on a second run.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from jaxwright.catalog.recipes import Pin
from jaxwright.catalog.target import Source, Target, WorkingTree
from jaxwright.pipeline.store import Remotes, Store
from jaxwright.system import files
from jaxwright.system.group import Group
from jaxwright.system.report import Reporter
from jaxwright.toolchain.layout import tree


def with_commits(target: Target, remotes: Remotes) -> Target:
    """The target, with the commit that each branch or tag stands for now."""
    sources = []
    for source in target.sources:
        if isinstance(source.origin, Pin) and not source.origin.is_commit:
            source = replace(source, origin=remotes.look_up(source.origin))
        sources.append(source)
    return replace(target, sources=tuple(sources))


def check_out(sources: tuple[Source, ...], group: Group, remotes: Remotes, reporter: Reporter) -> None:
    finished = []
    for source in sources:
        if not source.is_checked_out:
            continue
        store = Store(group.root.downloads / f"{source.tree}.git", remotes, reporter)
        if isinstance(source.origin, WorkingTree):
            tree_id = store.snapshot(source.origin, source.tree)
        else:
            tree_id = store.fixed_tree(source.origin, source.fixes)
        finished.append((store, tree_id, group.tree(source.tree)))
    for store, tree_id, folder in finished:
        store.check_out(tree_id, folder)


def write_workspace(contents: Mapping[str, bytes], workspace: Path) -> None:
    for name, content in contents.items():
        files.write(workspace / name, content, durable=False)
    for name, file in tree(workspace, ""):
        if name.lstrip("/") not in contents:
            file.unlink()
