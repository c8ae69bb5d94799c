"""Installing wheels into Windows Python, loading NVIDIA's real DLLs as XLA does, and diagnose."""

import json
import shutil
import sys

import pytest

from tests.support import downloads
from tests.support.commands import run, write_files
from tests.support.wheels import built_wheel, info_file
from tests.support.windows.compilers import cuobjdump
from tests.support.windows.machine import conda_with_another_cudnn
from tests.support.windows.wine import python_home, wheelhouse, windows_path

pytestmark = pytest.mark.slow

LOAD_AS_XLA_DOES = """
import ctypes, shutil
if sys.argv[1:]: import jaxlib
kernel32 = ctypes.WinDLL("kernel32")
kernel32.LoadLibraryExW.restype = ctypes.c_void_p
found = {name: kernel32.LoadLibraryExW(name, None, 8) for name in ("cudart64_110.dll", "cudnn64_8.dll")}
if found["cudnn64_8.dll"]:
    # This call makes cuDNN load cudnn_ops_infer64_8.dll by itself, and end the process if it cannot.
    ctypes.CDLL("cudnn", handle=found["cudnn64_8.dll"]).cudnnGetErrorString(0)
found["part"] = kernel32.GetModuleHandleW("cudnn_ops_infer64_8.dll")
print(json.dumps({name: bool(handle) for name, handle in found.items()} | {"ptxas": bool(shutil.which("ptxas"))}))
"""
ASK_CUDNN = "import ctypes, jaxlib; print(ctypes.CDLL('cudnn64_8.dll', winmode=8).cudnnGetVersion())"
NVIDIA = {
    "cudnn": lambda: downloads.cudnn("8.9.5.29", "windows"),
    "cuda_runtime": lambda: downloads.unpacked("nvidia-cuda-runtime-cu11==11.8.89", "windows") / "nvidia/cuda_runtime",
    "cuda_nvcc": lambda: downloads.unpacked("nvidia-cuda-nvcc-cu11==11.8.89", "windows") / "nvidia/cuda_nvcc",
}


@pytest.fixture
def environment(jaxwright, folder):
    jaxwright.run_python("import venv; venv.create('env')")
    return folder / "env"


def add_wheel(environment, *arguments):
    site = environment / "Lib/site-packages"
    flags = ["--no-index", "--no-compile", "--find-links", wheelhouse(), *downloads.for_platform("windows")]
    downloads.pip("install", "--target", site, "--upgrade", *flags, *arguments)


def test_the_real_jaxlib_retagged_installs_by_name_and_runs(jaxwright, folder):
    jaxwright("retag", "--wheel", downloads.wheel("jaxlib==0.4.13", "windows"), "--local", "cpu")
    (row,) = jaxwright("compat", "--json", "--jaxlib", "0.4.13").json[:1]
    (line,) = row["commands"]["pip"]
    assert "jaxlib==0.4.13+cpu" in line
    environment = folder / "env"
    python = jaxwright.install_by_line(line, environment)
    assert jaxwright.run_python("import jax; print(jax.jit(lambda x: x * 2)(21))", executable=python) == "42"

    diagnosis = jaxwright("diagnose", "--json", "--python", environment, code=12).json
    assert diagnosis["found"]["JAX"] == "computes on cpu"
    assert diagnosis["found"]["msvcp140.dll"].lower().startswith(windows_path(python_home()).lower())
    assert [problem["subject"] for problem in diagnosis["problems"]] == ["GPU"]
    assert diagnosis["command"] is None


@pytest.mark.parametrize("source", ["pip", "conda"])
def test_our_cuda_wheel_finds_the_dlls_with_no_edit_of_path(jaxwright, environment, folder, source):
    add_wheel(environment, built_wheel(folder, "11.8", "8.8.1", ("sm_86",)))
    write_files(environment, {"conda-meta/history": ""} if source == "conda" else {})
    for name, package in NVIDIA.items():
        place = f"Lib/site-packages/nvidia/{name}/bin" if source == "pip" else "Library/bin"
        shutil.copytree(package() / "bin", environment / place, dirs_exist_ok=True)

    def loaded(*import_jaxlib):
        return set(
            json.loads(
                jaxwright.run_python(LOAD_AS_XLA_DOES, *import_jaxlib, executable=environment / "Scripts/python.exe")
            ).values()
        )

    assert loaded() == {False}
    assert loaded("jaxlib") == {True}


