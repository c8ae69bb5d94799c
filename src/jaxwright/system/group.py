"""The folders of a group: builds that share their compiles. Their paths are the same on every machine."""

from pathlib import Path

from msgspec import Struct

from jaxwright.system.root import Root


class Group(Struct, frozen=True):
    root: Root
    # Short, because it is part of every path that a compiler sees.
    name: str

    @property
    def folder(self) -> Path:
        return self.root.groups / self.name

    @property
    def lock(self) -> Path:
        return self.root.locks / f"{self.name}.lock"

    @property
    def history(self) -> Path:
        return self.root.history / f"{self.name}.json"

    @property
    def workspace(self) -> Path:
        return self.tree("jax")

    @property
    def output_base(self) -> Path:
        return self.folder / "o"

    @property
    def python(self) -> Path:
        return self.folder / "py"

    @property
    def dist(self) -> Path:
        """Where the build leaves its wheels."""
        return self.folder / "dist"

    @property
    def bazelrc(self) -> Path:
        return self.folder / "bazelrc"

    @property
    def private(self) -> Path:
        """For whatever may hold a secret. It exists only while Bazel runs, and only this user can enter it."""
        return self.folder / "private"

    @property
    def private_bazelrc(self) -> Path:
        return self.private / "bazelrc"

    def tree(self, name: str) -> Path:
        return self.folder / name
