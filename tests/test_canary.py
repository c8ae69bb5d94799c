"""The whole way through, with real Bazel, gcc, nvcc and cuDNN."""

import json
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from jaxwright.system import files
from tests.support import downloads
from tests.support.commands import (
    PROJECT,
    Jaxwright,
    new_environment,
    pip_install,
    run,
    uv_install,
    wait_until,
    write_program,
)
from tests.support.servers import webdav

pytestmark = [pytest.mark.needs("linux", "gcc"), pytest.mark.slow]
CANARY = ("build", "--canary", "--json")


def report(python):
    return json.loads(run(python, "-m", "jaxlib_canary"))


def processes_under(root):
    return [p for p in psutil.process_iter(["cmdline"]) if f"{root}/b/" in " ".join(p.info["cmdline"] or [])]


def test_invoke_builds_it_and_pip_and_uv_install_it_as_printed(builder, tmp_path):
    invoke = Jaxwright(tmp_path, builder.env, (sys.executable, "-m", "invoke", "--search-root", PROJECT))
    (built,) = invoke(*CANARY).json
    assert Path(built["wheel"]).name.startswith("jaxlib_canary-0.4.11+cpu-cp3")
    assert (built["result"], built["tested"]) == ("built", "cpu")
    for tool, install in (("pip", pip_install), ("uv", uv_install)):
        words = shlex.split(built["install"][tool][0])
        python = new_environment(tmp_path / tool)
        install(python, *words[words.index("install") + 1 :])
        assert report(python) == {"python": "3.11"}
    assert "Build completed successfully" in (tmp_path / "build" / built["id"] / "build.log").read_text()
    assert processes_under(builder.env["JAXWRIGHT_ROOT"]) == []

    assert builder(*CANARY).json[0]["result"] == "skipped"


def test_variants_stand_side_by_side_and_each_line_installs_its_own(builder, tmp_path):
    tags = {"avx": "cpu", "baseline": "cpu.noavx", "avx2": "cpu.avx2"}
    built = {features: builder(*CANARY, "--cpu-features", features).json[0] for features in tags}
    python = new_environment(tmp_path / "env")
    shown = "from importlib.metadata import distribution as d; print(d('jaxlib_canary').read_text('jaxwright.json'))"
    for tool, install in (("pip", pip_install), ("uv", uv_install)):
        for features, tag in tags.items():
            assert f"-0.4.11+{tag}-cp3" in built[features]["wheel"]
            words = shlex.split(built[features]["install"][tool][0])
            install(python, *words[words.index("install") + 1 :])
            assert json.loads(run(python, "-c", shown))["inputs"]["cpu_features"] == features


def test_a_yanked_wheel_is_replaced_and_the_printed_command_replaces_it_in_an_environment(builder, tmp_path):
    (first,) = builder(*CANARY).json
    pythons = {tool: new_environment(tmp_path / tool) for tool in ("pip", "uv")}
    pip_install(pythons["pip"], first["wheel"])
    uv_install(pythons["uv"], first["wheel"])
    builder("yank", first["wheel"])
    assert "it is yanked" in builder(*CANARY, code=9).err

    (second,) = builder(*CANARY, "--rebuild", "--bazel-option=--copt=-O1").json
    assert "+cpu-1-cp3" in second["wheel"]
    shown = "from importlib.metadata import distribution as d; print(d('jaxlib_canary').read_text('WHEEL'))"
    for tool, install in (("pip", pip_install), ("uv", uv_install)):
        words = shlex.split(second["replace"][tool][0])
        install(pythons[tool], *words[words.index("install") + 1 :])
        assert "Build: 1" in run(pythons[tool], "-c", shown)


def test_a_runner_sees_what_is_published_before_it_compiles(builder, tmp_path):
    builder.env["PATH"] = f"{downloads.rclone().parent}{os.pathsep}{builder.env['PATH']}"
    host = {"JAXWRIGHT_PUBLISH_TO": tmp_path / "host"}
    builder(*CANARY, "--wheels", "first")
    builder("publish", "--wheels", "first", env=host)
    assert "is published already" in builder("build", "--canary", "--wheels", "second", env=host).out

    # A runner that did not look has the name with other bytes. A rebuild settles it.
    unseeing = [*CANARY, "--wheels", "third", "--bazel-option=--copt=-O1"]
    builder(*unseeing)
    builder("publish", "--wheels", "third", env=host, code=11)
    assert "+cpu-1-cp3" in builder(*unseeing, "--rebuild").json[0]["wheel"]
    builder("publish", "--wheels", "third", env=host)
    assert len(list((tmp_path / "host").glob("*.whl"))) == 2


