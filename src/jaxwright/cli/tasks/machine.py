"""doctor and fetch."""

from typing import Annotated

from jaxwright.cli.command import Json, command
from jaxwright.cli.terminal import Terminal
from jaxwright.errors import InputError, ToolchainError
from jaxwright.settings import BUILD_OPTIONS, Settings


@command(*BUILD_OPTIONS, read_only=True)
def doctor(
    settings: Settings,
    terminal: Terminal,
    canary: Annotated[bool, "Check only what the canary needs."] = False,
    json: Json = False,
) -> None:
    """List every problem that this machine has with a build, each with its remedy."""
    from jaxwright.pipeline.matrix import make_plans
    from jaxwright.toolchain.survey import survey

    plans = make_plans(settings, terminal, canary=canary, release_optional=True)
    surveys = {plan.target.id: survey(plan.target, settings) for plan in plans}
    problems = list(dict.fromkeys(problem for found in surveys.values() for problem in found.problems))
    if json:
        terminal.json(
            {"found": {name: s.found for name, s in surveys.items()}, "problems": [p._asdict() for p in problems]}
        )
    else:
        terminal.out(f"For {', '.join(surveys)}:")
        terminal.facts(dict.fromkeys(fact for found in surveys.values() for fact in found.found.items()))
        terminal.problems(problems)
    if fatal := sum(problem.fatal for problem in problems):
        raise ToolchainError(f"{fatal} of these would stop the build.", "Apply each remedy above, then run this again.")
    terminal.note("This machine is ready.")


@command("jaxlib", "cuda", "cudnn", "platform", "root", "accept_nvidia_license", "nvidia_mirror")
def fetch(settings: Settings, terminal: Terminal) -> None:
    """Get CUDA and cuDNN from NVIDIA's archives, with no installer and no administrator."""
    from jaxwright.catalog.matrix import expand
    from jaxwright.toolchain.python import version_of
    from jaxwright.toolchain.redistributables import fetch_cuda, fetch_cudnn

    targets = expand(settings, canary=True, release_optional=True, python_version=version_of).targets
    wanted = dict.fromkeys((t.cuda, t.cudnn, t.platform) for t in targets if t.cuda and t.cudnn)
    if not wanted:
        raise InputError("Nothing is named to fetch.", "Add --cuda 11.8 --cudnn 8.8.")
    for cuda, cudnn, platform in wanted:
        terminal.out(f"CUDA {cuda} is in {fetch_cuda(cuda, platform, settings, terminal)}")
        terminal.out(f"cuDNN {cudnn} is in {fetch_cudnn(cudnn, cuda.major, platform, settings, terminal)}")
