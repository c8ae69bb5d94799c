"""Copies of a toolchain's files in the shape that XLA wants, each in a folder that never changes.

XLA copies headers with genrules that declare no inputs, so Bazel notices a new toolchain only by its path.
The folder is therefore named after its contents. Links would not do: they follow a copy made over the original.
"""

import functools
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from jaxwright.system import files
from jaxwright.system.root import Root


class Layout(Struct, frozen=True, eq=False, dict=True):
    name: str
    # From the path inside the copy to the original.
    sources: Mapping[str, Path]
    # The files whose contents tell two versions apart. Names and sizes do for the rest.
    telling: tuple[Path, ...] = ()
    generated: Mapping[str, str] = {}

    @functools.cached_property
    def digest(self) -> str:
        listing = [f"{name} {source.stat().st_size}" for name, source in sorted(self.sources.items())]
        return files.short_digest("\n".join(listing), *self.generated.values(), *map(Path.read_bytes, self.telling))

    def folder(self, root: Root) -> Path:
        return root.tools / f"{self.name}-{self.digest}"

    def assemble(self, root: Root) -> None:
        def fill(folder: Path) -> None:
            for name, source in self.sources.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, folder / name)
            for name, text in self.generated.items():
                files.write(folder / name, text)

        files.make_once(self.folder(root), fill)


def tree(folder: Path, inside: str) -> Iterator[tuple[str, Path]]:
    """Each file below `folder`, with its place below `inside`."""
    for parent, _, names in os.walk(folder, followlinks=True):
        place = inside + parent.removeprefix(str(folder)).replace(os.sep, "/")
        for name in names:
            if (source := Path(parent, name)).is_file():
                yield f"{place}/{name}", source


def first_file(folders: Iterable[Path], name: str) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def existing(root: Path, patterns: Iterable[str]) -> list[Path]:
    """The folders below `root` that the patterns name. The empty pattern is `root` itself."""
    found = (match for pattern in patterns for match in (sorted(root.glob(pattern)) if pattern else [root]))
    return list(dict.fromkeys(match for match in found if match.is_dir()))
