"""What earlier versions stored and published opens whole. Nothing under data/format-* is ever made again."""

import shutil

import pytest
from packaging.version import Version

from jaxwright.catalog.accelerator import CPU, Cuda, Rocm
from jaxwright.index import view
from tests.support import stress
from tests.support.commands import PROJECT
from tests.support.stress import snapshot
from tests.support.wheels import links, make_wheel

DATA = PROJECT / "tests/data"
BUILT = "jaxlib-0.4.11+cuda11.cudnn88-cp311-cp311-win_amd64.whl"
YANKED = "jaxlib-0.4.13+cpu-cp311-cp311-win_amd64.whl"


def assert_is_the_folder_of_format_1(folder):
    seen = view.read(folder)
    built, yanked = seen.present[BUILT], seen.present[YANKED]
    assert seen.offered == [built]
    assert built.sha256 == "cd345c15d59b9f6dcc5d19b848b10b1771c5788f226fd1ed36a9610a6158ba0c"
    assert (built.tested, built.how, built.gpus) == ("gpu", "built", ("sm_75", "sm_86", "compute_86"))
    assert built.accelerator == Cuda(Version("11.8"), Version("8.8.1"))
    assert built.has_cuda_extra and built.has_dll_finder
    assert (yanked.path, yanked.yanked, yanked.yank_time) == (f"old/{YANKED}", "wrong results", 1798913963.964061)
    assert (yanked.accelerator, yanked.how, yanked.listed_time) == (CPU, "unknown", None)


def test_a_folder_of_format_1_is_read_as_it_is_and_migrated_when_written(jaxwright, tmp_path):
    shutil.copytree(DATA / "format-1", tmp_path, dirs_exist_ok=True)
    wheels = tmp_path / "wheels"
    assert_is_the_folder_of_format_1(wheels)
    assert snapshot(wheels) == snapshot(DATA / "format-1/wheels")

    outcome = jaxwright("index", "--json")
    assert outcome.json["listed"] == [BUILT, YANKED]
    assert "warning" not in outcome.err
    assert (wheels / "ledger.jsonl").read_text().startswith('{"format": 2,')
    assert_is_the_folder_of_format_1(wheels)
    assert links(wheels / "simple/jaxlib/index.html")[YANKED]["data-yanked"] == "wrong results"


@pytest.mark.slow
def test_the_settings_of_format_1_open(jaxwright, tmp_path):
    shutil.copytree(DATA / "format-1", tmp_path, dirs_exist_ok=True)
    assert [plan["cudnn"] for plan in jaxwright("plan", "--json").json] == ["8.6", "8.8"]


@pytest.mark.slow
@pytest.mark.needs("linux")
def test_a_host_of_format_1_keeps_all_but_the_users_bazel_options(publisher, tmp_path):
    host = shutil.copytree(DATA / "format-1-host", tmp_path / "host")
    before = stress.assert_readable(host)
    assert view.read(host).entries["jaxlib-0.4.30+rocm60-py3-none-any.whl"].accelerator == Rocm(Version("6.0"))
    assert b"format1secret" in (host / "ledger.jsonl").read_bytes()

    new = make_wheel(tmp_path / "wheels", "pkg", "3.0")
    publisher("publish", "--to", host, "--verify")
    assert stress.assert_readable(host) == before | {new.name}
    assert links(host / "simple/pkg/index.html")["pkg-2.0-py3-none-any.whl"]["data-yanked"] == "wrong results"
    assert "https://wheels.test/jax" in (host / "index.html").read_text()
    # A listed wheel's bytes never change. Only remove takes those away.
    assert [path for path, content in snapshot(host).items() if b"format1secret" in content] == [BUILT]

    # The records alone still hold everything.
    entries = view.read(host).entries
    for path in [host / "ledger.jsonl", *host.rglob("*.html")]:
        path.unlink()
    assert view.read(host).entries == entries


@pytest.mark.parametrize("folder", ["wheels", "host"])
def test_format_2_opens_whole(folder):
    entries = view.read(DATA / "format-2" / folder).entries
    assert {name: (e.how, e.tested, e.yanked, e.removed) for name, e in entries.items()} == {
        BUILT: ("built", "gpu", None, False),
        "jaxlib-0.4.7+cuda11.cudnn86-cp311-cp311-win_amd64.whl": ("adopted", "untested", None, False),
        "pkg-1.0-py3-none-any.whl": ("by hand", "untested", None, False),
        "pkg-2.0-py3-none-any.whl": ("by hand", "untested", "wrong results", False),
        "pkg-3.0-py3-none-any.whl": ("by hand", "untested", None, True),
    }
    adopted = entries["jaxlib-0.4.7+cuda11.cudnn86-cp311-cp311-win_amd64.whl"]
    assert (adopted.origin.source, adopted.origin.sha256) == ("https://wheels.test/cuda118", "ab" * 32)
    assert adopted.accelerator == Cuda(Version("11.8"), Version("8.6"))
    assert adopted.has_cuda_extra and adopted.has_dll_finder
    assert adopted.listed_time == 1799060512
