"""Puts the findings beside what JAX itself did, and adds their remedies up to one command."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from jaxwright.advice.diagnose import packages, shadowing
from jaxwright.advice.diagnose.choosing import Builds, choose_goal
from jaxwright.advice.diagnose.command import one_command
from jaxwright.advice.diagnose.examination import Examination
from jaxwright.advice.diagnose.findings import Finding, Mend, Need, needs_of
from jaxwright.advice.diagnose.goal import Goal, source_of
from jaxwright.advice.diagnose.startup import Startup, unexplained, with_refusals
from jaxwright.catalog.accelerator import Cuda
from jaxwright.errors import Problem
from jaxwright.toolchain import hardware
from jaxwright.toolchain.probing import Probed


class Diagnosis(NamedTuple):
    found: dict[str, str]
    # The likeliest cause first, each with the part of the command that mends it.
    problems: list[Problem]
    # None if there is nothing that a command can mend.
    command: str | None
    summary: str
    # The command, or else what to do.
    remedy: str


def conclude(examined: Examination, started: Probed, builds: Builds) -> Diagnosis:
    startup = Startup.of(started)
    findings = [_weighed(finding, examined, startup) for finding in examined.findings]
    findings = with_refusals(findings, examined, startup)
    goal = choose_goal(examined, needs_of(findings), builds)

    # These depend on what the goal takes away and brings.
    damage = packages.check_files(examined.installed, examined.accelerator, goal.mend.uninstall)
    findings += [_weighed(finding, examined, startup) for finding in damage]
    findings += _shadows_to_come(examined, goal)

    findings += unexplained(findings, examined, startup)
    if not (examined.has_gpu or startup.works_on_gpu):
        findings.append(_no_gpu())

    # In the order found, since each change to the library path builds on the one before it.
    command = _command(findings, examined, goal)
    findings.sort(key=_most_specific_first)
    return Diagnosis(
        found=examined.found | {"JAX": str(startup)},
        problems=[_problem(finding, examined, goal) for finding in findings],
        command=command,
        summary="\n".join(_summary(findings, goal, command)),
        remedy=command or "\n".join(_by_hand(findings, goal)),
    )


def _weighed(finding: Finding, examined: Examination, startup: Startup) -> Finding:
    """What looks wrong is not worth a change if JAX works, nor is CUDA worth a download with no GPU."""
    if finding.affects_cpu:
        return replace(finding, fatal=finding.fatal and not startup.works_on_gpu)
    if startup.works_on_gpu:
        advice = "None is needed while JAX works."
    elif examined.has_gpu:
        return finding
    elif finding.mend.variables:
        # It costs no download, and a machine with a GPU may share this shell's set-up.
        return replace(finding, fatal=False)
    else:
        advice = "None is needed without a GPU."
    return Finding(finding.subject, finding.cause, advice=advice, fatal=False)


def _most_specific_first(finding: Finding) -> tuple[bool, bool]:
    """That a library does not load is often only the effect of another finding."""
    is_general = bool(finding.need & (Need.NVIDIA_PACKAGES | Need.PTXAS))
    return not finding.fatal, is_general


def _shadows_to_come(examined: Examination, goal: Goal) -> Iterator[Finding]:
    """A system CUDA that does no harm today will shadow the packages that the command brings."""
    cuda = goal.wheel and goal.wheel.accelerator
    if not (goal.brings_nvidia_packages and isinstance(cuda, Cuda)):
        return
    folders = shadowing.shadows(examined.loader, shadowing.opened_by_other_libraries(cuda))
    if folders:
        mended = shadowing.out_of_the_shadow(examined.loader, folders)
        yield shadowing.shadow_finding(folders, mended, "would shadow", fatal=False)


def _no_gpu() -> Finding:
    cause = "This machine has no NVIDIA GPU."
    if hardware.has_amd_gpu():
        cause += " It has an AMD GPU, but not one that ROCm is known to support."
    advice = "JAX can use only the CPU here. If this environment is for another machine, run diagnose there."
    return Finding("GPU", cause, advice=advice)


def _problem(finding: Finding, examined: Examination, goal: Goal) -> Problem:
    remedy = _command([finding], examined, goal) or finding.advice or goal.left_to_do
    return Problem(finding.subject, finding.cause, remedy, finding.fatal)


def _command(findings: list[Finding], examined: Examination, goal: Goal) -> str | None:
    mend = sum((finding.mend for finding in findings), Mend())

    # What is about to go needs no fresh copy, and may have none.
    going = {*mend.uninstall, *goal.mend.uninstall}
    if goal.wheel:
        installed = examined.installed
        going |= {pin.project for pin in goal.wheel.pins if installed.version(pin.project) != pin.version}
    afresh = tuple(package for package in mend.reinstall if package.name not in going)
    sources = tuple(source_of(examined, package) for package in afresh)
    mend = replace(mend, reinstall=afresh, sources=sources)

    if needs_of(findings):
        mend = goal.mend + mend
    return one_command(mend, examined.installed)


def _by_hand(findings: list[Finding], goal: Goal) -> list[str]:
    advice = [finding.advice for finding in findings if finding.fatal]
    return [text for text in (goal.left_to_do, *advice) if text]


def _summary(findings: list[Finding], goal: Goal, command: str | None) -> Iterator[str]:
    if any(finding.fatal for finding in findings):
        yield "JAX cannot use a GPU here."
    else:
        yield "JAX works on the GPU."
    if not command:
        return

    by_hand = _by_hand(findings, goal)
    yield from by_hand
    if any(finding.only_asks for finding in findings):
        yield "This command makes it say more, for jaxwright explain."
    elif by_hand:
        yield "This command mends the rest."
    else:
        yield "This command mends all of the above."
    if goal.reason:
        yield goal.reason
    if any(finding.mend.variables for finding in findings):
        yield "A variable stays changed only in this shell: change it where it is set, too."
