"""Why JAX does not see the GPU in an environment, and the one command most likely to mend that."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from jaxwright.advice.diagnose.installation import Installation
from jaxwright.advice.diagnose.loading import check_loading
from jaxwright.advice.diagnose.remedies import COMPANIONS, WINDOWS, Remedies, new_driver
from jaxwright.catalog import cuda as nvidia
from jaxwright.catalog import install
from jaxwright.catalog.facts import facts
from jaxwright.catalog.gpus import compiled_code, runs_on
from jaxwright.errors import Problem
from jaxwright.settings import HOST_PLATFORM, Settings
from jaxwright.toolchain import host
from jaxwright.toolchain.cuda import find_cuobjdump
from jaxwright.toolchain.probing import CHOOSING_A_BACKEND, probe
from jaxwright.wheel.binaries import gpu_code
from jaxwright.wheel.names import normalized
from jaxwright.wheel.reader import Binary


@dataclass
class Diagnosis:
    found: dict[str, str] = field(default_factory=dict)
    # The likeliest cause first. Each remedy is one command.
    problems: list[Problem] = field(default_factory=list)


def diagnose(executable: Path, settings: Settings) -> Diagnosis:
    installed = Installation.of(executable)
    found = {"Python": f"{installed.python} at {executable}"}
    found |= {
        name: str(installed.version(name) or "not installed")
        for name in ("jax", "jaxlib", *COMPANIONS, *installed.plugins)
    }
    found["GPU"] = ", ".join(f"{gpu.name} (driver {gpu.driver})" for gpu in host.gpus()) or "nvidia-smi shows none"
    mend = Remedies(installed, settings)
    if not installed.version("jaxlib"):
        cause = "It is not installed in this Python. Is this the one that you run JAX with?"
        return Diagnosis(found, [Problem("jaxlib", cause, mend.another_wheel())])

    machine, packages = list(_check_machine(installed, mend)), list(_check_packages(installed, mend))
    # With no NVIDIA GPU in sight, getting JAX to import at all is worth more.
    problems = machine + packages if host.gpus() else packages + machine
    problems = [*_check_variables(), *problems, *check_loading(installed, mend, found)]
    computed = probe(executable, "compute", env=os.environ)
    backend = computed.stages.get("computed", {}).get("backend")
    found["JAX"] = (
        f"computes on {backend}" if backend else "imports, but cannot compute" if computed.stages else "does not import"
    )
    if backend and backend != "cpu":
        # It works, so whatever looked wrong does not stop it.
        problems = [problem._replace(fatal=False) for problem in problems]
    elif not backend:
        # An import that works needs no reinstall, so an earlier fault is the likelier cause.
        earlier = [problem.remedy for problem in problems if problem.fatal and computed.stages]
        problems.append(Problem("JAX", f"It {found['JAX']}:\n{computed.ending}", next(iter(earlier), mend.reinstall())))
    elif not any(problem.fatal for problem in problems):
        cause = f"It falls back to the CPU for a reason that is not known here:\n{computed.ending}"
        problems.append(Problem("JAX", cause, mend.python("-c", "import jax; jax.devices('gpu')")))
    return Diagnosis(found, sorted(problems, key=lambda problem: not problem.fatal))


def _check_variables() -> Iterator[Problem]:
    hiding = [name for name in CHOOSING_A_BACKEND if not re.search("^$|^(cuda|gpu)", os.environ.get(name, ""))]
    hiding += ["CUDA_VISIBLE_DEVICES"] if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") else []
    for name in hiding:
        cause = f'{name} is "{os.environ[name]}", which keeps JAX off the GPU.'
        if WINDOWS:
            yield Problem("Environment", f"{cause} In PowerShell, use Remove-Item Env:{name}", f"set {name}=")
        else:
            yield Problem("Environment", cause, f"unset {name}")


def _check_packages(installed: Installation, mend: Remedies) -> Iterator[Problem]:
    release, jax = mend.release, installed.version("jax")
    causes = []
    if not jax:
        causes.append("jax is not installed.")
    elif Version(jax.base_version) < release:
        causes.append(f"jax {jax} is older than jaxlib {release}.")
    elif (oldest := installed.oldest_jaxlib) and release < oldest:
        causes.append(f"jax {jax} needs jaxlib {oldest} or later, not {release}.")
    wanted = [
        *map(Requirement, install.bounds(release)),
        *_requirements(installed, "jaxlib"),
        *([] if causes else _requirements(installed, "jax")),
    ]
    pins = [f"jax=={release}"]
    for requirement in wanted:
        version = installed.version(normalized(requirement.name))
        pins.append(f"{requirement.name}{requirement.specifier}")
        if not (version and requirement.specifier.contains(version, prereleases=True)):
            causes.append(f"jaxlib {release} needs {pins[-1]}, and {version or 'none'} is installed.")
    for plugin in installed.plugins:
        if plugin.startswith("jax_") and installed.version(plugin) != release:
            causes.append(f"{plugin} is {installed.version(plugin)}, but jaxlib is {release}.")
            pins.append(f"{plugin}=={release}")
    if causes:
        yield Problem("Packages", "\n".join(dict.fromkeys(causes)), mend.pip(*dict.fromkeys(pins)))


def _requirements(installed: Installation, package: str) -> Iterator[Requirement]:
    for line in installed.packages[package].requires or ():
        with suppress(InvalidRequirement):
            requirement = Requirement(line)
            markers = {"python_version": str(installed.python), "extra": ""}
            if normalized(requirement.name) in COMPANIONS and (
                not requirement.marker or requirement.marker.evaluate(markers)
            ):
                yield requirement


def _check_machine(installed: Installation, mend: Remedies) -> Iterator[Problem]:
    pair, gpus = installed.pair, host.gpus()
    if not gpus and host.has_amd_gpu():
        cause = f"This machine has an AMD GPU and no NVIDIA one. {facts('install')['rocm']}"
        yield Problem("GPU", cause, mend.pip("jax[rocm]") if not WINDOWS else "wsl --install")
        return
    if not pair:
        yield Problem("jaxlib", "This build has no CUDA in it: it is for the CPU only.", mend.another_wheel())
        return
    floor = nvidia.driver_floor(pair.line, HOST_PLATFORM) if pair.line else None
    if gpus and floor and gpus[0].driver < Version(floor):
        yield Problem("Driver", f"{gpus[0].driver} is too old: CUDA {pair.line} needs {floor}.", new_driver())
    code = _gpu_code(installed, mend.settings) if gpus else None
    if code and not any(gpu.capability is None or runs_on(code, gpu.capability) for gpu in gpus):
        cause = f"The wheel has code for {', '.join(code)}, and none of it runs on a {gpus[0].name}."
        yield Problem("GPU", cause, mend.another_wheel())


def _gpu_code(installed: Installation, settings: Settings) -> tuple[str, ...] | None:
    if inputs := installed.inputs:
        return compiled_code(inputs.gpus)
    kernels = [Binary(path.name, True, path) for path in installed.gpu_binaries if path.name.startswith("_prng")]
    return gpu_code(kernels, find_cuobjdump(settings))
