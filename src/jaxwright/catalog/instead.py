"""For a refusal: the published wheels that do what a build cannot."""

from collections.abc import Sequence

from msgspec.structs import replace
from packaging.version import Version

from jaxwright.catalog import commands, published
from jaxwright.catalog.accelerator import Accelerator, Cuda
from jaxwright.catalog.candidate import Source
from jaxwright.catalog.choosing import choose
from jaxwright.catalog.gpus import parse_gpu
from jaxwright.catalog.machine import Machine, exactly


def other_ways(
    release: Version,
    platform: str,
    accelerator: Accelerator,
    python: Version | None = None,
    gpus: Sequence[str] = (),
    cpu_features: str | None = None,
) -> list[str]:
    """Sentences that start with "Or" and end with a command. `gpus` is XLA's list, of which the newest counts."""
    machine = Machine(
        platform=platform, python=python, cpu_features=cpu_features, releases=exactly(release), wants=accelerator.kind
    )
    if gpus:
        machine = replace(machine, gpu=parse_gpu(gpus[-1]))
    if isinstance(accelerator, Cuda) and accelerator.line:
        machine = replace(machine, cuda=Version(str(accelerator.line)))
    wheels = [
        *published.upstream_wheels(),
        *published.beyond_the_catalog(machine),
        *published.third_party_wheels(machine),
    ]
    choice = choose(machine, [wheel for wheel in wheels if wheel.kind == accelerator.kind])

    ways = []
    for fit in choice.ways[:2]:
        whose = "upstream's wheel" if fit.candidate.source is Source.UPSTREAM else fit.candidate.name
        how = ", and ".join(filter(None, [fit.change, f"install {whose}"]))
        lines = commands.steps(fit.candidate, "", machine)
        ways.append(f"Or {how}: " + "\n  ".join(lines))
    return ways
