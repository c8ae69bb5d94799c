"""The JAX that an environment is to end with, chosen once for all findings and by compat's rules.

The user's code and packages were written for the installed release, so that stays wherever it can.
"""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace
from packaging.version import Version

from jaxwright.advice.answer import answer
from jaxwright.advice.diagnose import dependents, packages
from jaxwright.advice.diagnose.driver import new_driver
from jaxwright.advice.diagnose.examination import Examination
from jaxwright.advice.diagnose.findings import Need, needs_of
from jaxwright.advice.diagnose.goal import Goal, changing_to, keeping
from jaxwright.advice.diagnose.installation import Installation
from jaxwright.catalog import commands, published
from jaxwright.catalog.accelerator import CPU
from jaxwright.catalog.candidate import Candidate
from jaxwright.catalog.choosing import Choice, serves
from jaxwright.catalog.fit import Fit
from jaxwright.catalog.machine import Machine, exactly

Builds = Callable[[Machine], Iterable[Candidate]]


def choose_goal(examined: Examination, need: Need, builds: Builds) -> Goal:
    if not need:
        return Goal()
    if examined.wheel and Need.ANOTHER_WHEEL not in need and (kept := _to_keep(examined, examined.wheel)):
        return keeping(examined, kept, need)

    machine = examined.machine
    if wheel := _of_wanted_release(examined, machine):
        return changing_to(examined, wheel, need)
    # A newer driver is a smaller change than an older JAX.
    if machine.driver and (wheel := _of_wanted_release(examined, replace(machine, driver=None))):
        goal = changing_to(examined, wheel, need)
        reason = "It ends by getting a newer driver. To keep this one, see what jaxwright compat offers for it."
        return replace(goal, mend=goal.mend + new_driver(), reason=reason)
    if wheel := _of_nearest_release(examined):
        return changing_to(examined, wheel, need)

    wanted = replace(machine, releases=exactly(next(iter(_wanted_releases(examined.installed)), None)))
    choice = answer(wanted, examined.listing.available, builds(wanted), examined.listing.unusual_folder)
    if choice.best:
        return changing_to(examined, choice.best.candidate, need)
    return replace(_for_the_cpu(examined, builds), left_to_do=_what_would_fit(choice, examined.listing.address))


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
            if best := answer(each, examined.listing.available, folder=examined.listing.unusual_folder).best:
                return best.candidate
    return None


def _usual_line_first(examined: Examination, machine: Machine) -> Iterator[Machine]:
    """The CUDA line that is installed already spares a download, and a clash with whatever else uses it."""
    installed = examined.installed
    lines = [line for line in (13, 12, 11) if f"nvidia-cudnn-cu{line}" in installed.packages]
    if examined.cuda and examined.cuda.line:
        lines.insert(0, examined.cuda.line)
    if machine.wanted_kind == "cuda":
        yield from (replace(machine, cuda=Version(str(line))) for line in dict.fromkeys(lines))
    yield machine


def _of_nearest_release(examined: Examination) -> Candidate | None:
    """The next later one, or else an earlier one of its series. Any older would not run the user's code."""
    installed = examined.installed
    wanted = next(iter(_wanted_releases(installed)), None)
    if not wanted:
        return None
    known = {*published.releases(), *(Version(entry.name.version.public) for entry in examined.listing.available)}
    known -= {wanted, packages.BROKEN_JAX}
    later = [release for release in known if release > wanted]
    earlier = [release for release in known if release < wanted and release.minor == wanted.minor]
    order = sorted(later) + sorted(earlier, reverse=True)

    fitting = answer(examined.machine, examined.listing.available).fitting
    serving = [fit for fit in fitting if fit.candidate.release in order and serves(fit.candidate, examined.machine)]

    def distance(fit: Fit) -> tuple[bool, bool, int]:
        release = fit.candidate.release
        return not dependents.accept(installed, release), bool(fit.doubts), order.index(release)

    if not serving:
        return None
    return min(serving, key=distance).candidate


def _for_the_cpu(examined: Examination, builds: Builds) -> Goal:
    """Where no wheel can use the GPU, JAX may at least be made to run."""
    if not examined.has_gpu:
        return Goal()
    need = needs_of(finding for finding in examined.findings if finding.fatal and finding.affects_cpu)
    without_gpu = replace(examined.machine, gpu=None, driver=None)
    return choose_goal(replace(examined, machine=without_gpu), need, builds)


def _what_would_fit(choice: Choice, index: str) -> str:
    lines = ["No wheel of this JAX suits this machine and Python."]
    for fit in choice.changes:
        steps = commands.steps(fit.candidate, index, choice.machine)
        lines.append(f"If you {fit.change}: {' && '.join(steps)}")
    return "\n".join(lines)
