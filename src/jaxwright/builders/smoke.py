"""What a builder is given for its smoke test, and the test that every real JAX gets."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from jaxwright.catalog.target import Target
from jaxwright.errors import SmokeTestError
from jaxwright.system.report import Reporter
from jaxwright.toolchain.locate import Toolchain


class SmokeTest(Struct, frozen=True):
    target: Target
    toolchain: Toolchain
    # Of a fresh environment that has the wheels installed.
    python: Path
    environment: Mapping[str, str]
    # The name of a GPU here that the wheels are meant to run on.
    gpu: str | None
    reporter: Reporter


def load_plugin(test: SmokeTest, stem: str) -> None:
    """`stem` is what the names of the plugin and its pjrt start with."""
    from jaxwright.toolchain.probing import probe

    probed = probe(test.python, "plugin", stem, env=test.environment)
    if "loaded" not in probed.stages:
        raise SmokeTestError(
            f"The plugin or its pjrt does not load:\n{probed.ending}",
            "jaxwright diagnose examines an environment that has the wheels installed.",
        )


def compute_with_jax(test: SmokeTest) -> str:
    from jaxwright.toolchain.probing import probe

    probed = probe(test.python, "compute", env=test.environment)
    remedy = "jaxwright diagnose examines an environment that has the wheel installed."
    if "imported" not in probed.stages:
        raise SmokeTestError(f"With this wheel, JAX does not import:\n{probed.ending}", remedy)
    if "computed" not in probed.stages:
        cause = "With this wheel, JAX fails on jit, grad, a convolution or a solve"
        raise SmokeTestError(f"{cause}:\n{probed.ending}", remedy)
    if probed.stages["computed"]["backend"] != "cpu":
        return "gpu"
    if test.gpu:
        raise SmokeTestError(
            f"JAX fell back to the CPU, though this machine has a {test.gpu}:\n{probed.ending}", remedy
        )
    return "cpu"
