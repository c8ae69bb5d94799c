"""The folder of wheels, its pages, and installers reading them."""

import os
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock, Timeout

from jaxwright.errors import ListingError
from jaxwright.index.adding import add_copies
from jaxwright.index.folder import editing
from jaxwright.system import files
from jaxwright.system.report import Reporter
from tests.support import stress
from tests.support.commands import new_environment, pip_install, run, uv_install, write_files
from tests.support.servers import static
from tests.support.wheels import links, make_wheel, rewrite

# Prints each wheel that is opened.
SPY = """
import sys
def spy(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".whl"):
        print("opened", arguments[0], file=sys.stderr)
sys.addaudithook(spy)
"""


def listed(wheels, project="jaxlib"):
    return links(wheels / "simple" / project / "index.html")


@pytest.mark.parametrize("install", [pip_install, uv_install])
@pytest.mark.parametrize("scheme", ["file", "http"])
@pytest.mark.slow
def test_installers_use_it_with_hashes_required_after_a_move(jaxwright, wheels, tmp_path, install, scheme):
    wheel = make_wheel(wheels / "sub folder #1", "My_Pkg", "1.0+cuda11.cudnn88")
    make_wheel(wheels, "My_Pkg", "1.0+cuda12.cudnn89")
    jaxwright("index")
    (tmp_path / "locked.txt").write_text(f"my.pkg==1.0+cuda11.cudnn88 --hash=sha256:{files.sha256(wheel)}")
    moved, python = wheels.rename(tmp_path / "moved"), new_environment(tmp_path / "env")
    with static(moved) as server:
        address = server if scheme == "http" else moved.as_uri()
        install(python, "--index-url", f"{address}/simple/", "--require-hashes", "-r", tmp_path / "locked.txt")
    assert run(python, "-c", "import My_Pkg.version as v; print(v.__version__)") == "1.0+cuda11.cudnn88"


def test_bad_wheels_are_named_and_left_and_the_rest_listed(jaxwright, wheels):
    good = make_wheel(wheels, version="0.4.1")
    truncated = make_wheel(wheels, version="0.4.2")
    truncated.write_bytes(truncated.read_bytes()[:-30])
    bad = [
        truncated,
        rewrite(make_wheel(wheels, version="0.4.3"), lambda members: members.update({"jaxlib/__init__.py": b"!"})),
        make_wheel(wheels, version="0.4.4").rename(wheels / "jaxlib-0.4.4+cuda11.cudnn88-py3-none-any.whl"),
        make_wheel(wheels, version="0.4.5").rename(wheels / "jaxlib-0.4.5-cp310-cp310-win_amd64.whl"),
        shutil.copy(good, wheels / f"{good.stem} - Copy.whl"),
    ]
    write_files(wheels, {"Thumbs.db": "", "notes.txt": "", "._x.whl": "", "a.whl/b": "", "x.whl.crdownload": ""})
    outcome = jaxwright("index", "--json", code=9)
    assert sorted(problem["subject"] for problem in outcome.json["rejected"]) == sorted(path.name for path in bad)
    assert "--local cuda11.cudnn88" in outcome.out
    assert outcome.json["listed"] == list(listed(wheels)) == [good.name]
    assert all(path.exists() for path in [*bad, wheels / "notes.txt"])


@pytest.mark.slow
def test_a_new_wheel_is_read_once_and_an_unchanged_one_never(jaxwright, wheels):
    make_wheel(wheels, version="0.4.1")
    jaxwright("index")
    page = (wheels / "simple/index.html").stat().st_mtime_ns
    new = make_wheel(wheels, version="0.4.2")
    assert [line for line in jaxwright.patched(SPY)("index").err.splitlines() if "opened" in line] == [f"opened {new}"]
    assert "opened" not in jaxwright.patched(SPY)("index").err
    assert (wheels / "simple/index.html").stat().st_mtime_ns == page
    assert jaxwright.patched(SPY)("index", "--recheck").err.count("opened") == 2


