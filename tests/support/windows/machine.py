"""A Windows build machine: stand-ins for MSVC, MSYS2 and nvcc around NVIDIA's real Windows headers and DLLs."""

import json
import os
import re
import shutil
import subprocess

from tests.support import downloads
from tests.support.commands import write_files
from tests.support.windows import compilers
from tests.support.windows.wine import linux_path, python_home, windows_path

REAL_CUDNN = "8.9.5.29"
TOOLKIT_HEADERS = "cupti cublas cublas_v2 cublas_api cublasLt cusolver_common cusolverDn cufft cusparse curand"
TOOLKIT_LIBRARIES = "cudart cuda cudart_static cublas cublasLt cusolver curand cufft cusparse"
SDK_FILES = (
    "Include/{}/um/Windows.h",
    "Include/{}/ucrt/stdio.h",
    "Lib/{}/um/x64/kernel32.Lib",
    "Lib/{}/ucrt/x64/ucrt.lib",
)


def real_git(call):
    """Linux's Git, since the registries have none for Windows. Only the paths are translated."""

    def translated(text):
        return re.sub(r"(?i)(?<![a-z])[CZ]:[\\/].*", lambda match: str(linux_path(match[0])), text)

    environment = os.environ | {name: translated(value) for name, value in call.env.items() if name.startswith("GIT_")}
    command = ["git", *map(translated, call.arguments)]
    done = subprocess.run(command, cwd=call.cwd, env=environment, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def _bash(call):
    """Runs the script in a real shell, where a tool works if its .exe lies beside bash.exe."""
    tools = [path.stem for path in call.program.parent.glob("*.exe")]
    script = "".join(f"{tool}() {{ :; }}; " for tool in tools if tool.isalpha()) + call.arguments[1]
    return subprocess.run(["/bin/sh", "-c", script], env={"PATH": "/absent"}, capture_output=True, text=True).stdout


class Machine:
    def __init__(self, folder, relay, jaxwright):
        self.folder, self.relay, self.installs = folder, relay, []
        self.x86, self.programs = folder / "Program Files (x86)", folder / "Program Files"
        vswhere = relay.program(self._vswhere)
        write_files(self.x86, {"Microsoft Visual Studio/Installer/vswhere.exe": vswhere})
        write_files(folder, {"Git/cmd/git.exe": relay.program(real_git)})
        jaxwright.inside |= {
            "ProgramFiles": windows_path(self.programs),
            "ProgramFiles(x86)": windows_path(self.x86),
            "SystemDrive": windows_path(folder),
            "PATH": f"{windows_path(folder / 'Git/cmd')};C:\\windows\\system32",
        }
        self.jaxwright = jaxwright

    def _vswhere(self, call):
        assert {"-utf8", "json"} <= set(call.arguments)
        # Build Tools show only with -products *.
        shown = [path for path in self.installs if "*" in call.arguments or path.name != "BuildTools"]
        return json.dumps([{"installationPath": windows_path(path)} for path in shown])

    def whole(self, cudnn="8.8.1"):
        self.msvc("2019/BuildTools", "14.29.30133")
        self.sdk("10.0.19041.0")
        self.msys2()
        self.cudnn(self.cuda(), cudnn)
        return self

    def msvc(self, edition, toolset, oldest_cuda="10.1 Update 2", vcpkg=False):
        install = self.x86 / "Microsoft Visual Studio" / edition
        self.installs += [install] * (install not in self.installs)
        banner = f"Compilador de optimizaci\u00f3n de C/C++ versi\u00f3n 19.{toolset[3:]} para x64\n"
        tools = dict.fromkeys(("link.exe", "lib.exe", "ml64.exe", "1033/clui.dll", "3082/clui.dll"), "") | {
            "cl.exe": self.relay.program(lambda _: (0, "", banner))
        }
        guard = f'_EMIT_STL_ERROR(STL1002, "Unexpected compiler version, expected CUDA {oldest_cuda} or newer.");'
        write_files(
            install / "VC",
            {"Auxiliary/Build/vcvarsall.bat": "@echo real %*\r\n", "Redist/x": ""} | ({"vcpkg/x": ""} if vcpkg else {}),
        )
        folder = write_files(install / "VC/Tools/MSVC" / toolset, {"include/vector": "", "include/yvals_core.h": guard})
        write_files(folder / "bin/Hostx64/x64", tools)
        return folder

    def sdk(self, version):
        return write_files(self.x86 / "Windows Kits/10", {name.format(version): "" for name in SDK_FILES})

    def msys2(
        self, where="msys64/usr/bin", others=("pacman.exe", "msys-2.0.dll", "patch.exe", "realpath.exe", "link.exe")
    ):
        return write_files(self.folder / where, {"bash.exe": self.relay.program(_bash)} | dict.fromkeys(others, ""))

    def cuda(self, root=None, nvcc="11.8", gpus="52 60 70 75 80 86 89 90"):
        root = root or self.programs / "NVIDIA GPU Computing Toolkit/CUDA/v11.8"
        for package in ("runtime", "nvcc"):
            real = downloads.unpacked(f"nvidia-cuda-{package}-cu11==11.8.89", "windows") / f"nvidia/cuda_{package}"
            shutil.copytree(real, root, dirs_exist_ok=True, copy_function=_link)
        _link(compilers.cuobjdump(), root / "bin/cuobjdump.exe")

        def answer(call):
            if call.arguments == ["--version"]:
                return f"Cuda compilation tools, release {nvcc}, V{nvcc}.89\n"
            return "".join(f"sm_{gpu}\n" for gpu in gpus.split())

        contents = {f"bin/{name}.exe": "" for name in ("bin2c", "fatbinary", "nvlink", "nvprune", "cudafe++")}
        contents["bin/nvcc.exe"] = self.relay.program(answer)
        contents |= {f"{'extras/CUPTI/' * (name == 'cupti')}include/{name}.h": "" for name in TOOLKIT_HEADERS.split()}
        contents |= {f"lib/x64/{name}.lib": "" for name in TOOLKIT_LIBRARIES.split()}
        return write_files(
            root, contents | {"bin/crt/link.stub": "", "bin/nvcc.profile": "", "extras/CUPTI/lib64/cupti.lib": ""}
        )

    def cudnn(self, root, version="8.8.1", variant=""):
        """NVIDIA's 8.9.5 for CUDA 11. Another version is only its header's number: the registries have no other."""
        real = downloads.cudnn(REAL_CUDNN, "windows")
        for source, place in (("include", "include{}"), ("bin", "bin{}"), ("lib/x64", "lib{}/x64")):
            shutil.copytree(real / source, root / place.format(variant), dirs_exist_ok=True, copy_function=_link)
        _, minor, patch = version.split(".")
        header = root / f"include{variant}/cudnn_version.h"
        text = header.read_text()
        header.unlink()
        header.write_text(text.replace("MINOR 9", f"MINOR {minor}").replace("PATCHLEVEL 5", f"PATCHLEVEL {patch}"))
        return root


def conda_with_another_cudnn(prefix):
    """The python.exe of a real conda environment, whose cudnn64_8.dll says that it is 8.8.0."""
    shutil.copytree(python_home(), prefix, copy_function=_link, ignore=shutil.ignore_patterns("tcl*", "tk*"))
    _link(compilers.other_cudnn(8800), prefix / "Library/bin/cudnn64_8.dll")
    return prefix / "python.exe"


def _link(source, destination):
    if not os.path.lexists(destination):
        os.link(source, destination)
