"""retag and inspect."""

from pathlib import Path
from typing import Annotated

from jaxwright.cli.command import Json, command
from jaxwright.cli.terminal import Terminal
from jaxwright.settings import Settings


@command("wheels", "index_url", "cuda_path")
def retag(
    settings: Settings,
    terminal: Terminal,
    wheel: Annotated[tuple[Path, ...], "The wheel's file. Repeat it for several, as for a plugin and its pjrt."],
    cuda: Annotated[str | None, "The CUDA that it was built with."] = None,
    cudnn: Annotated[str | None, "The cuDNN that it was built with."] = None,
    rocm: Annotated[str | None, "The ROCm that it was built with."] = None,
    local: Annotated[str | None, "A label to end the local tag, or a whole tag such as cpu or cpu.noavx."] = None,
    rebuild: Annotated[bool, "Replace the listed wheel of this name, by the next build tag."] = False,
    json: Json = False,
) -> None:
    """Put a copy of each wheel into the index under a new local tag. The files stay as they are."""
    from contextlib import ExitStack

    from jaxwright.index.adding import add_retagged
    from jaxwright.index.folder import editing
    from jaxwright.wheel.reader import open_wheel
    from jaxwright.wheel.retag import new_name
    from jaxwright.wheel.tagging import Wanted, changes_for, refuse_halves

    wanted = Wanted.typed(cuda, cudnn, rocm, local)
    with ExitStack() as stack:
        opened = [stack.enter_context(open_wheel(path)) for path in dict.fromkeys(wheel)]
        changes = changes_for(opened, wanted)
        index = stack.enter_context(editing(settings, terminal))
        refuse_halves(list(map(new_name, opened, changes)), [entry.name for entry in index.listed.values()])
        entries = [add_retagged(index, one, change, rebuild) for one, change in zip(opened, changes, strict=True)]
    for problem in index.rejected:
        terminal.warn(f"Not listed: {problem.cause}")
    results = [{"wheel": settings.wheels / entry.path, "sha256": entry.sha256} for entry in entries]
    if json:
        terminal.json({**results[0], "wheels": results})
    else:
        terminal.out("\n".join(str(result["wheel"]) for result in results))


@command("cuda_path", read_only=True)
def inspect(
    settings: Settings, terminal: Terminal, wheel: Annotated[Path, "The wheel's file."], json: Json = False
) -> None:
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