def test_another_compiler_at_the_same_path_compiles_again(builder, tmp_path):
    def gcc_that_says(version):
        script = f'[ "$1" = -dumpfullversion ] && echo {version} && exit\nexec {shutil.which("gcc")} "$@"'
        return {"CC": write_program(tmp_path / "updated/gcc", script)}

    assert builder(*CANARY, env=gcc_that_says("12.1.0")).json[0]["actions_run"] > 0
    assert builder(*CANARY, "--wheels", "same", env=gcc_that_says("12.1.0")).json[0]["actions_run"] == 0
    assert builder(*CANARY, "--wheels", "newer", env=gcc_that_says("12.2.0")).json[0]["actions_run"] > 0


def test_without_cuda_it_needs_no_cxx_library(builder, tmp_path):
    # Bazel passes the linker's arguments in a file.
    refuse = 'for word; do case $word in @*) grep -q stdc++ "${word#@}" && exit 1;; esac; done'
    gcc = write_program(tmp_path / "only-c/gcc", f'{refuse}\nexec {shutil.which("gcc")} "$@"')
    assert builder(*CANARY, env={"CC": gcc}).json[0]["tested"] == "cpu"


@pytest.mark.needs("g++")
@pytest.mark.usefixtures("with_cuobjdump")
def test_a_cuda_matrix_reuses_work_and_is_never_stale(builder, cuda_flags, tmp_path):
    flags = [*cuda_flags, "--cudnn-path", downloads.cudnn("8.9.7.29"), "--gpus", "7.5,compute_86"]
    matrix = ["--cudnn", "8.8,8.9,8.9.1", "--python", "3.10,3.11", "--rebuild"]
    outcome = builder(
        *CANARY, *flags, *matrix, code=4, env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary"}
    )
    assert [build["result"] for build in outcome.json] == ["built", "built", "failed"] * 2
    first, *later = (build for build in outcome.json if build["wheel"])
    for build in later:
        assert build["actions_run"] <= 3 < build["actions_reused"]
    assert outcome.err.count("cudnn compiled: 8907, cudnn loaded: 8907") == 2
    assert outcome.err.count("::group::") == outcome.err.count("::endgroup::") > 0
    assert "::error::This machine is not ready" in outcome.err
    assert (tmp_path / "summary").read_text().count("| built |") == 4

    described = builder("inspect", "--json", "--wheel", first["wheel"]).json
    assert (described["version"], described["gpus"]) == (
        "0.4.11+cuda12.cudnn88.sm75.sm86ptx",
        ["sm_75", "sm_86", "compute_86"],
    )
    assert (described["cudnn"], described["driver"]) == ("8.8.1", "525.60.13")
    assert "TF_CUDNN_VERSION" in described["provenance"]["bazelrc"]
    assert "gcc" in described["provenance"]["tools"]["compiler"]

    python = new_environment(tmp_path / "env")
    pip_install(
        python,
        "--index-url",
        (tmp_path / "wheels/simple").as_uri(),
        "jaxlib_canary==0.4.11+cuda12.cudnn88.sm75.sm86ptx",
    )
    assert (report(python)["cudnn_compiled"], report(python)["cudnn_loaded"]) == (8801, 8801)

    # The printed command brings NVIDIA's own packages, and with them the newest cuDNN that XLA's rule allows.
    python = new_environment(tmp_path / "with-extra")
    uv_install(python, *shlex.split(later[1]["install"]["uv"][0])[3:])
    assert (report(python)["cudnn_compiled"], report(python)["cudnn_loaded"]) == (8801, 8907)
    assert list(python.parents[1].rglob("cuda_nvcc/bin/ptxas"))


@pytest.mark.needs("g++")
def test_a_cudnn_copied_over_the_old_one_is_noticed(builder, tmp_path):
    folder = tmp_path / """my "cuDNN" #8, it's here"""
    flags = ["--cuda", "12.0", "--cudnn", "8.9", "--cuda-path", downloads.cuda_compiler(), "--cudnn-path", folder]
    shutil.copytree(downloads.cudnn("8.9.2.26"), folder)
    assert "cudnn compiled: 8902, cudnn loaded: 8902" in builder(*CANARY, *flags).err
    shutil.copytree(downloads.cudnn("8.9.7.29"), folder, dirs_exist_ok=True)
    assert "cudnn: it has 8.9.2; this build has 8.9.7" in builder(*CANARY, *flags, code=9).err
    assert "cudnn compiled: 8907, cudnn loaded: 8907" in builder(*CANARY, *flags, "--rebuild").err

    # Headers of one release with the library of another.
    shutil.copy(downloads.cudnn("8.9.2.26") / "lib/libcudnn_ops_infer.so.8", folder / "lib")
    assert "cudnn_loaded is 8902, not 8907" in builder(*CANARY, *flags, "--wheels", "other", code=10).err


