"""Puts the findings beside what JAX itself did, and adds their remedies up to one command."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

from packaging.requirements import Requirement

from jaxwright.advice.diagnose import libraries, packages
from jaxwright.advice.diagnose.command import one_command, python_command
from jaxwright.advice.diagnose.examination import Examination
from jaxwright.advice.diagnose.findings import Finding, Mend, Need
from jaxwright.advice.diagnose.goal import Builds, Goal, choose_goal, reinstall_all, source_of
from jaxwright.catalog.accelerator import Cuda
from jaxwright.errors import Problem
from jaxwright.toolchain import hardware
from jaxwright.toolchain.probing import Probed

_REFUSED_LIBRARY = re.compile(r"Unable to load (?:CUDA|cu\w+)|Outdated \w+ installation found")
_ASK_JAX_WHY = "import jax; jax.devices('gpu')"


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
    backend = started.stages.get("computed", {}).get("backend")
    findings = [_weighed(finding, examined, backend) for finding in examined.findings]
    findings += _refused_libraries(examined, started, findings)
    need = reduce(or_, (finding.need for finding in findings), Need.NOTHING)
    goal = choose_goal(examined, need, builds)

    damage = packages.check_files(examined.installed, examined.accelerator, goal.mend.uninstall)
    findings = _with_damage(findings, [_weighed(finding, examined, backend) for finding in damage])
    findings += _shadows_to_come(examined, goal)
    findings += _unexplained(examined, started, findings)
    if not examined.has_gpu and backend in (None, "cpu"):
        findings.append(_no_gpu())
    findings.sort(key=lambda finding: not finding.fatal)

    problems = []
    for finding in findings:
        own_command = _command(examined, [finding], goal)
        remedy = own_command or finding.advice or goal.reason
        problems.append(Problem(finding.subject, finding.cause, remedy, finding.fatal))
    # Each change to the library path builds on the one before it, so the last stands for all.
    last_path = Finding("", "", mend=Mend(variables=examined.loader.variables))
    command = _command(examined, [*findings, _weighed(last_path, examined, backend)], goal)
    found = examined.found | {"JAX": _what_jax_did(started)}
    return Diagnosis(found, problems, command, *_ending(findings, goal, command))


def _weighed(finding: Finding, examined: Examination, backend: str | None) -> Finding:
    """What looks wrong is not worth a change if JAX works, nor is CUDA worth a download with no GPU."""
    works_on_gpu = backend not in (None, "cpu")
    if finding.stops_jax:
        return replace(finding, fatal=finding.fatal and not works_on_gpu)
    if works_on_gpu:
        return Finding(finding.subject, finding.cause, advice="None is needed while JAX works.", fatal=False)
    if not examined.has_gpu:
        return Finding(finding.subject, finding.cause, advice="None is needed without a GPU.", fatal=False)
    return finding


def _complaint(started: Probed) -> str:
    """What JAX logged of a plugin or a backend before it went on without it."""
    stage = started.stages.get("plugin") or started.stages.get("backend") or {}
    return str(stage.get("error", ""))


def _refused_libraries(examined: Examination, started: Probed, findings: list[Finding]) -> Iterator[Finding]:
    """JAX holds more of NVIDIA's libraries to a version than are examined here."""
    if not (examined.has_gpu and examined.cuda) or any(finding.fatal for finding in findings):
        return
    refusals = _REFUSED_LIBRARY.findall(f"{_complaint(started)}\n{started.result.stderr}")
    if refusals and started.stages.get("computed", {}).get("backend") in (None, "cpu"):
        yield Finding("CUDA", f"JAX says: {'. '.join(dict.fromkeys(refusals))}.", Need.NVIDIA_PACKAGES)


def _with_damage(findings: list[Finding], damage: list[Finding]) -> list[Finding]:
    """A lost file explains why its library does not load, so it comes before that."""
    general = [finding for finding in findings if finding.need & (Need.NVIDIA_PACKAGES | Need.PTXAS)]
    return [*(finding for finding in findings if finding not in general), *damage, *general]


