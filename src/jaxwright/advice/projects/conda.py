"""conda's environment files."""

import re
from pathlib import Path

from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement

from jaxwright.advice.projects import requirements
from jaxwright.advice.projects.lines import Lines, text_of
from jaxwright.errors import InputError
from jaxwright.system import schema

# channel::name=version=build, or the same with spaces.
_SPEC = re.compile(r"(?:\S+::)?(?P<name>\w[\w.-]*)\s*(?P<version>[<>=!~]*\s*[^\s=\[]*(?:\s*,\s*[<>=!~]+\s*[^\s=,]+)*)")


class _File(Struct):
    dependencies: list[str | dict[str, list[str] | None]]
    channels: list[str] | None = None


def read(file: Path, lines: Lines) -> None:
    import yaml

    try:
        content = schema.convert(yaml.safe_load(text_of(file)), _File)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise InputError(f"{file} is not valid YAML{place}.", "Correct it.") from error
    except schema.SchemaError as error:
        raise InputError(f"{file}: {error.cause}.", "Give an environment file of conda's.") from error

    for number, entry in enumerate(content.dependencies, 1):
        if isinstance(entry, str):
            _add_package(entry.strip(), f"dependency {number} of {file}", lines)
            continue
        for position, line in enumerate(entry.get("pip") or [], 1):
            requirements.add_line(line.strip(), f"pip's dependency {position} of {file}", file.parent, lines)
    for number, channel in enumerate(content.channels or [], 1):
        if channel not in ("conda-forge", "nodefaults"):
            lines.keep(lines.conda_channels, ["-c", channel], f"channel {number} of {file}")


def _add_package(spec: str, where: str, lines: Lines) -> None:
    match = _SPEC.match(spec)
    if not match:
        raise InputError(f"The package in {where} cannot be read.", "Write it like numpy=1.26.")
    name = match["name"].lower()
    pin = _as_pin(name, match["version"])
    if name == "python" and pin:
        lines.pythons = pin.specifier
    if name in ("python", "pip"):
        return
    if not pin or lines.add_pin(pin):
        lines.keep(lines.conda_packages, [spec], where)


def _as_pin(name: str, version: str) -> Requirement | None:
    """None where pip has no such name. A version that pip cannot express pins nothing."""
    version = version.replace(" ", "")
    if plain := re.fullmatch(r"=?(\d[\d.]*?)\.?\*?", version):
        # To conda, =1.26 is any 1.26.x. A release of JAX has three parts.
        is_release = name in ("jax", "jaxlib") and plain[1].count(".") >= 2
        version = f"=={plain[1]}" if is_release else f"=={plain[1]}.*"
    for text in (name + version, name):
        try:
            return Requirement(text)
        except InvalidRequirement:
            continue
    return None
