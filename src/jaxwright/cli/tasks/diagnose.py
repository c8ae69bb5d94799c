"""diagnose."""

from typing import Annotated

from jaxwright.cli.command import Json, command
from jaxwright.cli.terminal import Terminal
from jaxwright.errors import InstallationError
from jaxwright.settings import Settings


@command("wheels", "index_url", read_only=True)
def diagnose(
    settings: Settings,
    terminal: Terminal,
    python: Annotated[str, "The interpreter, or the environment's folder, to examine."],
    json: Json = False,
) -> None:
    """Find why JAX does not see the GPU in an environment. Installs nothing there."""
    from jaxwright.advice.diagnose import environment
    from jaxwright.toolchain.python import executable_at

    diagnosis = environment.diagnose(executable_at(python), settings)
    fatal = next((problem for problem in diagnosis.problems if problem.fatal), None)
    if json:
        problems = [problem._asdict() for problem in diagnosis.problems]
        terminal.json({"found": diagnosis.found, "problems": problems, "command": fatal and fatal.remedy})
    else:
        terminal.facts(diagnosis.found.items())
        terminal.problems(diagnosis.problems)
    if fatal:
        raise InstallationError(f"JAX cannot use a GPU here. Start with {fatal.subject}.", fatal.remedy)
