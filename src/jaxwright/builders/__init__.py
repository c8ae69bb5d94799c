"""The kinds of build. A new one is a file here, and a line in BUILDERS."""

import functools
from collections.abc import Mapping

from packaging.version import Version

from jaxwright.builders.base import Builder
from jaxwright.builders.canary import CanaryBuilder
from jaxwright.builders.classic import ClassicBuilder
from jaxwright.catalog.recipes import Recipe
from jaxwright.catalog.support import buildable, choose_recipe
from jaxwright.catalog.target import Request, Target

BUILDERS: dict[str, Builder] = {builder.name: builder for builder in (ClassicBuilder(), CanaryBuilder())}


@functools.cache
def shipped_recipes() -> dict[Version, Recipe]:
    recipes = [recipe for builder in BUILDERS.values() for recipe in builder.recipes()]
    return {recipe.version: recipe for recipe in sorted(recipes, key=lambda recipe: recipe.version)}


def builder_of(target: Target) -> Builder:
    return BUILDERS[target.builder]


def resolve(request: Request, recipes: Mapping[Version, Recipe]) -> Target:
    """The build of jaxlib that a request means. Raises UnsupportedError with the nearest thing that works."""
    recipe = choose_recipe(request, recipes)
    others = buildable(recipes, request.platform, request.accelerator)
    return BUILDERS[recipe.builder].resolve(request, recipe, others)


def resolve_canary(request: Request, recipes: Mapping[Version, Recipe]) -> Target:
    """The canary that checks the toolchain of that build."""
    target = resolve(request, recipes)
    canary = builder_of(target).trial(target, request.label)
    assert canary
    return canary