def test_the_conda_environment_that_a_venv_came_from_is_looked_in_last(jaxwright, folder):
    jaxwright.executable = conda_with_another_cudnn(folder / "conda")
    jaxwright.run_python("import venv; venv.create('env')")
    wheel = built_wheel(folder, "11.8", "8.8.1", ("sm_86",))
    add_wheel(folder / "env", wheel)

    def loaded(python, path):
        return jaxwright.run_python(ASK_CUDNN, executable=python, env={"PATH": windows_path(path)})

    in_venv, real = folder / "env/Scripts/python.exe", NVIDIA["cudnn"]() / "bin"
    assert loaded(in_venv, path=real) == "8905"
    assert loaded(in_venv, path=folder) == "8800"
    # A wheel that is installed in the conda environment itself gets that environment's.
    add_wheel(folder / "conda", wheel)
    assert loaded(jaxwright.executable, path=real) == "8800"


def test_real_cuobjdump_reads_a_published_windows_binary(jaxwright):
    plugin = downloads.wheel("winjax-cuda13-plugin==0.11.0", "windows", "3.13")
    described = jaxwright("inspect", "--json", "--wheel", plugin, env={"PATH": windows_path(cuobjdump().parent)}).json
    assert described["gpus"] == ["sm_120"]


def test_diagnose_names_what_would_load_and_what_is_missing(jaxwright, environment, folder):
    add_wheel(environment, built_wheel(folder, "11.8", "8.9.1", ("sm_86",), members={"jaxlib/cuda/_prng.pyd": ""}))
    for name, package in NVIDIA.items():
        shutil.copytree(package() / "bin", environment / f"Lib/site-packages/nvidia/{name}/bin")
    diagnosis = jaxwright("diagnose", "--json", "--python", environment, code=12).json
    found, causes = diagnosis["found"], " ".join(problem["cause"] for problem in diagnosis["problems"])
    assert found["cudnn64_8.dll"].endswith("nvidia\\cudnn\\bin\\cudnn64_8.dll (8.9.5)")
    assert found["cudart64_110.dll"].endswith("cuda_runtime\\bin\\cudart64_110.dll")
    assert found["ptxas"].lower().endswith("ptxas.exe (11.8)")
    assert found["zlibwapi.dll"] == "not found"
    assert "cannot be loaded: cublas64_11.dll" in causes
    assert found["nvcuda.dll"] == "not found"
    assert "zlibwapi" not in causes

    older = jaxwright.patched("import jaxwright.catalog.cuda as c; c.needs_zlibwapi = lambda _: True")
    assert "needs zlibwapi.dll" in older("diagnose", "--python", environment, code=12).out


@pytest.mark.parametrize(
    ("cuda", "cudnn"), [("11.4", "8.2.4"), ("12.0", "8.8.1"), ("12.1", "8.9.1"), ("12.3", "8.9.7")]
)
def test_the_cuda_extra_exists_for_windows(tmp_path, cuda, cudnn):
    wheel = built_wheel(tmp_path, cuda, cudnn, ("sm_70",))
    assert "Provides-Extra: cuda" in info_file(wheel, "METADATA")
    (tmp_path / "wanted.txt").write_text(f"jaxlib[cuda] @ {wheel.as_uri()}")
    resolve = [
        "-m",
        "uv",
        "pip",
        "compile",
        "--python-platform=windows",
        "--python-version=3.11",
        "--only-binary=:all:",
    ]
    resolved = run(sys.executable, *resolve, tmp_path / "wanted.txt")
    assert f"nvidia-cudnn-cu{cuda[:2]}==8.9." in resolved
    assert f"nvidia-cuda-nvcc-cu{cuda[:2]}=={max(cuda, '11.8')}." in resolved
