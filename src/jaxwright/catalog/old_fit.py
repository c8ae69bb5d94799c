"""Old names, to be deleted."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from packaging.version import Version

from jaxwright.catalog import cuda as nvidia
from jaxwright.catalog.gpus import dotted, runs_on


class Offer(NamedTuple):
    """A wheel, or a build that could be made. None stands for "any" or "unknown"."""

    release: Version
    python_tag: str
    platform: str | None
    uses_cuda: bool
    # As exact as it is known, so perhaps a bare line.
    cuda: Version | None
    cudnn: Version | None
    gpu_code: tuple[str, ...] | None

    @property
    def driver_floor(self) -> str | None:
        return nvidia.driver_floor(self.cuda.major, self.platform or "linux") if self.cuda else None


class Wishes(NamedTuple):
    """What the user has or wants. Each field is a choice that can rule a wheel out."""

    jaxlib: Version | None = None
    platform: str | None = None
    python: Version | None = None
    cuda: Version | None = None
    cudnn: Version | None = None
    gpu: int | None = None
    driver: Version | None = None


LABELS = {
    "jaxlib": "jaxlib",
    "platform": "System",
    "python": "Python",
    "cuda": "CUDA",
    "cudnn": "cuDNN",
    "gpu": "GPU",
    "driver": "Driver",
}


def _python(offer: Offer, python: Version) -> bool:
    return bool({"py3", f"py3{python.minor}", f"cp3{python.minor}"} & set(offer.python_tag.split(".")))


def _cuda(offer: Offer, cuda: Version) -> bool:
    """The same line, and libraries no older than those it was built with."""
    if not offer.cuda:
        return offer.uses_cuda
    return cuda.major == offer.cuda.major and (len(cuda.release) == 1 or cuda >= offer.cuda)


def _cudnn(offer: Offer, cudnn: Version) -> bool:
    if not offer.cudnn:
        return offer.uses_cuda
    return cudnn.major == offer.cudnn.major if len(cudnn.release) == 1 else nvidia.cudnn_runs(offer.cudnn, cudnn)


RULES: dict[str, Callable[[Offer, Any], bool]] = {
    "jaxlib": lambda offer, release: offer.release == release,
    "platform": lambda offer, platform: offer.platform in (None, platform),
    "python": _python,
    "cuda": _cuda,
    "cudnn": _cudnn,
    "gpu": lambda offer, gpu: offer.uses_cuda and (offer.gpu_code is None or runs_on(offer.gpu_code, gpu)),
    "driver": lambda offer, driver: driver >= Version(offer.driver_floor or "0"),
}


def ruled_out_by(offer: Offer, wishes: Wishes) -> str | None:
    """The first choice that the offer does not suit."""
    chosen = ((name, value) for name, value in wishes._asdict().items() if value is not None)
    return next((name for name, value in chosen if not RULES[name](offer, value)), None)


def last_to_rule_out(offers: list[Offer], wishes: Wishes) -> str | None:
    """When nothing suits, the choice that removed the last offer, in words."""
    reasons = [ruled_out_by(offer, wishes) for offer in offers]
    if not reasons or None in reasons:
        return None
    name = max(filter(None, reasons), key=Wishes._fields.index)
    value = getattr(wishes, name)
    return f"{LABELS[name]} {dotted(value) if name == 'gpu' else value}"


def python_of(tag: str) -> Version | None:
    match = re.fullmatch(r"cp3(\d+)", tag)
    return Version(f"3.{match[1]}") if match else None
