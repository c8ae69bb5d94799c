"""Proof before listing: a wheel is installed by name into a fresh environment, and made to work."""

import json
import shutil
import tempfile
from pathlib import Path

from jaxwright.catalog.cuda import cudnn_number
from jaxwright.catalog.install import pins
from jaxwright.catalog.target import Target
from jaxwright.errors import ProofError
from jaxwright.system import process
from jaxwright.system.report import Reporter
from jaxwright.toolchain import host
from jaxwright.toolchain.probing import CHOOSING_A_BACKEND, probe
from jaxwright.toolchain.python import install_into, interpreter_in, make_environment, python_environment
from jaxwright.toolchain.survey import Toolchain


def prove(wheel: Path, target: Target, toolchain: Toolchain, reporter: Reporter) -> str:
    """Returns how far the wheel was tested, in the ledger's words."""
    gpu = host.usable_gpu(target)
    environment = host.with_libraries(python_environment(toolchain.python.base), toolchain.library_folders)
    environment = {name: value for name, value in environment.items() if name not in CHOOSING_A_BACKEND}
    if target.cuda and not gpu:
        environment["CUDA_VISIBLE_DEVICES"] = "-1"
        reporter.note("This machine has no GPU and driver that suit the wheel, so its GPU code is not run.")
    with tempfile.TemporaryDirectory(dir=toolchain.root / "tmp") as scratch:
        # The wheel stands alone in its folder, so that pip cannot prefer another build of it.
        links, fresh = Path(scratch, "links"), Path(scratch, "env")
        links.mkdir()
        shutil.copy(wheel, links)
        make_environment(toolchain.python.base, fresh)
        source = ["--find-links", links.as_uri(), *(["--no-index"] if target.canary else [])]
        install_into(toolchain.python, fresh, [*source, *pins(target.project, target.version)])
        if target.canary:
            return _try_canary(interpreter_in(fresh), environment, target, toolchain, gpu, reporter)
        return _try_jax(interpreter_in(fresh), environment, gpu)


def _try_jax(python: Path, environment: dict[str, str], gpu: host.Gpu | None) -> str:
    probed = probe(python, "compute", env=environment)
    remedy = "jaxwright diagnose examines an environment that has the wheel installed."
    if "computed" not in probed.stages:
        stage = "fails on jit, grad, a convolution or a solve" if "imported" in probed.stages else "does not import"
        raise ProofError(f"With this wheel, JAX {stage}:\n{probed.ending}", remedy)
    on_cpu = probed.stages["computed"]["backend"] == "cpu"
    if gpu and on_cpu:
        raise ProofError(f"JAX fell back to the CPU, though this machine has a {gpu.name}:\n{probed.ending}", remedy)
    return "cpu" if on_cpu else "gpu"


def _try_canary(
    python: Path,
    environment: dict[str, str],
    target: Target,
    toolchain: Toolchain,
    gpu: host.Gpu | None,
    reporter: Reporter,
) -> str:
    answer = process.run([python, "-I", "-m", target.project], env=environment, timeout=300)
    if not answer.ok:
        raise ProofError(f"The canary does not import:\n{answer.last_words()}", "Run jaxwright doctor.")
    report = json.loads(answer.stdout)
    reporter.note("    " + ", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in report.items()))
    expected: dict[str, object] = {"python": str(target.python)}
    if toolchain.cuda and toolchain.cudnn:
        cuda, cudnn = toolchain.cuda.version, cudnn_number(toolchain.cudnn.version)
        expected |= {"cuda": cuda.major * 1000 + cuda.minor * 10, "cudnn_compiled": cudnn, "cudnn_loaded": cudnn}
        expected |= {"kernel": "ok"} if gpu else {}
    if wrong := [
        f"{name} is {report.get(name)}, not {value}" for name, value in expected.items() if report.get(name) != value
    ]:
        raise ProofError(
            f"The canary's {'; '.join(wrong)}.",
            "Run jaxwright doctor, and check that the headers and the libraries are of one release.",
        )
    return "gpu" if gpu else "imported" if target.cuda else "cpu"
