"""The builds that could be made for a machine, as commands that mean the same beside these settings."""

from collections.abc import Iterator

from msgspec.structs import replace

from jaxwright.catalog.candidate import Candidate
from jaxwright.catalog.machine import Machine
from jaxwright.settings import Settings
from jaxwright.settings.loading import UNSET
from jaxwright.settings.values import dashed

_CHANGE_A_BUILD = ("cuda", "cudnn", "rocm", "gpus", "cpu_features", "local", "source", "xla_source")


def builds_for(machine: Machine, settings: Settings) -> Iterator[Candidate]:
    """Most answers are a wheel, and then the builders are never imported."""
    from jaxwright.advice.builds import possible_builds
    from jaxwright.builders import shipped_recipes
    from jaxwright.catalog.recipes import with_user_recipes

    for build in possible_builds(machine, with_user_recipes(shipped_recipes(), settings.recipes)):
        yield replace(build, first_step=(*build.first_step, *_unsetting(build.first_step, settings)))


def _unsetting(command: tuple[str, ...], settings: Settings) -> list[str]:
    """Flags that keep the settings from making another build of it, as a file's cudnn would of a CPU build."""
    in_force = [name for name in _CHANGE_A_BUILD if getattr(settings, name)]
    if settings.matrix:
        # Any flag for the accelerator sets the rows aside.
        in_force.append("cuda")
    flags = dict.fromkeys(f"--{dashed(name)}" for name in in_force)
    return [word for flag in flags if flag not in command for word in (flag, UNSET)]
