"""Real Windows compilers under Wine: clang-cl and lld-link 18 from Zig's wheel, with mingw-w64's headers."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from jaxwright.system import files
from tests.support import downloads
from tests.support.commands import run
from tests.support.windows.wine import ENVIRONMENT, windows_path

_HEADERS = ("lib/include", "lib/libc/include/any-windows-any")
# What the canary and its stand-ins call of Windows itself. There is no SDK, so its import library is made from this.
_KERNEL32 = "LIBRARY kernel32.dll\nEXPORTS\nLoadLibraryExA\nGetProcAddress\n"


def _zig():
    def keep(name):
        return name.removeprefix("ziglang/").startswith(("zig.exe", *_HEADERS))

    return downloads.unpacked("ziglang==0.13.0.post1", "windows", keep) / "ziglang"


def cuobjdump():
    """NVIDIA's wheels have it for Windows only from CUDA 13, which still lists older GPU code."""
    return downloads.unpacked("nvidia-cuda-cuobjdump==13.2.86", "windows") / "nvidia/cu13/bin/cuobjdump.exe"


def run_under_wine(program, *arguments, cwd=None, env=None):
    words = [windows_path(word) if isinstance(word, Path) else word for word in arguments]
    return run("wine", program, *words, cwd=cwd, env=ENVIRONMENT | (env or {}), stdin=subprocess.DEVNULL)


def build_dll(output, sources, includes=(), defines=(), libraries=()):
    zig = _zig() / "zig.exe"
    flags = ["--target=x86_64-w64-windows-gnu", "/c", "/Zl", "/GS-", "/WX"]
    flags += [f"/D{name}" for name in defines]
    flags += [f"/I{windows_path(folder)}" for folder in includes]
    flags += [f"/clang:-isystem{windows_path(_zig() / folder)}" for folder in _HEADERS]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "kernel32.def").write_text(_KERNEL32)
        run_under_wine(zig, "lld-link", "/lib", "/machine:x64", "/def:kernel32.def", "/out:kernel32.lib", cwd=scratch)
        run_under_wine(zig, "clang", "--driver-mode=cl", *flags, *sources, cwd=scratch)
        inputs = [*(f"{source.stem}.obj" for source in sources), "kernel32.lib", *libraries]
        run_under_wine(
            zig, "lld-link", "/dll", "/noentry", "/nodefaultlib", f"/out:{output.name}", *inputs, cwd=scratch
        )
        output.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(Path(scratch, output.name), output))


def gpu_code(kernel, gpus):
    """A folder with gpu_code.inc: the kernel as Linux's nvcc compiles it. GPU code is the same on both systems."""
    gencode = []
    for kind, number in (gpu.split("_") for gpu in gpus):
        gencode += [f"-gencode=arch=compute_{number},code={code}_{number}" for code in sorted({"sm", kind})]

    def compile_into(folder):
        run(downloads.cuda_compiler() / "bin/nvcc", "--fatbin", *gencode, kernel, "-o", folder / "kernel.fatbin")
        (folder / "gpu_code.inc").write_text(",".join(map(str, (folder / "kernel.fatbin").read_bytes())))

    key = files.short_digest(kernel.read_bytes(), *gencode)
    return files.make_once(downloads.CACHE / f"gpu-code-{key}", compile_into)


def other_cudnn(number):
    """A cudnn64_8.dll for CUDA 11 that only gives its version. The registries have no second one for Windows."""

    def build(folder):
        (folder / "cudnn.c").write_text(
            f"__declspec(dllexport) long long cudnnGetVersion(void) {{ return {number}; }}\n"
            "__declspec(dllexport) long long cudnnGetCudartVersion(void) { return 11080; }\n"
        )
        build_dll(folder / "cudnn64_8.dll", [folder / "cudnn.c"])

    return files.make_once(downloads.CACHE / f"other-cudnn-{number}", build) / "cudnn64_8.dll"
