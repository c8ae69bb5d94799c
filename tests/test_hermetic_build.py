"""Hermetic builds the whole way through: real Bazel 7 on a jax-shaped repository, and upstream's real wheels."""

import json
import shlex
import signal
from pathlib import Path

import psutil
import pytest

from tests.support import downloads, jaxshaped
from tests.support.commands import new_environment, run, uv_install, wait_until, write_files
from tests.support.jaxshaped import RELEASE, GitHub, c_file
from tests.support.wheels import info_file, make_wheel, read_checked
from tests.test_canary import processes_under

pytestmark = [pytest.mark.slow, pytest.mark.needs("linux", "gcc", "git")]
BUILD = ("build", "--json")


@pytest.fixture
def github(builder, tmp_path):
    github = GitHub(tmp_path / "github")
    github.publish_bazel()
    with github.serving() as variables:
        builder.env |= variables | {"PIP_FIND_LINKS": str(jaxshaped.released_wheels(tmp_path / "released"))}
        yield github


def names(built):
    return [Path(wheel).name for wheel in built["wheels"]]


def install_as_printed(built, folder, *more):
    python = new_environment(folder)
    (line,) = built["install"]["uv"]
    uv_install(python, *shlex.split(line)[3:], *more)
    return python


def call(python, expression):
    return run(python, "-c", f"import ctypes, jaxlib; print({expression})")


def log_of(builder, built):
    return (builder.folder / "build" / built["id"] / "build.log").read_text()


def test_a_release_newer_than_the_catalog_gives_three_wheels_and_each_is_made_once(builder, github, tmp_path):
    request = ("--jaxlib", RELEASE, "--cuda", "13", "--gpus", "RTX 4090", "--cpu-features", "baseline")
    outcome = builder(*BUILD, *request, "--python", "3.11,3.12")
    first, second = outcome.json

    # cuDNN 9.14 is this tree's choice, and the catalog knows no Python 3.11 for so new a release.
    version = f"{RELEASE}+cuda13.cudnn914.noavx.sm89"
    system = names(first)[0].rpartition("-")[2]
    assert names(first) == [
        f"jax_cuda13_plugin-{version}-cp311-cp311-{system}",
        f"jax_cuda13_pjrt-{version}-py3-none-{system}",
        f"jaxlib-{RELEASE}+cpu.noavx-cp311-cp311-{system}",
    ]
    assert names(second)[1] == names(first)[1]
    assert "assumes" not in outcome.err
    # 22 C files, 3 links and 3 wheels. Then the one file that knows Python, 2 links and 2 wheels.
    assert (first["actions_run"], second["actions_run"]) == (28, 5)
    assert second["actions_reused"] >= 21
    assert "--wheels=jax-cuda-plugin,jaxlib " in log_of(builder, second)
    assert f"HEAD is {github.jax_commit}" in log_of(builder, first)

    plugin = first["wheels"][0]
    assert f"Requires-Dist: jax_cuda13_pjrt=={version}\n" in info_file(plugin, "METADATA")
    provenance = json.loads(info_file(plugin, "jaxwright.json"))
    assert provenance["inputs"]["commits"] == [f"jax {github.jax_commit}", f"xla {github.xla_commit}"]
    assert provenance["tools"]["bazel"] == "7.7.0"

    python = install_as_printed(first, tmp_path / "user", "--find-links", tmp_path / "released")
    assert call(python, "jaxlib.library.has_avx(), jaxlib.library.python()") == "0 311"
    built_for = "from jax_cuda13_plugin._linalg import *; library.built_for.restype = ctypes.c_char_p"
    assert run(python, "-c", f"{built_for}; print(library.built_for().decode())") == "13.1.0 9.14.0 sm_89"

    # The same jaxlib is the whole of a CPU build.
    for_cpu = ("--jaxlib", RELEASE, "--cpu-features", "baseline", "--python", "3.12")
    assert builder(*BUILD, *for_cpu).json[0]["result"] == "skipped"
    assert builder("plan", "--json", *for_cpu).json[0]["action"] == "skip"


def test_upstreams_jaxlib_serves_a_plugin_and_another_runner_takes_the_pjrt_from_the_host(builder, github, tmp_path):
    builder.env["PATH"] = f"{downloads.rclone().parent}:{builder.env['PATH']}"
    request = (*BUILD, "--jaxlib", RELEASE, "--cuda", "13", "--publish-to", tmp_path / "host")
    outcome = builder(*request, "--python", "3.12")
    assert [name.partition("-")[0] for name in names(outcome.json[0])] == ["jax_cuda13_plugin", "jax_cuda13_pjrt"]
    assert "No jaxlib is compiled" in outcome.err
    builder("publish", "--to", tmp_path / "host")

    (second,) = builder(*request, "--python", "3.11", "--wheels", "elsewhere").json
    assert "--wheels=jax-cuda-plugin " in log_of(builder, second)
    assert second["actions_run"] == 3
    builder("publish", "--to", tmp_path / "host", "--wheels", "elsewhere")

    line = shlex.split(second["install"]["uv"][0].replace("elsewhere", "host"))
    python = new_environment(tmp_path / "user")
    uv_install(python, *line[3:], "--find-links", tmp_path / "released")
    assert call(python, "jaxlib.library") == "upstream"


