"""How each release is built: the shipped recipes, those of the user's settings, and their fixes."""

import functools
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from jaxwright.catalog.facts import applies, facts
from jaxwright.catalog.versions import parse_jaxlib
from jaxwright.errors import InputError, suggest
from jaxwright.settings import FILE_NAME, Settings
from jaxwright.system import files

USER_PATCHES = "local-patches"
TREES = ("jax", "xla")
_NOT_A_PATCH = re.compile(r"\..*|.*~|readme.*|desktop\.ini|thumbs\.db", re.IGNORECASE)


class Pin(NamedTuple):
    repository: str
    commit: str


@dataclass(frozen=True)
class Fix:
    """Someone else's commit, cut down to `paths` if there are any, or else a patch file."""

    tree: str
    why: str
    pin: Pin | None = None
    paths: tuple[str, ...] = ()
    patch: Path | None = None

    @property
    def name(self) -> str:
        """Differs whenever the change does, and holds no address or path of this machine."""
        if self.patch:
            return f"{self.tree} {self.patch.name} {files.short_digest(files.read_text(self.patch))}"
        assert self.pin
        return " ".join([self.tree, self.pin.commit, *self.paths])


@dataclass(frozen=True)
class Recipe:
    """data/releases.toml describes the fields."""

    version: Version
    pins: Mapping[str, Pin]
    xla_name: str
    bazel: Version
    bazel_sha256: str
    pythons: tuple[Version, ...]
    gpus: tuple[str, ...]
    oldest_cuda: Version
    cuda_lines: Mapping[int, Version]
    cudnn_majors: tuple[int, ...]
    target: str
    arguments: tuple[str, ...]
    environment: Mapping[str, str]
    options: tuple[str, ...]
    headers: tuple[str, ...]
    numpy: Mapping[str, str]
    # Only a user's recipe sets these.
    like: Version | None = None
    own_xla: bool = False
    own_fixes: tuple[Fix, ...] | None = None


@functools.cache
def _tables() -> dict[Version, dict[str, Any]]:
    tables: dict[Version, dict[str, Any]] = {}
    table: dict[str, Any] = {}
    for changes in facts("releases")["recipe"]:
        tables[Version(changes["version"])] = table = table | changes
    return tables


@functools.cache
def shipped_recipes() -> dict[Version, Recipe]:
    return {version: _recipe(table) for version, table in _tables().items()}


def all_recipes(settings: Settings) -> dict[Version, Recipe]:
    own = [_user_recipe(name, _plain(table), settings.folder) for name, table in settings.recipes.items()]
    return dict(sorted((shipped_recipes() | {recipe.version: recipe for recipe in own}).items()))


def _plain(table: Any) -> Any:
    import msgspec

    def given(row: dict[str, Any]) -> dict[str, Any]:
        return {
            key: list(value) if isinstance(value, tuple) else value for key, value in row.items() if value is not None
        }

    plain = given(msgspec.to_builtins(table))
    return plain | ({"fixes": list(map(given, plain["fixes"]))} if "fixes" in plain else {})


def series(recipe: Recipe, platform: str, cuda: bool, folder: Path) -> tuple[Fix, ...]:
    """The fixes for one build, in order: the recipe's, then the patches in the user's `folder`."""
    fixes = recipe.own_fixes
    if fixes is None:
        release = recipe.like or recipe.version
        matching = [entry for entry in _shipped_fixes() if applies(entry, release, platform, cuda)]
        fixes = tuple(_fix(entry, files.shipped("patches")) for entry in matching)
    return fixes + _user_patches(folder / USER_PATCHES, recipe.version)


def build_packages(recipe: Recipe, python: Version) -> tuple[str, ...]:
    """What the target Python needs to configure the build and pack the wheel."""
    return (f"numpy=={recipe.numpy[str(python)]}", *facts("install")["build-packages"])


@functools.cache
def _shipped_fixes() -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = tomllib.loads(files.read_text(files.shipped("patches") / "series.toml"))["fix"]
    return entries


def _user_patches(folder: Path, release: Version) -> tuple[Fix, ...]:
    """Any other file there is refused, or a build of hours would silently lack it."""
    fixes = []
    for patch in sorted(path for path in folder.rglob("*") if path.is_file()):
        parts = patch.relative_to(folder).parts
        if any(map(_NOT_A_PATCH.fullmatch, parts)):
            continue
        try:
            if parse_jaxlib(parts[0]) != release:
                continue
        except InputError as error:
            raise InputError(
                f"It is not clear which release {patch} is for.",
                f"Move it below a folder like {folder / str(release)}.",
            ) from error
        if len(parts) != 3 or (tree := parts[1].lower()) not in TREES:
            homes = " or ".join(str(folder / parts[0] / tree) for tree in TREES)
            raise InputError(f"It is not clear which tree {patch} is for.", f"Move it into {homes}.")
        # Notepad adds .txt.
        if not patch.name.lower().removesuffix(".txt").endswith((".patch", ".diff")):
            raise InputError(f"It is not clear whether {patch} is to be applied.", "End it in .patch, or move it away.")
        fixes.append(Fix(tree, "Your own patch.", patch=patch))
    return tuple(fixes)


