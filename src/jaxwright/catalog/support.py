"""Which releases can be built where, and what to do about those that cannot."""

from collections.abc import Iterable, Mapping, Sequence

from packaging.version import Version

from jaxwright.catalog.accelerator import CPU, Accelerator
from jaxwright.catalog.evidence import evidence
from jaxwright.catalog.facts import facts
from jaxwright.catalog.recipes import Recipe, assumed_recipe
from jaxwright.catalog.target import Request
from jaxwright.errors import UnsupportedError


def buildable(recipes: Mapping[Version, Recipe], platform: str, accelerator: Accelerator) -> list[Recipe]:
    """A user's own recipe lifts a refusal, since a fork may well mend what is broken."""
    return [
        recipe
        for recipe in recipes.values()
        if recipe.table or evidence(recipe.version, platform, accelerator).status != "broken"
    ]


def nearest(release: Version, among: Iterable[Recipe]) -> Version:
    """The next release up, or else the last."""
    recipes = list(among)
    advised = [recipe for recipe in recipes if recipe.is_advised]
    known = sorted(recipe.version for recipe in advised or recipes)
    return next((version for version in known if version >= release), known[-1])


def or_another_release(recipe: Recipe, suitable: Sequence[Recipe]) -> str:
    """The end of a remedy's sentence."""
    if not suitable:
        return "."
    return f", or --jaxlib {nearest(recipe.version, suitable)}."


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


def choose_recipe(request: Request, recipes: Mapping[Version, Recipe], shipped: Mapping[Version, Recipe]) -> Recipe:
    """The release's recipe, or a refusal that says why and what works instead."""
    release = request.release
    # Between two releases, a working tree names a version that may never be released.
    may_be_new = release > max(shipped) or "jax" in request.working_trees
    if release not in recipes and may_be_new and (assumed := assumed_recipe(release, shipped)):
        recipes = {**recipes, release: assumed}

    working = buildable(recipes, request.platform, request.accelerator)
    # A working tree may hold the mends that the release lacks.
    if release in recipes and (request.working_trees or recipes[release] in working):
        return recipes[release]
    _refuse_unknown(release, recipes, working)
    raise _refusal(request, recipes, working)


def needs_wsl(request: Request, why: str) -> UnsupportedError:
    """For a release that builds on Linux."""
    remedies = [f"Build {_same_in_wsl(request.release)}", *_other_ways(request)]
    return UnsupportedError(_cause(request, why), "\n".join(remedies))


def _refuse_unknown(release: Version, recipes: Mapping[Version, Recipe], working: Sequence[Recipe]) -> None:
    published = [*recipes, *map(Version, facts("releases")["without-recipe"])]
    if str(release) in facts("releases")["jax-only"]:
        before = max(version for version in published if version < release)
        remedy = f"jax {release} runs with jaxlib {before}."
        if all(recipe.version != before for recipe in working):
            remedy += f" {_build_nearest(release, working)}"
        raise UnsupportedError(f"There is no jaxlib {release}: only jax had that release.", remedy)
    if release not in published:
        raise UnsupportedError(f"There is no jaxlib {release}.", _build_nearest(release, working))


def _refusal(request: Request, recipes: Mapping[Version, Recipe], working: Sequence[Recipe]) -> UnsupportedError:
    release = request.release
    remedies = [_build_nearest(release, working)]
    if request.platform == "windows" and request.accelerator != CPU:
        on_linux = buildable(recipes, "linux", request.accelerator)
        remedies = _with_wsl(release, working, on_linux)
    why = evidence(release, request.platform, request.accelerator).why
    return UnsupportedError(_cause(request, why), "\n".join([*remedies, *_other_ways(request)]))


def _with_wsl(release: Version, on_windows: Sequence[Recipe], on_linux: Sequence[Recipe]) -> list[str]:
    """Past the last release for native Windows, WSL2 comes first."""
    in_wsl = _same_in_wsl(release)
    if on_linux and all(recipe.version != release for recipe in on_linux):
        in_wsl = f"--jaxlib {nearest(release, on_linux)} inside WSL2."
    if not on_windows:
        return [f"Build {in_wsl}"]
    native = nearest(release, on_windows)
    if native > release:
        return [_build_nearest(release, on_windows), f"Or build {in_wsl}"]
    return [f"Build {in_wsl}", f"Or build --jaxlib {native}, the last for native Windows, with a CUDA that it takes."]


def _cause(request: Request, why: str) -> str:
    how = "" if request.accelerator == CPU else f" with {request.accelerator.name}"
    return f"jaxlib {request.release} cannot be built{how} on {request.platform.title()}: {why}."


def _build_nearest(release: Version, working: Sequence[Recipe]) -> str:
    if not working:
        return "Build another release."
    return f"Build --jaxlib {nearest(release, working)}, the nearest recipe."


def _same_in_wsl(release: Version) -> str:
    return f"{release} inside WSL2, with the same command."


def _other_ways(request: Request) -> list[str]:
    """Imported only now, since upstream's wheels take a while to read."""
    from jaxwright.catalog.instead import other_ways

    return other_ways(
        request.release, request.platform, request.accelerator, request.python, request.gpus, request.cpu_features
    )