def test_a_version_that_only_the_trees_own_table_lacks_is_refused_before_any_compile(builder, github):
    request = ("--jaxlib", RELEASE, "--cuda", "13", "--cudnn", "9.30")
    # As the workflow does. The group is named after the CUDA that plan assumes, which is not this tree's.
    (planned,) = builder("plan", "--json", *request).json
    refused = builder(*BUILD, *request, "--only", planned["group"], code=3)
    assert (planned["cuda"], "cuda13.1.0" in refused.json[0]["id"]) == ("13.0.0", True)
    assert "cuDNN 9.30.0, which upstream's table lacks. It has 9.10.2, 9.14.0." in refused.err
    assert not list(builder.folder.glob("wheels/**/*.whl"))


def test_working_trees_are_built_as_they_are_and_an_edit_compiles_one_file(builder, github, tmp_path):
    jax, xla = jaxshaped.clone(github.jax, tmp_path / "my jax"), jaxshaped.clone(github.xla, tmp_path / "xla")
    write_files(jax, {"jaxlib/cpu/new.c": c_file("mine", 1)})
    write_files(xla, {"core/0.c": c_file("xla_core_0", 2)})
    request = (*BUILD, "--source", jax, "--xla-source", xla, "--local", "myfix")
    (first,) = builder(*request).json
    assert names(first)[0].startswith(f"jaxlib-{RELEASE}+cpu.myfix-cp311")

    write_files(xla, {"core/0.c": c_file("xla_core_0", 3)})
    (second,) = builder(*request).json
    assert names(second)[0].startswith(f"jaxlib-{RELEASE}+cpu.myfix-1-cp311")
    # One compile, the link and the wheel.
    assert second["actions_run"] == 3
    status = ("status", "--porcelain", "--ignored")
    assert run("git", "-C", jax, *status) == "?? jaxlib/cpu/new.c"
    assert run("git", "-C", xla, *status) == "M core/0.c"

    python = install_as_printed(second, tmp_path / "user")
    assert call(python, "jaxlib.library.mine(), jaxlib.library.xla_core_0()") == "1 3"
    assert run(python, "-c", "import jax; print(jax.__file__)") == str(jax / "jax/__init__.py")


def test_ctrl_c_stops_the_script_and_its_bazel(builder, github, tmp_path):
    started = tmp_path / "started"
    endless = f'genrule(name = "jaxlib", outs = ["never"], cmd = "touch {started}; sleep 600")\n'
    write_files(github.jax, {"jaxlib/tools/BUILD": endless})
    with builder.start("build", "--source", github.jax) as running:
        wait_until(lambda: started.exists() or running.poll() is not None)
        family = psutil.Process(running.pid).children() + processes_under(builder.env["JAXWRIGHT_ROOT"])
        family += [child for member in family for child in member.children(recursive=True)]
        assert any(member.name() == "sleep" for member in family)
        running.send_signal(signal.SIGINT)
        assert running.wait() == 130
    assert [member for member in psutil.wait_procs(family, 10)[1] if member.status() != psutil.STATUS_ZOMBIE] == []


def _patch(name, function, old, new):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{c_file(function, old)}+{c_file(function, new)}"


def test_a_fork_takes_patches_to_jax_and_to_the_xla_that_it_pins_and_patches_itself(builder, github, tmp_path):
    fork = jaxshaped.clone(github.jax, github.folder / "me/jax")
    run("git", "-C", fork, "checkout", "-q", "-b", "mine")
    own_patch = {
        "third_party/xla/workspace.bzl": 'patch_file = [\n    "//third_party/xla:own.patch",\n]\n',
        "third_party/xla/own.patch": _patch("core/1.c", "xla_core_1", 0, 4),
    }
    commit = github.commit("me/jax", own_patch)
    contents = {
        "jaxwright.toml": f'[recipes."{RELEASE}"]\njax-repository = "{fork.as_uri()}"\njax = "mine"\n',
        f"local-patches/{RELEASE}/jax/a.patch": _patch("jaxlib/cpu/1.c", "jaxlib_cpu_1", 0, 5),
        f"local-patches/{RELEASE}/xla/b.patch": _patch("core/2.c", "xla_core_2", 0, 6),
    }
    write_files(builder.folder, contents)
    (built,) = builder(*BUILD, "--jaxlib", RELEASE).json
    assert names(built)[0].startswith(f"jaxlib-{RELEASE}+cpu.patched-")
    assert f"jax {commit}" in info_file(built["wheel"], "jaxwright.json")

    python = install_as_printed(built, tmp_path / "user")
    functions = ("xla_core_1", "jaxlib_cpu_1", "xla_core_2")
    assert call(python, ", ".join(f"jaxlib.library.{name}()" for name in functions)) == "4 5 6"


