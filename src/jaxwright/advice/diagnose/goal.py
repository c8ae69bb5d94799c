"""The JAX that an environment is to end with, chosen once for all findings and by compat's rules.

The user's code and packages were written for the installed release, so that stays wherever it can.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from packaging.version import Version

from jaxwright.advice.answer import answer
from jaxwright.advice.diagnose import dependents, packages
from jaxwright.advice.diagnose.command import installer
from jaxwright.advice.diagnose.driver import new_driver
from jaxwright.advice.diagnose.examination import Examination
from jaxwright.advice.diagnose.findings import Mend, Need
from jaxwright.advice.diagnose.installation import COMPANIONS, Installation, same_line
from jaxwright.advice.diagnose.listing import entry_of
from jaxwright.catalog import commands, install, published
from jaxwright.catalog.accelerator import CPU, Cuda, of_project
from jaxwright.catalog.candidate import Candidate, Source
from jaxwright.catalog.choosing import serves
from jaxwright.catalog.fit import Fit
from jaxwright.catalog.machine import JaxPin, Machine, Project, exactly
from jaxwright.catalog.shell import command_line
from jaxwright.settings import HOST_PLATFORM

Builds = Callable[[Machine], Iterable[Candidate]]
# NVIDIA's packages whose files have the same names for every CUDA line.
_SHARING_FILES = ("cudnn", "nccl", "nvshmem")


@dataclass(frozen=True)
class Goal:
    mend: Mend = field(default_factory=Mend)
    # None if nothing fits.
    wheel: Candidate | None = None
    # For a wheel that is not the installed one, why it was chosen. If there is none, what would help.
    reason: str = ""
    brings_nvidia_packages: bool = False


def choose_goal(examined: Examination, need: Need, builds: Builds) -> Goal:
    if not need:
        return Goal()
    if examined.wheel and Need.ANOTHER_WHEEL not in need and (kept := _to_keep(examined, examined.wheel)):
        return _keep(examined, kept, need)

    machine = examined.machine
    if wheel := _of_wanted_release(examined, machine):
        return _change(examined, wheel, need)
    # A newer driver is a smaller change than an older JAX.
    if machine.driver and (wheel := _of_wanted_release(examined, replace(machine, driver=None))):
        goal = _change(examined, wheel, need)
        reason = "It ends by getting a newer driver. To keep this one, see what jaxwright compat offers for it."
        return replace(goal, mend=goal.mend + new_driver(), reason=reason)
    if wheel := _of_nearest_release(examined):
        return _change(examined, wheel, need)

    wanted = replace(machine, releases=exactly(next(iter(_wanted_releases(examined.installed)), None)))
    choice = answer(wanted, examined.listing.available, builds(wanted))
    if choice.best:
        return _change(examined, choice.best.candidate, need)
    return _nothing_fits(choice.changes)


def _to_keep(examined: Examination, wheel: Candidate) -> Candidate | None:
    """The installed wheels, if the rest can be fitted to them."""
    installed = examined.installed
    jaxlib = installed.jaxlib
    assert jaxlib
    is_hard_to_replace = installed.jaxlib_accelerator != CPU or jaxlib.version.local
    if installed.jax and not installed.jax_takes_jaxlib and not is_hard_to_replace:
        return None
    if not packages.plugin_fault(installed, examined.accelerator):
        return wheel
    if examined.has_gpu:
        return None
    # With no GPU, a broken plugin is not worth a download.
    return replace(wheel, accelerator=CPU, pins=wheel.pins[:1], release=jaxlib.release)


def _keep(examined: Examination, wheel: Candidate, need: Need) -> Goal:
    installed, cuda = examined.installed, examined.cuda
    last_steps: tuple[str, ...] = ()
    brings = Need.NVIDIA_PACKAGES in need and wheel.finds_pip_libraries
    if cuda and need & (Need.NVIDIA_PACKAGES | Need.PTXAS):
        wheel = replace(wheel, accelerator=cuda)
    if cuda and Need.NVIDIA_PACKAGES in need and not brings:
        # An active conda environment is where such a wheel finds its libraries.
        libraries = install.conda_libraries(cuda, wheel.release, HOST_PLATFORM)
        last_steps = (command_line(["conda", "install", "-c", "conda-forge", *libraries], HOST_PLATFORM),)

    requirements = _requirements(installed, wheel, with_libraries=brings)
    if cuda and Need.PTXAS in need and not brings:
        requirements += _ptxas_packages(installed, cuda, wheel.release)
    mend = Mend(uninstall=_leaving(installed, wheel), install=tuple(requirements), last_steps=last_steps)
    return Goal(mend, wheel, brings_nvidia_packages=brings)


def _ptxas_packages(installed: Installation, cuda: Cuda, release: Version) -> list[str]:
    named = [str(need) for part in installed.parts_for(cuda) for need in part.nvidia_needs]
    libraries = named or install.nvidia_libraries(cuda, release, HOST_PLATFORM)
    return [library for library in libraries if "nvcc" in library or "nvvm" in library]


def _wanted_releases(installed: Installation) -> list[Version]:
    """Best first. Where jax and jaxlib are at odds, jax is the one that the user's code calls."""
    releases = [package.release for package in (installed.jax, installed.jaxlib) if package]
    if installed.jax_takes_jaxlib:
        releases.reverse()
    if packages.BROKEN_JAX in releases and dependents.accept(installed, packages.MENDED_JAX):
        releases = [packages.MENDED_JAX]
    return sorted(dict.fromkeys(releases), key=lambda release: not dependents.accept(installed, release))


