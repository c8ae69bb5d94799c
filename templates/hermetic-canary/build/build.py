"""Builds the canary. It takes the arguments of jax's script, and like that one hands its words to a shell."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["build"])
for name in ("release", "python_version", "target_cpu_features", "bazel_path", "output_path"):
    parser.add_argument(f"--{name}", required=True)
for name in ("bazel_startup_options", "bazel_options"):
    parser.add_argument(f"--{name}", action="append", default=[])
parser.add_argument("--clang_path")
arguments = parser.parse_args()

is_windows = sys.platform == "win32"
python = "cp" + arguments.python_version.replace(".", "")
tag = f"{python}-{python}-{'win_amd64' if is_windows else 'linux_x86_64'}"
variables = {"python": Path(sys.executable).as_posix(), "release": arguments.release, "tag": tag}

options = ["--verbose_failures=true", *(f"--define={name}={value}" for name, value in variables.items())]
if arguments.clang_path:
    options += ["--define=compiles=true", f'--repo_env=CC="{arguments.clang_path}"']
else:
    # The machine need not have a compiler, so Bazel is not to look for one.
    options.append("--repo_env=BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN=1")
if arguments.target_cpu_features == "release":
    options.append("--config=avx_windows" if is_windows else "--config=avx_posix")

command = [arguments.bazel_path, *arguments.bazel_startup_options, "build", *options, *arguments.bazel_options]
if code := subprocess.call(" ".join([*command, "//:wheel"]), shell=True):
    sys.exit(code)
Path(arguments.output_path).mkdir(parents=True, exist_ok=True)
shutil.copyfile("bazel-bin/canary.zip", Path(arguments.output_path, f"jaxlib_canary-{arguments.release}-{tag}.whl"))
