"""The wheels in the index, and the builds that could be made, that suit a machine."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from packaging.version import Version

from jaxwright.catalog import install, versions
from jaxwright.catalog import old_fit as fit
from jaxwright.catalog.gpus import compiled_code, dotted, parse_capability, runs_on
from jaxwright.catalog.recipes import Recipe, all_recipes
from jaxwright.catalog.support import buildable, recipe_evidence
from jaxwright.catalog.target import Request, Target, resolve
from jaxwright.errors import UnsupportedError
from jaxwright.index import ledger
from jaxwright.settings import HOST_PLATFORM, Settings
from jaxwright.system.report import Reporter
from jaxwright.toolchain import host
from jaxwright.toolchain.python import version_of


class Match(NamedTuple):
    # wheel or build
    kind: str
    name: str
    offer: fit.Offer
    # How far a wheel was tested, or the evidence for a build.
    status: str
    commands: dict[str, list[str]]


class Answer(NamedTuple):
    matches: list[Match]
    # Why no wheel in the index suits, and why no build would.
    no_wheel: str | None
    no_build: str | None


def parse_wishes(typed: Mapping[str, str | None], settings: Settings, reporter: Reporter) -> fit.Wishes:
    """This machine's GPU and driver fill in for those not named, unless the question is about another one."""
    parsers: dict[str, Callable[[str], Any]] = {
        "jaxlib": versions.parse_jaxlib,
        "python": version_of,
        "cuda": versions.parse_cuda,
        "cudnn": versions.parse_cudnn,
        "gpu": parse_capability,
        "driver": versions.parse_driver,
    }
    platform = versions.parse_platform(settings.platform or HOST_PLATFORM)
    values = {name: None if text.lower() == "any" else parsers[name](text) for name, text in typed.items() if text}
    if platform == HOST_PLATFORM and "gpu" not in values and (gpu := next(iter(host.gpus()), None)):
        values = {"gpu": gpu.capability, "driver": gpu.driver} | values
        reporter.note(f"For this machine's {gpu.name}, with driver {values['driver'] or 'of any version'}.")
    return fit.Wishes(platform=platform, **values)


def find_matches(wishes: fit.Wishes, settings: Settings) -> Answer:
    entries = [entry for entry in ledger.present(settings.wheels).values() if entry.yanked is None]
    entries.sort(key=lambda entry: (entry.name.project == "jaxlib", entry.name.version, entry.file_name), reverse=True)
    matches = [
        Match(
            "wheel",
            entry.file_name,
            entry.offer,
            ledger.TESTED[entry.tested],
            install.commands(entry.installable, settings.index_address),
        )
        for entry in entries
        if not fit.ruled_out_by(entry.offer, wishes)
    ]
    covered = {match.offer.release for match in matches if match.offer.uses_cuda and match.name.startswith("jaxlib-")}
    refusals: list[str] = []
    builds = [match for match in _builds(wishes, settings, refusals) if match.offer.release not in covered]
    no_wheel = None
    if not entries:
        no_wheel = f"{settings.wheels} lists no wheel."
    elif culprit := fit.last_to_rule_out([entry.offer for entry in entries], wishes):
        no_wheel = f"No wheel in the index fits: {culprit} ruled the last one out."
        no_wheel += "" if any(entry.offer.uses_cuda for entry in entries) else " None of them has CUDA."
    return Answer(matches + builds, no_wheel, refusals[0] if refusals and not builds and not covered else None)


def _builds(wishes: fit.Wishes, settings: Settings, refusals: list[str]) -> Iterator[Match]:
    """For each release, the build for the oldest CUDA line that suits."""
    recipes, platform = all_recipes(settings), wishes.platform or "windows"
    releases = [wishes.jaxlib] if wishes.jaxlib else [recipe.version for recipe in buildable(recipes, platform, True)]
    for release in reversed(releases):
        lines = [Version(str(line)) for line in recipes[release].cuda_lines] if release in recipes else [Version("12")]
        for cuda in [wishes.cuda] if wishes.cuda else lines:
            request = Request(release, platform, Version("3.11"), cuda, wishes.cudnn, wishes.python)
            try:
                target = _for_gpu(request, wishes.gpu, recipes, settings)
            except UnsupportedError as refusal:
                refusals.append(f"{refusal.cause} {refusal.remedy}")
                continue
            offer = fit.Offer(
                release, target.python_tag, platform, True, target.cuda, target.cudnn, compiled_code(target.gpus)
            )
            if culprit := fit.last_to_rule_out([offer], wishes):
                refusals.append(f"No build of jaxlib {release} with CUDA {target.cuda} suits {culprit}.")
                continue
            gpus = f" --gpus {dotted(wishes.gpu)}" if wishes.gpu and target.gpus == (f"sm_{wishes.gpu}",) else ""
            pair = f"--cuda {target.cuda} --cudnn {target.cudnn}"
            command = f"jaxwright build --jaxlib {release} {pair} --python {target.python}{gpus}"
            command += "" if platform == HOST_PLATFORM else f" --platform {platform}"
            yield Match(
                "build",
                f"jaxlib {target.version}",
                offer,
                recipe_evidence(target.recipe, platform, True).status,
                {"build": [command]},
            )
            break


def _for_gpu(request: Request, gpu: int | None, recipes: dict[Version, Recipe], settings: Settings) -> Target:
    """Upstream's list of GPUs, unless it misses this one and the toolkit can compile for it."""
    target = resolve(request, recipes, settings.folder)
    if gpu and not runs_on(compiled_code(target.gpus), gpu):
        with suppress(UnsupportedError):
            return resolve(request._replace(gpus=(f"sm_{gpu}",)), recipes, settings.folder)
    return target