def _of_wanted_release(examined: Examination, machine: Machine) -> Candidate | None:
    """With no JAX installed, any release is wanted."""
    wanted: list[Version | None] = [*_wanted_releases(examined.installed)]
    for release in wanted or [None]:
        for each in _usual_line_first(examined, replace(machine, releases=exactly(release))):
            if best := answer(each, examined.listing.available).best:
                return best.candidate
    return None


def _of_nearest_release(examined: Examination) -> Candidate | None:
    """The next later one, or else an earlier one of its series. Any older would not run the user's code."""
    installed = examined.installed
    wanted = next(iter(_wanted_releases(installed)), None)
    if not wanted:
        return None
    known = {*published.releases(), *(Version(entry.name.version.base_version) for entry in examined.listing.available)}
    known.discard(packages.BROKEN_JAX)
    later = sorted(release for release in known if release > wanted)
    earlier = sorted((each for each in known if each < wanted and each.minor == wanted.minor), reverse=True)
    order = [*later, *earlier]

    fitting = answer(examined.machine, examined.listing.available).fitting
    serving = [fit for fit in fitting if fit.candidate.release in order and serves(fit.candidate, examined.machine)]

    def distance(fit: Fit) -> tuple[bool, bool, int]:
        release = fit.candidate.release
        return not dependents.accept(installed, release), bool(fit.doubts), order.index(release)

    return min(serving, key=distance).candidate if serving else None


def _usual_line_first(examined: Examination, machine: Machine) -> Iterator[Machine]:
    """The CUDA line that is installed already spares a download, and a clash with whatever else uses it."""
    installed = examined.installed
    lines = [line for line in (13, 12, 11) if f"nvidia-cudnn-cu{line}" in installed.packages]
    if examined.cuda and examined.cuda.line:
        lines.insert(0, examined.cuda.line)
    if machine.wanted_kind == "cuda":
        yield from (replace(machine, cuda=Version(str(line))) for line in dict.fromkeys(lines))
    yield machine


def _change(examined: Examination, wheel: Candidate, need: Need) -> Goal:
    installed = examined.installed
    cuda = wheel.accelerator
    brings = examined.has_gpu and isinstance(cuda, Cuda) and not _system_cuda_serves(examined, cuda, need)
    requirements = _requirements(installed, wheel, with_libraries=brings)

    reinstall = []
    for pin in wheel.pins:
        package = installed.packages.get(pin.project)
        if not (package and package.release == pin.version and _is_unwanted(examined, pin.project)):
            continue
        # To an installer, 0.4.13+cpu is the 0.4.13 that was asked for.
        if package.version.local:
            requirements.append(f"{pin.project}==={pin.version}")
        elif entry_of(package, examined.listing) and wheel.source is not Source.INDEX:
            reinstall.append(package.pin)

    source = commands.source_arguments(wheel, examined.listing.address, installer(installed))
    mend = Mend(
        first_steps=tuple(filter(None, [commands.first_step(wheel)])),
        uninstall=_leaving(installed, wheel),
        reinstall=tuple(reinstall),
        install=tuple(requirements),
        sources=(tuple(source),),
    )
    reason = " ".join([f"It installs {wheel.name} ({wheel.status}).", *commands.caveats(wheel)])
    return Goal(mend, wheel, reason, brings and wheel.finds_pip_libraries)


