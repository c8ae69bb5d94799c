"""A stand-in for Windows Bazel.

It checks what upstream's build.py and XLA's configure step would need, and builds the canary with real compilers.
"""

import re
import shlex
import shutil
import tempfile
from pathlib import Path

from jaxwright.system.files import shipped
from tests.support import downloads
from tests.support.commands import write_files
from tests.support.wheels import make_wheel
from tests.support.windows.compilers import build_dll, gpu_code, run_under_wine
from tests.support.windows.machine import TOOLKIT_HEADERS, TOOLKIT_LIBRARIES
from tests.support.windows.wine import as_release_11, linux_path, windows_path

TAG = "cp311-cp311-win_amd64"
_HEADER_FOLDERS = ("", "include", "include/cuda", "extras/CUPTI/include")
_LIBRARY_FOLDERS = ("", "lib64", "lib", "lib/x64", "extras/CUPTI/lib64")
_CUDNN_HEADERS = [f"cudnn_{part}_{use}" for part in ("adv", "cnn", "ops") for use in ("infer", "train")]
_RUNFILES = """
class Create:
    def Rlocation(self, name):
        return name.removeprefix("canary/")
"""


def _find(roots, folders, name):
    found = [
        path for root in roots.split(",") for folder in folders if (path := linux_path(root) / folder / name).is_file()
    ]
    assert found, f"Could not find any {name} in {roots}"
    return found[0]


def _define(header, name):
    return int(re.search(rf"#define {name} (\d+)", header.read_text())[1])


def _options(rc):
    found = []
    for line in linux_path(rc).read_text().splitlines():
        command, *words = shlex.split(line, comments=True) or [""]
        if command == "build":
            found += words
        elif command == "try-import":
            found += _options(*words)
    return found


class Bazel:
    def __init__(self, expected_files):
        """`expected_files` are contents that the sources must have, by path from the group."""
        self.expected_files, self.commands, self.environments = expected_files, [], []
        # Answers in place of jaxlib's build, if it is set.
        self.instead = None

    def __call__(self, call):
        start = next(i for i, word in enumerate(call.arguments) if not word.startswith("--"))
        startup, command = dict(word.partition("=")[::2] for word in call.arguments[:start]), call.arguments[start:]
        group = linux_path(startup["--output_base"]).parent
        is_canary = (call.cwd / "kernel.cu").is_file()
        self.commands.append(
            ("canary " if is_canary else "")
            + " ".join(word for word in command if word in ("build", "--nobuild", "run", "shutdown"))
        )
        if command == ["shutdown"]:
            return ""
        if self.instead and not is_canary:
            return self.instead(call)
        self.environments.append(call.env)
        options = _options(startup["--bazelrc"])
        variables = dict(option.split("=", 2)[1:] for option in options if option.startswith("--repo_env="))
        self._check_tools(call.env, variables, options)
        self._check_cuda(variables)
        if not is_canary:
            self._check_jaxlib(call, command, options, group)
        if command[0] == "run":
            self._build(call.cwd if is_canary else None, variables, command[command.index("--") + 1 :])
        return "[5 / 9] Compiling\nINFO: 9 processes: 2 internal, 7 local.\nINFO: Build completed successfully\n"

    def _build(self, canary, variables, arguments):
        with tempfile.TemporaryDirectory() as scratch:
            module = Path(scratch, "_canary.dll")
            _compile_module(canary or shipped("templates") / "canary", variables, module)
            if canary:
                _pack_canary(canary, module, variables["PYTHON_BIN_PATH"], arguments)
            else:
                _pack_jaxlib(linux_path(arguments[0].removeprefix("--output_path=")), module)

    def _check_tools(self, env, variables, options):
        python = variables["PYTHON_BIN_PATH"]
        assert linux_path(python).is_file()
        assert not re.search(r"[ \\]", python)
        assert {"--strategy=Genrule=standalone", f"--python_path={python}", "--features=compiler_param_file"} <= set(
            options
        )
        assert (linux_path(variables["PYTHON_LIB_PATH"]) / "numpy").is_dir()
        assert " " not in env["TMP"]
        assert linux_path(env["TMP"]).is_dir()

        def first_on_path(name):
            return next(folder for text in env["PATH"].split(";") if ((folder := linux_path(text)) / name).is_file())

        shell, vc = linux_path(env["BAZEL_SH"]).parent, linux_path(env["BAZEL_VC"])
        assert first_on_path("python3.exe") == first_on_path("python.exe") == linux_path(python).parent
        assert first_on_path("bash.exe") == first_on_path("patch.exe") == first_on_path("realpath.exe") == shell
        assert (first_on_path("link.exe") / "cl.exe").is_file()
        assert sorted(path.name for path in vc.iterdir()) == ["Auxiliary", "Redist", "Tools"]
        assert (vc / "Tools/MSVC" / env["BAZEL_VC_FULL_VERSION"] / "bin/Hostx64/x64/cl.exe").is_file()
        # What nvcc's own run of vcvars64.bat goes by.
        assert "--action_env=VCTOOLSVERSION" in options
        assert env["VCTOOLSVERSION"] == env["BAZEL_VC_FULL_VERSION"]

    def _check_cuda(self, variables):
        toolkit, cudnn, both = (
            variables[name] for name in ("CUDA_TOOLKIT_PATH", "CUDNN_INSTALL_PATH", "TF_CUDA_PATHS")
        )
        assert both == f"{toolkit},{cudnn}"
        for name in [
            *(f"bin/{tool}.exe" for tool in ("nvcc", "bin2c", "fatbinary", "nvlink", "nvprune")),
            "bin/crt/link.stub",
        ]:
            _find(toolkit, [""], name)
        _find(toolkit, ["nvvm/libdevice"], "libdevice.10.bc")
        for name in TOOLKIT_HEADERS.split():
            _find(both, _HEADER_FOLDERS, f"{name}.h")
        assert (
            len({_find(both, _LIBRARY_FOLDERS, f"{name}.lib").parent for name in [*TOOLKIT_LIBRARIES.split(), "cupti"]})
            == 1
        )
        number = _define(_find(toolkit, _HEADER_FOLDERS, "cuda.h"), "CUDA_VERSION")
        assert f"{number // 1000}.{number % 1000 // 10}".startswith(variables["TF_CUDA_VERSION"])
        assert not list(linux_path(toolkit).rglob("cudnn*")), "a second cuDNN could shadow the chosen one"

        _find(cudnn, _LIBRARY_FOLDERS, "cudnn.lib")
        (folder,) = {
            _find(cudnn, _HEADER_FOLDERS, f"{name}.h").parent for name in ["cudnn", "cudnn_backend", *_CUDNN_HEADERS]
        }
        parts = [_define(folder / "cudnn_version.h", f"CUDNN_{part}") for part in ("MAJOR", "MINOR", "PATCHLEVEL")]
        assert ".".join(map(str, parts)).startswith(variables["TF_CUDNN_VERSION"])
        assert re.fullmatch(r"((sm|compute)_\d\d,?)+", variables["TF_CUDA_COMPUTE_CAPABILITIES"])

    def _check_jaxlib(self, call, command, options, group):
        assert call.cwd == group / "jax/build"
        assert {"--distinct_host_configuration=false", "--config=mkl_open_source_only", "--config=cuda"} <= set(options)
        assert not [option for option in options if "action_env" in option and "CUD" in option]
        (override,) = (option for option in options if option.startswith("--override_repository=xla="))
        assert linux_path(override.split("=")[2]) == group / "xla"
        assert {name: (group / name).read_bytes() for name in self.expected_files} == self.expected_files
        assert not {"JAX_CUDA_VERSION", "JAXLIB_NIGHTLY", "PYTHONPATH"} & set(call.env)
        if command[0] == "run":
            assert command[-5:-2] == ["--verbose_failures=true", ":build_wheel", "--"]
            assert command[-1] == "--cpu=AMD64"


