"""diagnose's rules, in-process, on environments of bare metadata with a jax that only answers the probe."""

import functools
import os
import shlex

import pytest
from packaging.version import Version

from jaxwright.advice.builds import possible_builds
from jaxwright.advice.diagnose import diagnose as run_diagnose
from jaxwright.advice.diagnose import driver
from jaxwright.builders import shipped_recipes
from jaxwright.catalog.gpus import NvidiaGpu
from jaxwright.catalog.machine import Machine
from jaxwright.toolchain import hardware
from tests.support.commands import run, write_files
from tests.support.entries import LINUX, entry, write_index
from tests.support.environments import Environment, stand_in_driver

pytestmark = pytest.mark.needs("linux", "gcc")
JAX = "def default_backend(): return 'cpu'\ndef jit(function): return function\n"
NVIDIA = ["cudart.so.12", "cublas.so.12", "cublasLt.so.12", "cufft.so.11", "cusolver.so.11", "cusparse.so.12"]
NVIDIA += ["nvJitLink.so.12", "cudnn.so.9", "cudnn_graph.so.9"]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Stands in for each of NVIDIA's."""
    folder = write_files(tmp_path_factory.mktemp("library"), {"it.c": "long cudnnGetVersion() { return 90500; }"})
    run("gcc", "-shared", "-o", folder / "it.so", folder / "it.c")
    return (folder / "it.so").read_bytes()


@pytest.fixture
def environment(jaxwright):
    return Environment(jaxwright)