def _is_unwanted(examined: Examination, project: str) -> bool:
    """Someone's own build of jaxlib for the CPU may stay beside a new plugin."""
    installed = examined.installed
    entry = entry_of(installed.packages[project], examined.listing)
    if entry and entry.is_withdrawn:
        return True
    return project != "jaxlib" or installed.jaxlib_accelerator != CPU


def _system_cuda_serves(examined: Examination, wanted: Cuda, need: Need) -> bool:
    """Someone who runs JAX on a CUDA of their own is not sent gigabytes of another."""
    if examined.installed.nvidia_packages or need & (Need.NVIDIA_PACKAGES | Need.PTXAS):
        return False
    loaded = examined.loaded_cudnn
    if not (loaded and wanted.cudnn and same_line(examined.cuda, wanted)):
        return False
    return loaded.major == wanted.cudnn.major and loaded >= wanted.cudnn


def _requirements(installed: Installation, wheel: Candidate, with_libraries: bool) -> list[str]:
    project = Project()
    if installed.jax and installed.jaxlib and installed.jax_takes_jaxlib:
        project = Project(JaxPin(jax=installed.jax.version, jaxlib=installed.jaxlib.release))
    if not with_libraries:
        bare = tuple(pin._replace(extra="") for pin in wheel.pins)
        wheel = replace(wheel, pins=bare, jax_extra="", finds_pip_libraries=False)
    requirements = commands.requirements(wheel, project)
    # These are what the user's other packages may be at odds with, though the command does not spell them out.
    implied = [f"jaxlib=={wheel.release}", *published.needs(wheel.release)]
    return [*requirements, *dependents.to_name(installed, [*requirements, *implied])]


def _leaving(installed: Installation, wheel: Candidate) -> tuple[str, ...]:
    """The other plugins, and those of their libraries that would overwrite this wheel's."""
    staying = {pin.project for pin in wheel.pins}
    leaving = [part.name for part in installed.plugin_parts if part.name not in staying]
    cuda = wheel.accelerator
    if not isinstance(cuda, Cuda):
        return tuple(leaving)
    lines = {other.line for other in map(of_project, leaving) if isinstance(other, Cuda)} - {cuda.line}
    clashing = {f"nvidia-{name}-cu{line}" for name in _SHARING_FILES for line in lines}
    unneeded = clashing & installed.packages.keys() - dependents.required_by_others(installed)
    return (*leaving, *sorted(unneeded))


def _nothing_fits(changes: tuple[Fit, ...]) -> Goal:
    ways = [fit.change for fit in changes]
    reason = "No wheel of this JAX suits this machine and Python."
    if ways:
        reason += f" One would if you {', or '.join(ways)}."
    return Goal(reason=f"{reason} jaxwright compat gives the commands.")


def reinstall_all(examined: Examination) -> Mend:
    """The same versions afresh. A wheel with a local tag is left alone unless it is known where to get it."""
    installed = examined.installed
    names = ["jax", "jaxlib", *COMPANIONS, *(part.name for part in installed.plugin_parts)]
    present = [installed.packages[name] for name in names if name in installed.packages]
    offered = [package for package in present if not package.version.local or source_of(examined, package.name)]
    return Mend(reinstall=tuple(package.pin for package in offered))


def source_of(examined: Examination, name: str) -> tuple[str, ...]:
    """The installer's flags for the place that an installed package can be had from again."""
    package = examined.installed.packages[name]
    if entry_of(package, examined.listing):
        return tuple(commands.index_arguments(examined.listing.address, installer(examined.installed)))
    if name == "jaxlib" and examined.wheel and examined.wheel.page:
        return "-f", examined.wheel.page
    return ()
