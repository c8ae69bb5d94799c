"""The smoke test before listing: a build's wheels are installed by name into a fresh environment, and put to work."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from jaxwright.builders.smoke import SmokeTest
from jaxwright.catalog.accelerator import CPU, Accelerator, Cuda, Rocm
from jaxwright.catalog.gpus import compiled_code, in_order, runs_on_amd
from jaxwright.errors import SmokeTestError
from jaxwright.pipeline.plan import Plan
from jaxwright.settings import Search
from jaxwright.system.report import Reporter
from jaxwright.toolchain import hardware, host
from jaxwright.toolchain.cuda import find_cuobjdump
from jaxwright.toolchain.probing import CHOOSING_A_BACKEND
from jaxwright.toolchain.python import install_into, interpreter_in, make_environment, python_environment
from jaxwright.wheel.binaries import gpu_code
from jaxwright.wheel.names import parse_name
from jaxwright.wheel.reader import open_wheel


def smoke_test(plan: Plan, wheels: Sequence[Path], listed: Sequence[Path], search: Search, reporter: Reporter) -> str:
    """Returns how far the new wheels were tested, in the ledger's words. `listed` are those that go with them."""
    target, python = plan.target, plan.toolchain.python
    accelerator = plan.job.wheels[0].accelerator or CPU
    with (
        reporter.step("Testing the wheels in a fresh environment"),
        tempfile.TemporaryDirectory(dir=plan.group.root.tmp) as scratch,
    ):
        if isinstance(accelerator, Cuda):
            _check_gpu_code(plan, wheels, search, reporter)

        environment, requirements = _environment(plan), plan.job.requirements
        gpu = _usable_gpu(accelerator, target.gpus)
        if gpu:
            requirements += plan.job.gpu_requirements
        elif accelerator != CPU:
            environment |= {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"}
            reporter.note("This machine has no GPU and driver that suit the wheel, so its GPU code is not run.")

        # They stand alone in their folder, so that pip cannot prefer another build of them.
        links, fresh = Path(scratch, "links"), Path(scratch, "env")
        links.mkdir()
        for wheel in (*wheels, *listed):
            shutil.copy(wheel, links)
        make_environment(python.base, fresh)
        install_into(python, fresh, ["--find-links", links.as_uri(), *requirements])

        test = SmokeTest(target, plan.toolchain, interpreter_in(fresh), environment, gpu, reporter)
        return plan.builder.smoke_test(test)


def _usable_gpu(accelerator: Accelerator, compiled_for: tuple[str, ...]) -> str | None:
    """Its name."""
    if not isinstance(accelerator, Rocm):
        nvidia = host.usable_gpu(accelerator, compiled_for)
        return nvidia and nvidia.name
    amd = hardware.amd_gpu()
    if amd and amd.target and runs_on_amd(compiled_for, amd.target):
        return amd.name
    return None


def _environment(plan: Plan) -> dict[str, str]:
    """The chosen toolchain's libraries come first, ahead of any in the Python's own conda environment."""
    inherited = python_environment(plan.toolchain.python.base)
    environment = host.with_libraries(inherited, plan.toolchain.library_folders)
    return {name: value for name, value in environment.items() if name not in CHOOSING_A_BACKEND}


def _check_gpu_code(plan: Plan, wheels: Sequence[Path], search: Search, reporter: Reporter) -> None:
    cuda = plan.toolchain.cuda
    if cuda and cuda.program("cuobjdump").is_file():
        cuobjdump: Path | None = cuda.program("cuobjdump")
    else:
        cuobjdump = find_cuobjdump(search)
    if not cuobjdump:
        reporter.warn("This machine has no cuobjdump, so the GPU code was not read back.")
        return

    holders = [wheel for wheel in wheels if (name := parse_name(wheel.name)) and name.accelerator != CPU]
    if not holders:
        return
    found: set[str] = set()
    for wheel in holders:
        with open_wheel(wheel) as opened, tempfile.TemporaryDirectory(dir=plan.group.root.tmp) as folder:
            found.update(gpu_code(opened.verify(unpack_to=Path(folder)), cuobjdump) or ())

    wanted = compiled_code(plan.target.gpus)
    # A plugin also links in libraries of NVIDIA's, with code for GPUs of their own choice.
    may_hold_more = plan.job.wheels[0].role == "plugin"
    if found != set(wanted) and not (may_hold_more and found.issuperset(wanted)):
        listed = ", ".join(in_order(found)) or "no GPU"
        raise SmokeTestError(
            f"cuobjdump finds code for {listed} in the wheel, not for {', '.join(wanted)}.",
            "Look for a Bazel option or a patch that sets the compute capabilities.",
        )
