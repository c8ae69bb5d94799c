"""retag and inspect."""

from pathlib import Path
from typing import Annotated

from jaxwright.cli.command import Json, command
from jaxwright.cli.terminal import Terminal
from jaxwright.settings import Settings

WheelFile = Annotated[Path, "The wheel's file."]


@command("wheels", "index_url", "cuda_path")
def retag(
    settings: Settings,
    terminal: Terminal,
    wheel: WheelFile,
    cuda: Annotated[str | None, "The CUDA that it was built with."] = None,
    cudnn: Annotated[str | None, "The cuDNN that it was built with."] = None,
    local: Annotated[str | None, "A label, such as cpu, in place of a pair."] = None,
    rebuild: Annotated[bool, "If the index has this name with other bytes, use the next build tag."] = False,
    json: Json = False,
) -> None:
    """Put a copy of a wheel into the index under a new local tag. The file stays as it is."""
    from jaxwright.index.adding import add_retagged
    from jaxwright.index.folder import editing
    from jaxwright.wheel.reader import open_wheel
    from jaxwright.wheel.retag import Changes

    changes = Changes.typed(cuda, cudnn, local)
    with open_wheel(wheel) as opened, editing(settings, terminal) as index:
        entry = add_retagged(index, opened, changes, rebuild)
    for problem in index.rejected:
        terminal.warn(f"Not listed: {problem.cause}")
    if json:
        terminal.json({"wheel": settings.wheels / entry.path, "sha256": entry.sha256})
    else:
        terminal.out(str(settings.wheels / entry.path))


@command("cuda_path", read_only=True)
def inspect(settings: Settings, terminal: Terminal, wheel: WheelFile, json: Json = False) -> None:
    """Check a wheel, and show what it was built for and what it needs."""
    from dataclasses import asdict

    from jaxwright.toolchain.cuda import find_cuobjdump
    from jaxwright.wheel.inspection import inspect_wheel

    found, fault = inspect_wheel(wheel, find_cuobjdump(settings))
    if json:
        terminal.json(asdict(found))
    else:
        terminal.facts(found.in_words())
    if fault:
        raise fault
