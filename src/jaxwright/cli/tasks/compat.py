"""compat."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from jaxwright.cli.command import Json, command
from jaxwright.cli.terminal import Terminal
from jaxwright.errors import InputError
from jaxwright.settings import Settings

if TYPE_CHECKING:
    from jaxwright.catalog.candidate import Candidate
    from jaxwright.catalog.machine import Machine


@command("wheels", "platform", "index_url", read_only=True)
def compat(
    settings: Settings,
    terminal: Terminal,
    jaxlib: Annotated[str | None, "The release that you want, or latest."] = None,
    requirements: Annotated[Path | None, "A project's requirements file, pyproject.toml or environment.yml."] = None,
    python: Annotated[str | None, "Your Python: a version or an interpreter."] = None,
    cuda: Annotated[str | None, "The CUDA that you have installed, or the line that you want."] = None,
    cudnn: Annotated[str | None, "The cuDNN that you have installed."] = None,
    gpu: Annotated[str | None, "A GPU's name or capability, none, or any. The default is this machine's."] = None,
    driver: Annotated[str | None, "A driver's version, or any. The default is this machine's."] = None,
    cpu_features: Annotated[str | None, "baseline (no AVX), avx, avx2 or any. The default is this machine's."] = None,
    installer: Annotated[str | None, "pip, uv or conda. The default is pip, where that will do."] = None,
    json: Json = False,
    csv: Annotated[bool, "Print CSV."] = False,
) -> None:
    """Say what to install on a machine, or what to change when nothing fits."""
    from jaxwright.advice.answer import answer, known_wheels
    from jaxwright.advice.compat import Question, machine_of
    from jaxwright.catalog.choosing import choose
    from jaxwright.catalog.commands import INSTALLERS
    from jaxwright.catalog.versions import parse_choice
    from jaxwright.cli import answers
    from jaxwright.index import listing

    if json and csv:
        raise InputError("--json and --csv were both given.", "Choose one.")
    if installer:
        installer = parse_choice(installer, "installer", {name: name for name in INSTALLERS})
    question = Question(settings.platform, jaxlib, python, cuda, cudnn, gpu, driver, cpu_features, requirements)
    machine = machine_of(question, terminal)

    index = listing.read(settings.wheels, settings.index_url)
    if index.trouble:
        terminal.warn(f"The index at {index.address} was not read, so its wheels are left out: {index.trouble}")
    entries, address = index.available, index.address
    builds = _builds(machine, settings)
    if not (json or csv):
        answers.show_answer(answer(machine, entries, builds), address, installer, terminal)
        return
    with_every_build = choose(machine, [*known_wheels(machine, entries), *builds])
    if json:
        answers.show_json(with_every_build, address, terminal)
    else:
        answers.show_csv(with_every_build, address, terminal)


def _builds(machine: "Machine", settings: Settings) -> Iterator["Candidate"]:
    """Most answers are a wheel, and then the builders are never imported."""
    from jaxwright.advice.builds import possible_builds
    from jaxwright.builders import shipped_recipes
    from jaxwright.catalog.recipes import with_user_recipes

    yield from possible_builds(machine, with_user_recipes(shipped_recipes(), settings.recipes))
