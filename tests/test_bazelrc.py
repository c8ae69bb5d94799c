"""Real Bazel reads every rc that we can render, after a workspace rc with upstream's traps."""

import json
import os
import shlex
import subprocess

import pytest

from jaxwright.catalog.accelerator import CPU, Cuda
from jaxwright.catalog.classic import classic_recipes
from jaxwright.catalog.support import buildable
from jaxwright.pipeline.options import BazelOptions, UserOption
from jaxwright.settings import Settings
from jaxwright.system.group import Group
from jaxwright.system.report import Reporter
from jaxwright.system.root import Root
from jaxwright.toolchain.bazel import get_bazel
from jaxwright.toolchain.needs import BazelNeed
from tests.support.commands import write_files

pytestmark = [pytest.mark.needs("linux"), pytest.mark.slow]
WORKSPACE = {
    ".bazelrc": """
build:avx_posix --copt=-mavx
build:mkl_open_source_only --define=mkl=1
build:cuda --repo_env TF_NEED_CUDA=1
build:cuda --action_env TF_CUDA_COMPUTE_CAPABILITIES="sm_35"
""",
    "WORKSPACE": 'load("//:spy.bzl", "spy")\nspy(name = "spy")\n',
    "BUILD": "",
    "spy.bzl": """
def _spy(context):
    context.file("BUILD", "")
    context.file("seen.json", json.encode(context.os.environ))
spy = repository_rule(_spy, environ = %s)
""",
}


class RealBazel:
    def __init__(self, recipe, root, folder):
        self.bazel = get_bazel(BazelNeed(recipe.bazel, "", 6), Root(root).claim(), Settings().mirrors, Reporter())
        self.folder = folder

    def run(self, *arguments):
        startup = [*self.bazel.command, f"--output_base={self.folder}/out", f"--bazelrc={self.folder}/ours"]
        environment = {"PATH": os.defpath, "HOME": str(self.folder), **self.bazel.variables}
        return subprocess.run([*startup, *arguments], cwd=self.folder, env=environment, capture_output=True, text=True)

    def seen_by_a_rule(self, bazelrc, variables):
        write_files(self.folder, WORKSPACE | {"ours": bazelrc, "spy.bzl": WORKSPACE["spy.bzl"] % json.dumps(variables)})
        done = self.run("build", "--noanalyze", "--experimental_repository_disable_download", "@spy//:all")
        assert done.returncode == 0, done.stderr
        seen = json.loads((self.folder / "out/external/spy/seen.json").read_bytes())
        return {name: seen.get(name) for name in variables}


@pytest.fixture(scope="module", params=[5, 6])
def bazel(request, shared_root, tmp_path_factory):
    recipe = next(recipe for recipe in classic_recipes().values() if recipe.bazel.major == request.param)
    real = RealBazel(recipe, shared_root, tmp_path_factory.mktemp("workspace"))
    yield real
    real.run("shutdown")


@pytest.mark.parametrize("platform", ["windows", "linux"])
def test_every_rc_parses_and_a_rule_sees_our_values(jaxwright, bazel, platform):
    shapes = {}
    for pair in ([], ["--cudnn", "8.9", "--gpus", "7.5,compute_86"]):
        recipes = buildable(classic_recipes(), platform, Cuda() if pair else CPU)
        releases = ",".join(str(r.version) for r in recipes if r.bazel.major == bazel.bazel.version.major)
        for features in ("baseline", "avx", "avx2"):
            flags = ["--platform", platform, "--jaxlib", releases, "--cpu-features", features, *pair]
            for plan in jaxwright("plan", "--json", *flags).json:
                options = [shlex.split(line)[1] for line in plan["bazelrc"].splitlines() if line.startswith("build ")]
                # Those that differ only in a path or a version are the same rc to the parser.
                shapes[tuple(o.rpartition("=")[0] if o.count("/") > 1 or "VERSION" in o else o for o in options)] = (
                    plan,
                    options,
                )
    assert len(shapes) >= 6
    for plan, options in shapes.values():
        meant = dict(option.split("=", 2)[1:] for option in options if option.startswith("--repo_env="))
        if plan["cuda"]:
            meant |= {
                "TF_NEED_CUDA": "1",
                "TF_CUDA_COMPUTE_CAPABILITIES": "sm_75,compute_86",
                "TF_CUDNN_VERSION": "8.9",
            }
        assert bazel.seen_by_a_rule(plan["bazelrc"], list(meant)) == meant


def test_a_users_text_arrives_intact(jaxwright, bazel):
    text = r"""C:\new folder\it's "quoted" # not a comment""" + "\\"
    (plan,) = jaxwright("plan", "--json", "--jaxlib", "0.4.14").json
    options = BazelOptions(Settings().github_mirror, of_user=(UserOption(f"--repo_env=MINE={text}"),))
    with options.written(Group(Root(jaxwright.folder / "root"), plan["group"])):
        assert bazel.seen_by_a_rule(plan["bazelrc"], ["MINE"]) == {"MINE": text}
