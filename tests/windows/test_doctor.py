"""The Windows checks, under Wine, with NVIDIA's real Windows headers."""

import json

import pytest

from jaxwright.system import files
from tests.support import downloads
from tests.support.commands import write_files
from tests.support.windows.wine import python_home, windows_path

pytestmark = pytest.mark.slow

DOCTOR = ("doctor", "--json", "--jaxlib", "0.4.11", "--cudnn", "8.8")


def examine(jaxwright, *flags, env=None):
    """What was found, and the text of each fatal problem by its subject."""
    outcome = jaxwright(*DOCTOR, *flags, env=env, code=None)
    problems = {}
    for problem in outcome.json["problems"]:
        if problem["fatal"]:
            problems[problem["subject"]] = (
                f"{problems.get(problem['subject'], '')}{problem['cause']}\n{problem['remedy']}\n"
            )
    assert outcome.code == (4 if problems else 0)
    return next(iter(outcome.json["found"].values())), problems


def test_a_whole_machine_is_ready(jaxwright, machine):
    machine.whole().sdk("10.0.9999.0")
    machine.sdk("10.0.26100.0")
    (machine.sdk("10.0.22621.0") / "Lib/10.0.22621.0/um/x64/kernel32.Lib").unlink()
    found, problems = examine(jaxwright)
    assert problems == {}
    assert found["MSVC"].startswith("19.29.30133")
    assert found["Windows SDK"] == "10.0.19041.0"
    assert (found["CUDA"][:4], found["cuDNN"][:5]) == ("11.8", "8.8.1")


def test_a_bare_machine_gets_every_problem_in_one_run(jaxwright, machine):
    no_symlinks = "import os\ndef refuse(*_): raise OSError(0, 'No privilege', None, 1314)\nos.symlink = refuse"
    _, problems = examine(jaxwright.patched(no_symlinks), env={"PATH": "C:\\windows\\system32"})
    remedies = {
        "MSVC": "Microsoft.VisualStudio.2019.BuildTools",
        "Windows SDK": "Individual components",
        "MSYS2": "winget install MSYS2",
        "CUDA": "jaxwright fetch --cuda 11.8 --cudnn 8.8",
        "cuDNN": "--cudnn-path",
        "Git": "winget install Git.Git",
        "Symlinks": "Developer Mode",
    }
    assert {subject: remedy in problems.get(subject, "") for subject, remedy in remedies.items()} == dict.fromkeys(
        problems, True
    )


def test_the_toolset_must_pass_both_guards_and_2019s_comes_first(jaxwright, machine):
    machine.cuda()
    machine.msvc("2022/Community", "14.40.33807", "11.6")
    machine.msvc("2022/Community", "14.39.33519", "12.4")
    machine.msvc("2022/Community", "14.35.32215")
    machine.msvc("2017/Community", "14.16.27023")
    (machine.msvc("2019/Community", "14.28.29910") / "bin/Hostx64/x64/ml64.exe").unlink()
    (machine.msvc("2019/Community", "14.27.29110") / "bin/Hostx64/x64/cl.exe").write_text("not a program")
    said = examine(jaxwright)[1]["MSVC"]
    for reason in (
        "14.40.33807 is refused by CUDA 11.8, which takes 14.10 to 14.39",
        "14.39.33519 has a C++ library that needs CUDA 12.4",
        "14.35.32215 crashes on XLA",
        "14.16.27023 is older",
        "14.28.29910 lacks ml64.exe",
        "14.27.29110 has a cl.exe that does not run",
    ):
        assert reason in said

    machine.sdk("10.0.19041.0")
    machine.msys2()
    newer = machine.msvc("2022/Community", "14.38.33130", "11.6")
    machine.msvc("2022/Community", "14.29.30133")
    assert "2022\\Community\\VC\\Tools\\MSVC\\14.29.30133" in examine(jaxwright)[0]["MSVC"]
    assert examine(jaxwright, "--msvc-path", newer)[0]["MSVC"].startswith("19.38")


def test_the_toolset_needs_the_english_language_pack(jaxwright, machine):
    machine.whole()
    machine.installs.clear()
    english = machine.msvc("2019/Community", "14.29.30133") / "bin/Hostx64/x64/1033/clui.dll"
    english.unlink()
    said = examine(jaxwright)[1]["MSVC"]
    assert "14.29.30133 lacks the English language pack (1033/clui.dll)" in said
    assert "Language packs, and add English" in said
    assert "winget" not in said
    machine.msvc("2022/Community", "14.38.33130", "11.6")
    assert examine(jaxwright)[0]["MSVC"].startswith("19.38")


def test_only_real_msys2_with_its_tools_will_do(jaxwright, machine):
    impostors = {
        "WSL's launcher": machine.msys2("Windows/System32", ()),
        "Git's": machine.msys2("Git/usr/bin", ("msys-2.0.dll", "patch.exe", "realpath.exe")),
        "Cygwin's": machine.msys2("cygwin64/bin", ("cygwin1.dll", "patch.exe", "realpath.exe")),
    }
    variables = {"PATH": ";".join(map(windows_path, impostors.values()))}
    said = examine(jaxwright, env=variables)[1]["MSYS2"]
    assert all(f"{windows_path(folder)}\\bash.exe is {kind}" in said for kind, folder in impostors.items())
    real = machine.msys2(others=("pacman.exe", "msys-2.0.dll", "realpath.exe"))
    assert "pacman -S --noconfirm patch\n" in examine(jaxwright, env=variables)[1]["MSYS2"]
    (real / "bash.exe").write_text("")
    assert "does not run" in examine(jaxwright, "--msys2-path", real.parent.parent)[1]["MSYS2"]


