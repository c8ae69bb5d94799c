"""The rules that say where a wheel runs. The facts are NVIDIA's, from its release notes and programming guide."""

import pytest
from msgspec.structs import replace
from packaging.version import Version

from jaxwright.catalog.accelerator import CPU, Cuda, Rocm
from jaxwright.catalog.candidate import Candidate, Pin, Source
from jaxwright.catalog.choosing import choose
from jaxwright.catalog.fit import Subject, Verdict, judge, python_for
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


def pythons(*minors):
    return tuple(Version(f"3.{minor}") for minor in minors)


def test_where_no_python_is_named_the_newest_is_taken():
    wide = linux_wheel("0.4.14", name="wide", pythons=pythons(9, 10, 11))
    narrow = linux_wheel("0.4.14", name="narrow", pythons=pythons(10))
    assert choose(Machine("linux"), [narrow, wide]).best.candidate == wide
    assert python_for(wide, Machine("linux")) == Version("3.11")


@pytest.mark.parametrize("accelerator", [None, Cuda()])
def test_a_wheel_that_does_not_name_its_cuda_is_neither_a_fit_nor_ruled_out(accelerator):
    wheel = linux_wheel("0.4.14", accelerator=accelerator)
    assert judge(wheel, Machine("linux", cuda=Version("12.2"))).verdict is Verdict.UNKNOWN
    assert judge(wheel, Machine("linux", cudnn=Version("8.9"))).verdict is Verdict.UNKNOWN


def test_where_no_wheel_can_use_the_gpu_the_one_for_the_cpu_is_offered():
    for_cuda = linux_wheel("0.4.16")
    for_cpu = linux_wheel("0.4.14", accelerator=CPU, gpu_code=None)
    choice = choose(Machine("linux", gpu=parse_gpu("GTX 1080")), [for_cuda, for_cpu])
    assert choice.best is None
    assert [(fit.candidate, fit.change) for fit in choice.changes] == [(for_cpu, "run on the CPU")]


def test_beside_the_smallest_change_comes_another_way_that_takes_one_more():
    machine = Machine("linux", Version("3.11"), cuda=Version("11.8"), cudnn=Version("8.6"))
    other_python = linux_wheel("0.4.11", pythons=pythons(10), accelerator=Cuda(Version("11.8"), Version("8.6")))
    other_cuda_and_cudnn = linux_wheel("0.4.14")
    choice = choose(machine, [other_cuda_and_cudnn, other_python])
    assert [fit.candidate for fit in choice.changes] == [other_python, other_cuda_and_cudnn]


@pytest.mark.parametrize(
    ("platform", "changes", "why"),
    [
        ("linux", {"platform": "windows"}, "is for Windows"),
        ("windows", {"source": Source.UPSTREAM}, "no GPU wheels for native Windows"),
        ("windows", {"source": Source.UPSTREAM, "accelerator": CPU}, "is for Linux"),
    ],
)
def test_a_wheel_for_another_system_is_ruled_out_for_the_true_reason(platform, changes, why):
    (obstacle,) = judge(linux_wheel("0.4.14", **changes), Machine(platform)).blocking
    assert why in obstacle.why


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