def _compile_module(workspace, variables, output):
    """The canary's C files, with the headers and the import library that the rc leads to."""
    base = linux_path(run_under_wine(variables["PYTHON_BIN_PATH"], "-c", "import sys; print(sys.base_prefix)"))
    gpus = variables["TF_CUDA_COMPUTE_CAPABILITIES"].split(",")
    return build_dll(
        output,
        sources=[workspace / "module.c", workspace / "cudnn.c", Path(__file__).with_name("kernel_host.c")],
        includes=[
            base / "include",
            linux_path(variables["CUDNN_INSTALL_PATH"]) / "include",
            linux_path(variables["CUDA_TOOLKIT_PATH"]) / "include",
            gpu_code(workspace / "kernel.cu", gpus),
        ],
        defines=["CANARY_CUDA"],
        libraries=[base / "libs/python311.lib"],
    )


def _pack_canary(workspace, module, python, arguments):
    """Runs the canary's own build_wheel.py, on the target Python."""
    runfiles = module.parent
    shutil.copytree(workspace / "jaxlib_canary", runfiles / "jaxlib_canary")
    write_files(runfiles, {"bazel_tools/tools/python/runfiles/runfiles.py": _RUNFILES})
    variables = {"PYTHONPATH": windows_path(runfiles)}
    run_under_wine(python, workspace / "build_wheel.py", *arguments, cwd=runfiles, env=variables)


def _pack_jaxlib(output, module):
    """Upstream's real 0.4.13, called 0.4.11, so that the wheel computes. The canary's module is its GPU part."""
    members = as_release_11(downloads.wheel("jaxlib==0.4.13", "windows"), "jaxlib")
    members["jaxlib/cuda/_canary.pyd"] = module.read_bytes()
    requires = "Requires-Dist: scipy (>=1.7)\nRequires-Dist: numpy (>=1.21)\nRequires-Dist: ml-dtypes (>=0.1.0)\n"
    make_wheel(output, tag=TAG, members=members, metadata=requires)
