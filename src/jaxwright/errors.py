"""Every expected failure. Each names a cause and a remedy, and has an exit code of its own."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

_Found = TypeVar("_Found")


class JaxwrightError(Exception):
    # Invoke exits 1 for usage errors and crashes, so ours start at 2.
    exit_code: int

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy


class InputError(JaxwrightError):
    """A flag, variable or setting cannot be understood."""

    exit_code = 2


class UnsupportedError(JaxwrightError):
    """The request is understood, but no such build can work."""

    exit_code = 3


class ToolchainError(JaxwrightError):
    """This machine lacks something that the build needs."""

    exit_code = 4


class DownloadError(JaxwrightError):
    """Something could not be fetched, or is not what its checksum says."""

    exit_code = 5


class SourceError(JaxwrightError):
    """The sources could not be checked out, or a fix does not apply."""

    exit_code = 6


class BuildError(JaxwrightError):
    """Bazel failed."""

    exit_code = 7


class WheelError(JaxwrightError):
    """A wheel is damaged, or is not what its name says."""

    exit_code = 8


class ListingError(JaxwrightError):
    """The index cannot take this change."""

    exit_code = 9


class SmokeTestError(JaxwrightError):
    """A built wheel failed the smoke test, which comes before listing."""

    exit_code = 10


class PublishError(JaxwrightError):
    """The index could not be copied to its host."""

    exit_code = 11


class InstallationError(JaxwrightError):
    """JAX cannot work, or cannot use the GPU, in the environment that was examined."""

    exit_code = 12


class FileError(JaxwrightError):
    """The system refused to read or write a file."""

    exit_code = 13

    @classmethod
    def of(cls, error: OSError) -> "FileError":
        return cls(str(error), "Check the path, your rights to it and the free disk space, then run this again.")


class Problem(NamedTuple):
    """One finding of a check that goes on to report all the others. Only a fatal one stops the work."""

    subject: str
    cause: str
    remedy: str
    fatal: bool = True


def attempt(subject: str, find: Callable[[], _Found], problems: list[Problem]) -> _Found | None:
    """What `find` returns. Its failure joins `problems`, so that the other checks still run."""
    try:
        return find()
    except JaxwrightError as error:
        problems.append(Problem(subject, error.cause, error.remedy))
        return None


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt word: the nearest known one, or else all of them."""
    from difflib import get_close_matches

    choices = list(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices)}."
