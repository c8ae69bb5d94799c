"""Writes the changes that mend an environment as one line for this machine's shell."""

import shutil

from packaging.version import Version

from jaxwright.advice.diagnose.findings import Mend
from jaxwright.advice.diagnose.installation import Installation
from jaxwright.catalog.shell import command_line
from jaxwright.settings import HOST_PLATFORM

# An older pip takes with_cuda and with-cuda for two extras, and leaves NVIDIA's packages out.
PIP_THAT_READS_EXTRAS = Version("23.3.2")


def one_command(mend: Mend, installed: Installation) -> str | None:
    """None if there is nothing to change."""
    steps = [_set_variable(name, value) for name, value in mend.variables.items()]
    steps += mend.first_steps
    sources = [flag for source in mend.sources for flag in source]
    if has_old_pip(installed) and any("[" in requirement for requirement in mend.install):
        steps.append(_pip(installed, "install", f"pip>={PIP_THAT_READS_EXTRAS}"))
    if mend.uninstall:
        steps.append(_pip(installed, "uninstall", *mend.uninstall))
    if mend.reinstall:
        pins = [package.pin for package in mend.reinstall]
        steps.append(_pip(installed, "install", "--force-reinstall", "--no-deps", *pins, *sources))
    if mend.install:
        steps.append(_pip(installed, "install", *mend.install, *sources))
    steps += mend.last_steps
    # A step that cmd and PowerShell cannot share has a line for each.
    if any("\n" in step for step in steps):
        return "\n".join(steps)
    return " && ".join(steps) or None


def installer(installed: Installation) -> str:
    """uv makes environments without pip."""
    if "pip" not in installed.packages and shutil.which("uv"):
        return "uv"
    return "pip"


def has_old_pip(installed: Installation) -> bool:
    pip = installed.version("pip")
    return pip is not None and pip < PIP_THAT_READS_EXTRAS


def python_command(installed: Installation, *arguments: str) -> str:
    return command_line([str(installed.executable), *arguments], HOST_PLATFORM)


def _pip(installed: Installation, action: str, *arguments: str) -> str:
    python = ["--python", str(installed.executable)]
    if installer(installed) == "uv":
        return command_line(["uv", "pip", action, *python, *arguments], HOST_PLATFORM)
    if action == "uninstall":
        arguments = ("--yes", *arguments)
    if "pip" in installed.packages:
        return python_command(installed, "-m", "pip", action, *arguments)
    return command_line(["pip", *python, action, *arguments], HOST_PLATFORM)


def _set_variable(name: str, value: str | None) -> str:
    if HOST_PLATFORM == "windows":
        # Without the quotes, the space before && would become the value.
        return f'set "{name}={value or ""}"'
    if value is None:
        return f"unset {name}"
    return command_line(["export", f"{name}={value}"], HOST_PLATFORM)