@pytest.fixture
def diagnose(environment, monkeypatch, tmp_path):
    monkeypatch.setattr(driver, "_CONTAINER_MARKS", [tmp_path / "in-a-container"])
    monkeypatch.setattr(driver, "_PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setattr(driver, "_USUAL_FOLDERS", [])
    monkeypatch.setattr(hardware, "cpu_features", lambda: "avx2")

    def diagnose():
        monkeypatch.setattr(os, "environ", environment.variables)
        hardware.gpus.cache_clear()
        hardware.amd_gpu.cache_clear()
        builds = functools.partial(possible_builds, recipes=shipped_recipes())
        return run_diagnose(environment.python, tmp_path / "wheels", None, lambda: None, builds)

    yield diagnose
    hardware.gpus.cache_clear()
    hardware.amd_gpu.cache_clear()


def add_jax(environment, release, jaxlib=None, plugin=None, line=12):
    oldest = f"_minimum_jaxlib_version = '{release}'"
    environment.describe("jax", release, files={"jax/__init__.py": JAX, "jax/version.py": oldest})
    environment.describe("jaxlib", jaxlib or release)
    for name, version in {"numpy": "1.26.4", "scipy": "1.12.0", "ml-dtypes": "0.5.4"}.items():
        environment.describe(name, version)
    for part in ("plugin", "pjrt") if plugin else ():
        environment.describe(f"jax-cuda{line}-{part}", plugin)


def add_system_cuda(environment, library):
    names = [f"lib{name}" for name in NVIDIA]
    folder = write_files(environment.jaxwright.folder / "cuda", dict.fromkeys(names, library))
    environment.put_on_library_path(folder)
    environment.jaxwright.put_on_path("ptxas", "echo release 12.6,")
    return folder


def installs(diagnosis):
    """The words that the command's last installer gets."""
    step = [step for step in diagnosis.command.split(" && ") if "pip install" in step][-1]
    return shlex.split(step)[5:]


def subjects(diagnosis):
    return [problem.subject for problem in diagnosis.problems]


@pytest.mark.parametrize(("has_gpu", "start"), [(False, "jax=="), (True, "jax[cuda13]==")])
def test_an_empty_environment_gets_cuda_only_with_a_gpu(environment, diagnose, has_gpu, start):
    if has_gpu:
        environment.with_gpu()
    found = diagnose()
    assert installs(found)[0].startswith(start)
    assert ("cuda" in found.command) is has_gpu
    assert "JAX" not in subjects(found)


def test_with_no_gpu_missing_libraries_are_only_noted(environment, diagnose):
    add_jax(environment, "0.6.2", plugin="0.6.2")
    found = diagnose()
    assert [(problem.subject, problem.fatal) for problem in found.problems][:2] == [("GPU", True), ("CUDA", False)]
    assert found.command is None


@pytest.mark.parametrize(("in_container", "remedy"), [(False, "nvidia.com/drivers"), (True, "--gpus all")])
def test_a_gpu_on_the_bus_with_no_driver(environment, diagnose, tmp_path, in_container, remedy):
    add_jax(environment, "0.6.2")
    write_files(tmp_path, {"pci/0/vendor": "0x10de\n", "pci/0/class": "0x030200\n"})
    write_files(tmp_path, {"in-a-container": ""} if in_container else {})
    found = diagnose()
    assert installs(found) == ["jax[cuda12]==0.6.2"]
    assert remedy in found.summary + found.command.replace("ubuntu-drivers", "nvidia.com/drivers")


def test_an_old_driver_is_updated_rather_than_jax_taken_back(environment, diagnose):
    add_jax(environment, "0.4.31")
    environment.with_gpu(driver="515.105.01")
    found = diagnose()
    assert installs(found) == ["jax[cuda12]==0.4.31"]
    assert "drivers" in found.command.split(" && ")[-1]


def test_a_gpu_that_is_newer_than_the_release_gets_the_first_that_knows_it(environment, diagnose):
    add_jax(environment, "0.4.29", plugin="0.4.29")
    environment.with_gpu("NVIDIA B200", capability="10.0")
    found = diagnose()
    assert "older than the NVIDIA B200" in found.problems[0].cause
    assert installs(found) == ["jax[cuda12]==0.6.0"]


def test_a_release_that_upstream_has_no_cuda_wheel_of_in_the_package_index(environment, diagnose):
    add_jax(environment, "0.4.13")
    environment.with_gpu()
    words = installs(diagnose())
    assert words[0] == "jax[cuda12_pip]==0.4.13"
    assert words[-1].endswith("/jax_cuda_releases.html")
    assert len(words) == len(set(words))


def test_a_cuda_of_ones_own_is_kept_when_only_the_plugin_is_stale(environment, diagnose, library):
    add_jax(environment, "0.4.38", plugin="0.4.34")
    add_system_cuda(environment.with_gpu(), library)
    found = diagnose()
    assert subjects(found) == ["Plugin"]
    assert installs(found) == ["jax==0.4.38", "jaxlib==0.4.38", "jax-cuda12-plugin==0.4.38", "jax-cuda12-pjrt==0.4.38"]


def test_a_cudnn_of_ones_own_may_be_an_earlier_patch_than_the_wheels(environment, diagnose, library, tmp_path):
    built = {"cuda": "12.6", "gpus": ("sm_86",), "cudnn": "9.5.1"}
    plugin = entry("0.4.38+cuda12.cudnn95", "311", LINUX, project="jax_cuda12_plugin", **built)
    pjrt = entry("0.4.38+cuda12.cudnn95", "", LINUX, project="jax_cuda12_pjrt", **built)
    write_index(tmp_path / "wheels", [plugin, pjrt])
    add_jax(environment, "0.4.38", plugin="0.4.34")
    add_system_cuda(environment.with_gpu(), library)
    words = installs(diagnose())
    assert "jax-cuda12-plugin==0.4.38+cuda12.cudnn95" in words
    assert not [word for word in words if "nvidia" in word or "with-cuda" in word]


def test_a_cuda_of_ones_own_whose_cudnn_is_too_old_gives_way(environment, diagnose, library):
    add_jax(environment, "0.6.2", plugin="0.6.2")
    folder = add_system_cuda(environment.with_gpu(), library)
    found = diagnose()
    assert found.problems[0].cause == "9.5.0 would load, and the wheel was built with 9.8."
    assert f"{folder} is on LD_LIBRARY_PATH" in found.problems[1].cause
    assert found.command.startswith(f"export LD_LIBRARY_PATH={folder.parent / 'driver'} && ")


def test_a_shadowing_folder_is_named_and_taken_off_even_with_no_gpu(environment, diagnose, library):
    add_jax(environment, "0.6.2", plugin="0.6.2")
    write_files(environment.site, {"nvidia/nvjitlink/lib/libnvJitLink.so.12": library})
    folder = add_system_cuda(environment, library)
    found = diagnose()
    assert f"{folder} is on LD_LIBRARY_PATH, so its libnvJitLink.so.12 shadows" in found.problems[1].cause
    assert found.command == "unset LD_LIBRARY_PATH"


def test_a_shadowing_folder_that_holds_the_driver_stays_on_the_path(environment, diagnose, library, tmp_path):
    add_jax(environment, "0.6.2")
    environment.with_gpu(driver="550.54.14")
    write_files(tmp_path / "driver", {"libnvJitLink.so.12": library})
    path = shlex.split(diagnose().command)[1].split("=")[1].split(":")
    assert (path[0], path[-1]) == (f"{environment.site}/nvidia/nvjitlink/lib", f"{tmp_path}/driver")


@pytest.mark.parametrize(
    ("folder", "answer", "cause", "remedy"),
    [
        ("stubs", 34, "the toolkit's stub", "--gpus all"),
        ("compat", 803, "cuda-compat's library", "Remove the cuda-compat package"),
        ("lib", 803, "does not match the kernel's driver 580.65.06", "Restart the machine"),
    ],
)
def test_a_faulty_driver_library(environment, diagnose, tmp_path, folder, answer, cause, remedy):
    add_jax(environment, "0.6.2")
    write_files(tmp_path, {"in-a-container": ""})
    environment.with_gpu().put_on_library_path(stand_in_driver(tmp_path / folder, answer, "520.61.05"))
    problem = diagnose().problems[-1]
    assert cause in problem.cause
    assert problem.remedy == f"export LD_LIBRARY_PATH={tmp_path / 'driver'}"

    environment.variables["LD_LIBRARY_PATH"] = str(tmp_path / folder)
    found = diagnose()
    assert remedy in found.problems[-1].remedy
    assert remedy in found.summary


@pytest.mark.parametrize(
    ("name", "value", "has_gpu", "harms"),
    [
        ("JAX_PLATFORMS", "cpu", True, True),
        ("JAX_PLATFORMS", "cuda,cpu", True, False),
        ("JAX_PLATFORMS", "cuda", False, True),
        ("JAX_PLATFORMS", "cpu", False, False),
        ("CUDA_VISIBLE_DEVICES", "", True, True),
        ("CUDA_VISIBLE_DEVICES", "0", True, False),
    ],
)
def test_a_variable_that_chooses_the_backend(environment, diagnose, name, value, has_gpu, harms):
    add_jax(environment, "0.6.2")
    if has_gpu:
        environment.with_gpu()
    environment.variables[name] = value
    assert (diagnose().command or "").startswith(f"unset {name}") is harms


def test_the_release_that_the_other_packages_accept_is_taken(environment, diagnose):
    add_jax(environment, "0.6.2", jaxlib="0.4.38")
    assert installs(diagnose()) == ["jax==0.6.2", "jaxlib==0.6.2"]
    environment.describe("numpyro", "0.16.1", "jax>=0.4.25,<0.5")
    assert installs(diagnose()) == ["jax==0.4.38", "jaxlib==0.4.38", "numpyro"]


def test_packages_that_the_change_would_break_are_named_but_never_a_local_one(environment, diagnose):
    add_jax(environment, "0.4.13")
    environment.describe("numpy", "2.2.0")
    environment.describe("opencv-python", "4.12.0", "numpy>=2")
    environment.describe("viewer", "1.0", "opencv-python>=4.12")
    environment.describe("pandas", "2.2.3", "numpy>=1.23")
    environment.describe("mine", "1.0", "numpy>=2", files={"mine-1.0.dist-info/direct_url.json": "{}"})
    words = installs(diagnose())
    assert words[-2:] == ["viewer", "opencv-python"]
    assert not {"pandas", "mine"} & set(words)


def test_jax_0_4_35_that_a_package_holds_back_gets_an_older_nvcc(environment, diagnose):
    add_jax(environment, "0.4.35")
    environment.describe("folding", "1.0", "jax==0.4.35", files={"nvidia/cuda_nvcc/bin/ptxas": ""})
    assert installs(diagnose()) == ["nvidia-cuda-nvcc-cu12<12.9"]


def test_a_processor_without_avx_is_not_sent_to_upstream(environment, diagnose, monkeypatch):
    add_jax(environment, "0.4.23")
    monkeypatch.setattr(hardware, "cpu_features", lambda: "baseline")
    found = diagnose()
    assert "needs AVX" in found.problems[0].cause
    assert found.command.startswith("jaxwright build --jaxlib 0.4.23")
    assert "jaxlib==0.4.23+cpu.noavx" in installs(found)


def test_after_a_plugins_build_the_wheels_that_it_makes_are_installed(environment, diagnose, monkeypatch, jaxwright):
    add_jax(environment, "0.6.2", plugin="0.6.2")
    environment.with_gpu()
    monkeypatch.setattr(hardware, "cpu_features", lambda: "baseline")
    found = diagnose()
    assert "jaxlib==0.6.2+cpu.noavx" in installs(found)

    flags = shlex.split(found.command.split(" && ")[0])[2:]
    (plan,) = jaxwright("plan", *flags, "--json").json
    made = {"==".join(wheel.split("-")[:2]).replace("_", "-") for wheel in plan["wheels"]}
    assert {word.replace("[with-cuda]", "") for word in installs(found) if "+" in word} == made


def test_the_wheel_to_adopt_is_for_the_python_of_the_environment(environment, diagnose, monkeypatch):
    add_jax(environment, "0.4.11")
    on_windows = Machine("windows", Version("3.9"), gpu=NvidiaGpu("RTX 3080", 86))
    monkeypatch.setattr(hardware, "this_machine", lambda _: on_windows)
    (adopt,) = [step for step in diagnose().command.split(" && ") if step.startswith("jaxwright adopt")]
    assert adopt.endswith("--python 3.9")


def test_an_amd_gpu_with_a_cuda_plugin(environment, diagnose):
    add_jax(environment, "0.10.2", plugin="0.10.2")
    environment.jaxwright.put_on_path("rocminfo", "echo '  Name: gfx1100'; echo '  Marketing Name: Radeon RX 7900 XTX'")
    found = diagnose()
    assert "jax-rocm7-plugin==0.10.2" in installs(found)
    assert "uninstall" in found.command


def test_where_no_wheel_can_use_the_gpu_jax_is_still_made_to_run(environment, diagnose):
    add_jax(environment, "0.10.2", jaxlib="0.6.2")
    environment.with_gpu("Tesla K20", capability="3.5")
    found = diagnose()
    assert installs(found) == ["jax==0.10.2", "jaxlib==0.10.2"]
    assert "No wheel of this JAX suits this machine" in found.summary
    assert "mends the rest" in found.summary


def test_a_library_that_only_jax_itself_refuses(environment, diagnose, library):
    add_jax(environment, "0.4.38", plugin="0.4.38")
    add_system_cuda(environment.with_gpu(), library)
    complains = "import sys; print('RuntimeError: Unable to load cuPTI. Is it installed?', file=sys.stderr)\n"
    write_files(environment.site, {"jax/__init__.py": complains + JAX})
    found = diagnose()
    assert found.problems[0].cause == "JAX says: Unable to load cuPTI."
    assert "nvidia-cuda-cupti-cu12" in found.command


def test_a_plugin_that_stops_jax_for_want_of_a_gpu_is_removed(environment, diagnose):
    add_jax(environment, "0.4.28", plugin="0.4.28")
    fails = "def default_backend(): raise RuntimeError(\"Unable to initialize backend 'cuda'\")"
    write_files(environment.site, {"jax/__init__.py": fails})
    assert diagnose().command == f"uv pip uninstall --python {environment.python} jax-cuda12-pjrt jax-cuda12-plugin"


def test_a_crash_that_nothing_explains_is_quoted(environment, diagnose):
    add_jax(environment, "0.6.2")
    write_files(environment.site, {"jax/__init__.py": "import ctypes; ctypes.string_at(0)"})
    found = diagnose()
    assert "crashed with signal 11" in found.problems[0].cause
    assert installs(found)[:4] == ["--force-reinstall", "--no-deps", "jax==0.6.2", "jaxlib==0.6.2"]


def test_nothing_is_changed_where_jax_works_on_the_gpu(environment):
    add_jax(environment, "0.6.2", plugin="0.6.2")
    environment.with_gpu()
    works = """print('jaxwright:{"stage": "imported"}\\njaxwright:{"stage": "computed", "backend": "gpu"}'); exit()"""
    write_files(environment.site, {"jax/__init__.py": works})
    found = environment.diagnose(code=0)
    assert list(found)[:3] == ["found", "problems", "command"]
    assert list(found["problems"][0]) == ["subject", "cause", "remedy", "fatal"]
    assert (found["command"], found["found"]["JAX"]) == (None, "computes on gpu")


def test_a_program_that_is_not_python(jaxwright):
    assert "does not run as Python" in jaxwright("diagnose", "--python", "/bin/false", code=2).err
