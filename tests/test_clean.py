import shutil

import pytest

from tests.support.commands import write_files
from tests.support.wheels import built_wheel, make_wheel

KEPT_WHEEL = "build/jaxlib-b/jaxlib-0.4.11+cuda11.cudnn88-cp311-cp311-win_amd64.whl"


def rc_of(name):
    return f"# Written by jaxwright for {name}. Bazel reads it after the workspace's own .bazelrc."


@pytest.fixture
def used(jaxwright, tmp_path):
    write_files(tmp_path / "root", {".jaxwright": "", "b/group/o/x": bytes(3 << 20), "cache/y": "", "downloads/z": ""})
    write_files(tmp_path / "build", {f"{name}/.bazelrc": rc_of(name) for name in ("jaxlib-a", "jaxlib-b")})
    built_wheel(tmp_path / "build/jaxlib-b", "11.8", "8.8.1", ("sm_86",))
    write_files(tmp_path, {"build/jaxlib-mine/.bazelrc": "not ours", "build/notes": "", "wheels/w.whl": ""})
    (tmp_path / "root/b/group/o/x").chmod(0o444)
    (tmp_path / "root/b/group/o").chmod(0o555)
    return jaxwright


def left(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_it_frees_what_can_be_made_again_and_all_frees_the_rest(used, tmp_path):
    before = left(tmp_path)
    assert "3 MiB would be freed" in used("clean", "--dry").out
    assert left(tmp_path) == before
    used("clean")
    always = ["build/jaxlib-mine/.bazelrc", "build/notes", "root/.jaxwright", "wheels/w.whl"]
    assert left(tmp_path) == sorted([*always, "build/jaxlib-b/.bazelrc", KEPT_WHEEL, "root/downloads/z"])
    used("clean", "--all")
    assert left(tmp_path) == always


def test_it_never_touches_the_index_or_a_root_that_is_not_ours(used, tmp_path):
    write_files(tmp_path, {"root/cache/wheels/w.whl": "", "home/downloads/mine": ""})
    used("clean", "--all", "--wheels", "root/cache/wheels")
    used("clean", "--all", "--root", "home")
    assert {"root/cache/wheels/w.whl", "home/downloads/mine"} <= set(left(tmp_path))
    assert "not jaxwright's" in used("doctor", "--canary", "--root", "home", code=4).out


def test_it_deletes_only_what_it_wrote(used, tmp_path):
    build = tmp_path / "build"
    write_files(build, {"jaxlib-b/build.log": "", "jaxlib-b/notes.txt": "", "jaxlib-a/old/build.log": ""})
    shutil.copytree(build / "jaxlib-b", build / "jaxlib-my-experiment")
    theirs = make_wheel(build / "jaxlib-a")
    experiment = left(build / "jaxlib-my-experiment")
    used("clean", "--all")
    assert left(build / "jaxlib-a") == [theirs.name, "old/build.log"]
    assert left(build / "jaxlib-b") == ["notes.txt"]
    assert left(build / "jaxlib-my-experiment") == experiment
