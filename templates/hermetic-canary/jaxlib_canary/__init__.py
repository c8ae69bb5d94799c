"""jaxwright's canary: a small package that was built the way jaxlib is. It is not jaxlib."""

import ctypes
import sys
from pathlib import Path


def report() -> dict[str, object]:
    """It has a library only if it was built with this machine's clang."""
    found: dict[str, object] = {"python": f"{sys.version_info.major}.{sys.version_info.minor}"}
    for file in Path(__file__).parent.glob("*canary.*"):
        library = ctypes.CDLL(str(file))
        library.canary_cpu_features.restype = ctypes.c_char_p
        found |= {"clang": library.canary_clang(), "cpu_features": library.canary_cpu_features().decode()}
    return found
