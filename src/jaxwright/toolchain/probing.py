"""Runs one of the scripts in probes/ in another Python, and reads what it found even if it then crashed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxwright.system import process

CHOOSING_A_BACKEND = ("JAX_PLATFORMS", "JAX_PLATFORM_NAME")
_MARK = "jaxwright:"
_TIMEOUT_SECONDS = 900
_LEAVE_NO_TRACE = {
    # JAX would otherwise take three quarters of the GPU's memory, which another job may be using.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "PYTHONDONTWRITEBYTECODE": "1",
}


class Probed(NamedTuple):
    stages: dict[str, dict[str, Any]]
    result: process.Result

    @property
    def crash(self) -> str | None:
        """A crash has no Python error, only a signal or an NT status."""
        code = self.result.code
        if code < 0:
            return f"It crashed with signal {-code}."
        if code > 255:
            return f"It crashed with {code:#x}."
        return None

    @property
    def ending(self) -> str:
        """How it failed."""
        last_words = self.result._replace(stdout="").last_words(4)
        if self.crash:
            return f"{self.crash}\n{last_words}"
        return last_words


def probe(python: Path, name: str, *arguments: str, env: Mapping[str, str]) -> Probed:
    script = Path(__file__).with_name("probes") / f"{name}.py"
    result = process.run([python, script, *arguments], env={**env, **_LEAVE_NO_TRACE}, timeout=_TIMEOUT_SECONDS)
    stages = {}
    for line in result.stdout.splitlines():
        _, _, text = line.partition(_MARK)
        if text.startswith("{"):
            facts = json.loads(text)
            stages[facts["stage"]] = facts
    return Probed(stages, result)