def test_a_bazel_that_is_not_the_published_one_is_never_run(jaxwright, tmp_path):
    github = GitHub(tmp_path / "github")
    github.publish_bazel(checksum="0" * 64)
    with github.serving() as variables:
        refused = jaxwright(*BUILD, "--jaxlib", RELEASE, env=variables, code=5)
    assert f"not {'0' * 64}" in refused.err
    assert not (tmp_path / "root/downloads/bazel-7.7.0-linux-x86_64").exists()


_HANDS_OVER = """
import argparse, shutil, os
clang_local = None
parser = argparse.ArgumentParser()
parser.add_argument("--output_path")
parser.add_argument("--wheels")
arguments = parser.parse_known_args()[0]
os.makedirs(arguments.output_path)
for wheel in arguments.wheels.split(","):
    shutil.copy(%r[wheel], arguments.output_path)
"""
_NVIDIA = "cublas cuda_cupti cuda_nvcc cuda_runtime cudnn cufft cusolver cusparse nccl nvjitlink"


@pytest.mark.usefixtures("with_cuobjdump")
def test_upstreams_real_wheels_are_tagged_tested_listed_and_installed_as_printed(builder, tmp_path):
    """No Bazel can compile them here, so the tree's script hands them over."""
    projects = {"jaxlib": "jaxlib", "jax-cuda-plugin": "jax-cuda12-plugin", "jax-cuda-pjrt": "jax-cuda12-pjrt"}
    real = {name: str(downloads.wheel(f"{project}==0.4.38")) for name, project in projects.items()}
    github = GitHub(tmp_path / "github", "0.4.38", {"build/build.py": _HANDS_OVER % real, ".bazelrc": ""})
    (github.jax / "setup.py").unlink()
    github.publish_bazel()
    with github.serving() as variables:
        (built,) = builder(*BUILD, "--source", github.jax, "--cuda", "12", env=variables).json
    assert [name.split("-")[:2] for name in names(built)] == [
        ["jax_cuda12_plugin", "0.4.38+cuda12.cudnn91.patched"],
        ["jax_cuda12_pjrt", "0.4.38+cuda12.cudnn91.patched"],
        ["jaxlib", "0.4.38+cpu.patched"],
    ]
    assert built["tested"] == "cpu"

    # NVIDIA's real packages are 2.5 GB. Empty ones of later versions show that the line asks for them.
    for library in _NVIDIA.split():
        make_wheel(tmp_path / "nvidia", f"nvidia_{library}_cu12", "9.99" if library == "cudnn" else "99.0")
    # The wheels have code for GPUs that cuDNN dropped in 9.11.
    make_wheel(tmp_path / "nvidia", "nvidia_cudnn_cu12", "9.10.99")
    python = install_as_printed(built, tmp_path / "user", "--find-links", tmp_path / "nvidia")
    versions = "from importlib.metadata import version; print(*map(version, %r))"
    installed = run(python, "-c", versions % ["jax", *projects.values(), "nvidia-cudnn-cu12", "nvidia-cublas-cu12"])
    assert installed == "0.4.38 0.4.38+cpu.patched" + " 0.4.38+cuda12.cudnn91.patched" * 2 + " 9.10.99 99.0"
    assert run(python, "-c", "from jax._src.lib import cuda_versions as v; print(v.cudnn_build_version())") == "90101"


def test_the_canary_needs_no_compiler_where_the_build_needs_none_and_else_uses_its_clang(builder, github):
    clang = downloads.conda("clang-18", "clangxx=18")
    canary = (*BUILD, "--canary", "--jaxlib", "0.10.2")
    (plain,) = builder(*canary).json
    assert [name for name in read_checked(plain["wheel"]) if name.endswith(".so")] == []

    # The same group, whose workspace now has Bazel's links in it.
    outcome = builder(*canary, "--clang-path", clang, "--cpu-features", "avx2")
    assert "clang: 18, cpu features: avx2" in outcome.err
    assert outcome.json[0]["tested"] == "cpu"
