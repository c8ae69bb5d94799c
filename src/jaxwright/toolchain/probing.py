"""Runs one of the scripts in probes/ in another Python, and reads what it found even if it then crashed."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxwright.system import process

CHOOSING_A_BACKEND = ("JAX_PLATFORMS", "JAX_PLATFORM_NAME")
_MARK = "jaxwright:"


class Probed(NamedTuple):
    stages: dict[str, dict[str, Any]]
    result: process.Result

    @property
    def ending(self) -> str:
        """How it failed. A crash has no Python error, only a signal or an NT status."""
        code = self.result.code
        crash = f"It crashed with {f'signal {-code}' if code < 0 else hex(code)}.\n" if not 0 <= code <= 255 else ""
        return crash + process.Result(code, "", self.result.stderr).last_words(4)


def probe(python: Path, name: str, *arguments: str, env: Mapping[str, str]) -> Probed:
    script = Path(__file__).with_name("probes") / f"{name}.py"
    # JAX would otherwise take three quarters of the GPU's memory, which another job may be using.
    quiet = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PYTHONDONTWRITEBYTECODE": "1"}
    result = process.run([python, os.fspath(script), *arguments], env={**env, **quiet}, timeout=900)
    found = [json.loads(line.partition(_MARK)[2]) for line in result.stdout.splitlines() if _MARK + "{" in line]
    return Probed({entry["stage"]: entry for entry in found}, result)
