"""Runs inside the environment under test: loads a plugin and its pjrt as JAX would, which needs no GPU."""

import ctypes
import json
import pkgutil
import sys
from importlib import import_module, metadata


def main() -> None:
    stem = sys.argv[1]
    # JAX passes over a plugin that does not load, and goes on with the CPU.
    import_module("jaxlib")
    package = import_module(f"{stem}_plugin")
    modules = [module.name for module in pkgutil.iter_modules(package.__path__) if module.name.startswith("_")]
    # Every plugin so far has it, and it needs none of NVIDIA's libraries to load.
    kernels = "_linalg" if "_linalg" in modules else modules[0]
    import_module(f"{stem}_plugin.{kernels}")

    for file in metadata.files(f"{stem}_pjrt") or ():
        if file.name.startswith("xla_") and file.suffix == ".so":
            ctypes.CDLL(str(file.locate())).GetPjrtApi  # noqa: B018 - raises if the library lacks it
            print("jaxwright:" + json.dumps({"stage": "loaded"}), flush=True)
            return
    sys.exit(f"{stem}_pjrt holds no library for XLA.")


if __name__ == "__main__":
    main()
