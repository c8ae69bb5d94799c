"""Pinned trees and their series, with real Git."""

import pytest

from jaxwright.errors import DownloadError, InputError, SourceError
from jaxwright.pipeline.matrix import make_plans
from jaxwright.pipeline.sources import get_sources
from jaxwright.settings import loading as settings
from jaxwright.system import files
from jaxwright.system.report import Reporter
from tests.support.commands import write_files

pytestmark = pytest.mark.needs("git")
XLA = "https://github.com/openxla/xla"


def patch(name, old, new):
    return f"--- a/{name}\n+++ b/{name}\n@@ -2 +2 @@\n-{old}\n+{new}\n"


class Project:
    def __init__(self, upstream, folder):
        self.upstream, self.folder = upstream, folder
        self.jax = upstream.commit("jax-ml/jax", {"a.txt": "one\ntwo\nthree\n", ".gitattributes": "* text=auto\n"})
        self.xla = upstream.commit("openxla/xla", {"x.cc": "one\ntwo\n", "y.cc": "one\ntwo\n", "z.cc": "pinned\n"})
        upstream.commit("openxla/xla", {"z.cc": "a later change\n"})
        self.fix = upstream.commit("openxla/xla", {"x.cc": "one\nfixed\n", "y.cc": "one\nunwanted\n"})
        write_files(folder, {"ours.patch": patch("a.txt", "two", "ours")})
        self.fixes = [
            {"tree": "xla", "why": "Theirs.", "repository": XLA, "commit": self.fix, "paths": ["x.cc"]},
            {"tree": "jax", "why": "Ours.", "patch": "ours.patch"},
        ]

    def get(self):
        file = self.folder / "jaxwright.toml"
        file.write_text(self.upstream.settings("0.4.11", self.fixes, jax=self.jax, xla=self.xla))
        chosen = settings.load({"jaxlib": "0.4.11", "root": str(self.folder / "root")}, file)
        (plan,) = make_plans(chosen, Reporter(), canary=False)
        self.lane = plan.lane.folder
        get_sources(plan.target, plan.lane, chosen, Reporter())
        return self.state()

    def state(self):
        found = [*self.lane.glob("jax/*.txt"), *self.lane.glob("xla/*")]
        return {path.name: (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_ino) for path in found}


@pytest.fixture
def project(upstream, tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[core]\nautocrlf = true\neol = crlf\n[diff]\nnoprefix = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return Project(upstream, tmp_path)


def contents(state):
    return {name: facts[0] for name, facts in state.items()}


def test_the_series_applies_under_autocrlf_and_a_second_run_changes_nothing_offline(project):
    first = project.get()
    assert contents(first) == {
        "a.txt": b"one\nours\nthree\n",
        "x.cc": b"one\nfixed\n",
        "y.cc": b"one\ntwo\n",
        "z.cc": b"pinned\n",
    }
    files.remove(project.upstream.folder)
    assert project.get() == first


def test_a_fix_that_fails_changes_no_file(project):
    before = project.get()
    write_files(
        project.folder, {"ours.patch": patch("a.txt", "two", "other"), "bad.patch": patch("x.cc", "absent", "new")}
    )
    project.fixes.append({"tree": "xla", "why": "Wrong.", "patch": "bad.patch"})
    with pytest.raises(SourceError, match=r"bad\.patch does not apply"):
        project.get()
    assert project.state() == before


def test_a_dropped_fix_and_a_hand_edit_are_undone_and_other_files_untouched(project):
    before = project.get()
    write_files(project.lane, {"xla/z.cc": "edited by hand", "xla/stray.cc": "", "xla.index.lock": ""})
    del project.fixes[0]
    after = project.get()
    assert contents(after) == contents(before) | {"x.cc": b"one\ntwo\n"}
    assert after["y.cc"] == before["y.cc"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_patch_as_windows_saves_it(project, encoding):
    saved = "--- a/y.cc\n+++ b/y.cc\n@@ -1,2 +1,2 @@\n one\n-two\n+mine".replace("\n", "\r\n").encode(encoding)
    write_files(project.folder, {"local-patches/0.4.11/xla/01 mine.patch": saved})
    assert contents(project.get())["y.cc"] == b"one\nmine\n"


def test_a_users_patch_as_people_name_it(project):
    others = dict.fromkeys(("README.md", "0.4.12/xla/other.patch", "v0.4.11/XLA/.mine.swp"), "not a patch")
    write_files(project.folder / "local-patches", others | {"v0.4.11/XLA/a.patch.txt": patch("y.cc", "two", "mine")})
    assert contents(project.get())["y.cc"] == b"one\nmine\n"


@pytest.mark.parametrize(
    ("name", "said"), [("0.4.11/a.patch", "which tree"), ("xla/a.patch", "which release"), ("0.4.11/xla/a", "whether")]
)
def test_a_users_patch_in_the_wrong_place_is_not_ignored(project, name, said):
    write_files(project.folder / "local-patches", {name: patch("y.cc", "two", "mine")})
    with pytest.raises(InputError, match=said):
        project.get()


def test_an_absent_commit_names_the_repository(project):
    project.xla = "0123456789" * 4
    with pytest.raises(DownloadError, match="openxla/xla"):
        project.get()
