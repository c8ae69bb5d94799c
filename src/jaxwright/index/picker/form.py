"""What the page lets people choose, and what it needs to read a GPU's name or a driver's version."""

from collections.abc import Iterable

from msgspec import Struct
from packaging.version import Version

from jaxwright.catalog import cuda as nvidia
from jaxwright.catalog import gpus
from jaxwright.catalog.accelerator import Cuda
from jaxwright.catalog.candidate import Candidate
from jaxwright.catalog.fit import driver_floor
from jaxwright.catalog.gpus import AmdGpu, GpuModel, NvidiaGpu
from jaxwright.catalog.machine import ARM, PLATFORM_NAMES

# In a sentence, where the script puts the name of the chosen GPU.
GPU_NAME = "<gpu>"
_PYTHONS = (Version("3.7"), Version("3.15"))
# A page outlives the catalog that it was written from, so the newest major gets some minors to come.
_MINORS_TO_COME = 8
# No driver is older, so every driver has a step at or below it.
_LOWEST_DRIVER = Version("1")
_PROCESSORS = {"avx2": "Has AVX2", "avx": "Has AVX, but no AVX2", "baseline": "Has no AVX"}


class NamedGpu(Struct, rename="camel"):
    name: str
    # Its key in the tables, as in sm_86 or gfx1100.
    code: str
    # Where it is sold with only one kind of machine.
    platform: str | None = None


class Form(Struct, rename="camel"):
    releases: list[str]
    platforms: dict[str, str]
    # Those that this index has wheels for.
    served_platforms: list[str]
    pythons: list[str]
    cudas: list[str]
    cudnns: list[str]
    processors: dict[str, str]
    gpus: list[NamedGpu]
    # A GPU of each capability and target, for one that is named by that alone.
    bare_gpus: list[NamedGpu]
    # How catalog.gpus reads a name.
    joint_pattern: str
    amd_pattern: str
    # Every driver from one step up to the next gets the same answers.
    driver_steps: list[str]
    # From a "CUDA Version" of nvidia-smi's to the first driver that shows it, by platform.
    ceilings: dict[str, dict[str, str]]


def of(wheels: list[Candidate]) -> Form:
    cudas = {wheel.accelerator for wheel in wheels if isinstance(wheel.accelerator, Cuda)}
    pythons = {python for wheel in wheels for python in wheel.pythons}
    return Form(
        releases=_texts(sorted({wheel.release for wheel in wheels if wheel.is_jax}, reverse=True)),
        platforms=PLATFORM_NAMES,
        served_platforms=sorted({wheel.platform for wheel in wheels if wheel.platform}),
        pythons=_pythons(pythons),
        cudas=_every_minor(nvidia.toolkits(), {cuda.version for cuda in cudas}),
        cudnns=_every_minor(nvidia.cudnn_releases(), {cuda.cudnn for cuda in cudas}),
        processors=_PROCESSORS,
        gpus=[_named(gpu) for gpu in _known_gpus()],
        bare_gpus=[_named(gpus.parse_gpu(code)) for code in _codes(wheels)],
        joint_pattern=gpus.JOINT.pattern,
        amd_pattern=gpus.AMD_WORD.pattern,
        driver_steps=_driver_steps(wheels),
        ceilings={str(version): toolkit.driver for version, toolkit in nvidia.toolkits().items()},
    )


def gpu_options(form: Form) -> dict[str, GpuModel]:
    """By code. A name that the page does not know has the code nvidia or amd."""
    options: dict[str, GpuModel] = {"nvidia": NvidiaGpu(GPU_NAME, None), "amd": AmdGpu(GPU_NAME, None)}
    for gpu in form.bare_gpus:
        if gpus.is_amd(gpu.code):
            options[gpu.code] = AmdGpu(GPU_NAME, gpu.code)
        else:
            options[gpu.code] = NvidiaGpu(GPU_NAME, gpus.number(gpu.code))
    return options


def _known_gpus() -> list[GpuModel]:
    from_nvidia = [NvidiaGpu(name, capability) for name, capability in gpus.names().items()]
    from_amd = [AmdGpu(name, target) for name, target in gpus.amd_names().items()]
    return [*from_nvidia, *from_amd]


def _codes(wheels: list[Candidate]) -> tuple[str, ...]:
    capabilities = {number for toolkit in nvidia.toolkits().values() for number in toolkit.gpus}
    capabilities.update(gpus.names().values())
    in_wheels = {code for codes in {wheel.gpu_code for wheel in wheels} for code in codes or ()}
    # One with a dash serves a family, and is no GPU's own.
    targets = {code for code in in_wheels if gpus.AMD_TARGET.fullmatch(code)}
    targets.update(gpus.amd_names().values())
    return gpus.in_order([*(f"sm_{number}" for number in capabilities), *targets])


def _named(gpu: GpuModel) -> NamedGpu:
    if isinstance(gpu, AmdGpu):
        return NamedGpu(gpu.name, str(gpu.target))
    if gpu.is_on_arm:
        return NamedGpu(gpu.name, f"sm_{gpu.capability}", ARM)
    return NamedGpu(gpu.name, f"sm_{gpu.capability}")


def _pythons(in_wheels: set[Version]) -> list[str]:
    oldest, newest = _PYTHONS
    usual = {Version(f"3.{minor}") for minor in range(oldest.minor, newest.minor + 1)}
    return _texts(sorted(usual | in_wheels, reverse=True))


def _every_minor(known: Iterable[Version], in_wheels: set[Version | None]) -> list[str]:
    """Without gaps: drivers show CUDA 12.7, though no toolkit has that number."""
    last_minors = {version.major: version.minor for version in sorted(known)}
    last_minors[max(last_minors)] += _MINORS_TO_COME
    pairs = {(major, minor) for major, last in last_minors.items() for minor in range(last + 1)}
    pairs.update((version.major, version.minor) for version in in_wheels if version)
    return [f"{major}.{minor}" for major, minor in sorted(pairs)]


def _driver_steps(wheels: list[Candidate]) -> list[str]:
    samples = {(wheel.accelerator, wheel.platform): wheel for wheel in wheels}.values()
    floors = {driver_floor(wheel, platform) for wheel in samples for platform in PLATFORM_NAMES}
    return _texts(sorted({_LOWEST_DRIVER, *(Version(floor) for floor in floors if floor)}))


def _texts(versions: Iterable[Version]) -> list[str]:
    return [str(version) for version in versions]
