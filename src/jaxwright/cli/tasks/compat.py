"""compat."""

from pathlib import Path
from typing import Annotated

from jaxwright.cli.command import Json, command
from jaxwright.cli.terminal import Terminal
from jaxwright.errors import InputError
from jaxwright.settings import Settings


@command("wheels", "platform", "index_url", read_only=True, bare="requirements")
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
    from jaxwright.advice.answer import answer, with_every_build
    from jaxwright.advice.compat import Question, machine_of
    from jaxwright.catalog.commands import INSTALLERS
    from jaxwright.catalog.versions import parse_choice
    from jaxwright.cli import answers
    from jaxwright.cli.possible import builds_for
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
    builds = builds_for(machine, settings)
    if json or csv:
        show = answers.show_json if json else answers.show_csv
        show(with_every_build(machine, index.available, builds, index.unusual_folder), index.address, terminal)
        return
    choice = answer(machine, index.available, builds, index.unusual_folder)
    answers.show_answer(choice, index.address, installer, terminal)
    if choice.best and choice.best.candidate.first_step and index.is_remote:
        terminal.note(f"That wheel is not at {index.address} until whoever keeps that index has added it.")
