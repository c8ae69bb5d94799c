"""The installed jaxlib and plugin as a candidate, so that compat's rules can judge them."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from jaxwright.advice.diagnose import dependents
from jaxwright.advice.diagnose.findings import Finding, Need
from jaxwright.advice.diagnose.installation import Installation, Package, same_line
from jaxwright.advice.diagnose.listing import entry_of
from jaxwright.catalog import install, published
from jaxwright.catalog.accelerator import CPU, Accelerator, Cuda, of_tag
from jaxwright.catalog.candidate import Candidate, Pin, Source
from jaxwright.catalog.fit import Obstacle, Subject, judge
from jaxwright.catalog.gpus import NvidiaGpu, compiled_code
from jaxwright.catalog.localtag import LocalTag
from jaxwright.catalog.machine import Machine, driver_text
from jaxwright.index import candidates
from jaxwright.index.listing import Listing
from jaxwright.toolchain import hardware
from jaxwright.wheel.binaries import gpu_code
from jaxwright.wheel.checking import Binary

FindCuobjdump = Callable[[], Path | None]


def in_use(
    installed: Installation, machine: Machine, listing: Listing, find_cuobjdump: FindCuobjdump
) -> Candidate | None:
    """Of several plugins, the one that is best kept. None without jaxlib."""
    jaxlib = installed.jaxlib
    if not jaxlib:
        return None
    accelerators = [installed.jaxlib_accelerator]
    if accelerators == [CPU]:
        accelerators = installed.plugin_accelerators or accelerators
    wheels = [_describe(installed, jaxlib, each, machine, listing, find_cuobjdump) for each in accelerators]

    def merit(wheel: Candidate) -> tuple[bool, ...]:
        line = wheel.accelerator.line if isinstance(wheel.accelerator, Cuda) else None
        cudnn = f"nvidia-cudnn-cu{line}"
        return (
            not obstacles(wheel, machine),
            cudnn in dependents.required_by_others(installed),
            wheel.release == jaxlib.release,
            cudnn in installed.packages,
        )

    if len(wheels) == 1:
        return wheels[0]
    # All else being equal, the newest line.
    return max(reversed(wheels), key=merit)


def obstacles(wheel: Candidate, machine: Machine) -> tuple[Obstacle, ...]:
    """What rules it out. It is enough that it runs on one of the GPUs."""
    models = [NvidiaGpu(gpu.name, gpu.capability) for gpu in hardware.gpus()]
    machines = [replace(machine, gpu=model) for model in models] or [machine]
    return min((judge(wheel, each).blocking for each in machines), key=len)


def check_fit(wheel: Candidate, machine: Machine) -> Iterator[Finding]:
    for obstacle in obstacles(wheel, machine):
        if obstacle.subject is Subject.PROCESSOR:
            yield Finding("Processor", obstacle.why, Need.ANOTHER_WHEEL, affects_cpu=True)
        elif obstacle.subject is Subject.DRIVER:
            assert machine.driver
            yield Finding("Driver", f"{driver_text(machine.driver)} is too old: {obstacle.why}", Need.ANOTHER_WHEEL)
        elif wheel.kind == "cpu":
            cause = "This build is for the CPU only, and no plugin for the GPU is installed."
            yield Finding("jaxlib", cause, Need.ANOTHER_WHEEL)
            return
        else:
            yield Finding("GPU", obstacle.why, Need.ANOTHER_WHEEL)


def _describe(
    installed: Installation,
    jaxlib: Package,
    accelerator: Accelerator,
    machine: Machine,
    listing: Listing,
    find_cuobjdump: FindCuobjdump,
) -> Candidate:
    parts = installed.parts_for(accelerator)
    # The plugin, whose name sorts after its pjrt's, or else jaxlib.
    main = [jaxlib, *parts][-1]
    known = _known_wheel(main, accelerator, machine, listing)

    code = None
    if main.inputs:
        accelerator, code = main.inputs.accelerator, compiled_code(main.inputs.gpus)
    elif known:
        accelerator, code = known.accelerator or accelerator, known.gpu_code
    if not code and isinstance(accelerator, Cuda) and machine.gpu:
        kernels = installed.binaries("jaxlib/cuda/_prng*") + installed.binaries(f"{main.name.replace('-', '_')}/_prng*")
        code = gpu_code([Binary(file.name, True, file) for file in kernels], find_cuobjdump())
    if not parts and installed.jaxlib_accelerator == CPU:
        # Beside a plugin, jaxlib may carry the tag of a build whose GPU code it does not hold.
        accelerator, code = CPU, None

    return Candidate(
        source=Source.UPSTREAM,
        name=str(main),
        release=main.release,
        platform=machine.platform,
        pythons=(),
        accelerator=accelerator,
        status="installed",
        pins=tuple(Pin(package.name, package.version, package.cuda_extra or "") for package in [jaxlib, *parts]),
        gpu_code=code or None,
        cpu_features=_cpu_features(jaxlib, known),
        page=known.page if known else "",
        finds_pip_libraries=bool(parts) or _finds_pip_libraries(installed, jaxlib, machine),
    )


def _known_wheel(main: Package, accelerator: Accelerator, machine: Machine, listing: Listing) -> Candidate | None:
    if entry := entry_of(main, listing):
        return candidates.of_entry(entry)
    # conda-forge builds its own.
    if main.installer == "conda":
        return None
    tagged = of_tag(main.version.local)
    for wheel in [*published.upstream_wheels(main.release), *published.community_wheels()]:
        has_it = any((pin.project, pin.version) == (main.name, main.version) for pin in wheel.pins)
        is_same_kind = wheel.accelerator == accelerator or same_line(wheel.accelerator, tagged or accelerator)
        if has_it and is_same_kind and wheel.platform == machine.platform:
            return wheel
    return None


def _cpu_features(jaxlib: Package, known: Candidate | None) -> str:
    if jaxlib.inputs:
        return jaxlib.inputs.cpu_features
    if known and not known.is_plugin:
        return known.cpu_features
    return LocalTag.read(jaxlib.version.local).cpu_features


def _finds_pip_libraries(installed: Installation, jaxlib: Package, machine: Machine) -> bool:
    if machine.platform == "windows":
        return bool(installed.find("jaxlib/_find_cuda.py"))
    return install.linux_finds_pip_libraries(jaxlib.release)
