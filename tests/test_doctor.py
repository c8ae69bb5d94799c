"""The checks of a Linux or WSL2 machine, and those that every machine shares."""

import shutil

import pytest

from tests.support import downloads
from tests.support.commands import write_files, write_program

pytestmark = pytest.mark.needs("linux", "g++")
GIB = 1 << 30


def problems(jaxwright, *flags, env=None):
    outcome = jaxwright("doctor", "--json", *flags, env=env, code=None)
    found = outcome.json["problems"]
    assert outcome.code == (4 if any(problem["fatal"] for problem in found) else 0)
    return "\n".join(
        f"{'error' if p['fatal'] else 'warning'} {p['subject']}: {p['cause']} {p['remedy']}" for p in found
    )


def with_memory(jaxwright, ram, commit, more=""):
    memory = f"h.memory = lambda: h.Memory({ram * GIB}, {commit * GIB})"
    return jaxwright.patched(
        f"import os, jaxwright.toolchain.resources as h; {memory}; os.cpu_count = lambda: 32\n{more}"
    )


@pytest.mark.slow
def test_the_canary_needs_less_of_the_toolkit_than_jaxlib(jaxwright, cuda_flags):
    assert problems(jaxwright, "--canary", *cuda_flags) == ""
    said = problems(jaxwright, "--jaxlib", "0.4.20", *cuda_flags)
    assert all(
        name in said for name in ("cublas_v2.h", "libcublas.so", "libcuda.so", "nvprune", "nvml.h", "jaxwright fetch")
    )


@pytest.mark.slow
def test_the_host_compiler_is_one_that_this_cuda_accepts(jaxwright, cuda_flags, tmp_path):
    real = shutil.which("gcc")
    write_program(tmp_path / "only/gcc", "echo 13.2.0")
    write_program(tmp_path / "only/gcc-8", "echo 7.5.0")
    write_program(tmp_path / "only/gcc-9", '[ "$1" = -dumpfullversion ] && echo 9.4.0')
    path = {"PATH": tmp_path / "only"}
    said = problems(jaxwright, *cuda_flags, env=path)
    for text in (
        "13.2.0, and CUDA 12.0 takes gcc 12 at most",
        "too old",
        "cannot compile C++",
        "g++-12",
        "objdump",
        "install git",
    ):
        assert text in said
    write_program(tmp_path / "only/gcc-12", f'PATH=/usr/bin exec {real} "$@"')
    assert problems(jaxwright, "--canary", *cuda_flags, env=path) == ""


@pytest.mark.slow
def test_of_several_side_by_side_the_right_one_is_taken(jaxwright, tmp_path):
    for version in ("8.8.1.3", "8.9.2.26", "8.9.7.29"):
        (tmp_path / f"cudnn-{version}").symlink_to(downloads.cudnn(version))
    for wanted, chosen in (("8.9", "8.9.7"), ("8.9.2", "8.9.2"), ("8.8", "8.8.1")):
        found = jaxwright("doctor", "--json", "--cuda", "12.0", "--cudnn", wanted, "--cudnn-path", ".", code=4).json[
            "found"
        ]
        assert next(iter(found.values()))["cuDNN"].startswith(chosen)
    assert "is for CUDA 12, not 11" in problems(jaxwright, "--cudnn", "8.8", "--cudnn-path", ".")
    assert "cuDNN 8.8.1 is in" in problems(jaxwright, "--cudnn", "8.6", "--cudnn-path", ".")


@pytest.mark.slow
def test_a_broken_toolkit_and_a_path_that_is_no_folder(jaxwright, tmp_path):
    write_files(tmp_path, {"cuda/include/cuda.h": "#define CUDA_VERSION 11080", "cuda/bin/nvcc": "", "cudnn.zip": ""})
    said = problems(jaxwright, "--cudnn", "8.8", "--cuda-path", "cuda", "--cudnn-path", "cudnn.zip")
    assert "nvcc does not run" in said
    assert "Unpack it" in said
    shutil.copytree(downloads.cudnn("8.8.1.3") / "include", tmp_path / "cudnn/include")
    write_files(tmp_path, {"cudnn/lib/libcudnn.so.8": "", "cudnn/lib/libcudnn_ops_infer.so.8": ""})
    assert "does not load" in problems(jaxwright, "--cudnn", "8.8", "--cudnn-path", "cudnn")


@pytest.mark.parametrize(("ram", "commit", "jobs"), [(16, 16, "5"), (16, 48, "10"), (256, 256, "32"), (2, 2, "1")])
def test_jobs_are_sized_to_memory_and_page_file(jaxwright, ram, commit, jobs):
    assert next(iter(with_memory(jaxwright, ram, commit)("doctor", "--json").json["found"].values()))["Jobs"] == jobs


def test_too_many_jobs_and_too_little_disk(jaxwright):
    assert "Use --jobs 5" in problems(with_memory(jaxwright, 16, 16), "--jobs", "32")
    for free, level in ((5, "error"), (20, "warning")):
        small = jaxwright.patched(
            f"import shutil, types; shutil.disk_usage = lambda _: types.SimpleNamespace(free={free * GIB})"
        )
        assert f"{level} Disk" in problems(small)
    write_files(jaxwright.folder, {"file": ""})
    assert "cannot be written to" in problems(jaxwright, "--root", "file/root")


def test_wsl(jaxwright, tmp_path):
    drive = f"types.SimpleNamespace(mountpoint='{tmp_path}/c', fstype='9p')"
    wsl = with_memory(
        jaxwright,
        6,
        8,
        "import psutil, types; real = os.uname()\n"
        "os.uname = lambda: os.uname_result((*real[:2], 'microsoft-standard-WSL2', *real[3:]))\n"
        f"psutil.disk_partitions = lambda all: [{drive}]",
    )
    said = problems(wsl, "--work", "c/build")
    assert ".wslconfig" in said
    assert "warning WSL" in said
    assert "error WSL" in problems(wsl, "--root", "c/root")


def test_a_named_bazel_or_python_is_tried(jaxwright, tmp_path):
    assert "does not answer as Bazel" in problems(jaxwright, "--bazel", "absent")
    assert "is Bazel 7.4.1" in problems(jaxwright, "--bazel", write_program(tmp_path / "bazel", "echo bazel 7.4.1"))
    bare = write_program(tmp_path / "python", """echo '["/usr/bin/python3", "3.10", [], ["Python.h"]]'""")
    assert "lacks Python.h" in problems(jaxwright, "--python", bare)
    assert "no Python at" in jaxwright("doctor", "--python", "absent/python", code=2).err


def test_a_windows_build_is_refused_on_linux(jaxwright, tmp_path):
    for task in ("doctor", "build"):
        assert "cannot be built on Linux" in jaxwright(task, "--jaxlib", "0.4.11", "--platform", "windows", code=4).err
