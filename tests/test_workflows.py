"""The GitHub Actions workflows."""

import os
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

from jaxwright.system import files
from tests.support import downloads
from tests.support.commands import PROJECT, Jaxwright, run, write_program
from tests.support.wheels import links, make_wheel

pytestmark = pytest.mark.needs("linux", "git")
WORKFLOWS = sorted((PROJECT / ".github/workflows").glob("*.yml"))


@pytest.mark.slow
def test_actionlint_and_shellcheck_find_nothing():
    tools = downloads.conda("actionlint", "actionlint", "shellcheck") / "bin"
    assert run(tools / "actionlint", f"-shellcheck={tools / 'shellcheck'}", *WORKFLOWS, cwd=PROJECT) == ""
    assert run(tools / "shellcheck", ".ci/run", ".github/publish-release.sh", cwd=PROJECT) == ""


def test_no_fork_reaches_a_runner_and_no_expression_reaches_a_command():
    for workflow in WORKFLOWS:
        text = workflow.read_text()
        assert not ("self-hosted" in text and re.search(r"pull_request|workflow_run|issue_comment", text))
        commands = re.findall(r"run: (\|\n(?: {10}.*\n)+|.*)", text)
        assert len(commands) > 5
        assert not [command for command in commands if "${{" in command]


class GitHub:
    """A repository and its releases, and jobs that publish there."""

    def __init__(self, jaxwright, upstream):
        upstream.commit("repository", {"README": ""})
        self.folder, self.origin = jaxwright.folder, upstream.folder / "repository"
        self.releases = self.folder / "releases"
        self.releases.mkdir()
        gh = write_program(self.folder / "bin/gh", f'exec {sys.executable} -S {PROJECT}/tests/support/gh.py "$@"')
        path = [gh.parent, downloads.rclone().parent, downloads.conda("jq", "jq") / "bin", Path(sys.executable).parent]
        self.env = jaxwright.env | {
            "PATH": os.pathsep.join([*map(str, path), os.environ["PATH"]]),
            "RELEASES": str(self.releases),
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_SERVER_URL": "https://github.test",
            "GITHUB_ACTOR": "tests",
        }

    def job(self, versions, built_by="first", code=0, **variables):
        checkout = self.clone("job")
        for version in versions:
            make_wheel(checkout / "wheels", version=version, members={"jaxlib/runner": built_by})
        return Jaxwright(checkout, self.env | variables, ("bash",))(PROJECT / ".github/publish-release.sh", code=code)

    def clone(self, name, *options):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        run("git", "clone", "--quiet", *options, self.origin, self.folder / name)
        return self.folder / name

    def listed(self):
        """The pages' links, each of which is followed here."""
        site = self.clone("site", "--branch=gh-pages")
        assert not (site / "README").exists()
        found = links(site / "simple/jaxlib/index.html")
        for name, link in found.items():
            path, _, sha256 = link["href"].removeprefix("https://github.test/o/r/releases/download/").partition("#")
            asset = self.releases / unquote(path)
            assert sha256 == f"sha256={files.sha256(asset)}"
            assert link["data-core-metadata"] == f"sha256={files.sha256(asset.with_name(f'{name}.metadata'))}"
            assert [notes.stem for notes in self.releases.glob("*.md") if name in notes.read_text()] == [
                asset.parent.name
            ]
        return found


@pytest.fixture
def github(jaxwright, upstream, monkeypatch):
    # The wheel library dates RECORD by this, so that one runner makes the same bytes in each job.
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    return GitHub(jaxwright, upstream)


def name(version):
    return f"jaxlib-{version}-py3-none-any.whl"


@pytest.mark.slow
def test_the_release_script_adds_mends_and_withdraws_but_never_replaces(github):
    github.job(["0.4.11", "0.4.12"])
    assert name("0.4.11") in github.job(["0.4.11", "0.4.13"], built_by="second", code=1).err
    assert len(github.listed()) == 3

    (github.releases / "wheels" / name("0.4.11")).write_bytes(b"cut")
    github.job(["0.4.11", "0.4.12"], YANK=name("0.4.13"), REASON="a $(b) c", REMOVE=name("0.4.12"))
    # The runner still has the removed wheel.
    github.job(["0.4.12"])
    assert {name: link.get("data-yanked") for name, link in github.listed().items()} == {
        name("0.4.11"): None,
        name("0.4.13"): "a $(b) c",
    }
    assert list(github.releases.glob("wheels/*0.4.12*")) == []


@pytest.mark.slow
def test_the_release_script_reads_an_asset_without_a_digest_and_fills_no_release_past_its_limit(github):
    full = github.releases / "wheels"
    same = make_wheel(full, version="0.4.11+cpu", members={"jaxlib/runner": "first"})
    other = make_wheel(full, version="0.4.12+cpu", members={"jaxlib/runner": "another"})
    theirs = other.read_bytes()
    (github.releases / "without-digest.txt").write_text(f"{same.name} {other.name}")
    for number in range(996):
        (full / f"other-{number}").write_text("x")

    outcome = github.job(["0.4.11+cpu", "0.4.12+cpu", "0.4.13+cpu"], code=1)
    assert [line.split()[3] for line in outcome.out.splitlines() if line.startswith("::error::")] == [other.name]
    github.job(["0.4.11+cpu"])
    assert {name: link["href"].split("/")[-2] for name, link in github.listed().items()} == {
        same.name: "wheels",
        name("0.4.13+cpu"): "wheels-2",
    }
    assert other.read_bytes() == theirs
