"""The folder of wheels, its pages, and installers reading them."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from jaxwright.system import files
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


@pytest.fixture
def wheels(tmp_path):
    return tmp_path / "wheels"


def listed(wheels, project="jaxlib"):
    return links(wheels / "simple" / project / "index.html")


@pytest.mark.parametrize("install", [pip_install, uv_install])
@pytest.mark.parametrize("scheme", ["file", "http"])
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


def test_a_yanked_wheel_is_passed_over_until_it_is_restored(jaxwright, wheels, tmp_path):
    make_wheel(wheels, "pkg", "1.0")
    newer = make_wheel(wheels, "pkg", "2.0", metadata="Requires-Python: >=3.8,<4\n")

    def chosen(*source):
        flags = ["install", "--dry-run", "--quiet", "--report=-", "--isolated", "--disable-pip-version-check"]
        return json.loads(run(sys.executable, "-m", "pip", *flags, *source, "pkg"))["install"][0]["metadata"]["version"]

    reason = '<script>"a" & b</script>'
    jaxwright("yank", "--wheel", newer.name, "--reason", reason)
    link = listed(wheels, "pkg")[newer.name]
    assert (link["data-yanked"], link["data-requires-python"]) == (reason, ">=3.8,<4")
    assert reason not in (wheels / "index.html").read_text()
    assert (
        chosen("--index-url", (wheels / "simple").as_uri())
        == chosen("--no-index", "-f", wheels / "index.html")
        == "1.0"
    )
    jaxwright("yank", "--wheel", newer, "--undo")
    assert chosen("--index-url", (wheels / "simple").as_uri()) == "2.0"
    assert f"Did you mean {newer.name}" in jaxwright("yank", "--wheel", "pkg-2.0-py3.whl", code=9).err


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


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 3}\n', "Upgrade"), ('{"format": 1}\n<<<<<<< HEAD\n', "Line 2")]
)
def test_a_ledger_that_cannot_be_read_is_never_overwritten(jaxwright, wheels, text, message):
    write_files(wheels, {"ledger.jsonl": text})
    assert message in jaxwright("index", code=9).err
    assert (wheels / "ledger.jsonl").read_text() == text


def test_killed_at_every_step(jaxwright):
    stress.kill_at_every_step(jaxwright)


def test_killed_in_mid_write(jaxwright):
    stress.kill_in_mid_write(jaxwright)


@pytest.mark.needs("linux")
def test_several_writers_at_once(jaxwright):
    stress.race(jaxwright)


@pytest.mark.needs("linux")
@pytest.mark.parametrize("room", [200, 3000, 50_000])
def test_out_of_disk(jaxwright, wheels, tmp_path, room):
    jaxwright("retag", "--wheel", make_wheel(tmp_path), "--local", "first")
    big = make_wheel(tmp_path, members={"jaxlib/x": os.urandom(5 << 20 if room > 3000 else 10)})
    full = jaxwright.patched(f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))")
    assert "free disk space" in full("retag", "--wheel", big, "--local", "second", code=13).err
    assert "jaxlib-0.4.11+first-py3-none-any.whl" in stress.assert_readable(wheels)
    jaxwright("retag", "--wheel", big, "--local", "second")
    assert len(stress.assert_readable(wheels)) == 2


def test_listing_the_tasks_imports_nothing_heavy():
    script = "import sys, jaxwright.cli; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not modules & {"jinja2", "requests", "rich", "packaging", "psutil", "rattler", "filelock"}