def _recipe(table: Mapping[str, Any], **own: Any) -> Recipe:
    return Recipe(
        version=Version(table["version"]),
        pins={tree: Pin(table[f"{tree}-repository"], table[tree]) for tree in TREES},
        xla_name=table["xla-name"],
        bazel=Version(table["bazel"]),
        bazel_sha256=table.get("bazel-sha256") or facts("releases")["bazel"][table["bazel"]],
        pythons=tuple(map(Version, table["pythons"])),
        gpus=tuple(table["gpus"]),
        oldest_cuda=Version(table["oldest-cuda"]),
        cuda_lines={version.major: version for version in map(Version, table["cuda-lines"])},
        cudnn_majors=tuple(table["cudnn-majors"]),
        target=table["target"],
        arguments=tuple(argument.format(commit=table["jax"]) for argument in table["arguments"]),
        environment=table["environment"],
        options=tuple(table["options"]),
        headers=tuple(table["headers"]),
        numpy=table["numpy"],
        **own,
    )


def _fix(entry: Mapping[str, Any], folder: Path) -> Fix:
    if "patch" in entry:
        return Fix(entry["tree"], entry["why"], patch=folder / entry["patch"])
    pin = Pin(entry["repository"], entry["commit"])
    return Fix(entry["tree"], entry["why"], pin, tuple(entry.get("paths", ())))


_COMMIT = (r"[0-9a-f]{40}", "a full commit hash of 40 characters")
_TEXT = (r"[^-].*", "text that does not start with a dash")
_RECIPE_KEYS = {
    "like": _TEXT,
    "jax": _COMMIT,
    "xla": _COMMIT,
    "jax-repository": _TEXT,
    "xla-repository": _TEXT,
    "bazel": (r"[0-9]+\.[0-9]+\.[0-9]+", "a version such as 6.1.2"),
    "bazel-sha256": (r"[0-9a-f]{64}", "a sha256 in lower case"),
}
_FIX_KEYS = {"tree": ("jax|xla", "jax or xla"), "why": _TEXT, "repository": _TEXT, "commit": _COMMIT, "patch": _TEXT}


def _user_recipe(name: str, table: Mapping[str, Any], folder: Path) -> Recipe:
    where = f'{FILE_NAME}: recipes."{name}"'
    version = parse_jaxlib(name)
    _check_table(table, _RECIPE_KEYS, "fixes", dict, where)
    like = parse_jaxlib(table.get("like", name))
    if like not in _tables():
        raise InputError(f"{where}: no shipped recipe is for {like}.", 'Name one to start from: like = "0.4.16".')
    for entry in table.get("fixes", ()):
        _check_table(entry, _FIX_KEYS, "paths", str, f"{where}.fixes")
    try:
        fixes = tuple(_fix(entry, folder) for entry in table["fixes"]) if "fixes" in table else None
    except KeyError as error:
        raise InputError(
            f"{where}: a fix lacks {error}.", "Give each fix tree, why, and either patch or repository and commit."
        ) from error
    merged = _tables()[like] | {"version": str(version)} | dict(table)
    try:
        return _recipe(merged, like=like, own_xla="xla" in table or "xla-repository" in table, own_fixes=fixes)
    except (KeyError, InvalidVersion) as error:
        raise InputError(
            f"{where}: the checksum of Bazel {merged['bazel']} is not known.",
            "Add bazel-sha256, the sha256 of its windows-x86_64.exe.",
        ) from error


def _check_table(
    table: Mapping[str, Any], keys: Mapping[str, tuple[str, str]], list_key: str, item: type, where: str
) -> None:
    for key, value in table.items():
        if key == list_key:
            if not (isinstance(value, list) and all(isinstance(entry, item) for entry in value)):
                raise InputError(f"{where}: {key} is not a list.", f"Write {key} = [...].")
        elif key not in keys:
            raise InputError(f"{where}: unknown key {key}.", suggest(key, [*keys, list_key]))
        elif not (isinstance(value, str) and re.fullmatch(keys[key][0], value)):
            raise InputError(f"{where}: {key} is {value!r}.", f"Give {keys[key][1]}, in quotes.")
