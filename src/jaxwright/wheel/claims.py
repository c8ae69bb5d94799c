"""What is known of a wheel, and whether a local tag is true of it."""

from collections.abc import Iterable

from packaging.version import Version

from jaxwright.catalog.accelerator import CPU, Accelerator, Cuda, Rocm, of_project, of_tag
from jaxwright.catalog.install import FIRST_WITHOUT_GPU_CODE
from jaxwright.catalog.localtag import CPU_FEATURES, USUAL_CPU_FEATURES, CpuFeatures, LocalTag, gpu_parts
from jaxwright.errors import WheelError
from jaxwright.wheel.binaries import held_accelerator
from jaxwright.wheel.checking import Binary
from jaxwright.wheel.names import WheelName
from jaxwright.wheel.provenance import Inputs, Provenance
from jaxwright.wheel.reader import Wheel
from jaxwright.wheel.requirements import cudnn_required_instead

# jaxlib checks the processor on import, and that check names only the features that were compiled in.
_CPU_GUARD = "jaxlib/cpu_feature_guard."
_GUARDED: dict[CpuFeatures, bytes] = {"avx2": b"\0AVX2\0", "avx": b"\0AVX\0"}
_GIVE_THAT = "Give what it was built for, or build the one you want."


def leaves_gpu_to_plugin(name: WheelName) -> bool:
    return name.role == "jaxlib" and name.release >= FIRST_WITHOUT_GPU_CODE


def accelerator_of(wheel: Wheel, binaries: list[Binary]) -> Accelerator:
    """As exact as its provenance, its name and its contents tell."""
    return stated_accelerator(wheel.true_name, wheel.provenance) or held_accelerator(binaries)


def cpu_features_of(wheel: Wheel) -> CpuFeatures:
    """A wheel that does not say is taken to need what upstream's do."""
    return known_cpu_features(wheel) or USUAL_CPU_FEATURES


def known_cpu_features(wheel: Wheel) -> CpuFeatures | None:
    """Someone else's wheel may need more than its tag says."""
    if wheel.inputs:
        return wheel.inputs.cpu_features
    tagged = wheel.true_name.local_tag.cpu_features
    evidence = {_guarded_features(wheel)}
    if tagged != USUAL_CPU_FEATURES:
        evidence.add(tagged)
    return next((features for features in reversed(CPU_FEATURES) if features in evidence), None)


def stated_accelerator(name: WheelName, provenance: Provenance | None) -> Accelerator | None:
    if provenance and provenance.inputs:
        return provenance.inputs.accelerator
    told = [name.accelerator, of_project(name.project)]
    if provenance and provenance.origin and provenance.origin.cuda:
        told.append(Cuda(Version(provenance.origin.cuda)))
    return most_exact(told)


def most_exact(accelerators: Iterable[Accelerator | None]) -> Accelerator | None:
    """The first, with whatever later ones that agree with it can add."""
    best = None
    for other in filter(None, accelerators):
        if best is None:
            best = other
        elif disagree(best, other):
            continue
        elif isinstance(best, Cuda) and isinstance(other, Cuda):
            best = Cuda(_longer(best.version, other.version), _longer(best.cudnn, other.cudnn))
        elif isinstance(best, Rocm) and isinstance(other, Rocm):
            best = Rocm(_longer(best.version, other.version))
    return best


def disagree(one: Accelerator, other: Accelerator) -> bool:
    """In what a tag can say: the kind, CUDA's line, and the first two parts of cuDNN and of ROCm."""
    if isinstance(one, Cuda) and isinstance(other, Cuda):
        return _differ(one.version, other.version, parts=1) or _differ(one.cudnn, other.cudnn, parts=2)
    if isinstance(one, Rocm) and isinstance(other, Rocm):
        return _differ(one.version, other.version, parts=2)
    return one.kind != other.kind


def check_against_statements(wheel: Wheel, tag: LocalTag, built: Inputs | None) -> None:
    """Refuses a tag that the wheel's project, provenance, own tag or requirements contradict.

    `built` is given for a wheel fresh from Bazel, whose own tag and requirements are upstream's guesses.
    """
    inputs = built or wheel.inputs
    known = [of_project(wheel.project)]
    if inputs:
        known.append(inputs.accelerator)
    if not built:
        known.append(of_tag(wheel.version.local))
    for accelerator in filter(None, known):
        if tag.accelerator and disagree(tag.accelerator, accelerator):
            raise _refusal(wheel, tag, f"it was built for {_in_words(accelerator)}")

    if not built:
        _check_plugins_cudnn(wheel, tag)
        _check_cpu_features(wheel, tag, inputs)
        _check_gpus(wheel, tag, inputs)


