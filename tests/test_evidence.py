"""Each recipe claims what its source shows, carries the fixes that it needs, and refuses too old a CUDA."""

import itertools
import re
import tomllib

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxwright.catalog.accelerator import CPU, Cuda, Rocm
from jaxwright.catalog.classic import classic_recipes
from jaxwright.catalog.evidence import evidence
from jaxwright.catalog.facts import facts
from jaxwright.catalog.pairs import choose_pair
from jaxwright.errors import UnsupportedError
from jaxwright.system.files import shipped

FIXES = tomllib.loads((shipped("patches") / "series.toml").read_text())["fix"]
RELEASES = [recipe["version"] for recipe in facts("releases")["recipe"]]
FLATC = "2cf82432eb2231a3cda9eabd4e33a87da9056971"
SSIZE_T = "e8e1c180416a380c8b59c6cc0c71d175d7327413"


def cuda(version):
    return Cuda(Version(version))


def fixes_for(release, platform, with_cuda):
    return [
        fix
        for fix in FIXES
        if release in SpecifierSet(fix["releases"])
        and fix["platform"] == platform
        and fix.get("cuda", with_cuda) == with_cuda
    ]


@pytest.mark.parametrize(
    ("release", "platform", "accelerator", "status", "words"),
    [
        ("0.3.25", "windows", cuda("11.1"), "reported", "published a wheel of it, with CUDA 11.1"),
        ("0.3.25", "windows", cuda("11.8"), "adapted", "with CUDA 11.1, not 11.8"),
        ("0.3.24", "windows", cuda("11.1"), "reported", "its wheel was not seen"),
        ("0.4.1", "windows", CPU, "broken", "does not compile with MSVC"),
        ("0.4.6", "windows", CPU, "untried", "no such build is known"),
        ("0.4.11", "windows", cuda("11.8"), "adapted", "did not have the four C++ fixes"),
        ("0.4.13", "windows", CPU, "adapted", "upstream published"),
        ("0.4.14", "windows", cuda("12.1"), "adapted", "published a wheel"),
        ("0.4.14", "windows", cuda("11.8"), "adapted", "its wheel was not seen"),
        ("0.4.14", "windows", CPU, "untried", "no such build is known"),
        ("0.4.16", "windows", cuda("11.8"), "untried", "no such build is known"),
        ("0.4.4", "linux", cuda("11.8"), "reported", "with CUDA 11.4 and 11.8"),
        ("0.4.4", "linux", cuda("11"), "reported", "with CUDA 11.4 and 11.8"),
        ("0.4.16", "linux", cuda("12.1"), "adapted", "with CUDA 11.8 and 12.0, not 12.1"),
        ("0.4.28", "linux", CPU, "reported", "upstream published"),
        ("0.4.28", "linux", Rocm(Version("6")), "untried", "no such build is known"),
    ],
)
def test_a_line_says_just_what_its_source_shows(release, platform, accelerator, status, words):
    found = evidence(Version(release), platform, accelerator)
    assert found.status == status
    assert words in found.why


@pytest.mark.parametrize("platform", ["windows", "linux"])
def test_no_build_with_a_fix_of_our_series_is_called_reported(platform):
    """No source had the whole of any series."""
    for release in RELEASES:
        for accelerator in (CPU, Cuda()):
            if fixes_for(release, platform, accelerator != CPU):
                assert evidence(Version(release), platform, accelerator).status != "reported", release


@pytest.mark.parametrize("with_cuda", [False, True])
def test_the_releases_that_get_the_fixes_for_flatc_and_ssize_t(with_cuda):
    def releases_with(commit):
        return [r for r in RELEASES if any(fix.get("commit") == commit for fix in fixes_for(r, "windows", with_cuda))]

    assert releases_with(FLATC) == ["0.4.11", "0.4.12", "0.4.13", "0.4.14", "0.4.15"]
    assert releases_with(SSIZE_T) == ["0.4.15"]


def test_only_the_four_cpp_fixes_change_what_a_wheel_computes():
    changing = [fix["commit"][:10] for fix in FIXES if not fix.get("compile-only")]
    assert changing == ["b0448b3984", "7412b436a9", "4035a8b733", "cb732a921f"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "too_old", "oldest"),
    [
        ("0.4.0", "--cuda 11.1 --cudnn 8.0", "--cuda 11.1 --cudnn 8.1"),
        ("0.4.13", "--cuda 11.7", "--cuda 11.8"),
        ("0.4.15", "--cuda 11.5", "--cuda 11.6"),
        ("0.4.16", "--cuda 11.6", "--cuda 11.7"),
        ("0.4.16", "--cudnn 8.2", "--cudnn 8.4"),
        ("0.4.17", "--cuda 11.7", "--cuda 11.8"),
        ("0.4.21", "--cuda 12.1", "--cuda 12.2"),
        ("0.4.21", "--cuda 12 --cudnn 8.8", "--cuda 12 --cudnn 8.9"),
        ("0.4.25", "--cuda 11.7", "--cuda 11.8"),
    ],
)
def test_a_version_below_the_floor_is_refused(jaxwright, release, too_old, oldest):
    plan = ("plan", "--platform", "linux", "--jaxlib", release)
    jaxwright(*plan, *too_old.split(), code=3)
    jaxwright(*plan, *oldest.split())


@pytest.mark.parametrize("release", ["0.3.25", "0.4.11", "0.4.13", "0.4.16", "0.4.21", "0.4.28"])
def test_following_the_remedies_for_a_refused_pair_ends_in_a_build(release):
    recipe = classic_recipes()[Version(release)]
    cudas = [None, "11", "11.0", "11.1", "11.4", "11.7", "11.9", "12", "12.0", "12.4", "12.9", "13"]
    cudnns = [None, "8", "8.0", "8.2", "8.4", "8.8", "8.9", "8.10", "9", "9.0", "9.10"]
    for first in itertools.product(cudas, cudnns):
        asked = dict(zip(("cuda", "cudnn"), first, strict=True))
        for _ in range(4):
            try:
                choose_pair(Cuda(*(version and Version(version) for version in asked.values())), recipe, [])
                break
            except UnsupportedError as refusal:
                first_way = refusal.remedy.partition(", or")[0]
                # Of a range, the last.
                asked |= dict(re.findall(r"--(\w+) (?:from \S+ to )?([\d.]*\d)", first_way))
        else:
            pytest.fail(f"{first} leads nowhere")
