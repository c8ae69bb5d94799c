"""Local Git repositories in the place of jax and XLA, and a recipe that pins them."""

import json

from jaxwright.system.files import shipped
from jaxwright.toolchain.layout import tree
from tests.support.commands import run, write_files

_PACK = """
import argparse, os, pathlib, shutil
parser = argparse.ArgumentParser()
parser.add_argument("--output_path")
output = parser.parse_known_args()[0].output_path
os.makedirs(output)
shutil.copy(pathlib.Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "wheel").read_text(), output)
"""


class Upstream:
    def __init__(self, folder):
        self.folder = folder

    def commit(self, repository, contents):
        folder = write_files(self.folder / repository, contents)
        git = ["git", "-C", folder, "-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
        git += ["-c", "core.autocrlf=false"]
        run(*git, "init", "--quiet")
        run(*git, "add", "--all")
        run(*git, "commit", "--quiet", "--message", "A change")
        return run(*git, "rev-parse", "HEAD")

    def jax_that_builds(self, wheel, **more):
        """A workspace for real Bazel whose build_wheel hands over `wheel`, since jaxlib cannot be compiled here."""
        contents = {name[1:]: path.read_bytes() for name, path in tree(shipped("templates") / "canary", "")}
        contents |= {"wheel": str(wheel), "build/build_wheel.py": _PACK}
        contents["build/BUILD"] = 'py_binary(name = "build_wheel", srcs = ["build_wheel.py"])\n'
        return self.commit("jax-ml/jax", contents | {name.replace("__", "/"): text for name, text in more.items()})

    def settings(self, release, fixes=(), mirror=None, **recipe):
        lines = [f"github-mirror = '{mirror or self.folder.as_uri()}'", f'[recipes."{release}"]']
        lines += [f"{key.replace('_', '-')} = {json.dumps(value)}" for key, value in recipe.items()]
        tables = [", ".join(f"{key} = {json.dumps(value)}" for key, value in fix.items()) for fix in fixes]
        return "\n".join(
            [*lines, "shipped-fixes = false", f"fixes = [{', '.join(f'{{ {table} }}' for table in tables)}]", ""]
        )