@pytest.mark.needs("g++")
@pytest.mark.usefixtures("with_cuobjdump")
def test_gpu_code_other_than_was_asked_for_fails_the_build(builder, cuda_flags, tmp_path):
    meddling = "--bazel-option=--repo_env=TF_CUDA_COMPUTE_CAPABILITIES=sm_60"
    outcome = builder(*CANARY, *cuda_flags, "--gpus", "7.5", "--local", "mine", meddling, code=10)
    assert "code for sm_60 in the wheel, not for sm_75" in outcome.err
    assert list((tmp_path / "wheels").glob("*.whl")) == []


def test_a_failure_is_explained_and_a_failed_listing_keeps_the_wheel(builder, tmp_path):
    failed = builder(*CANARY, "--bazel-option=--copt=-include", "--bazel-option=--copt=absent.h", code=7)
    assert "No such file" in failed.err
    assert "build.log" in failed.err
    assert len(failed.err.partition("error:")[2].splitlines()) < 12

    full_disk = "import jaxwright.index.adding as a\ndef full(*_): raise OSError(28, 'No space')\na.add_copies = full"
    assert "No space" in builder.patched(full_disk)(*CANARY, code=13).err
    resumed = builder(*CANARY)
    assert "Compiling" not in resumed.err
    assert resumed.json[0]["result"] == "built"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_process_and_the_build_goes_on(builder, shared_root, tmp_path, stop):
    # The compiler hangs on reading a pipe, until the pipe is replaced by a file.
    header = tmp_path / "hang.h"
    os.mkfifo(header)
    flags = [f"--bazel-option=--copt=-imacros{header}"]

    def compilers():
        return [
            p
            for p in psutil.process_iter(["cmdline", "name"])
            if p.info["name"] == "cc1" and str(header) in str(p.info)
        ]

    running = builder.start(*CANARY, *flags)
    wait_until(compilers)
    running.send_signal(stop)
    assert "Stopped" in running.communicate()[1]
    assert running.returncode == 130
    assert compilers() == processes_under(shared_root) == []
    assert builder(*CANARY).json[0]["result"] == "built"


def test_two_builds_at_once_do_not_spoil_each_other(builder):
    running = [builder.start(*CANARY, "--python", python) for python in ("3.10", "3.11", "3.11")]
    outputs = [process.communicate() for process in running]
    assert [process.returncode for process in running] == [0, 0, 0], outputs
    assert sorted(json.loads(out)[0]["result"] for out, _ in outputs) == ["built", "built", "skipped"]


@pytest.mark.needs("nginx")
def test_a_second_machine_reuses_the_remote_cache_and_the_token_stays_secret(builder, shared_root, tmp_path):
    token = "s3cr3t-t0ken"

    def forget():
        for name in ("b/c0411-cpu", "cache"):
            files.remove(shared_root / name)

    with webdav(tmp_path / "server", f"runner:{token}") as address:
        cache = {"JAXWRIGHT_REMOTE_CACHE": address.replace("://", f"://runner:{token}@")}
        forget()
        first = builder(*CANARY, env=cache)
        forget()
        second = builder(*CANARY, "--wheels", "second", env=cache)
    assert first.json[0]["actions_run"] > second.json[0]["actions_run"] == 0
    assert files.sha256(Path(first.json[0]["wheel"])) == files.sha256(Path(second.json[0]["wheel"]))
    kept = [
        *(shared_root / "b/c0411-cpu").rglob("*"),
        *(tmp_path / "build").rglob("*"),
        *(tmp_path / "wheels").rglob("*"),
    ]
    assert [path for path in kept if path.is_file() and token.encode() in path.read_bytes()] == []
    assert token not in first.text
    assert (
        token
        not in builder(
            *CANARY, "--wheels", "third", env={"JAXWRIGHT_REMOTE_CACHE": f"http://a:{token}/x@b"}, code=2
        ).text
    )


@pytest.mark.needs("git")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_when_installed_outside_the_checkout(builder, upstream, tmp_path, source):
    tracked = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=PROJECT).splitlines()
    upstream.commit("jaxwright", {name: (PROJECT / name).read_bytes() for name in tracked if (PROJECT / name).exists()})
    requirement = f"git+{(upstream.folder / 'jaxwright').as_uri()}"
    if source == "wheel":
        run(
            sys.executable,
            "-m",
            "uv",
            "build",
            "--quiet",
            "--out-dir",
            tmp_path / "dist",
            upstream.folder / "jaxwright",
        )
        requirement = next((tmp_path / "dist").glob("*.whl"))
    python = new_environment(tmp_path / "env")
    uv_install(python, requirement)
    files.remove(upstream.folder)
    installed = Jaxwright(tmp_path, builder.env, (python.with_name("jaxwright"),))
    assert installed(*CANARY).json[0]["result"] == "built"
    assert "triton-patch-list" in installed("plan", "--jaxlib", "0.4.11", "--cudnn", "8.8", "--platform", "windows").out
