"""The rules that name a wheel. The expected names follow the table of variants in docs/building.md."""

import re

import pytest
from packaging.version import Version

from jaxwright import builders
from jaxwright.catalog.accelerator import Cuda
from jaxwright.catalog.target import Request
from jaxwright.errors import WheelError
from tests.support.wheels import built_wheel, make_wheel, read_checked
from tests.test_tagging import retagged, tagged

# The default of build/build.py in jaxlib 0.4.11.
UPSTREAMS_GPUS = ("sm_52", "sm_60", "sm_70", "compute_80")


def tag_for(gpus):
    cuda = Cuda(Version("11.8"), Version("8.8"))
    request = Request(Version("0.4.11"), "windows", Version("3.11"), cuda, gpus=gpus)
    return builders.resolve(request, builders.shipped_recipes()).version.local


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [
        (UPSTREAMS_GPUS, "cuda11.cudnn88"),
        (("sm_70",), "cuda11.cudnn88.sm70"),
        (("sm_70", "compute_80"), "cuda11.cudnn88.sm70.sm80ptx"),
        (("sm_61", "sm_75", "sm_86"), "cuda11.cudnn88.sm61.sm75.sm86"),
    ],
)
def test_only_upstreams_whole_list_of_gpus_gets_the_plain_name(gpus, expected):
    assert tag_for(gpus) == expected


def test_four_or_more_gpus_become_a_digest_of_that_very_list():
    with_one_more = (*UPSTREAMS_GPUS, "sm_86")
    without_ptx = ("sm_52", "sm_60", "sm_70", "sm_80")
    with_another_first = ("sm_50", "sm_60", "sm_70", "sm_80")
    tags = {tag_for(gpus) for gpus in (with_one_more, without_ptx, with_another_first)}
    assert len(tags) == 3
    assert all(re.fullmatch(r"cuda11\.cudnn88\.gpus[0-9a-f]{6}", tag) for tag in tags)


@pytest.mark.parametrize("claimed", ["sm75", "sm75.sm86.sm89", "sm75.sm86ptx"])
def test_a_tag_names_neither_more_nor_fewer_gpus_than_the_wheel_has(tmp_path, claimed):
    by_its_tag = tagged(tmp_path / "tagged", "cuda11.cudnn88.sm75.sm86")
    by_its_provenance = built_wheel(tmp_path / "built", "11.8", "8.8.1", ("sm_75", "sm_86"))
    for wheel in (by_its_tag, by_its_provenance):
        with pytest.raises(WheelError, match=r"its GPUs are sm75\.sm86"):
            retagged(wheel, local=claimed)


def test_the_data_folder_takes_the_new_version_too(tmp_path):
    """The wheel format names it {distribution}-{version}.data."""
    wheel = make_wheel(tmp_path, "pkg", "1.0", members={"pkg-1.0.data/scripts/tool": "#!python"})
    folders = {member.partition("/")[0] for member in read_checked(retagged(wheel, local="mine"))}
    assert folders == {"pkg", "pkg-1.0+mine.data", "pkg-1.0+mine.dist-info"}
