"""Like upstream's, it asks Git for HEAD, runs one Bazel command a wheel through a shell, and copies by a pattern."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("command", choices=["build"])
parser.add_argument("--target_cpu_features", choices=["release", "native", "default"], default="release")
for flag in ("wheels", "python_version", "bazel_path", "output_path", "local_xla_path", "clang_path"):
    parser.add_argument(f"--{flag}")
for flag in ("cuda_version", "cudnn_version", "cuda_compute_capabilities"):
    parser.add_argument(f"--{flag}")
for flag in ("bazel_startup_options", "bazel_options"):
    parser.add_argument(f"--{flag}", action="append", default=[])
arguments = parser.parse_args()

print("HEAD is", subprocess.run(["git", "rev-parse", "HEAD"], check=True, capture_output=True, text=True).stdout)
clang_local = arguments.clang_path
options = [f"--repo_env=HERMETIC_PYTHON_VERSION={arguments.python_version}"]
if arguments.target_cpu_features == "release":
    options.append("--config=avx_posix")
if arguments.local_xla_path:
    options.append(f'--override_repository=xla="{arguments.local_xla_path}"')
if "cuda" in arguments.wheels:
    options.append(f"--config=cuda_v{arguments.cuda_version.split('.')[0]}")
    for flag in ("cuda_version", "cudnn_version", "cuda_compute_capabilities"):
        options.append(f"--repo_env=HERMETIC_{flag.upper()}={getattr(arguments, flag)}")
Path(".jax_configure.bazelrc").write_text("".join(f"build {word}\n" for word in options + arguments.bazel_options))

Path(arguments.output_path).mkdir(exist_ok=True)
for wheel in arguments.wheels.split(","):
    role = wheel.removeprefix("jax-cuda-")
    command = [arguments.bazel_path, *arguments.bazel_startup_options, "build", f"//jaxlib/tools:{role}"]
    if subprocess.call(" ".join(command), shell=True):
        sys.exit(1)
    for made in Path("bazel-bin/jaxlib/tools/dist").glob(f"*{role}-*.whl"):
        shutil.copy2(made, arguments.output_path)
