"""A hermetic build under Wine, with stand-ins for LLVM, Visual Studio, MSYS2 and Bazel."""

import hashlib

import pytest

from tests.support.commands import write_files
from tests.support.servers import static
from tests.support.windows.wine import linux_path, windows_path
from tests.test_hermetic import examine

pytestmark = pytest.mark.slow
RELEASE = ("--jaxlib", "0.10.2")


def llvm(machine, version):
    clang = machine.relay.program(lambda _: f"clang version {version}\nTarget: x86_64-pc-windows-msvc\n")
    others = dict.fromkeys(("clang++.exe", "clang-cl.exe", "lld-link.exe", "llvm-lib.exe"), "")
    write_files(machine.programs / "LLVM/bin", {"clang.exe": clang} | others)


def visual_studio(machine, toolset, oldest_clang):
    guard = f"#if defined(__clang__)\r\n#if __clang_major__ < {oldest_clang}\r\n_EMIT_STL_ERROR(STL1000);\r\n"
    write_files(machine.msvc("2022/BuildTools", toolset), {"include/yvals_core.h": guard})


def test_a_bare_machine_gets_every_problem_in_one_run(jaxwright, machine):
    no_symlinks = "import os\ndef refuse(*_): raise OSError(0, 'No privilege', None, 1314)\nos.symlink = refuse"
    _, problems = examine(jaxwright.patched(no_symlinks), *RELEASE)
    remedies = {
        "clang": "winget install LLVM.LLVM",
        "Visual Studio": "VisualStudio.2022.BuildTools",
        "Windows SDK": "Individual components",
        "MSYS2": "winget install MSYS2",
        "Symlinks": "Developer Mode",
    }
    assert problems.keys() == remedies.keys()
    assert all(remedy in problems[subject]["remedy"] for subject, remedy in remedies.items())


def test_it_takes_the_newest_visual_studio_whose_library_accepts_the_clang(jaxwright, machine):
    machine.sdk("10.0.22621.0")
    machine.msys2()
    llvm(machine, "18.1.8")
    visual_studio(machine, "14.44.35207", oldest_clang=19)
    _, problems = examine(jaxwright, *RELEASE)
    assert list(problems) == ["Visual Studio"]
    assert "needs clang 19 or later (STL1000), and this is 18.1.8" in problems["Visual Studio"]["cause"]

    visual_studio(machine, "14.38.33130", oldest_clang=16)
    visual_studio(machine, "14.42.34433", oldest_clang=17)
    found, problems = examine(jaxwright, *RELEASE)
    assert problems == {}
    assert found["Visual Studio"].startswith("toolset 14.42.34433")
    assert found["clang-cl"].startswith("18.1.8")


def test_the_canarys_command_reaches_the_official_bazel_through_cmd(jaxwright, machine, folder):
    machine.sdk("10.0.22621.0")
    machine.msys2()
    llvm(machine, "18.1.8")
    visual_studio(machine, "14.42.34433", oldest_clang=17)
    calls = []

    def stop_at_once(call):
        calls.append(call)
        return 1, "", "ERROR: The stand-in compiles nothing.\n"

    bazel = machine.relay.program(stop_at_once)
    name = "bazelbuild/bazel/releases/download/7.7.0/bazel-7.7.0-windows-x86_64.exe"
    write_files(folder / "github", {name: bazel, f"{name}.sha256": hashlib.sha256(bazel).hexdigest()})
    with static(folder / "github") as mirror:
        failed = jaxwright("build", "--canary", *RELEASE, "--github-mirror", mirror, code=7)
    assert "The stand-in compiles nothing." in failed.err

    call = calls[0]
    llvm_folder = windows_path(machine.programs / "LLVM")
    assert f"--repo_env=CC={llvm_folder}/bin/clang.exe".replace("\\", "/") in call.arguments
    assert "--config=avx_windows" in call.arguments
    assert (call.env["BAZEL_LLVM"], call.env["BAZEL_VC_FULL_VERSION"]) == (llvm_folder, "14.42.34433")
    (rc,) = [word.removeprefix("--bazelrc=") for word in call.arguments if word.startswith("--bazelrc=")]
    assert "\nbuild --config=win_clang\n" in linux_path(rc).read_text()
