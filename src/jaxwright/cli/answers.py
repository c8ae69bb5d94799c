"""Shows what compat found: as an answer for people, or as rows for programs."""

import csv
import sys
from collections.abc import Hashable, Iterator
from typing import Any

from msgspec.structs import replace

from jaxwright.catalog import commands, published
from jaxwright.catalog.accelerator import Cuda
from jaxwright.catalog.candidate import Candidate, Source
from jaxwright.catalog.choosing import Choice, ranked
from jaxwright.catalog.fit import Fit, Subject, driver_floor, python_for, span, usable_pythons
from jaxwright.catalog.machine import ARM, NO_PROJECT, PLATFORM_NAMES, Machine
from jaxwright.catalog.versions import shorten
from jaxwright.cli.terminal import Terminal

_COLUMNS = ("kind", "name", "python", "cuda", "cudnn", "gpus", "driver", "status")
_TABLE_HEADER = ("Kind", "Name", "Python", "CUDA", "cuDNN", "Driver", "Status")
_MAX_TABLE_ROWS = 5
_MAX_ROWS_OF_A_SOURCE = 3
_WHY = {
    Source.INDEX: "No build is needed for {name}: it is in this index ({status}).",
    Source.UPSTREAM: "No build is needed: {publisher} publishes {name}.",
    Source.THIRD_PARTY: "No build is needed: {name}, which is not upstream's, has code for this GPU.",
    Source.ADOPT: "No build is needed: {name} was {status}, and adopt mends and lists it.",
    Source.BUILD: "No wheel fits, so build {name} (recipe: {status}). It then prints the install command.",
}


def show_answer(choice: Choice, index: str, installer: str | None, terminal: Terminal) -> None:
    """One command, the reason, and then the alternatives in brief."""
    machine = choice.machine
    if choice.best:
        terminal.out("\n".join(commands.steps(choice.best.candidate, index, machine, installer)))
        terminal.out()
    terminal.out("\n".join(_explanation(choice)))
    if machine.project.conda_words and installer not in (None, "conda"):
        terminal.warn(f"{installer} cannot install the project's conda packages, so the commands leave them out.")

    for number, fit in enumerate(choice.changes):
        heading = _heading(fit, machine, is_first=not (number or choice.best))
        lines = commands.steps(fit.candidate, index, machine, installer)
        terminal.out("\n  ".join([f"\n{heading}", *lines, *_cautions(fit)]))

    if others := _alternatives(choice):
        terminal.out("\nThese fit too. Name one by --jaxlib, --cuda or --python for its command.")
        terminal.table(_TABLE_HEADER, [_table_row(fit, machine) for fit in others])


def show_json(choice: Choice, index: str, terminal: Terminal) -> None:
    _note_why_nothing_fits(choice, terminal)
    rows = []
    for fit in _by_source(choice):
        row: dict[str, Any] = _cells(fit.candidate, choice.machine)
        row["commands"] = _commands(fit.candidate, index, choice.machine)
        row["recommended"] = fit is choice.best
        row["not_known"] = [doubt.why for doubt in fit.doubts]
        row["release"] = fit.candidate.release
        row["pythons"] = fit.candidate.pythons
        row["accelerator"] = fit.candidate.kind
        row["cpu_features"] = fit.candidate.cpu_features
        rows.append(row)
    terminal.json(rows)


def show_csv(choice: Choice, index: str, terminal: Terminal) -> None:
    """No cell can pass for a formula: each is a version, a checked name, or starts with a word of ours."""
    _note_why_nothing_fits(choice, terminal)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*_COLUMNS, "command"])
    for fit in _by_source(choice):
        first_lines = next(iter(_commands(fit.candidate, index, choice.machine).values()))
        writer.writerow([*_cells(fit.candidate, choice.machine).values(), first_lines[0]])


def _explanation(choice: Choice) -> Iterator[str]:
    machine = choice.machine
    if choice.best:
        candidate = choice.best.candidate
        yield _why(candidate)
        yield _needs(candidate, machine)
        yield from _cautions(choice.best)
    else:
        yield "Nothing fits as asked."
    if machine.platform == ARM:
        yield f"{_arm_subject(machine)} is not x86 but Arm (aarch64), for which jaxwright builds nothing."
    if machine.releases and not choice.best and not any(map(machine.releases.contains, published.releases())):
        yield f"Upstream has no wheel of jaxlib{machine.releases}."
    yield from choice.reasons
    if choice.best and choice.best.candidate.source is Source.BUILD and machine.project != NO_PROJECT:
        yield "Run compat again after the build, for a command that keeps the project's pins."
    if choice.best and choice.best.candidate.kind == "cpu":
        yield "It computes on the CPU. For a GPU, name it with --gpu."


def _why(candidate: Candidate) -> str:
    if candidate.doubt:
        return f"Upstream probably publishes {candidate.name}."
    publisher = "AMD" if candidate.kind == "rocm" else "upstream"
    return _WHY[candidate.source].format(name=candidate.name, status=candidate.status, publisher=publisher)


