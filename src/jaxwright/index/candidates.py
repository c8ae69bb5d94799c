"""The wheels of an index, as candidates."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable

from msgspec.structs import replace
from packaging.version import Version

from jaxwright.catalog import install
from jaxwright.catalog.accelerator import CPU, Accelerator, Cuda
from jaxwright.catalog.candidate import Candidate, Pin, Source
from jaxwright.catalog.localtag import CPU_FEATURES, USUAL_CPU_FEATURES
from jaxwright.index.ledger import TESTED, Entry
from jaxwright.wheel.names import WheelName


def listed(entries: Iterable[Entry]) -> list[Candidate]:
    """What installers would take: the latest build of each wheel that is not withdrawn. A pjrt goes with its plugin."""
    offered = [entry for entry in entries if not entry.is_withdrawn]
    offered.sort(key=lambda entry: entry.name.build_number)
    latest = {entry.name.with_build(0): entry for entry in offered}

    # A plugin's companions are among the wheels of its own release, system and variant.
    families = defaultdict(list)
    for entry in latest.values():
        families[_family(entry)].append(entry)
    found = []
    for family in families.values():
        found += [of_entry(entry, family) for entry in family if _stands_alone(entry, family)]
    return found


def _family(entry: Entry) -> Hashable:
    name = entry.name
    return name.version.base_version, name.system, name.local_tag.label


def _stands_alone(entry: Entry, others: list[Entry]) -> bool:
    """A tagged plugin requires its own pjrt, so it cannot be installed once that is withdrawn."""
    name = entry.name
    if name.role == "plugin" and name.version.local:
        return any(name.goes_with(other.name) for other in others)
    return name.role != "pjrt"


def of_entry(entry: Entry, others: Iterable[Entry] = ()) -> Candidate:
    """A plugin takes its jaxlib from among `others`, and else upstream's. A pjrt stands for its plugin there."""
    name = entry.name
    if name.role in ("plugin", "pjrt"):
        others = [other for other in others if not other.is_withdrawn]
    if name.role == "pjrt":
        plugin = next((other for other in others if name.goes_with(other.name)), None)
        if plugin:
            return of_entry(plugin, others)

    release = Version(name.version.base_version)
    finds_pip_libraries = _finds_pip_libraries(entry, release)
    extra = install.CUDA_EXTRA if entry.has_cuda_extra and finds_pip_libraries else ""
    candidate = Candidate(
        source=Source.INDEX,
        name=entry.file_name,
        release=release,
        platform=name.system,
        pythons=_pythons(name),
        accelerator=_accelerator(entry, release),
        status=TESTED[entry.tested],
        pins=(Pin(name.project.replace("_", "-"), name.version, extra),),
        gpu_code=entry.gpus or None,
        cpu_features=entry.needed_cpu_features,
        trust=list(TESTED).index(entry.tested),
        label=name.local_tag.label,
        finds_pip_libraries=finds_pip_libraries,
    )
    if name.role == "plugin":
        return _with_companions(candidate, entry, others)
    return candidate


def _with_companions(candidate: Candidate, plugin: Entry, others: Iterable[Entry]) -> Candidate:
    name = plugin.name
    assert name.partner
    own = candidate.pins[0]._replace(extra="")
    if candidate.kind == "cuda":
        own = own._replace(extra=install.plugin_extra(candidate.release))
    pair = (own, Pin(name.partner.replace("_", "-"), name.version))

    if jaxlib := _jaxlib_for(plugin, others):
        return replace(candidate, pins=(Pin("jaxlib", jaxlib.name.version), *pair))
    # Upstream's jaxlib needs AVX, even if the plugin does not.
    cpu_features = max(candidate.cpu_features, USUAL_CPU_FEATURES, key=list(CPU_FEATURES).index)
    return replace(candidate, pins=(Pin("jaxlib", candidate.release), *pair), cpu_features=cpu_features)


def _jaxlib_for(plugin: Entry, others: Iterable[Entry]) -> Entry | None:
    """One that was built like the plugin. That of the plugin's own tag comes first."""
    name = plugin.name

    def is_alike(other: Entry) -> bool:
        theirs = other.name
        return (
            theirs.role == "jaxlib"
            and theirs.version.base_version == name.version.base_version
            and (theirs.python, theirs.abi, theirs.system) == (name.python, name.abi, name.system)
            and (theirs.local_tag.label, other.needed_cpu_features)
            == (name.local_tag.label, plugin.needed_cpu_features)
            and _accelerator(other, Version(name.version.base_version)) == CPU
        )

    return max(filter(is_alike, others), key=lambda other: other.name.version == name.version, default=None)


def _accelerator(entry: Entry, release: Version) -> Accelerator | None:
    """Beside a plugin, jaxlib holds no GPU code, whatever build's tag it carries."""
    if entry.name.role == "jaxlib" and release >= install.FIRST_WITHOUT_GPU_CODE and not entry.gpus:
        return CPU
    return entry.accelerator


def _finds_pip_libraries(entry: Entry, release: Version) -> bool:
    if not isinstance(entry.accelerator, Cuda):
        return True
    if entry.name.system == "windows":
        return entry.has_dll_finder or entry.name.role == "plugin"
    return install.linux_finds_pip_libraries(release)


def _pythons(name: WheelName) -> tuple[Version, ...]:
    """Empty for any."""
    if name.abi == "abi3":
        return ()
    return tuple(Version(f"3.{minor}") for minor in re.findall(r"(?:cp|py)3(\d+)", name.python))
