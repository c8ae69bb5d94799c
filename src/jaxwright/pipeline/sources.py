"""Gets each tree at its pinned commit, with its series of fixes applied wholly or not at all.

The fixes go into a Git index, not onto files. Only a finished tree is checked out, and Git then touches
just the files that differ, so Bazel sees no change on a second run.
"""

import os
import tempfile
from pathlib import Path

from jaxwright.catalog.recipes import TREES, Fix, Pin
from jaxwright.catalog.target import Target
from jaxwright.errors import DownloadError, SourceError
from jaxwright.pipeline.lane import Lane
from jaxwright.settings import Settings
from jaxwright.system import files, process
from jaxwright.system.address import Address
from jaxwright.system.report import Reporter
from jaxwright.toolchain.layout import tree

# The user's settings may give Git a proxy or credentials, but must not change the bytes of a file.
_CONFIG = (
    "core.autocrlf=false",
    "core.eol=lf",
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


def trees_of(target: Target) -> list[str]:
    """Bazel downloads XLA by itself, unless ours differs from the one that jax pins."""
    if target.canary:
        return []
    changed = {fix.tree for fix in target.fixes} | ({"xla"} if target.recipe.own_xla else set())
    return [name for name in TREES if name == "jax" or name in changed]


def canary_files() -> dict[str, Path]:
    found = tree(files.shipped("templates") / "canary", "")
    return dict(sorted((name[1:], path) for name, path in found if "__pycache__" not in name))


def get_sources(target: Target, lane: Lane, settings: Settings, reporter: Reporter) -> None:
    if target.canary:
        wanted = canary_files()
        for name, source in wanted.items():
            files.write(lane.workspace / name, source.read_bytes(), durable=False)
        for name, stray in tree(lane.workspace, ""):
            if name[1:] not in wanted:
                stray.unlink()
    stores = {name: _Store(lane.root / "downloads" / f"{name}.git", settings, reporter) for name in trees_of(target)}
    fixed = {
        name: store.fixed_tree(target.recipe.pins[name], [fix for fix in target.fixes if fix.tree == name])
        for name, store in stores.items()
    }
    for name, tree_id in fixed.items():
        stores[name].check_out(tree_id, lane.folder / name)


class _Store:
    """A bare repository that every lane fetches into."""

    def __init__(self, folder: Path, settings: Settings, reporter: Reporter) -> None:
        self.folder, self.settings, self.reporter = folder, settings, reporter
        files.make_once(
            folder, lambda new: _check(_git(new, "init", "--quiet", "--bare", "--template="), "start a repository")
        )

    def fixed_tree(self, pin: Pin, fixes: list[Fix]) -> str:
        with (
            files.lock(self.folder.with_suffix(".fetch.lock"), self.reporter),
            tempfile.TemporaryDirectory(dir=self.folder) as scratch,
        ):
            index = Path(scratch, "index")
            self._fetch(pin, depth=1)
            _check(_git(self.folder, "read-tree", pin.commit, index=index), f"read {pin.commit}")
            for fix in fixes:
                patch = self._patch(fix, Path(scratch, "fix.patch"))
                applied = _git(self.folder, "apply", "--cached", "--unidiff-zero", patch, index=index)
                if not applied.ok:
                    raise SourceError(
                        f"The fix {fix.patch or fix.name} does not apply to {pin.commit}:\n{applied.last_words()}",
                        "Make it again with git diff at that commit, or remove it. No source file was changed.",
                    )
            return _check(_git(self.folder, "write-tree", index=index), "write the fixed tree")

    def check_out(self, tree_id: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        index = folder.with_suffix(".index")
        # We hold the lane, so only a killed Git can have left this.
        index.with_suffix(".index.lock").unlink(missing_ok=True)
        for arguments in (("read-tree", "--reset", "-u", tree_id), ("clean", "-ffdxq")):
            _check(_git(self.folder, *arguments, index=index, work_tree=folder), f"check out into {folder}")

    def _patch(self, fix: Fix, patch: Path) -> Path:
        if fix.patch:
            files.write(patch, files.read_text(fix.patch).removesuffix("\n") + "\n", durable=False)
            return patch
        assert fix.pin
        # With a depth of 1 the commit has no parent, and its diff is the whole tree.
        self._fetch(fix.pin, depth=2)
        commit = _check(_git(self.folder, "cat-file", "commit", fix.pin.commit), f"read {fix.pin.commit}")
        parent = commit.partition("\nparent ")[2][:40]
        arguments = ("diff-tree", "-p", "--binary", f"--output={patch}", parent, fix.pin.commit, "--", *fix.paths)
        _check(_git(self.folder, *arguments), f"read the fix {fix.name}")
        return patch

    def _fetch(self, pin: Pin, depth: int) -> None:
        # Git writes the ref last, so a fetch that was cut short has none.
        ref = f"refs/depth-{depth}/{pin.commit}"
        if _git(self.folder, "show-ref", "--verify", "--quiet", ref).ok:
            return
        for stale in (self.folder / "shallow.lock", self.folder / f"{ref}.lock"):
            stale.unlink(missing_ok=True)
        source = self.settings.mirrors.for_github(Address(pin.repository, pin.repository)).whole
        shown = process.without_credentials(source)
        self.reporter.note(f"    {pin.commit[:10]} from {shown}")
        arguments = ("fetch", "--quiet", "--no-tags", f"--depth={depth}", "--", source, f"{pin.commit}:{ref}")
        if not (fetched := _git(self.folder, *arguments, cwd=self.settings.folder)).ok:
            raise DownloadError(
                f"Git could not fetch {pin.commit} from {shown}:\n{fetched.last_words()}",
                "Check the network, Git's proxy settings and github-mirror, then run this again.",
            )


def _git(
    store: Path,
    *arguments: str | Path,
    index: Path | None = None,
    work_tree: Path | None = None,
    cwd: Path | None = None,
) -> process.Result:
    environment = {name: value for name, value in os.environ.items() if name not in _FOREIGN_VARIABLES}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ATTR_NOSYSTEM": "1", "GIT_DIR": str(store)}
    environment |= {name: str(path) for name, path in (("GIT_INDEX_FILE", index), ("GIT_WORK_TREE", work_tree)) if path}
    command = ["git", *(word for setting in _CONFIG for word in ("-c", setting)), *arguments]
    return process.run(command, cwd=cwd or work_tree or store, env=environment)


def _check(result: process.Result, action: str) -> str:
    if not result.ok:
        raise SourceError(
            f"Git could not {action}:\n{result.last_words()}", "Run jaxwright clean --all, then this again."
        )
    return result.stdout.strip()