def _arm_subject(machine: Machine) -> str:
    if machine.gpu:
        return f"A machine with the {machine.gpu.name}"
    return "The machine"


def _needs(candidate: Candidate, machine: Machine) -> str:
    needs = []
    if candidate.platform in PLATFORM_NAMES:
        needs.append(PLATFORM_NAMES[candidate.platform])
    if candidate.pythons:
        needs.append(f"Python {_pythons_of_command(candidate, machine)}")
    if floor := driver_floor(candidate, machine.platform):
        needs.append(f"driver {floor} or later")
    if candidate.cpu_features != "baseline" and candidate.platform != ARM:
        needs.append(f"a processor with {candidate.cpu_features.upper()}")
    return f"It is for {', '.join(needs) or 'any machine'}."


def _cautions(fit: Fit) -> list[str]:
    return [*(doubt.why for doubt in fit.doubts), *commands.caveats(fit.candidate)]


def _heading(fit: Fit, machine: Machine, is_first: bool) -> str:
    candidate = fit.candidate
    heading = f"Or {fit.change}"
    if is_first:
        heading = fit.change[0].upper() + fit.change[1:]
    subjects = [obstacle.subject for obstacle in fit.blocking]
    if subjects == [Subject.RELEASE] and candidate.source is not Source.BUILD and not fit.doubts:
        end = "first" if candidate.release > machine.named_releases[-1] else "last"
        heading += f", the {end} with a wheel that fits"
    if Subject.PYTHON not in subjects and not machine.python and candidate.pythons:
        heading += f" (Python {_pythons_of_command(candidate, machine)})"
    return f"{heading}:"


def _pythons_of_command(candidate: Candidate, machine: Machine) -> str:
    if candidate.first_step:
        return str(python_for(candidate, machine))
    return span(usable_pythons(candidate, machine))


def _alternatives(choice: Choice) -> list[Fit]:
    """A few of each source. Of upstream's long list, only those that differ in more than their release."""
    if not choice.best:
        return []
    machine = replace(choice.machine, likely_python=None)
    distinct = {_what_differs(choice.best.candidate): choice.best}
    for fit in ranked(choice.fitting, machine):
        if machine.wanted_kind == "cpu" or fit.candidate.kind != "cpu":
            distinct.setdefault(_what_differs(fit.candidate), fit)
    _, *others = distinct.values()

    chosen = []
    for source in Source:
        chosen += [fit for fit in others if fit.candidate.source is source][:_MAX_ROWS_OF_A_SOURCE]
    return chosen[:_MAX_TABLE_ROWS]


def _what_differs(candidate: Candidate) -> Hashable:
    if candidate.source is Source.UPSTREAM:
        return candidate.pins[-1].project, candidate.accelerator, candidate.pythons
    return candidate


def _table_row(fit: Fit, machine: Machine) -> list[str]:
    cells = _cells(fit.candidate, machine)
    cells["python"] = span(fit.candidate.pythons) if fit.candidate.pythons else "any"
    if fit.doubts:
        cells["status"] = f"{cells['status']}; fit not known"
    return [cells[column.lower()] or "" for column in _TABLE_HEADER]


def _by_source(choice: Choice) -> list[Fit]:
    """No build is listed for a release that a wheel in the index already serves in the same way."""
    in_index = [fit.candidate for fit in choice.fitting if fit.candidate.source is Source.INDEX]
    served = {(wheel.release, wheel.kind) for wheel in in_index if wheel.is_jax}

    def is_needless(build: Candidate) -> bool:
        return build.source is Source.BUILD and (build.release, build.kind) in served

    rows = [fit for fit in choice.fitting if not is_needless(fit.candidate)]
    return sorted(rows, key=lambda fit: list(Source).index(fit.candidate.source))


def _cells(candidate: Candidate, machine: Machine) -> dict[str, str | None]:
    cuda = candidate.accelerator if isinstance(candidate.accelerator, Cuda) else Cuda()
    gpus = " ".join(candidate.gpu_code or ["unknown"])
    values = {
        "kind": candidate.source.value,
        "name": candidate.name,
        "python": candidate.pythons and python_for(candidate, machine),
        "cuda": cuda.version,
        "cudnn": cuda.cudnn and shorten(cuda.cudnn, 2),
        "gpus": candidate.kind != "cpu" and gpus,
        "driver": driver_floor(candidate),
        "status": candidate.status,
    }
    return {column: str(values[column]) if values[column] else None for column in _COLUMNS}


def _commands(candidate: Candidate, index: str, machine: Machine) -> dict[str, list[str]]:
    found = {}
    if first := commands.first_step(candidate, machine):
        found[candidate.source.value] = [first]
    if candidate.source is not Source.BUILD:
        found |= commands.install_commands(candidate, index, machine)
    return found


def _note_why_nothing_fits(choice: Choice, terminal: Terminal) -> None:
    if choice.best:
        return
    terminal.note(" ".join(_explanation(choice)))
    for number, fit in enumerate(choice.changes):
        terminal.note(f"{_heading(fit, choice.machine, is_first=not number)} {fit.candidate.name}")
