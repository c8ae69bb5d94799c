"""A jaxlib build on Linux. Real Bazel hands over upstream's real wheel, which must then pass the smoke test."""

import shlex
import shutil
from pathlib import Path

import pytest

from tests.support import downloads
from tests.support.commands import new_environment, run, uv_install, write_files
from tests.support.servers import static
from tests.support.wheels import make_wheel

pytestmark = [pytest.mark.needs("linux", "g++", "git"), pytest.mark.slow]
BUILD = ("build", "--json", "--jaxlib", "0.4.13", "--python", "3.11")
JIT = "import jax, jax.scipy.linalg; print(jax.jit(lambda x: x * 2)(21))"


def use(builder, upstream, wheel, mirror=None, **more):
    text = upstream.settings("0.4.13", jax=upstream.jax_that_builds(wheel, **more), mirror=mirror, bazel="5.1.1")
    (builder.folder / "jaxwright.toml").write_text(text)


def test_a_real_wheel_is_tested_listed_and_works_after_a_plain_install(builder, upstream, shared_root, tmp_path):
    shutil.rmtree(shared_root / "history", ignore_errors=True)
    use(builder, upstream, downloads.wheel("jaxlib==0.4.13"))
    outcome = builder(*BUILD)
    steps = ["an hour or more", "the canary goes first", "before any compile", "Testing the wheels", "Listing"]
    assert sorted(steps, key=outcome.err.rindex) == steps
    (built,) = outcome.json
    assert built["tested"] == "cpu"
    glibc = run("getconf", "GNU_LIBC_VERSION").split()[1].replace(".", "_")
    assert [path.name for path in (tmp_path / "wheels").glob("*.whl")] == [
        f"jaxlib-0.4.13+cpu.patched-cp311-cp311-manylinux_{glibc}_x86_64.whl"
    ]
    assert "ran on the CPU" in builder("index").out
    assert builder("inspect", "--json", "--wheel", built["wheel"]).json["glibc"] == "2.17"

    # With no bounds on the command line: the wheel's own metadata must be enough.
    python = new_environment(tmp_path / "plain")
    uv_install(python, "jax==0.4.13", built["wheel"])
    assert run(python, "-c", JIT) == "42"

    python = new_environment(tmp_path / "printed")
    uv_install(python, *shlex.split(built["install"]["uv"][0])[3:])
    assert run(python, "-c", JIT) == "42"

    _, activate, install = built["install"]["conda"]
    create = shlex.split(built["install"]["conda"][0])
    assert activate == f"conda activate {create[create.index('-n') + 1]}"
    prefix = downloads.conda("as-printed", *create[create.index("conda-forge") + 1 :])
    run(prefix / "bin/python", "-m", *shlex.split(install), "--target", tmp_path / "site")
    assert run(prefix / "bin/python", "-c", JIT, env={"PYTHONPATH": str(tmp_path / "site")}) == "42"


def test_a_wheel_that_does_not_import_is_kept_but_not_listed(builder, upstream, tmp_path):
    crash = {"jaxlib/__init__.py": "import os; os.abort()"}
    use(
        builder,
        upstream,
        make_wheel(tmp_path / "made", version="0.4.13", tag="cp311-cp311-linux_x86_64", members=crash),
    )
    outcome = builder(*BUILD, code=10)
    assert "does not import" in outcome.err
    assert "crashed with signal 6" in outcome.err
    assert list((tmp_path / "wheels").glob("*.whl")) == []
    (kept,) = (tmp_path / "build").rglob("*.whl")
    assert str(kept) in outcome.err
    assert "canary" not in builder(*BUILD, code=10).err


def test_analysis_fails_before_any_compile_and_bazel_downloads_from_the_mirror(builder, upstream, tmp_path):
    workspace = 'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'
    workspace += 'http_archive(name = "x", urls = ["https://github.com/a/x.zip"])\nload("@x//:x.bzl", "x")\n'
    with static(tmp_path) as server:
        use(
            builder,
            upstream,
            "none",
            WORKSPACE=workspace,
            **{".bazelrc": "build:avx_posix -k\nbuild:mkl_open_source_only -k"},
        )
        write_files(tmp_path, {"gitconfig": f'[url "{upstream.folder.as_uri()}"]\ninsteadOf = {server}\n'})
        # Were the address not rewritten, the proxy would keep the request on this machine.
        variables = {"JAXWRIGHT_GITHUB_MIRROR": server, "GIT_CONFIG_GLOBAL": tmp_path / "gitconfig"}
        variables |= {"HTTPS_PROXY": "http://127.0.0.1:9", "NO_PROXY": "127.0.0.1"}
        outcome = builder(*BUILD, code=7, env=variables)
    assert f"{server}/a/x.zip" in Path(next((tmp_path / "build").glob("jaxlib-*/build.log"))).read_text()
    assert "Compiling" not in outcome.err.rpartition("before any compile")[2]


def test_a_silent_fall_back_to_the_cpu_fails_where_there_is_a_gpu(builder, upstream):
    use(builder, upstream, downloads.wheel("jaxlib==0.4.13"))
    gpu = "import jaxwright.toolchain.host as h; h.usable_gpu = lambda *_: h.Gpu('RTX 3080', None, 86)"
    outcome = builder.patched(gpu)(*BUILD, code=10)
    assert "fell back to the CPU, though this machine has a RTX 3080" in outcome.err
