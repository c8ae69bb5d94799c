"""Commands that a message about the index tells people to run."""

from pathlib import Path

from jaxwright.catalog.shell import command_line
from jaxwright.settings import HOST_PLATFORM


def task_line(folder: Path, *words: str | Path) -> str:
    """It names the index folder, so that it does the same wherever it is pasted."""
    return command_line(["jaxwright", *map(str, words), "--wheels", str(folder)], HOST_PLATFORM)