@pytest.mark.needs("linux")
@pytest.mark.slow
def test_a_listed_name_never_comes_to_mean_other_bytes(jaxwright, wheels):
    wheel = make_wheel(wheels, members={"jaxlib/x": "a"})
    original, before = wheel.read_bytes(), wheel.stat()
    jaxwright("index")
    wheel.write_bytes(original[:10] + b"\1" + original[11:])
    os.utime(wheel, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "listed with other bytes" in jaxwright("index", code=9).out
    assert listed(wheels) == {}
    wheel.unlink()
    jaxwright("index")
    make_wheel(wheels, members={"jaxlib/x": "b"})
    jaxwright("index", code=9)
    wheel.write_bytes(original)
    jaxwright("index")
    assert list(listed(wheels)) == [wheel.name]


def test_the_pages_can_be_made_again_from_the_wheels_and_the_ledger(jaxwright, wheels):
    jaxwright("yank", "--wheel", make_wheel(wheels).name)
    before = {path: path.read_bytes() for path in wheels.rglob("*") if path.suffix in (".html", ".metadata")}
    for path in before:
        path.unlink()
    (wheels / ".seen.json").write_text("not JSON")
    jaxwright("index")
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.slow
def test_killed_at_every_step(jaxwright):
    stress.kill_at_every_step(jaxwright)


@pytest.mark.slow
def test_killed_in_mid_write(jaxwright):
    stress.kill_in_mid_write(jaxwright)


@pytest.mark.needs("linux")
@pytest.mark.slow
def test_several_writers_at_once(jaxwright):
    stress.race(jaxwright)


@pytest.mark.needs("linux")
@pytest.mark.parametrize("room", [200, 3000, 50_000])
@pytest.mark.slow
def test_out_of_disk(jaxwright, wheels, tmp_path, room):
    jaxwright("retag", "--wheel", make_wheel(tmp_path), "--local", "first")
    big = make_wheel(tmp_path, members={"jaxlib/x": os.urandom(5 << 20 if room > 3000 else 10)})
    full = jaxwright.patched(f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))")
    assert "free disk space" in full("retag", "--wheel", big, "--local", "second", code=13).err
    assert "jaxlib-0.4.11+first-py3-none-any.whl" in stress.assert_readable(wheels)
    jaxwright("retag", "--wheel", big, "--local", "second")
    assert len(stress.assert_readable(wheels)) == 2


def test_wheels_are_added_together_or_not_at_all(wheels, tmp_path):
    taken = make_wheel(wheels, "pjrt")
    plugin, rival = make_wheel(tmp_path, "plugin"), make_wheel(tmp_path, "pjrt", members={"pjrt/other": ""})
    with pytest.raises(ListingError, match="other bytes"), editing(wheels, Reporter()) as index:
        add_copies(index, [plugin, rival], "gpu")
    assert [path.name for path in wheels.rglob("*.whl")] == [taken.name]

    for tested in ("gpu", "imported"):
        with editing(wheels, Reporter()) as index:
            added = add_copies(index, [plugin, taken], tested)
        assert [(entry.file_name, entry.tested) for entry in added] == [(plugin.name, "gpu"), (taken.name, "gpu")]
    assert stress.assert_readable(wheels) == {plugin.name, taken.name}


@pytest.mark.slow
def test_killed_between_two_wheels_that_belong_together(jaxwright, wheels, tmp_path):
    pair = [make_wheel(tmp_path, project) for project in ("first", "second")]
    die = "import os, pathlib\nrename = pathlib.Path.replace\n"
    die += "pathlib.Path.replace = lambda a, b: os._exit(99) if b.match('second*.whl') else rename(a, b)"
    jaxwright.patched(die)("retag", *pair, "--local", "x", code=99)
    assert list(wheels.glob("first*.whl")) != []
    assert jaxwright("index", "--json").json["listed"] == []


def test_a_name_is_taken_in_every_spelling(wheels):
    first = make_wheel(wheels, "pkg", "1.0+cpu")
    with editing(wheels, Reporter()):
        pass
    other = make_wheel(wheels, "PKG", "1.0+CPU", members={"pkg/other": ""})
    with editing(wheels, Reporter()) as index:
        assert (list(index.listed), [problem.subject for problem in index.rejected]) == ([first.name], [other.name])