def check_against_contents(wheel: Wheel, tag: LocalTag, built: Inputs | None, binaries: list[Binary]) -> None:
    """Refuses a tag that the binaries contradict."""
    held = held_accelerator(binaries)
    if not tag.accelerator or tag.accelerator.kind == held.kind:
        return
    if held != CPU:
        remedy = "Name its versions with --cuda and --cudnn."
        if isinstance(held, Rocm):
            remedy = "Name its version with --rocm."
        raise _refusal(wheel, tag, f"it holds GPU code for {held.name}", remedy)

    # Not every part of a plugin holds kernels, and the jaxlib of a plugin's build shares its tag.
    name = wheel.true_name
    is_of_a_build = built or wheel.inputs
    if not (name.partner or (is_of_a_build and leaves_gpu_to_plugin(name))):
        raise _refusal(wheel, tag, "it holds no GPU code", "Tag it with --local cpu, or build the one you want.")


def _check_plugins_cudnn(wheel: Wheel, tag: LocalTag) -> None:
    if wheel.true_name.role != "plugin" or not isinstance(tag.accelerator, Cuda):
        return
    cuda = most_exact([tag.accelerator, of_project(wheel.project)])
    assert isinstance(cuda, Cuda)
    if required := cudnn_required_instead(wheel.requirements, cuda):
        raise _refusal(wheel, tag, f"it requires cuDNN {required}")


def _check_cpu_features(wheel: Wheel, tag: LocalTag, inputs: Inputs | None) -> None:
    own = LocalTag.read(wheel.version.local).cpu_features
    if inputs:
        own = inputs.cpu_features
    if own != tag.cpu_features and (inputs or own != USUAL_CPU_FEATURES):
        raise _refusal(wheel, tag, f"it was built with --cpu-features {own}")

    if tag.cpu_features == "baseline" and not inputs and (needed := _guarded_features(wheel)):
        raise _refusal(wheel, tag, f"it needs {needed.upper()}", "Build one with --cpu-features baseline.")


def _guarded_features(wheel: Wheel) -> CpuFeatures | None:
    guard = b"".join(wheel.read(member) for member in wheel.archive.members if member.startswith(_CPU_GUARD))
    return next((features for features, text in _GUARDED.items() if text in guard), None)


def _check_gpus(wheel: Wheel, tag: LocalTag, inputs: Inputs | None) -> None:
    own = LocalTag.read(wheel.version.local).gpus
    if tag.gpus and inputs and inputs.gpus and not own:
        own = gpu_parts(inputs.gpus)
    if own and set(own) != set(tag.gpus):
        raise _refusal(wheel, tag, f"its GPUs are {'.'.join(own)}")

    accelerator = tag.accelerator or of_project(wheel.project)
    prefixes = {"cpu": (), "cuda": ("sm", "gpus"), "rocm": ("gfx", "gpus")}
    for gpu in tag.gpus:
        if accelerator and not gpu.startswith(prefixes[accelerator.kind]):
            raise _refusal(wheel, tag, f"{gpu} is no GPU for {accelerator.name}", f"Leave {gpu} out.")


def _refusal(wheel: Wheel, tag: LocalTag, why: str, remedy: str = _GIVE_THAT) -> WheelError:
    return WheelError(f"{wheel.path.name} cannot be tagged +{tag}: {why}.", remedy)


def _in_words(accelerator: Accelerator) -> str:
    return accelerator.name if accelerator == CPU else str(accelerator)


def _differ(one: Version | None, other: Version | None, parts: int) -> bool:
    """As far as both are known."""
    if not (one and other):
        return False
    return any(a != b for a, b in zip(one.release[:parts], other.release[:parts], strict=False))


def _longer(one: Version | None, other: Version | None) -> Version | None:
    known = [version for version in (one, other) if version]
    return max(known, key=lambda version: len(version.release), default=None)
