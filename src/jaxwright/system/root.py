"""The root: the one short folder for whatever Bazel sees by absolute path, and the folders in it."""

import re
from pathlib import Path

from msgspec import Struct

from jaxwright.errors import ToolchainError

_MARK = ".jaxwright"


class Root(Struct, frozen=True):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @classmethod
    def usual(cls, platform: str) -> "Root":
        if platform == "windows":
            # cl.exe fails on long paths, and a user's profile may hold a space.
            return cls(Path("C:/jw"))
        import platformdirs

        return cls(platformdirs.user_cache_path("jaxwright"))

    @property
    def groups(self) -> Path:
        """One letter, because it is part of every path that a compiler sees."""
        return self.path / "b"

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    @property
    def downloads(self) -> Path:
        return self.path / "downloads"

    @property
    def history(self) -> Path:
        return self.path / "history"

    @property
    def locks(self) -> Path:
        return self.path / "locks"

    @property
    def nvidia(self) -> Path:
        return self.path / "nvidia"

    @property
    def tmp(self) -> Path:
        return self.path / "tmp"

    @property
    def tools(self) -> Path:
        return self.path / "tools"

    @property
    def is_ours(self) -> bool:
        return (self.path / _MARK).is_file()

    def check_name(self) -> None:
        """XLA leaves the Python path unquoted, splits toolkit paths at commas, and pastes paths into shell code."""
        if match := re.search(r"[^A-Za-z0-9_.:/~+@-]", self.path.as_posix()):
            character = "a space" if match[0] == " " else f"the character {match[0]}"
            raise ToolchainError(
                f"The root folder {self} holds {character}, which XLA's build cannot take in a path.",
                "Give --root a short path of letters, digits, dots and dashes.",
            )

    def claim(self) -> "Root":
        """Marks the root as ours. It must hold nothing else, because clean empties folders in it."""
        self.check_name()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            names = [entry.name for entry in self.path.iterdir()]
            if names and _MARK not in names:
                raise ToolchainError(
                    f"The root folder {self} holds files that are not jaxwright's.",
                    "Give --root a new or empty folder.",
                )
            (self.path / _MARK).touch()
        except OSError as error:
            raise ToolchainError(
                f"{self} cannot be written to: {error.strerror}.", "Give --root a folder of your own."
            ) from error
        return self
