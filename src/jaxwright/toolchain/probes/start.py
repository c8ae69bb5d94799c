"""Runs inside the environment under test, on any Python from 3.7: starts JAX, and says what it complained of.

JAX only logs the failure of a plugin or a backend, and goes on with the CPU.
"""

import json
import logging
import os
import runpy
import sys
from importlib import import_module
from pathlib import Path


def found(stage: str, **facts: object) -> None:
    print("jaxwright:" + json.dumps(dict(facts, stage=stage)), flush=True)


def note_plugin_error(record: logging.LogRecord) -> bool:
    if record.exc_info and record.exc_info[0]:
        kind, error, _ = record.exc_info
        found("plugin", error=f"{kind.__name__}: {error}")
    return True


def note_backend_error() -> None:
    bridge = sys.modules.get("jax._src.xla_bridge") or sys.modules.get("jax._src.lib.xla_bridge")
    # Old releases spell it with two plurals.
    errors = getattr(bridge, "_backend_errors", None) or getattr(bridge, "_backends_errors", {})
    if "cuda" in errors:
        found("backend", error=errors["cuda"])


def main() -> None:
    logging.getLogger("jax._src.xla_bridge").addFilter(note_plugin_error)
    jax = import_module("jax")
    found("imported")
    backend = jax.default_backend()
    note_backend_error()
    if backend == "cpu":
        assert jax.jit(lambda number: number + 1)(1) == 2
        found("computed", backend=backend)
    else:
        # Only real work shows that cuBLAS, cuDNN, cuSOLVER and ptxas suit the GPU.
        runpy.run_path(str(Path(__file__).with_name("compute.py")), run_name="__main__")
    # Taking JAX apart again would cost a tenth of the whole run.
    os._exit(0)


if __name__ == "__main__":
    main()