def _shadows_to_come(examined: Examination, goal: Goal) -> Iterator[Finding]:
    """A system CUDA that does no harm today will shadow the packages that the command brings."""
    cuda = goal.wheel and goal.wheel.accelerator
    if not (goal.brings_nvidia_packages and isinstance(cuda, Cuda)):
        return
    if shadowing := libraries.shadows(examined.loader, libraries.opened_by_other_libraries(cuda)):
        examined.loader = libraries.out_of_the_shadow(examined.loader, shadowing)
        yield libraries.shadow_finding(shadowing, examined.loader, "would shadow", fatal=False)


def _unexplained(examined: Examination, started: Probed, findings: list[Finding]) -> Iterator[Finding]:
    """JAX's own complaint, where no finding accounts for it."""
    fatal = [finding for finding in findings if finding.fatal]
    stages = started.stages
    if "imported" not in stages:
        if not any(finding.stops_jax for finding in fatal):
            yield Finding("JAX", f"It does not import:\n{started.ending}", mend=reinstall_all(examined))
    elif fatal:
        return
    elif "computed" not in stages:
        yield Finding("JAX", f"It imports, but cannot compute:\n{started.ending}", mend=reinstall_all(examined))
    elif stages["computed"]["backend"] == "cpu" and examined.has_gpu:
        cause = "It falls back to the CPU for a cause that is not known here."
        ask = Mend(last_steps=(python_command(examined.installed, "-c", _ASK_JAX_WHY),))
        yield Finding("JAX", f"{cause}\n{_complaint(started)}".strip(), mend=ask)


def _no_gpu() -> Finding:
    cause = "This machine has no NVIDIA GPU."
    if hardware.has_amd_gpu():
        cause += " It has an AMD GPU, but not one that ROCm is known to support."
    advice = "JAX can use only the CPU here. If this environment is for another machine, run diagnose there."
    return Finding("GPU", cause, advice=advice)


def _command(examined: Examination, findings: list[Finding], goal: Goal) -> str | None:
    mend = sum((finding.mend for finding in findings), Mend())
    replaced = {*goal.mend.uninstall, *mend.uninstall}
    for pin in goal.wheel.pins if goal.wheel else ():
        if examined.installed.version(pin.project) != pin.version:
            replaced.add(pin.project)
    # What is about to go needs no fresh copy, and may have none.
    reinstall = {pin: Requirement(pin).name for pin in mend.reinstall if Requirement(pin).name not in replaced}
    sources = tuple(source_of(examined, name) for name in reinstall.values())
    mend = replace(mend, reinstall=tuple(reinstall)) + Mend(sources=sources)
    if any(finding.need for finding in findings):
        mend = goal.mend + mend
    return one_command(mend, examined.installed)


def _what_jax_did(started: Probed) -> str:
    if "computed" in started.stages:
        return f"computes on {started.stages['computed']['backend']}"
    last_line = started.crash or started.result._replace(stdout="").last_words(1)
    if "imported" in started.stages:
        return f"imports, but cannot compute: {last_line}"
    return f"does not import: {last_line}"


def _ending(findings: list[Finding], goal: Goal, command: str | None) -> tuple[str, str]:
    """The summary and the remedy."""
    fatal = [finding for finding in findings if finding.fatal]
    verdict = "JAX cannot use a GPU here." if fatal else "JAX works on the GPU."
    by_hand = [finding.advice for finding in fatal if finding.advice]
    if goal.reason and not goal.wheel:
        by_hand.insert(0, goal.reason)
    if not command:
        return verdict, "\n".join(by_hand)

    lines = [verdict, *by_hand]
    if any(finding.subject == "JAX" and finding.mend.last_steps for finding in findings):
        lines.append("This command makes it say more, for jaxwright explain.")
    else:
        lines.append("This command mends the rest." if by_hand else "This command mends all of the above.")
    if goal.wheel and goal.reason:
        lines.append(goal.reason)
    if any(finding.mend.variables for finding in findings):
        lines.append("A variable stays changed only in this shell: change it where it is set, too.")
    return "\n".join(lines), command
