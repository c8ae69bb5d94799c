"""How to get a CUDA or a cuDNN that this machine lacks. Each command has archives to fetch."""

from packaging.version import Version

from jaxwright.catalog.accelerator import Cuda
from jaxwright.catalog.archives import nearest_with_archives
from jaxwright.settings import HOST_PLATFORM
from jaxwright.system.root import Root


def cuda_remedy(cuda: Version, cudnn: Version, root: Root, *, path_named: bool = False) -> str:
    """`path_named` says that --cuda-path is set, which hides whatever fetch gets."""
    by_hand = (
        f"CUDA {cuda} from https://developer.nvidia.com/cuda-toolkit-archive, or name its folder with --cuda-path."
    )
    pair = nearest_with_archives(cuda, cudnn)
    if not pair:
        return f"Install {by_hand}"
    command = _fetch_command(pair, root) + _then_drop("--cuda-path", path_named)
    if pair.version == cuda:
        return f"Run {command}\nOr install {by_hand}"
    return f"Install {by_hand}\nOr build with {_flags(pair)}, which need no installer: {command}"


def cudnn_remedy(cuda: Version, cudnn: Version, root: Root, *, path_named: bool = False) -> str:
    """`path_named` says that --cudnn-path is set, which hides whatever fetch gets."""
    by_hand = (
        f"cuDNN {cudnn} for CUDA {cuda.major}.x from https://developer.nvidia.com/cudnn-archive, "
        "unpack it, and name its folder with --cudnn-path."
    )
    pair = nearest_with_archives(cuda, cudnn)
    if not pair:
        return f"Download {by_hand}"
    command = _fetch_command(pair, root) + _then_drop("--cudnn-path", path_named)
    if pair.cudnn == cudnn:
        return f"Run {command}\nOr download {by_hand}"
    return f"Download {by_hand}\nOr build with {_flags(pair)}, which need no installer: {command}"


def _flags(pair: Cuda) -> str:
    return f"--cuda {pair.version} --cudnn {pair.cudnn}"


def _fetch_command(pair: Cuda, root: Root) -> str:
    command = f"jaxwright fetch {_flags(pair)} --accept-nvidia-license"
    if root != Root.usual(HOST_PLATFORM):
        command += f" --root {root.path.as_posix()}"
    return command


def _then_drop(flag: str, is_set: bool) -> str:
    return f"\nThen leave out {flag}." if is_set else ""
