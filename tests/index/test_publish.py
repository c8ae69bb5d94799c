"""publish, through real rclone."""

import shutil

import pytest

from tests.support import downloads, stress
from tests.support.commands import write_files, write_program
from tests.support.wheels import built_wheel, links, make_wheel

pytestmark = [pytest.mark.needs("linux"), pytest.mark.slow]


@pytest.fixture(params=["folder", "s3"])
def host(request, tmp_path):
    """The destination, and the folder that holds it."""
    if request.param == "s3":
        return request.getfixturevalue("s3")
    return str(tmp_path / "site"), tmp_path / "site"


def test_runners_add_to_each_others_wheels_and_replace_none(publisher, host, tmp_path):
    address, folder = host
    first = make_wheel(tmp_path / "a", version="0.4.11+cpu")
    second = make_wheel(tmp_path / "b/sub folder", version="0.4.12+cpu")
    make_wheel(tmp_path / "b", version="0.4.11+cpu", members={"jaxlib/other": ""})
    publisher("publish", "--wheels", "a", "--to", address)
    assert first.name in publisher("publish", "--wheels", "b", "--to", address, code=11).err
    assert stress.assert_readable(folder) == {first.name, second.name}
    assert (folder / first.name).read_bytes() == first.read_bytes()

    shutil.copytree(tmp_path / "a", tmp_path / "stale")
    publisher("yank", "--wheels", "a", "--wheel", first.name, "--reason", "slow")
    for runner in ("a", "stale"):
        assert "0 new, 2 in all" in publisher("publish", "--wheels", runner, "--to", address).out
        assert links(folder / "simple/jaxlib/index.html")[first.name]["data-yanked"] == "slow"
    publisher("yank", "--wheels", "stale", "--wheel", first.name, "--undo")
    publisher("publish", "--wheels", "stale", "--to", address)
    assert "data-yanked" not in links(folder / "index.html")[first.name]


def test_publishers_at_once_drop_nothing(publisher, tmp_path):
    names = {make_wheel(tmp_path / f"runner{n}", version=f"0.4.{n}").name for n in range(4)}
    running = [publisher.start("publish", "--wheels", f"runner{n}", "--to", "site") for n in range(4)]
    said = [process.communicate() for process in running]
    assert [process.returncode for process in running] == [0] * 4, said
    assert set(links(tmp_path / "site/index.html")) == set(links(tmp_path / "site/simple/jaxlib/index.html")) == names


def test_a_run_that_is_cut_short_at_any_call_leaves_good_pages_and_goes_on(publisher, tmp_path):
    make_wheel(tmp_path / "wheels", version="0.4.1")
    publisher("publish", "--to", "site")
    real, count = downloads.rclone(), tmp_path / "count"
    for calls in range(2, 10):
        before = stress.assert_readable(tmp_path / "site")
        make_wheel(tmp_path / "wheels", version=f"0.4.{calls}")
        count.write_text("")
        script = f'echo >> {count}; [ $(wc -l < {count}) = {calls} ] && exit 1; exec {real} "$@"'
        failing = {"PATH": f"{write_program(tmp_path / 'failing/rclone', script).parent}:/usr/bin:/bin"}
        publisher("publish", "--to", "site", env=failing, code=11)
        assert before <= stress.assert_readable(tmp_path / "site")
    publisher("publish", "--to", "site")
    assert len(stress.assert_readable(tmp_path / "site")) == 9


def test_a_file_that_someone_else_put_there_is_not_replaced(publisher, tmp_path):
    theirs = make_wheel(tmp_path / "site", members={"jaxlib/theirs": ""})
    before = theirs.read_bytes()
    make_wheel(tmp_path / "wheels")
    publisher("publish", "--to", "site", code=11)
    assert (theirs.read_bytes(), links(tmp_path / "site/index.html")) == (before, {})


def test_pages_that_link_to_a_release_and_its_notes(publisher, tmp_path):
    wheel = built_wheel(tmp_path / "wheels", "11.8", "8.8.1", ("compute_86",))
    release = "https://github.com/o/r/releases/download/wheels"
    publisher("publish", "--to", "site", "--wheels-url", release, "--notes", "notes.md")
    href = links(tmp_path / "site/simple/jaxlib/index.html")[wheel.name]["href"]
    assert href.startswith(f"{release}/jaxlib-0.4.11%2Bcuda11.cudnn88-")
    assert list((tmp_path / "site").rglob("*.whl")) == []
    assert "| 3.11 | 11.8 | 8.8.1 | sm_86, compute_86 | avx |" in (tmp_path / "notes.md").read_text()
    assert f"Add --wheels-url {release}," in publisher("publish", "--to", "site", code=11).err
    assert links(tmp_path / "site/simple/jaxlib/index.html")[wheel.name]["href"] == href


@pytest.mark.parametrize(("task", "flag"), [("publish", "--to"), ("index", "--wheels")])
def test_someone_elses_home_page_is_not_replaced(publisher, tmp_path, task, flag):
    make_wheel(tmp_path / "wheels")
    write_files(tmp_path, {"site/index.html": "<h1>Our lab</h1>"})
    assert "did not write" in publisher(task, flag, "site", code=9).err
    assert {path.name: path.read_text() for path in (tmp_path / "site").iterdir()} == {"index.html": "<h1>Our lab</h1>"}


def test_a_wheel_that_the_host_lost_is_copied_again_and_one_deleted_here_can_be_yanked(publisher, host, tmp_path):
    address, folder = host
    assert "no index" in publisher("publish", "--to", address, code=2).err
    lost, deleted = (make_wheel(tmp_path / "wheels", version=version) for version in ("0.4.1", "0.4.2"))
    publisher("publish", "--to", address)
    (folder / lost.name).unlink()
    deleted.unlink()
    publisher("yank", "--wheel", deleted.name, "--reason", "bad")
    publisher("publish", "--to", address)
    assert stress.assert_readable(folder) == {lost.name, deleted.name}
    assert links(folder / "index.html")[deleted.name]["data-yanked"] == "bad"

    for gone in (lost, folder / lost.name):
        gone.unlink()
    assert f"{lost.name} is missing" in publisher("publish", "--to", address, code=11).err


def test_a_key_in_the_destination_is_not_shown(publisher, tmp_path):
    make_wheel(tmp_path / "wheels")
    assert "hunter2" not in publisher("publish", "--to", ":nosuch,key=hunter2:x", code=11).text
