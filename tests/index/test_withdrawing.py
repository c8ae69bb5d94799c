"""Taking a bad build back: yank, remove and replace, as real installers see them."""

import json
import os
import sys
import time

import pytest

from tests.support import stress
from tests.support.commands import new_environment, pip_install, run, uv_install
from tests.support.servers import static
from tests.support.wheels import built_wheel, links, make_wheel

pytestmark = pytest.mark.slow


def listed(wheels, project="jaxlib"):
    return links(wheels / "simple" / project / "index.html")


def states(jaxwright):
    return {row["wheel"]: row["state"] for row in jaxwright("index", "--json").json["wheels"]}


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


@pytest.mark.needs("linux")
def test_a_pin_installs_a_yanked_wheel_but_not_after_the_line_that_yank_prints(jaxwright, wheels, tmp_path, paste):
    bad = [make_wheel(wheels / "sub", "pkg", f"{number}.0+cpu") for number in (1, 2)]
    good, content = make_wheel(wheels, "pkg", "3.0+cpu"), bad[0].read_bytes()
    python, source = new_environment(tmp_path / "env"), ["--index-url", (wheels / "simple").as_uri()]
    said = jaxwright("yank", "--wheel", bad[0].name, "--wheel", bad[1].name).out
    assert "does not stop an exact pin" in said
    assert "Would install pkg-1.0+cpu" in pip_install(python, "--dry-run", *source, "pkg==1.0+cpu")

    paste(said, "jaxwright remove")
    for install in (pip_install, uv_install):
        with pytest.raises(AssertionError, match=r"No matching distribution|no version of pkg"):
            install(python, *source, "pkg==1.0+cpu")
    assert stress.assert_readable(wheels) == {good.name}
    assert list((wheels / "sub").iterdir()) == []

    # The name stays taken, and the file is kept until its owner deletes it.
    other = make_wheel(wheels, "pkg", "1.0+cpu", members={"pkg/other": ""})
    assert "other bytes" in jaxwright("index", code=9).out
    other.unlink()
    jaxwright("remove", "--undo", bad[0].name)
    assert bad[0].read_bytes() == content
    assert states(jaxwright) == {bad[0].name: "yanked", bad[1].name: "removed", good.name: "listed"}


@pytest.mark.parametrize("task", ["yank", "remove"])
def test_one_wrong_name_changes_nothing(jaxwright, wheels, task):
    wheel = make_wheel(wheels)
    jaxwright(task, wheel.name, "jaxlib-9-py3-none-any.whl", code=9)
    assert states(jaxwright) == {wheel.name: "listed"}


@pytest.mark.needs("linux")
@pytest.mark.parametrize("reason", [os.fsdecode(b"caf\xe9"), "x" * 1001], ids=["latin-1", "long"])
def test_a_reason_that_no_page_should_hold_is_refused(jaxwright, wheels, reason):
    wheel = make_wheel(wheels)
    assert "--reason" in jaxwright("yank", wheel.name, "--reason", reason, code=2).err
    assert states(jaxwright) == {wheel.name: "listed"}


@pytest.mark.needs("linux")
@pytest.mark.parametrize("task", ["yank", "remove"])
def test_a_withdrawn_wheel_does_not_come_back_under_a_build_tag(jaxwright, wheels, tmp_path, paste, task):
    bad = make_wheel(tmp_path / "bad", "pkg", members={"pkg/build": "bad"})
    good = make_wheel(tmp_path / "good", "pkg", members={"pkg/build": "good"})
    first, second = (f"pkg-0.4.11+cpu{tag}-py3-none-any.whl" for tag in ("", "-1"))
    jaxwright("retag", bad, "--local", "cpu")
    jaxwright(task, first)
    assert first in jaxwright("retag", bad, "--local", "cpu", "--rebuild", code=9).err
    jaxwright("retag", good, "--local", "cpu", "--rebuild")
    refusal = jaxwright("retag", bad, "--local", "cpu", "--rebuild", code=9).err
    paste(refusal, f"jaxwright {task} --undo")
    assert states(jaxwright) == {first: "replaced", second: "listed"}
    assert f"now installs the earlier build {first}" in jaxwright(task, second).err


@pytest.mark.needs("linux")
@pytest.mark.parametrize(("install", "start"), [(pip_install, "pip install"), (uv_install, "uv pip install")])
def test_the_printed_line_replaces_a_bad_build_where_upgrade_does_not(
    jaxwright, wheels, tmp_path, paste, install, start
):
    python = new_environment(tmp_path / "env")

    def retag(build, *flags):
        wheel = make_wheel(tmp_path / build, "jaxlib", members={"jaxlib/__init__.py": f"print({build!r})"})
        return jaxwright("retag", wheel, "--local", "cpu", *flags)

    with static(wheels) as address:
        pin = ["--no-deps", "--index-url", f"{address}/simple/", "jaxlib==0.4.11+cpu"]
        retag("bad", "--index-url", address)
        install(python, *pin)
        retag("mended", "--rebuild")
        if install is pip_install:
            install(python, "--upgrade", *pin)
        assert run(python, "-c", "import jaxlib") == "bad"
        paste(jaxwright("yank", "jaxlib-0.4.11+cpu-py3-none-any.whl").out, start, python)
    assert run(python, "-c", "import jaxlib") == "mended"


def test_index_shows_each_wheels_state_date_origin_and_test(jaxwright, wheels, tmp_path):
    built = built_wheel(wheels, "11.8", "8.8.1", ("sm_86",))
    gone = make_wheel(wheels, "pkg", "1.0")
    days = {time.strftime("%Y-%m-%d", time.gmtime())}
    jaxwright("retag", make_wheel(tmp_path), "--local", "cpu")
    days.add(time.strftime("%Y-%m-%d", time.gmtime()))
    gone.unlink()
    rows = [line.split(maxsplit=4) for line in jaxwright("index").out.splitlines()[1:-1]]
    assert {row.pop(2) for row in rows} <= days
    assert [" ".join(row).split() for row in rows] == [
        ["jaxlib-0.4.11+cpu-py3-none-any.whl", "listed", "retagged", "not", "tested"],
        [built.name, "listed", "built", "not", "tested"],
        [gone.name, "missing", "by", "hand", "not", "tested"],
    ]


@pytest.mark.parametrize("flags", [[], ["--rebuild"]])
def test_retag_replaces_no_wheel_by_one_that_runs_in_fewer_places(jaxwright, wheels, tmp_path, flags):
    listed = built_wheel(wheels, "11.2", "8.8.1", ("sm_75", "sm_86"))
    narrower = built_wheel(tmp_path, "11.8", "8.8.1", ("sm_86",))
    refusal = jaxwright("retag", narrower, "--local", "cuda11.cudnn88", *flags, code=9).err
    assert "it needs CUDA 11.8, not 11.2; it has no code for the GPUs that sm_75 serves" in refusal
    assert "--rebuild" not in refusal
    assert states(jaxwright) == {listed.name: "listed"}
