"""compat."""

from typing import Annotated

from jaxwright.cli.command import Json, command
from jaxwright.cli.terminal import Terminal
from jaxwright.errors import InputError
from jaxwright.settings import Settings


@command("wheels", "platform", "index_url", read_only=True)
def compat(
    settings: Settings,
    terminal: Terminal,
    jaxlib: Annotated[str | None, "The release that you want."] = None,
    python: Annotated[str | None, "Your Python: a version or an interpreter."] = None,
    cuda: Annotated[str | None, "The CUDA that you have."] = None,
    cudnn: Annotated[str | None, "The cuDNN that you have."] = None,
    gpu: Annotated[str | None, "A GPU's name or capability, or any. The default is this machine's."] = None,
    driver: Annotated[str | None, "A driver's version, or any. The default is this machine's."] = None,
    json: Json = False,
    csv: Annotated[bool, "Print CSV."] = False,
) -> None:
    """Show the wheels, and the builds that could be made, that suit a machine."""
    from jaxwright.advice.compat import find_matches, parse_wishes
    from jaxwright.cli import matches

    if json and csv:
        raise InputError("--json and --csv were both given.", "Choose one.")
    typed = {"jaxlib": jaxlib, "python": python, "cuda": cuda, "cudnn": cudnn, "gpu": gpu, "driver": driver}
    answer = find_matches(parse_wishes(typed, settings, terminal), settings)
    matches.show(answer, terminal, "json" if json else "csv" if csv else "table")
