"""What one more cuDNN or Python costs on a model of XLA, beside builds configured as build.py does it.

python -m benchmarks.reuse [FILES]
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks import model
from jaxwright.system import files
from tests.support import downloads

CUDNNS = ("8.8.1.3", "8.9.7.29")
PYTHONS = ("3.10", "3.11")
# jaxwright itself, but for the folder that it takes the canary from.
WITH_MODEL = """
import pathlib, sys
from jaxwright.cli import main
from jaxwright.system import files
shipped, folder = files.shipped, pathlib.Path(sys.argv.pop(1))
files.shipped = lambda name: folder if name == "templates" else shipped(name)
import jaxwright.system.templates
jaxwright.system.templates.shipped = shipped
main()
"""


class Cost(NamedTuple):
    seconds: float
    compiles: int

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.compiles} compiles"


class Bench:
    def __init__(self, folder: Path, count: int) -> None:
        self.folder, self.root = folder, folder / "root"
        model.generate(folder / "templates/canary", count)
        self.toolkits = [f"--cuda-path={downloads.cuda_compiler()}"]
        self.toolkits += [f"--cudnn-path={downloads.cudnn(version)}" for version in CUDNNS]

    def timed(self, *commands: list, cwd: Path, env: dict | None = None) -> Cost:
        counter = self.root / "tmp/compiles"
        counter.unlink(missing_ok=True)
        cwd.mkdir(exist_ok=True)
        started = time.perf_counter()
        for command in commands:
            done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(done.stderr)
        return Cost(time.perf_counter() - started, counter.stat().st_size if counter.exists() else 0)

    def jaxwright(self, checkout: str, cudnns, pythons, with_model: bool = True) -> Cost:
        program = ["-c", WITH_MODEL, self.folder / "templates"] if with_model else ["-m", "jaxwright"]
        flags = ["build", "--canary", "--cuda=12.0", f"--root={self.root}", *self.toolkits]
        flags += [f"--cudnn={version}" for version in cudnns] + [f"--python={version}" for version in pythons]
        return self.timed([sys.executable, *program, *flags], cwd=self.folder / checkout)

    def forget(self) -> None:
        """Leaves the tools, as on a machine that has never built."""
        for name in ("b", "cache", "history"):
            files.remove(self.root / name)

    def upstream(self, checkout: str, cudnn: str, python: str) -> Cost:
        """What build.py runs. Each Python is a virtual environment in the checkout. A careful user adds the cache."""
        tools, workspace = self.root / "tools", self.folder / checkout
        cuda, headers = next(tools.glob("cuda-*[!k]")), next(tools.glob(f"cudnn-{cudnn[:5]}-*[!k]"))
        if not workspace.exists():
            shutil.copytree(self.folder / "templates/canary", workspace)
        if not (environment := workspace / f"venv-{python}").exists():
            shutil.copytree(next(tools.glob(f"packages-{python}-*[!k]")), environment, symlinks=True)
        variables = {
            "CUDA_TOOLKIT_PATH": cuda,
            "CUDNN_INSTALL_PATH": headers,
            "TF_CUDA_PATHS": f"{cuda},{headers}",
            "TF_CUDA_VERSION": "12.0",
            "TF_CUDNN_VERSION": cudnn[:5],
            "TF_CUDA_COMPUTE_CAPABILITIES": "sm_52,sm_60,sm_70,compute_80",
        }
        options = [f"--repo_env PYTHON_BIN_PATH={environment}/bin/python", f"--python_path={environment}/bin/python"]
        options += ["--strategy=Genrule=standalone", "--distinct_host_configuration=false", "--config=avx_posix"]
        options += ["--config=cuda", f"--disk_cache={workspace}.cache"]
        options += [f"--action_env {name}={value}" for name, value in variables.items()]
        (workspace / "configure.bazelrc").write_text("".join(f"build {option}\n" for option in options))
        bazel = [tools / "bazel-5/bin/bazel", "--bazelrc=configure.bazelrc", f"--output_base={workspace}.out"]
        run = [*bazel, "run", "//:build_wheel", "--", f"--output_path={workspace}/dist", "--cpu=x86_64", "--release=0"]
        env = {
            "PATH": "/usr/bin:/bin",
            "CC": shutil.which("gcc"),
            "TMP": str(self.root / "tmp"),
            "HOME": str(self.folder),
        }
        return self.timed(
            run, [*bazel, "shutdown"], cwd=workspace, env=env | {"JAVA_HOME": str(tools / "bazel-5/lib/jvm")}
        )


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else model.XLA_FILES // 3
    builds = {
        "One build, from cold": (CUDNNS[0], PYTHONS[0]),
        "A second cuDNN": (CUDNNS[1], PYTHONS[0]),
        "A second Python": (CUDNNS[1], PYTHONS[1]),
    }
    print(f"{count} C++ files\n\n| Work | jaxwright | As build.py does it | Faster by |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), count)
        bench.jaxwright("tools", CUDNNS, PYTHONS, with_model=False)
        bench.forget()
        for work, (cudnn, python) in builds.items():
            ours = bench.jaxwright("ours", [cudnn], [python])
            theirs = bench.upstream("theirs", cudnn, python)
            print(f"| {work} | {ours} | {theirs} | {theirs.seconds / ours.seconds:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
