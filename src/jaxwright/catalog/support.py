"""Which releases can be built where, and what to do about those that cannot."""

from collections.abc import Iterable, Mapping

from packaging.version import Version

from jaxwright.catalog.accelerator import Accelerator
from jaxwright.catalog.evidence import evidence
from jaxwright.catalog.facts import facts
from jaxwright.catalog.install import official_command, official_release
from jaxwright.catalog.recipes import Recipe
from jaxwright.catalog.target import Request
from jaxwright.errors import UnsupportedError


def buildable(recipes: Mapping[Version, Recipe], platform: str, accelerator: Accelerator) -> list[Recipe]:
    """A user's own recipe lifts a refusal, since a fork may well mend what is broken."""
    return [
        recipe
        for recipe in recipes.values()
        if recipe.table or evidence(recipe.version, platform, accelerator).status != "broken"
    ]


def nearest(release: Version, among: Iterable[Version]) -> Version:
    """The next release up, or else the last."""
    known = sorted(among)
    return next((version for version in known if version >= release), known[-1])


def or_another_release(recipe: Recipe, suitable: Iterable[Recipe]) -> str:
    """The end of a remedy's sentence."""
    releases = [other.version for other in suitable]
    if not releases:
        return "."
    return f", or --jaxlib {nearest(recipe.version, releases)}."


def choose_python(request: Request, recipe: Recipe, others: Iterable[Recipe]) -> Version:
    if not request.python:
        is_supported = request.running_python in recipe.pythons
        return request.running_python if is_supported else max(recipe.pythons)
    if request.python in recipe.pythons:
        return request.python
    suitable = [other for other in others if request.python in other.pythons]
    raise UnsupportedError(
        f"jaxlib {recipe.version} does not support Python {request.python}.",
        f"Use --python {', '.join(map(str, recipe.pythons))}" + or_another_release(recipe, suitable),
    )


def choose_recipe(request: Request, recipes: Mapping[Version, Recipe]) -> Recipe:
    """The release's recipe, or a refusal that says why and what works instead."""
    release, accelerator = request.release, request.accelerator
    working = {recipe.version: recipe for recipe in buildable(recipes, request.platform, accelerator)}
    if release in working:
        return working[release]
    # A working tree may hold the mends that the release lacks.
    if release in recipes and request.working_trees:
        return recipes[release]

    build_nearest = f"Build --jaxlib {nearest(release, working)}, the nearest recipe."
    _refuse_unknown(release, recipes, working, build_nearest)
    remedies = [build_nearest, *_other_ways(request, recipes, is_past_last=release > max(working))]
    how = "" if accelerator.kind == "cpu" else f" with {accelerator.name}"
    why = evidence(release, request.platform, accelerator).why
    raise UnsupportedError(
        f"jaxlib {release} cannot be built{how} on {request.platform.title()}: {why}.", "\n".join(remedies)
    )


def _refuse_unknown(
    release: Version, recipes: Mapping[Version, Recipe], working: Mapping[Version, Recipe], build_nearest: str
) -> None:
    published = [*recipes, *map(Version, facts("releases")["without-recipe"])]
    if str(release) in facts("releases")["jax-only"]:
        before = max(version for version in published if version < release)
        remedy = f"jax {release} runs with jaxlib {before}."
        if before not in working:
            remedy += f" {build_nearest}"
        raise UnsupportedError(f"There is no jaxlib {release}: only jax had that release.", remedy)
    if release not in published and release < max(published):
        raise UnsupportedError(f"There is no jaxlib {release}.", build_nearest)


def _other_ways(request: Request, recipes: Mapping[Version, Recipe], is_past_last: bool) -> list[str]:
    with_cuda = request.accelerator.kind == "cuda"
    needs_wsl = with_cuda and request.platform == "windows"
    ways = []
    if needs_wsl and request.release in recipes:
        ways.append(f"Or build {request.release} inside WSL2, with the same command.")
    if not is_past_last:
        return ways
    command = official_command(official_release(request.release), with_cuda)
    if needs_wsl:
        ways.append(f"Or use upstream's Linux wheel in WSL2: {command}")
        ways.append("For current JAX with CUDA on native Windows, see winjax (github.com/eterevsky/winjax).")
    else:
        ways.append(f"Or install upstream's wheel: {command}")
    return ways
