"""A user's environment and shell, in which diagnose's command is pasted. Only nvidia-smi and libcuda are stand-ins."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.commands import new_environment, run, uv_install, write_files

# Enough of the driver for JAX's plugin to start, and to find no GPU.
_DRIVER = """
int cuInit(int flags) { return %d; }
int cuDeviceGetCount(int *count) { *count = 0; return 0; }
"""
# By upstream's own means: the plugin registers without complaint, and opens each of NVIDIA's libraries.
_PLUGIN_STARTS = """
import importlib, os, sys, jax
from jax._src import lib, xla_bridge
jax.devices()
assert not os.environ.get("JAX_PLATFORMS")
assert "cuda" in xla_bridge._backend_factories
versions = importlib.import_module(f"jax_cuda{sys.argv[1]}_plugin._versions")
for library in ("cuda_runtime", "cublas", "cusparse", "cufft", "cudnn", "cupti"):
    getattr(versions, library + "_get_version")()
assert os.path.exists(os.path.join(lib.cuda_path, "bin", "ptxas"))
"""


def stand_in_driver(folder, answer=0, version="580.65.06"):
    """A libcuda whose cuInit gives `answer`."""
    write_files(folder, {"driver.c": _DRIVER % answer})
    run("gcc", "-shared", "-Wl,-soname,libcuda.so.1", "-o", folder / f"libcuda.so.{version}", folder / "driver.c")
    (folder / "libcuda.so.1").symlink_to(f"libcuda.so.{version}")
    return folder


class Environment:
    def __init__(self, jaxwright):
        self.jaxwright = jaxwright
        self.python = new_environment(jaxwright.folder / "env")
        self.site = next(self.python.parent.parent.glob("lib/python*/site-packages"))
        # uv, and nothing of a CUDA that this machine may have.
        tools = jaxwright.folder / "tools"
        tools.mkdir()
        (tools / "uv").symlink_to(shutil.which("uv", path=Path(sys.executable).parent))
        self.variables["PATH"] = f"{tools}:/usr/bin:/bin"
        for name in ("LD_LIBRARY_PATH", "JAX_PLATFORMS", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE"):
            self.variables.pop(name, None)

    @property
    def variables(self):
        return self.jaxwright.env

    def with_gpu(self, name="NVIDIA GeForce RTX 3080", driver="580.65.06", capability="8.6"):
        self.jaxwright.pretend_gpu(name, driver, capability)
        self.put_on_library_path(stand_in_driver(self.jaxwright.folder / "driver", version=driver))
        return self

    def put_on_library_path(self, folder):
        folders = [str(folder), *filter(None, [self.variables.get("LD_LIBRARY_PATH")])]
        self.variables["LD_LIBRARY_PATH"] = os.pathsep.join(folders)

    def install(self, *arguments):
        uv_install(self.python, *arguments)

    def uninstall(self, *names):
        run(sys.executable, "-m", "uv", "pip", "uninstall", "--python", self.python, *names)

    def describe(self, name, version, *requirements, files=None):
        """A package that is only its metadata, and `files`. It replaces any other version."""
        for earlier in self.site.glob(f"{name.replace('-', '_')}-*.dist-info"):
            shutil.rmtree(earlier)
        metadata = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {line}" for line in requirements)]
        info = f"{name.replace('-', '_')}-{version}.dist-info"
        write_files(self.site, {f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *metadata]), **(files or {})})

    def versions(self):
        folders = (folder.name.removesuffix(".dist-info").split("-") for folder in self.site.glob("*.dist-info"))
        return {name.replace("_", "-").lower(): version for name, version in folders}

    def diagnose(self, *flags, code=12):
        answer = self.jaxwright("diagnose", "--json", "--python", self.python, *flags, code=code).json
        answer["subjects"] = [problem["subject"] for problem in answer["problems"]]
        answer["causes"] = "\n".join(problem["cause"] for problem in answer["problems"])
        return answer

    def paste(self, command):
        """Runs it in a shell, and keeps the variables that it leaves there."""
        assert "https://" not in command, "The tests reach only the package index and their own servers."
        kept = self.jaxwright.folder / "variables"
        run("sh", "-c", f"{command} && env -0 > {kept}", env=self.variables, cwd=self.jaxwright.folder)
        self.jaxwright.env = dict(entry.split("=", 1) for entry in kept.read_text().split("\0") if entry)

    def complaint(self, code, *arguments):
        """What Python says against `code`. Empty if it runs in silence."""
        command = [self.python, "-c", code, *arguments]
        done = subprocess.run(command, env=self.variables, cwd=self.site.parent, capture_output=True, text=True)
        return done.stderr or (f"exit code {done.returncode}" if done.returncode else "")

    def complaint_of_plugin(self, line=12):
        return self.complaint(_PLUGIN_STARTS, str(line))

    def is_consistent(self):
        """Every package has what it requires."""
        return run(sys.executable, "-m", "uv", "pip", "check", "--python", self.python) == ""
