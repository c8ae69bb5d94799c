"""Versions as people type them."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from packaging.version import Version

from jaxwright.errors import InputError, suggest

_Choice = TypeVar("_Choice", bound=str)
_NUMBER = r"[0-9]{1,5}"


def values(typed: Iterable[str]) -> list[str]:
    """Each value of a repeated flag, which may itself be a list such as 8.6,8.8."""
    words = [word.strip() for text in typed for word in re.split(r"[,;]", text.rstrip(",; "))]
    if "" in words:
        raise InputError("A list has an empty value.", "Write it like 8.6,8.8.")
    return words


def parse_jaxlib(text: str) -> Version:
    if "+" in text:
        raise InputError(
            f"The release {text} carries a local tag.",
            f"Give {text.partition('+')[0]} alone, and choose the pair with --cuda and --cudnn.",
        )
    return _parse(text, "jaxlib", r"(?:jax(?:lib)?)?", "{2,3}", "0.4.11")


def parse_cuda(text: str) -> Version:
    """11.8 for any 11.8.x, or a bare line such as 12."""
    return shorten(parse_exact_cuda(text), 2)


def parse_exact_cuda(text: str) -> Version:
    """As exact as it was typed: 12, 12.8 or 12.8.1. The 118 of a tag is 11.8."""
    version = _parse(text, "CUDA", r"(?:cu(?:da)?)?", "{0,3}", "11.8")
    if len(version.release) == 1 and 100 <= version.major < 200:
        return Version(f"{version.major // 10}.{version.major % 10}")
    return shorten(version, 3)


def parse_cudnn(text: str) -> Version:
    """8.8, or 8.8.1 for 8.8.1 and 8.8.1.3, or a bare major. The 88 of a tag is 8.8."""
    version = _parse(text, "cuDNN", r"(?:cudnn)?", "{0,3}", "8.8")
    if len(version.release) == 1 and 80 <= version.major < 1000:
        return cudnn_of_digits(str(version.major))
    return shorten(version, 3)


def parse_python(text: str) -> Version:
    compact = re.fullmatch(r"(?:cp|py|python)?(3)([0-9]{1,2})", text, re.IGNORECASE)
    dotted = ".".join(compact.groups()) if compact else text
    return shorten(_parse(dotted, "Python", r"(?:cp|py|c?python)?", "{1,2}", "3.10"), 2)


def cpython_tag(python: Version) -> str:
    """As a wheel's name has it: cp311."""
    return f"cp{python.major}{python.minor}"


def parse_driver(text: str) -> Version:
    """Many languages write 472,12."""
    version = _parse(text.replace(",", "."), "driver", r"r?", "{0,3}", "531.14")
    if len(version.release) == 4:
        # Device Manager shows 531.14 as 31.0.15.3114.
        digits = f"{version.release[2] % 10}{version.release[3]:04}"
        return Version(f"{digits[:3]}.{digits[3:]}")
    if version.major < 100:
        raise InputError(f"{text} is not a driver version.", "Give nvidia-smi's Driver Version, such as 531.14.")
    return version


def parse_choice(text: str, what: str, choices: Mapping[str, _Choice]) -> _Choice:
    """One of the values of `choices`, whose keys are the spellings."""
    if text.lower() not in choices:
        raise InputError(f"{text} is not a known {what}.", suggest(text, dict.fromkeys(choices.values())))
    return choices[text.lower()]


def parse_platform(text: str) -> str:
    spellings = dict.fromkeys(("windows", "win", "win32", "win64", "win_amd64"), "windows")
    return parse_choice(text, "platform", spellings | dict.fromkeys(("linux", "wsl", "wsl2"), "linux"))


def parse_rocm(text: str) -> Version:
    """6.4 for any 6.4.x, or a bare major."""
    return shorten(_parse(text, "ROCm", r"(?:rocm)?", "{0,2}", "7"), 2)


def is_path(text: str) -> bool:
    """Whether a --python names an interpreter, and not a version."""
    return "/" in text or "\\" in text or text.lower().endswith(".exe")


def is_bare(version: Version) -> bool:
    """A major alone, which leaves the rest to the rules."""
    return len(version.release) == 1


def shorten(version: Version, parts: int) -> Version:
    return Version(".".join(map(str, version.release[:parts])))


def satisfies(found: Version, wanted: Version) -> bool:
    """8.8.1 satisfies 8, 8.8 and 8.8.1, but 8.10 does not satisfy 8.1."""
    return found.release[: len(wanted.release)] == wanted.release


def cudnn_of_digits(digits: str) -> Version:
    # No cuDNN 8 has a two-digit minor, so 805 is 8.0.5, while 910 is 9.10.
    if digits[0] != "9" or len(digits) < 3 or digits[1] == "0":
        return Version(".".join(digits[:3]))
    return Version(f"9.{digits[1:3]}")


def _parse(text: str, what: str, prefix: str, more_parts: str, example: str) -> Version:
    pattern = rf"{prefix}[-_ =]{{0,2}}v?({_NUMBER}(?:\.{_NUMBER}){more_parts})(?:\.[x*])?"
    if not (match := re.fullmatch(pattern, text.strip(), re.IGNORECASE)):
        raise InputError(f"{text[:80]} is not a {what} version.", f"Write it like {example}.")
    return Version(match[1])
