"""The rules that say where a wheel runs. The facts are NVIDIA's, from its release notes and programming guide."""

from dataclasses import replace

import pytest
from packaging.version import Version

from jaxwright.catalog.accelerator import Cuda, Rocm
from jaxwright.catalog.candidate import Candidate, Pin, Source
from jaxwright.catalog.choosing import choose
from jaxwright.catalog.fit import Subject, judge
from jaxwright.catalog.gpus import parse_gpu, runs_on
from jaxwright.catalog.machine import Machine
from jaxwright.index.reach import Reach, shortfalls


def linux_wheel(release, **changes):
    wheel = Candidate(
        source=Source.INDEX,
        name=f"jaxlib {release}",
        release=Version(release),
        platform="linux",
        pythons=(Version("3.11"),),
        accelerator=Cuda(Version("12.1"), Version("8.9")),
        status="not tested",
        pins=(Pin("jaxlib", Version(release)),),
        gpu_code=("sm_80",),
    )
    return replace(wheel, **changes)


@pytest.mark.parametrize(
    ("platform", "driver", "is_enough"),
    [
        ("linux", "525.60.13", True),
        ("linux", "525.60.11", False),
        ("windows", "528.33", True),
        ("windows", "526.98", False),
    ],
)
def test_under_wsl2_a_linux_wheel_needs_the_driver_that_windows_needs(platform, driver, is_enough):
    fit = judge(linux_wheel("0.4.14"), Machine(platform, driver=Version(driver)))
    blocked_by = {obstacle.subject for obstacle in fit.blocking}
    assert (Subject.DRIVER not in blocked_by) == is_enough


def test_a_known_fit_comes_before_a_newer_and_better_tested_wheel_that_may_not_fit():
    known = linux_wheel("0.4.14")
    doubtful = linux_wheel("0.4.16", gpu_code=None, trust=1)
    choice = choose(Machine("linux", gpu=parse_gpu("A100")), [doubtful, known])
    assert [fit.candidate for fit in choice.fitting] == [known, doubtful]
    assert choice.best.candidate == known


@pytest.mark.parametrize(
    ("code", "served"),
    [
        ("sm_70", {70, 75}),
        ("sm_80", {80, 86, 89}),
        ("sm_86", {86, 89}),
        ("sm_90a", {90}),
        ("compute_86", {86, 89, 90, 120}),
    ],
)
def test_machine_code_runs_within_its_generation_and_ptx_on_every_later_gpu(code, served):
    assert {capability for capability in (61, 70, 75, 80, 86, 89, 90, 120) if runs_on([code], capability)} == served


@pytest.mark.parametrize(
    ("version", "targets", "lacks"),
    [
        ("6.2", ("gfx90a", "gfx1100"), None),
        ("6.1", ("gfx90a", "gfx1100", "gfx1201"), None),
        ("6.2", ("gfx1100",), "gfx90a"),
        ("6.2", ("gfx90a", "gfx1101"), "gfx1100"),
        ("6.4", ("gfx90a", "gfx1100"), "ROCm 6.4"),
    ],
)
def test_a_rocm_rebuild_keeps_every_target_and_needs_no_later_rocm(version, targets, lacks):
    old = Reach(Rocm(Version("6.2")), ("gfx90a", "gfx1100"), "avx")
    found = shortfalls(Reach(Rocm(Version(version)), targets, "avx"), old)
    assert [lacks in shortfall for shortfall in found] == ([True] if lacks else [])
