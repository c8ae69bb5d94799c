"""Pinned trees and their series, with real Git."""

import pytest

from jaxwright import builders
from jaxwright.cli.targets import read_targets
from jaxwright.errors import InputError, SourceError
from jaxwright.pipeline.sources import check_out, with_commits
from jaxwright.pipeline.store import Remotes
from jaxwright.settings.loading import load
from jaxwright.system import files
from jaxwright.system.group import Group
from jaxwright.system.report import Reporter
from tests.support.commands import run, write_files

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
        chosen = load({"jaxlib": "0.4.11", "root": str(self.folder / "root")}, file)
        (target,) = read_targets(chosen, builders.resolve, Reporter(), needs_release=True)
        group, remotes = Group(chosen.search.root, target.group), Remotes(chosen.mirrors, self.folder)
        self.group = group.folder
        check_out(with_commits(target, remotes).sources, group, remotes, Reporter())
        return self.state()

    def state(self):
        found = [*self.group.glob("jax/*.txt"), *self.group.glob("xla/[!.]*")]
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
    write_files(project.group, {"xla/z.cc": "edited by hand", "xla/stray.cc": "", "xla.index.lock": ""})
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
    with pytest.raises(SourceError, match="openxla/xla has no commit 0123456789"):
        project.get()


@pytest.mark.parametrize("line", [b"caf\xe9", b"caf\xc3\xa9", b"ends in\r", b"\xff\xfe \x80"])
def test_a_patch_is_bytes_from_the_file_to_the_tree(project, line):
    saved = b"--- a/y.cc\n+++ b/y.cc\n@@ -1,2 +1,2 @@\n one\n-two\n+" + line + b"\n"
    write_files(project.folder, {"local-patches/0.4.11/xla/mine.patch": saved})
    assert contents(project.get())["y.cc"] == b"one\n" + line + b"\n"


def test_patches_apply_in_the_order_of_their_names_after_the_recipes(project):
    chain = {"10.patch": ("b", "c"), "01.patch": ("ours", "a"), "02.patch": ("a", "b")}
    write_files(project.folder / "local-patches/0.4.11/jax", {n: patch("a.txt", *step) for n, step in chain.items()})
    assert contents(project.get())["a.txt"] == b"one\nc\nthree\n"


@pytest.mark.parametrize("saved", [b"", b"\xff\xfe", b"\r\n", b"nothing to commit\n"])
def test_an_empty_patch_is_refused(project, saved):
    write_files(project.folder, {"local-patches/0.4.11/xla/mine.patch": saved})
    with pytest.raises(InputError, match="holds no change"):
        project.get()


def test_a_recipe_takes_a_branch_or_a_tag(project):
    git = ["git", "-C", project.upstream.folder / "openxla/xla", "-c", "user.name=t", "-c", "user.email=t@t.invalid"]
    run(*git, "tag", "--annotate", "--message", "A tag", "v1", project.xla)
    run(*git, "branch", "mine/work")
    project.fixes = []
    project.xla = "v1"
    assert contents(project.get())["z.cc"] == b"pinned\n"
    project.xla = "mine/work"
    assert contents(project.get())["z.cc"] == b"a later change\n"
    project.xla = "absent"
    with pytest.raises(SourceError, match="no branch or tag absent"):
        project.get()
