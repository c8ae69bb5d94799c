"""Windows Python under Wine, running this checkout."""

import json
import os
import shutil
import subprocess
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from jaxwright.system import files
from tests.support import downloads
from tests.support.commands import PROJECT, Jaxwright
from tests.support.wheels import make_wheel, read_checked

# jaxlib needs Microsoft's own C runtime, and Wine's crash debugger hangs.
_DLLS = "mscoree,mshtml,winedbg.exe=;ucrtbase,vcruntime140,vcruntime140_1,msvcp140,msvcp140_1,msvcp140_2,concrt140=n,b"
PREFIX = downloads.CACHE / "wine"
DRIVE_C = PREFIX / "drive_c"
ENVIRONMENT = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": _DLLS,
    "PATH": os.environ["PATH"],
    "HOME": str(Path.home()),
    "LANG": "C.UTF-8",
}
# Wine sets several variables itself, so ours are set from inside.
_START = "import json, os, sys; os.environ.update(json.loads(os.environ.pop('INSIDE'))); sys.path[:0] = {!r}\n"


def windows_path(path):
    if path.is_relative_to(DRIVE_C):
        return "C:\\" + str(path.relative_to(DRIVE_C)).replace("/", "\\")
    return "Z:" + str(path).replace("/", "\\")


def linux_path(text):
    drive, rest = text[:2].upper(), text[2:].replace("\\", "/").lstrip("/")
    return (DRIVE_C if drive == "C:" else Path("/")) / rest


def python_home():
    return downloads.conda("python-windows", "python=3.11", "pip", subdir="win-64")


def dependencies():
    """Ours, for Windows. py-rattler is left out: code written in Rust does not start under Wine 8."""
    listed = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted = [*(requirement for requirement in listed if "rattler" not in requirement), "colorama"]

    def install(folder):
        downloads.pip("install", "--target", folder, *downloads.for_platform("windows"), *wanted)

    return files.make_once(downloads.CACHE / f"windows-site-{files.short_digest(*wanted)}", install)


def as_release_11(wheel, package):
    members = {name: data for name, data in read_checked(wheel).items() if name.startswith(f"{package}/")}
    return members | {f"{package}/version.py": members[f"{package}/version.py"].replace(b"0.4.13", b"0.4.11")}


def wheelhouse():
    """What pip under Wine installs from, so that it needs no network."""
    build = ["pip==24.0", "setuptools==67.8.0", "wheel==0.40.0", "build==0.10.0", "numpy==1.23.2", "colorama"]
    run = ["numpy==1.26.4", "scipy==1.12.0", "ml_dtypes==0.2.0", "opt_einsum"]

    def fill(folder):
        for requirements in (build, run):
            downloads.pip("download", "--dest", folder, *downloads.for_platform("windows"), *requirements)
        downloads.pip("wheel", "--no-deps", "--wheel-dir", folder, "jax==0.4.13")
        # The stand-in Bazel's jaxlib 0.4.11 is really 0.4.13, so the jax beside it must be too.
        jax = as_release_11(next(folder.glob("jax-0.4.13*")), "jax")
        make_wheel(folder, "jax", "0.4.11", members=jax, metadata="Requires-Dist: opt_einsum\n")

    return files.make_once(downloads.CACHE / "windows-wheelhouse", fill)


def nvidia_wheels():
    """For the cuda extra. The runtime, ptxas and cuDNN's DLLs are NVIDIA's. The maths libraries, 1 GB, are empty."""
    maths = {"cublas": "11.11.3.6", "cufft": "10.9.0.58", "cusolver": "11.4.1.48", "cusparse": "11.7.5.86"}

    def fill(folder):
        for name in ("runtime", "nvcc"):
            shutil.copy(downloads.wheel(f"nvidia-cuda-{name}-cu11==11.8.89", "windows"), folder)
        for name, version in maths.items():
            make_wheel(folder, f"nvidia_{name}_cu11", version)
        real = (downloads.cudnn("8.9.5.29", "windows") / "bin").glob("*.dll")
        dlls = {f"nvidia/cudnn/bin/{dll.name}": dll.read_bytes() for dll in real}
        make_wheel(folder, "nvidia_cudnn_cu11", "8.9.5.29", members=dlls)

    return files.make_once(downloads.CACHE / "windows-nvidia-wheels", fill)


def start():
    """Keeps Wine's server and services up. Started by a later command, they would hold its pipe open."""
    detached = {
        "env": ENVIRONMENT,
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    with files.lock(downloads.CACHE / "wine.lock"):
        is_new = not (PREFIX / "system.reg").exists()
        PREFIX.mkdir(exist_ok=True)
        subprocess.run(["wineserver", "-p120"], **detached)
        subprocess.run(["wineboot"], check=True, **detached)
        if is_new:
            subprocess.run(["winecfg", "-v", "win10"], check=True, **detached)


@dataclass
class WineJaxwright(Jaxwright):
    inside: dict = field(default_factory=dict)
    before: str = ""
    executable: Path | None = None

    def start(self, *arguments, env=None):
        return self.python(f"{self.before}\nfrom jaxwright.cli import main\nmain()", *arguments, env=env, ours=True)

    def python(self, code, *arguments, env=None, ours=False, executable=None):
        paths = [windows_path(PROJECT / "src"), windows_path(dependencies())] if ours else []
        executable = executable or self.executable or python_home() / "python.exe"
        program = ("wine", str(executable), "-c", _START.format(paths) + code)
        inside = {name: str(value) for name, value in (self.inside | (env or {})).items()}
        outside = Jaxwright(self.folder, ENVIRONMENT | {"INSIDE": json.dumps(inside)}, program)
        return outside.start(*(windows_path(a) if isinstance(a, os.PathLike) else a for a in arguments))

    def run_python(self, *arguments, **options):
        process = self.python(*arguments, **options)
        out, err = process.communicate()
        assert process.returncode == 0, out + err
        return out.strip()

    def install_by_line(self, line, environment, more_wheels=None):
        """Has cmd run a printed pip line, with a new virtual environment activated. Returns its python.exe."""
        self.run_python("import venv; venv.create(sys.argv[1], with_pip=True)", environment)
        # --no-index would switch the printed index off too.
        (self.folder / "empty").mkdir(exist_ok=True)
        variables = {
            "PIP_NO_INDEX": "0",
            "PIP_INDEX_URL": PureWindowsPath(windows_path(self.folder / "empty")).as_uri(),
            "PIP_FIND_LINKS": " ".join(windows_path(folder) for folder in (wheelhouse(), more_wheels) if folder),
            "PIP_NO_COMPILE": "0",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PATH": f"{windows_path(environment / 'Scripts')};C:\\windows\\system32",
            "LINE": line,
        }
        self.run_python("sys.exit(os.system(os.environ['LINE']))", env=variables)
        return environment / "Scripts/python.exe"

    def patched(self, code):
        return replace(self, before=f"{self.before}\n{code}")


def under_wine(folder):
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": windows_path(wheelhouse())}
    return WineJaxwright(folder, inside=offline)
