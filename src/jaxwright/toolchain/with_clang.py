"""What a build with clang needs around it: a C++ library on Linux; Visual Studio's, and MSYS2, on Windows."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from jaxwright.errors import Problem, ToolchainError, attempt
from jaxwright.system import files
from jaxwright.toolchain import host, linux
from jaxwright.toolchain.clang import Clang, has_cxx_library
from jaxwright.toolchain.msvc import Toolset, find_sdk, toolsets
from jaxwright.toolchain.msys2 import find_msys2
from jaxwright.toolchain.needs import HostTools, ToolQuery
from jaxwright.toolchain.windows import check_root, system_path

_READ_BY_A_SHELL = re.compile(r"[^\w.:/\\~+@=,-]")
_INSTALL_VISUAL_STUDIO = (
    "winget install Microsoft.VisualStudio.2022.BuildTools --override "
    '"--passive --wait --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"'
)
# Upstream's manual asks for Visual Studio 2019 16.5.
_OLDEST_MSC_VER = 1925
# Bazel knows a toolset by its programs, though it then runs LLVM's.
_TOOLSET_PROGRAMS = ("cl.exe", "link.exe", "lib.exe", "ml64.exe")


def find_tools(query: ToolQuery, problems: list[Problem]) -> HostTools | None:
    problems += _check_paths(query)
    if query.needs.platform == "windows":
        return _on_windows(query, problems)
    return _on_linux(query, problems)


def _check_paths(query: ToolQuery) -> Iterator[Problem]:
    """Upstream's script hands these to a shell without quotes."""
    clang, rocm = query.toolchain.clang, query.toolchain.rocm
    paths = {"Bazel": query.search.bazel}
    if rocm:
        paths |= {"ROCm": rocm.root, "clang": clang.program if clang else None}
    for subject, path in paths.items():
        if path and _READ_BY_A_SHELL.search(str(path)):
            yield Problem(
                subject,
                f"{path} holds a space or a sign that a shell reads, and upstream's build script does not quote it.",
                "Move it to a path of letters, digits, dots and dashes.",
            )


def _on_linux(query: ToolQuery, problems: list[Problem]) -> HostTools:
    problems += linux.check_wsl(query.search)
    clang, rocm = query.toolchain.clang, query.toolchain.rocm
    if query.search.clang and query.needs.clang == "unused":
        cause = "This release's ROCm build downloads its own clang, so --clang-path is not used."
        problems.append(Problem("clang", cause, "Leave it out.", fatal=False))

    compiler, found = "upstream's clang", {}
    if clang:
        problems += _check_cxx_library(clang)
        compiler = f"clang {clang.version}, {host.platform_tag('linux')}"
        found["clang"] = f"{clang.version} at {clang.program}"
    elif query.needs.clang != "required":
        found["clang"] = "downloaded by upstream's build"
    if rocm:
        compiler += f", ROCm {rocm.version}"
        found["ROCm"] = f"{rocm.version} in {rocm.root}"
    return HostTools(compiler, found, variables={}, path=linux.SYSTEM_PATH)


def _check_cxx_library(clang: Clang) -> Iterator[Problem]:
    with tempfile.TemporaryDirectory() as scratch:
        if not has_cxx_library(clang, Path(scratch)):
            yield Problem(
                "clang",
                f"{clang.program} finds no C++17 library.",
                f"Run {clang.program} -v to see which GCC it selects, and install that version's g++, such as g++-12.",
            )


def _on_windows(query: ToolQuery, problems: list[Problem]) -> HostTools | None:
    search, clang = query.search, query.toolchain.clang
    shell = attempt("MSYS2", lambda: find_msys2(search.msys2), problems)
    toolset = attempt("Visual Studio", lambda: _find_toolset(search.msvc, clang), problems)
    sdk = attempt("Windows SDK", find_sdk, problems)
    if query.needs.is_large:
        problems += check_root(search.root.path)
    if not (clang and shell and toolset and sdk):
        return None
    return HostTools(
        compiler=f"clang-cl {clang.version}, MSVC {toolset.version}, SDK {sdk}",
        found={
            "clang-cl": f"{clang.version} in {clang.llvm}",
            "Visual Studio": f"toolset {toolset.version} in {toolset.folder}",
            "Windows SDK": sdk,
            "MSYS2": str(shell),
        },
        variables={
            "BAZEL_LLVM": str(clang.llvm),
            "BAZEL_SH": (shell / "bash.exe").as_posix(),
            "BAZEL_VC": str(toolset.vc),
            "BAZEL_VC_FULL_VERSION": toolset.folder.name,
            "BAZEL_WINSDK_FULL_VERSION": sdk,
        },
        path=(clang.program.parent, shell, *system_path()),
    )


def _find_toolset(named: Path | None, clang: Clang | None) -> Toolset:
    """The newest whose C++ library takes this clang."""
    rejected = []
    remedy = f"Run {_INSTALL_VISUAL_STUDIO}"
    for toolset in sorted(toolsets(named), key=lambda toolset: toolset.version, reverse=True):
        oldest_clang = _oldest_clang_for(toolset)
        needed = [toolset.folder / "include/vector", toolset.vc / "Auxiliary/Build/vcvarsall.bat"]
        needed += [toolset.bin / name for name in _TOOLSET_PROGRAMS]
        if missing := [file.name for file in needed if not file.is_file()]:
            rejected.append(f"{toolset.folder} lacks {', '.join(missing)}.")
        elif toolset.msc_ver < _OLDEST_MSC_VER:
            rejected.append(f"{toolset.folder} is older than Visual Studio 2019 16.5.")
        elif clang and clang.version.major < oldest_clang:
            needs = f"needs clang {oldest_clang} or later (STL1000), and this is {clang.version}"
            rejected.append(f"{toolset.folder} has a C++ library that {needs}.")
            remedy = "Run winget upgrade LLVM.LLVM\nOr add an older toolset in the Visual Studio Installer."
        else:
            return toolset
    where = f" in {named}" if named else ""
    raise ToolchainError("\n".join([f"No Visual Studio that clang-cl can use was found{where}.", *rejected]), remedy)


def _oldest_clang_for(toolset: Toolset) -> int:
    """Microsoft's guard, error STL1000."""
    header = toolset.folder / "include/yvals_core.h"
    if not header.is_file():
        return 0
    guard = re.search(r"(?m)^[ \t]*#[ \t]*if[ \t]+__clang_major__[ \t]*<[ \t]*([0-9]+)", files.read_text(header))
    return int(guard[1]) if guard else 0
