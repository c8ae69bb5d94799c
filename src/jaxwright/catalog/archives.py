"""Which CUDA and cuDNN releases NVIDIA offers as redistributable archives."""

from packaging.version import Version

from jaxwright.catalog.accelerator import Cuda
from jaxwright.catalog.cuda import cudnn_releases, cudnn_supports, toolkits
from jaxwright.catalog.versions import shorten


def cuda_archive(cuda: Version) -> Version | None:
    """The release whose manifest holds this toolkit."""
    release = toolkits()[cuda].redistributable
    return Version(release) if release else None


def cudnn_archive(cudnn: Version) -> Version | None:
    """The release whose manifest holds this cuDNN, which may name its patch release."""
    minor = shorten(cudnn, 2)
    names_patch = len(cudnn.release) > 2
    if minor not in cudnn_releases():
        # The catalog lists only some minors of the current major. Each began with a .0.
        return Version(f"{minor}.{cudnn.micro}")
    last = cudnn_releases()[minor].get("redistributable")
    if not last:
        return None
    if not names_patch:
        return Version(last)
    return shorten(cudnn, 3) if cudnn.micro <= Version(last).micro else None


def nearest_with_archives(cuda: Version, cudnn: Version) -> Cuda | None:
    """The pair itself if both halves have archives, or else a near one of its CUDA line."""
    if not cuda_archive(cuda):
        same_line = [other for other in toolkits() if other.major == cuda.major]
        with_archives = list(filter(cuda_archive, same_line))
        if not with_archives:
            return None
        cuda = max(with_archives)
    later = [other for other in cudnn_releases() if other >= shorten(cudnn, 2)]
    for other in (cudnn, *later):
        if cudnn_archive(other) and cudnn_supports(other, cuda):
            return Cuda(cuda, other)
    return None