@pytest.mark.needs("linux")
def test_a_file_that_cannot_be_listed_stops_nothing_else(wheels):
    good = make_wheel(wheels / os.fsdecode(b"caf\xe9"))
    long = make_wheel(wheels, version=f"0.4.11+{'x' * 220}")
    make_wheel(wheels / "two\nlines", version="0.4.12")
    (wheels / "gone-1-py3-none-any.whl").symlink_to("nowhere")
    for _ in range(2):
        with editing(wheels, Reporter()) as index:
            assert list(index.listed) == [good.name]
        rejected = {problem.subject.rpartition("/")[2] for problem in index.rejected}
        assert rejected == {long.name, "jaxlib-0.4.12-py3-none-any.whl", "gone-1-py3-none-any.whl"}


@pytest.mark.parametrize(
    "page", ["index.html", "simple/index.html", "simple/jaxlib/index.html", "simple/new/index.html"]
)
def test_someone_elses_page_is_never_replaced(wheels, tmp_path, page):
    make_wheel(wheels)
    with editing(wheels, Reporter()):
        pass
    theirs = '<!DOCTYPE html>\n<html><body><a href="x-1-py3-none-any.whl#sha256=0">x</a></body></html>'
    write_files(wheels, {page: theirs})
    before = stress.snapshot(wheels)
    with pytest.raises(ListingError, match=f"{page} that jaxwright did not"), editing(wheels, Reporter()) as index:
        add_copies(index, [make_wheel(tmp_path, "new")], "cpu")
    assert stress.snapshot(wheels) == before


def test_the_pages_keep_their_address(wheels):
    make_wheel(wheels)
    for given, shown in [("https://a.test", "a.test"), (None, "a.test"), ("https://b.test", "b.test")]:
        with editing(wheels, Reporter(), index_url=given):
            pass
        assert f"https://{shown}" in (wheels / "index.html").read_text()


@pytest.mark.slow
@pytest.mark.needs("linux")
def test_a_yank_survives_the_deletion_of_the_lock_file(jaxwright, wheels):
    wheel = make_wheel(wheels)
    with editing(wheels, Reporter()):
        (wheels / ".lock").unlink()
        yank = jaxwright.start("yank", wheel.name, "--reason", "bad")
        assert "Waiting" in yank.stderr.readline()
    yank.communicate()
    assert (yank.returncode, listed(wheels)[wheel.name]["data-yanked"]) == (0, "bad")


@pytest.mark.needs("linux")
def test_a_writer_that_holds_only_the_lock_file_is_waited_for(jaxwright, wheels):
    """As one on another machine does, whose lock of the folder a network drive does not pass on."""
    make_wheel(wheels)
    with FileLock(wheels / ".lock"):
        index = jaxwright.start("index")
        assert "Waiting" in index.stderr.readline()
        assert not (wheels / "ledger.jsonl").exists()
    index.communicate()
    assert index.returncode == 0


def test_the_lock_file_is_held_on_the_first_run_and_on_later_ones(wheels):
    for _ in range(2):
        with editing(wheels, Reporter()), pytest.raises(Timeout):
            FileLock(wheels / ".lock").acquire(blocking=False)


def test_a_ledger_that_changed_behind_the_lock_is_not_overwritten(wheels):
    make_wheel(wheels)
    with pytest.raises(ListingError, match="was changed"), editing(wheels, Reporter()):
        (wheels / "ledger.jsonl").write_text("another writer's")
    assert (wheels / "ledger.jsonl").read_text() == "another writer's"


@pytest.mark.slow
@pytest.mark.needs("linux")
def test_a_renamed_wheel_is_no_problem_once_its_remedy_was_run(jaxwright, wheels, paste):
    wheels = wheels.with_name("another folder")
    renamed = make_wheel(wheels).rename(wheels / "jaxlib-0.4.11+cpu-py3-none-any.whl")
    before = renamed.read_bytes()
    assert "warning" not in paste(jaxwright("index", "--wheels", wheels, code=9).out, "jaxwright retag").err
    for flags in ([], [], ["--recheck"]):
        assert jaxwright("index", "--wheels", wheels, "--json", *flags).json["listed"] == [renamed.name]
    assert stress.assert_readable(wheels) == {renamed.name}
    assert renamed.read_bytes() == before
    renamed.write_bytes(before[:-1])
    jaxwright("index", "--wheels", wheels, code=9)


def test_listing_the_tasks_imports_nothing_heavy():
    script = "import sys, jaxwright.cli.invoking; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not modules & {"jinja2", "requests", "rich", "packaging", "psutil", "rattler", "filelock"}
