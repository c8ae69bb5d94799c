"""Whether a build's wheel is listed already, and if not, the name under which it may be."""

from collections.abc import Collection, Container

from msgspec import Struct
from msgspec.structs import fields, replace
from packaging.version import Version

from jaxwright.catalog.localtag import DEFAULT_LABEL, LocalTag
from jaxwright.catalog.versions import satisfies
from jaxwright.errors import ListingError
from jaxwright.index.ledger import Entry, builds_of
from jaxwright.index.reach import Reach, shortfalls
from jaxwright.wheel.names import WheelName
from jaxwright.wheel.provenance import Inputs, stored_fix_name

_SIDE_BY_SIDE = "Add --local and a label of your choice, to list this build beside it."


class Wanted(Struct, frozen=True):
    name: WheelName
    inputs: Inputs
    # Fixes that only let the compile succeed. A wheel with or without them is as good.
    compile_only: frozenset[str] = frozenset()


class Decision(Struct, frozen=True):
    # With its build tag.
    name: WheelName
    # The wheel that makes the build needless, or else the one whose place it takes.
    listed: Entry | None = None
    replaces: Entry | None = None


def decide(wanted: Wanted, entries: Collection[Entry], available: Container[str], rebuild: bool) -> Decision:
    """`available` names the entries whose files people can get. Refuses a wheel that could not be listed."""
    builds = builds_of(wanted.name, entries)
    if not builds:
        earlier = None if rebuild else _under_plain_name(wanted, entries, available)
        return Decision(earlier.name, earlier) if earlier else Decision(wanted.name)

    latest = builds[-1]
    reasons = _why_not(latest, wanted, available)
    # Two runners gave this name to different bytes, and only a later build settles which one people get.
    is_contested = any(build.clash == latest for build in builds)
    if not reasons and not (rebuild and is_contested):
        return Decision(latest.name, latest)

    heading = f"The index has listed {latest.file_name}, and a name never comes to mean other bytes."
    if narrower := shortfalls(Reach.of_inputs(wanted.inputs), Reach.of_entry(latest)):
        why = f"This build cannot replace it, since it would not run wherever that one runs: {'; '.join(narrower)}."
        raise ListingError("\n".join([heading, *reasons, why]), _SIDE_BY_SIDE)
    # Each new state of changing sources replaces the last unasked, but never a wheel from settled ones.
    is_next_state = wanted.inputs.follows_edits and latest.inputs and latest.inputs.follows_edits
    if rebuild or is_next_state:
        return Decision(wanted.name.with_build(latest.name.build_number + 1), replaces=latest)
    if _is_another_variant(latest, wanted):
        raise ListingError("\n".join([heading, *reasons]), _SIDE_BY_SIDE)
    raise ListingError(
        "\n".join([heading, *reasons]), f"Add --rebuild to replace it, under the next build tag.\nOr: {_SIDE_BY_SIDE}"
    )


def _under_plain_name(wanted: Wanted, entries: Collection[Entry], available: Container[str]) -> Entry | None:
    """A variant that was listed when tags named only the accelerator keeps its name, and counts as built."""
    tag = LocalTag.read(wanted.name.version.local)
    if not tag.is_variant or tag.label not in ("", DEFAULT_LABEL):
        return None
    plain = Version(f"{wanted.name.version.public}+{LocalTag(tag.accelerator)}")
    builds = builds_of(wanted.name._replace(version=plain), entries)
    if builds and not _why_not(builds[-1], wanted, available):
        return builds[-1]
    return None


def _why_not(entry: Entry, wanted: Wanted, available: Container[str]) -> list[str]:
    """Why the entry cannot stand for the wanted wheel."""
    reasons = []
    if entry.removed:
        reasons.append("it was removed")
    elif entry.file_name not in available:
        reasons.append("it is no longer in the folder, or has been changed")
    if entry.yanked is not None:
        reasons.append("it is yanked")
    if not entry.inputs:
        return [*reasons, "jaxwright did not build it"]

    listed, ours = _comparable(entry.inputs, wanted), _comparable(wanted.inputs, wanted)
    for name in _differing(listed, ours):
        reasons.append(_difference(name, getattr(listed, name), getattr(ours, name)))
    return reasons


def _is_another_variant(entry: Entry, wanted: Wanted) -> bool:
    """Whether the user chose to make the two differ, so that neither is a mend of the other."""
    if not entry.inputs:
        return False
    differing = _differing(_comparable(entry.inputs, wanted), _comparable(wanted.inputs, wanted))
    chosen = {"bazel_options", "cuda", "rocm"}
    if LocalTag.read(wanted.name.version.local).label:
        chosen |= {"commits", "fixes"}
    return bool(chosen.intersection(differing))


def _comparable(inputs: Inputs, wanted: Wanted) -> Inputs:
    """Without what makes no difference to the wheel."""
    ignored = set(map(stored_fix_name, wanted.compile_only))
    fixes = [fix for fix in inputs.fixes if fix not in ignored]
    # The order counts only within a tree.
    fixes.sort(key=lambda fix: fix.partition(" ")[0])

    cudnn = inputs.cudnn
    # With no cuDNN on this machine, only 8.8 is asked for, and 8.8.1 will do.
    if cudnn and wanted.inputs.cudnn and satisfies(Version(cudnn), Version(wanted.inputs.cudnn)):
        cudnn = wanted.inputs.cudnn
    return replace(inputs, fixes=tuple(fixes), cudnn=cudnn, gpus=tuple(sorted(inputs.gpus)), follows_edits=False)


def _differing(first: Inputs, second: Inputs) -> list[str]:
    names = [field.name for field in fields(Inputs)]
    return [name for name in names if getattr(first, name) != getattr(second, name)]


def _difference(name: str, listed: str | tuple[str, ...] | None, ours: str | tuple[str, ...] | None) -> str:
    if name == "bazel_options":
        return f"bazel options: its {len(listed or ())} are not this build's {len(ours or ())}"
    if name in ("commits", "fixes") and set(listed or ()) != set(ours or ()):
        shared = set(listed or ()) & set(ours or ())
        listed = tuple(item for item in listed or () if item not in shared)
        ours = tuple(item for item in ours or () if item not in shared)
    return f"{name.replace('_', ' ')}: it has {_shown(listed)}; this build has {_shown(ours)}"


def _shown(value: str | tuple[str, ...] | None) -> str:
    if isinstance(value, str):
        return value
    return ", ".join(value or ["none"])
