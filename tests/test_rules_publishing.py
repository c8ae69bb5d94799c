"""The rules that say which build installers get, and what a publisher may do to the host."""

import os
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from jaxwright.index import publishing, recovery
from jaxwright.index.folder import editing
from jaxwright.index.host import Host, reaching
from jaxwright.index.ledger import Addresses, Entry, Ledger, builds_of, predecessor, successor
from jaxwright.system.address import Address
from jaxwright.system.report import Reporter
from jaxwright.wheel.retag import Changes
from tests.support import downloads
from tests.support.commands import write_files
from tests.support.wheels import built_wheel, make_wheel
from tests.test_tagging import written

WITHDRAWALS = [{"yanked": ""}, {"removed": True}]


def build(number, **fields):
    tag = f"-{number}" if number else ""
    return Entry(f"jaxlib-0.4.11+cuda11.cudnn88{tag}-cp311-cp311-win_amd64.whl", 1, "a" * 64, "b" * 64, **fields)


def test_build_tags_are_in_the_order_of_their_numbers():
    """The wheel format sorts a build tag as a number, and puts a wheel without one first."""
    plain, second, ninth, tenth = map(build, (0, 2, 9, 10))
    entries = [ninth, tenth, plain, second]
    assert builds_of(plain.name, entries) == [plain, second, ninth, tenth]
    assert successor(plain, entries) == tenth
    assert predecessor(tenth, entries) == ninth


@pytest.mark.parametrize("withdrawal", WITHDRAWALS)
def test_a_withdrawn_build_replaces_nothing(withdrawal):
    plain, first, second = build(0), build(1), build(2, **withdrawal)
    assert successor(plain, [plain, first, second]) == first
    assert successor(first, [plain, first, second]) is None


def is_narrow_rebuild_sent(folder, *hosted):
    """Ours is build 2, for sm_86 alone. Its file is hosted apart, so comparing needs no rclone."""
    wheel = built_wheel(folder, "11.8", "8.8.1", ("sm_86",))
    rebuilt = written(wheel, lambda _wheel: Changes("cuda11.cudnn88", build=2))
    host = Host(Path("rclone"), Address.parse(str(folder / "site"), "it"), folder)
    loaded = recovery.Loaded(Ledger({entry.file_name: entry for entry in hosted}), [], {})
    with editing(rebuilt.parent, Reporter()) as index:
        changes = publishing.compare(index, host, loaded, Addresses(wheels_url="https://wheels.test"), verify=False)
    return rebuilt.name in [entry.file_name for entry in changes.new]


@pytest.mark.parametrize("withdrawal", WITHDRAWALS)
def test_a_wider_wheel_on_the_host_holds_ours_back_only_while_it_is_offered(tmp_path, withdrawal):
    wider = build(1, gpus=("sm_75", "sm_86"))
    assert not is_narrow_rebuild_sent(tmp_path / "offered", wider)
    assert is_narrow_rebuild_sent(tmp_path / "withdrawn", replace(wider, **withdrawal))
    # Withdrawing build 1 hands its users back to the plain wheel.
    plain = build(0, gpus=("sm_75", "sm_86"))
    assert not is_narrow_rebuild_sent(tmp_path / "behind", plain, replace(wider, **withdrawal))


@pytest.mark.slow
@pytest.mark.needs("linux")
def test_a_lost_wheel_is_not_mended_with_other_bytes_of_its_name(jaxwright, tmp_path):
    jaxwright.env["PATH"] = f"{downloads.rclone().parent}{os.pathsep}{jaxwright.env['PATH']}"
    theirs = make_wheel(tmp_path / "theirs", members={"jaxlib/by": "them"})
    make_wheel(tmp_path / "ours", members={"jaxlib/by": "us"})
    jaxwright("publish", "--wheels", "theirs", "--to", "site")
    hosted = tmp_path / "site" / theirs.name
    hosted.unlink()
    jaxwright("publish", "--wheels", "ours", "--to", "site", code=11)
    assert not hosted.exists()


@pytest.mark.slow
@pytest.mark.needs("linux")
def test_a_stalled_upload_is_left_alone_for_a_day(tmp_path):
    hours_idle = {"a.whl.jw-0123abcd": 23, "b.whl.jw-0123abcd": 25}
    site = write_files(tmp_path / "site", dict.fromkeys(hours_idle, ""))
    for name, hours in hours_idle.items():
        os.utime(site / name, (0, time.time() - hours * 3600))
    with reaching(downloads.rclone(), Address.parse(str(site), "it")) as host:
        assert host.list_wheels().abandoned == ["b.whl.jw-0123abcd"]