def test_every_file_that_xla_needs_is_named(jaxwright, machine):
    toolkit = machine.cudnn(machine.cuda(nvcc="11.7", gpus="52 60 70 80"))
    gone = ["bin/nvprune.exe", "bin/crt/link.stub", "nvvm/libdevice/libdevice.10.bc", "include/cublasLt.h"]
    gone += ["extras/CUPTI/lib64/cupti.lib", "lib/x64/cudnn.lib", "include/cudnn_adv_train.h"]
    for name in gone:
        (toolkit / name).unlink()
    _, problems = examine(jaxwright, "--gpus", "8.9")
    assert all(name.rpartition("/")[2] in problems["cuDNN" if "cudnn" in name else "CUDA"] for name in gone)
    assert "nvcc is 11.7 but cuda.h is 11.8" in problems["CUDA"]
    assert "cannot compile for sm_89" in problems["CUDA"]


@pytest.mark.parametrize(
    ("inside", "variant", "named"),
    [
        ("cudnn/cudnn-windows-x86_64-8.8.1.3_cuda11-archive", "", "cudnn"),
        ("my env/Library", "", "my env"),
        ("venv/Lib/site-packages/nvidia/cudnn", "", "venv"),
        ("cudnn", "", "cudnn/bin"),
        ("Program Files/NVIDIA/CUDNN/v8.8", "/11.8", None),
    ],
)
def test_layouts_of_cudnn(jaxwright, machine, folder, inside, variant, named):
    machine.cudnn(folder / inside, variant=variant)
    machine.cudnn(folder / inside / "../other", "8.6.0")
    found, problems = examine(jaxwright, *(["--cudnn-path", f'"{windows_path(folder / named)}\\"'] if named else []))
    assert found["cuDNN"] == f"8.8.1 in {windows_path(folder / inside)}"
    assert "cuDNN" not in problems


def test_a_cudnn_for_the_other_cuda_line(jaxwright, machine):
    machine.cudnn(machine.cuda())
    _, problems = examine(jaxwright, "--cuda", "12.0")
    assert "is for CUDA 11, not 12" in problems["cuDNN"]
    assert "CUDA 11.8 is in" in problems["CUDA"]


def test_condas_cudatoolkit_has_no_nvcc_but_its_full_toolkit_is_taken_without_its_neighbours(
    jaxwright, machine, folder
):
    runtime = (
        downloads.unpacked("nvidia-cuda-runtime-cu11==11.8.89", "windows") / "nvidia/cuda_runtime/bin/cudart64_110.dll"
    )
    write_files(folder / "env", {"Library/bin/cudart64_110.dll": runtime.read_bytes()})
    variables = {"CONDA_PREFIX": windows_path(folder / "env")}
    said = examine(jaxwright, env=variables)[1]["CUDA"]
    assert "as conda's cudatoolkit" in said
    assert "jaxwright fetch" in said

    files.remove(folder / "env")
    owned = [str(path.relative_to(folder / "env")) for path in machine.cuda(folder / "env/Library").rglob("*.h")]
    write_files(folder / "env", {"conda-meta/cuda-all.json": json.dumps({"files": owned})})

    def toolkit_folder():
        rc = jaxwright("plan", *DOCTOR[1:], env=variables).json[0]["bazelrc"]
        return next(line for line in rc.splitlines() if "CUDA_TOOLKIT_PATH" in line)

    before = toolkit_folder()
    write_files(folder / "env", {"Library/include/google/protobuf/message.h": ""})
    assert toolkit_folder() == before
    assert "cuda-11.8-" in before


def test_a_python_in_the_home_of_a_user_whose_name_is_not_ascii(jaxwright, machine, folder):
    for name in ("Jos\u00e9", "Jose"):
        (folder / name).symlink_to(python_home())
    assert "Give --python 3.11" in examine(jaxwright, "--python", folder / "Jos\u00e9")[1]["Python"]
    assert "Python" not in examine(jaxwright, "--python", folder / "Jose")[1]


def test_a_long_root(jaxwright, machine, folder):
    assert "260" in examine(jaxwright, "--root", folder / "a-root-with-a-long-name")[1]["Root"]


def test_zlibwapi_is_asked_for_only_where_the_wheel_will_run_on_a_gpu(jaxwright, machine, folder):
    machine.whole()
    write_files(
        folder, {"Git/cmd/nvidia-smi.exe": machine.relay.program(lambda _: "531.14, NVIDIA RTX A4000, 8.6\r\n")}
    )
    assert "zlibwapi.dll" in examine(jaxwright)[1]["cuDNN"]
    write_files(folder, {"Git/cmd/zlibwapi.dll": ""})
    assert examine(jaxwright)[1] == {}
