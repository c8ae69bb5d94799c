"""Gives Bazel's wheels their final names and their provenance, in the build's work folder."""

from contextlib import suppress
from pathlib import Path

from jaxwright import __version__
from jaxwright.errors import BuildError, WheelError
from jaxwright.pipeline.plan import Plan
from jaxwright.system import files
from jaxwright.toolchain.prepare import Prepared
from jaxwright.wheel.names import WheelName
from jaxwright.wheel.provenance import Provenance
from jaxwright.wheel.reader import open_wheel
from jaxwright.wheel.retag import Changes, new_name, retag

_ROOT_PLACEHOLDER = "<root>"


def provenance_of(plan: Plan, name: WheelName, prepared: Prepared) -> Provenance:
    # The root is often in the builder's home. Every other path in the rc is below it.
    bazelrc = plan.bazelrc.replace(plan.group.root.path.as_posix(), _ROOT_PLACEHOLDER)
    return Provenance(plan.inputs_of(name), prepared.versions | {"jaxwright": __version__}, bazelrc)


def was_built_with(wheel: Path, provenance: Provenance) -> bool:
    with suppress(WheelError), open_wheel(wheel) as kept:
        return kept.provenance == provenance
    return False


def tag(plan: Plan, name: WheelName, provenance: Provenance) -> Path:
    dist = plan.group.dist
    # Bazel's outputs, from which a script may copy, also hold the wheels of earlier Pythons.
    made = list(dist.glob(f"{name.project}-*-{name.python}-*.whl"))
    if len(made) != 1:
        raise BuildError(f"Bazel left {len(made)} wheels of {name.project} in {dist}.", f"See {plan.log}.")

    changes = Changes(str(name.version.local), build=name.build_number, platform=name.platform, provenance=provenance)
    tagged = plan.work / str(name)
    with open_wheel(made[0]) as wheel:
        if new_name(wheel, changes) != name:
            raise BuildError(f"Bazel made {made[0]}, not {name}.", "Check that the recipe's commit is of that release.")
        with files.writing(tagged) as output:
            retag(wheel, changes, output)
    return tagged
