"""A working tree is built as it is, and never changed. The tree here is the canary's workspace, shaped like jax."""

import json
import zipfile

import pytest

from jaxwright.builders.canary import shipped_workspace
from tests.support.commands import run, write_files

pytestmark = pytest.mark.needs("git")
FILES = 12
BUILD_FILE = """
cc_library(name = "parts", srcs = glob(["*.c"]), linkstatic = True)
py_binary(name = "build_wheel", srcs = ["build_wheel.py"], data = [":archive"])
filegroup(name = "archive", srcs = [":parts"])
"""
PACK = """
import argparse, os, pathlib
from wheel.wheelfile import WheelFile
parser = argparse.ArgumentParser()
parser.add_argument("--output_path")
output = parser.parse_known_args()[0].output_path
os.makedirs(output)
with WheelFile(f"{output}/jaxlib-0.4.11-cp311-cp311-linux_x86_64.whl", "w") as wheel:
    for source in pathlib.Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "build").glob("*.c"):
        wheel.writestr(f"jaxlib/{source.name}", source.read_bytes())
    wheel.writestr("jaxlib-0.4.11.dist-info/METADATA", "Metadata-Version: 2.1\\nName: jaxlib\\nVersion: 0.4.11\\n")
    wheel.writestr("jaxlib-0.4.11.dist-info/WHEEL", "Wheel-Version: 1.0\\nTag: cp311-cp311-linux_x86_64\\n")
"""
# This jaxlib holds only C files, so JAX cannot be run on it.
NO_SMOKE_TEST = "import jaxwright.pipeline.build as b; b.smoke_test = lambda *_: 'untested'"


@pytest.fixture
def jax(upstream):
    contents = shipped_workspace("canary") | {"build/BUILD": BUILD_FILE, "build/build_wheel.py": PACK}
    contents |= {f"build/part{n}.c": f"int part{n}(void) {{ return {n}; }}\n" for n in range(FILES)}
    contents |= {"jax/version.py": '__version__ = "0.4.11"\n'}
    upstream.commit("jax", contents)
    upstream.commit("jax", {".gitignore": "part0.c\nscratch.c\n"})
    return upstream.folder / "jax"


def every_byte(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def sources_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name.removeprefix("jaxlib/"): archive.read(name) for name in archive.namelist() if name.endswith(".c")}


@pytest.mark.slow
@pytest.mark.needs("linux", "g++")
def test_each_edit_is_built_with_no_new_label_and_compiles_only_what_it_touches(builder, jax):
    def build():
        before = every_byte(jax)
        (outcome,) = builder.patched(NO_SMOKE_TEST)("build", "--json", "--source", jax, "--python", "3.11").json
        assert every_byte(jax) == before
        return outcome

    write_files(jax, {"build/new.c": "int fresh;\n", "build/scratch.c": "ignored"})
    (jax / "build/part1.c").unlink()
    first = build()
    assert "+cpu.patched-cp311" in first["wheel"]
    assert sorted(sources_in(first["wheel"])) == sorted(["new.c", *(f"part{n}.c" for n in range(FILES) if n != 1)])
    assert first["actions_run"] >= FILES
    assert build()["result"] == "skipped"

    write_files(jax, {"build/part2.c": "int edited;\n"})
    second = build()
    assert "+cpu.patched-1-cp311" in second["wheel"]
    assert sources_in(second["wheel"])["part2.c"] == b"int edited;\n"
    # The one file and its archive, each with and without position-independent code.
    assert second["actions_run"] <= 4
    provenance = builder("inspect", "--json", second["wheel"]).json["provenance"]
    assert f"jax {run('git', '-C', jax, 'rev-parse', 'HEAD')}" in provenance["inputs"]["commits"]
    assert str(jax) not in json.dumps(provenance)


def test_the_plan_shows_both_trees_and_the_fixes_that_they_go_without(jaxwright, upstream, jax):
    commit = upstream.commit("xla", {"WORKSPACE": ""})
    trees = ["--source", jax, "--xla-source", upstream.folder / "xla", "--local", "myfix"]
    outcome = jaxwright("plan", "--json", "--platform", "windows", "--cudnn", "8.8", *trees)
    (plan,) = outcome.json
    assert "0.4.11+cuda11.cudnn88.myfix-" in plan["wheel"]
    assert (plan["commits"][1], plan["fixes"]) == (f"xla {commit}", [])
    assert "--override_repository=xla=" in plan["bazelrc"]
    assert "b0448b39" in outcome.err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--source github/jax --jaxlib 0.4.13", "is jax 0.4.11"),
        ("--source github/jax/build", "not its top"),
        ("--source github", "not a Git checkout"),
        ("--source github/jax --wheels github/jax/wheels", "inside your working tree"),
    ],
)
def test_a_tree_that_cannot_be_built_so_is_refused(jaxwright, jax, flags, said):
    assert said in jaxwright("build", *flags.split(), code=2).err


def test_a_patch_is_never_left_out_of_a_working_trees_build_in_silence(jaxwright, jax):
    write_files(jaxwright.folder, {"local-patches/0.4.11/jax/a.patch": "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n"})
    assert "git apply" in jaxwright("plan", "--source", jax, code=2).err
