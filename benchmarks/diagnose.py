"""diagnose beside starting JAX once, in the same environment and in turns.

python -m benchmarks.diagnose
"""

import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.timing import JAXWRIGHT, measure
from tests.support import downloads
from tests.support.commands import Jaxwright
from tests.support.environments import Environment

ROUNDS = 5
START_JAX = "import jax; jax.numpy.add(1, 1).block_until_ready()"
ENVIRONMENTS = {
    "jax 0.4.13 with Flax and Optax": ["jax==0.4.13", "jaxlib==0.4.13", "flax==0.7.0", "optax==0.1.5", "numpy<2"],
    "jax 0.4.38": ["jax==0.4.38"],
    "`jax[cuda12]` 0.10.2": ["jax[cuda12]==0.10.2"],
}


def compare(folder: Path, requirements: list[str]) -> tuple[float, float]:
    """The median seconds of each. nvidia-smi and libcuda are stand-ins, so JAX computes on the CPU."""
    environment = Environment(Jaxwright(folder)).with_gpu()
    environment.install(*requirements)
    variables = ["env", "--unset=PYTHONDONTWRITEBYTECODE"]
    variables += [f"{name}={environment.variables[name]}" for name in ("PATH", "LD_LIBRARY_PATH")]
    start = [*variables, environment.python, "-c", START_JAX]
    diagnose = [*variables, JAXWRIGHT, "diagnose", "--python", environment.python]
    # The first start writes the bytecode, as it has for anyone who has seen a fault.
    subprocess.run(start, check=True, capture_output=True)
    starts, diagnoses = [], []
    for _ in range(ROUNDS):
        starts.append(measure(start, cwd=folder, runs=1).seconds)
        diagnoses.append(measure(diagnose, cwd=folder, runs=1, code=12).seconds)
    return statistics.median(starts), statistics.median(diagnoses)


def main() -> None:
    print("| Environment | Starting JAX | `diagnose` | Ratio |\n|---|---|---|---|")
    downloads.CACHE.mkdir(parents=True, exist_ok=True)
    for title, requirements in ENVIRONMENTS.items():
        with tempfile.TemporaryDirectory(dir=downloads.CACHE) as folder:
            start, diagnose = compare(Path(folder), requirements)
        print(f"| {title} | {start:.2f} s | {diagnose:.2f} s | {diagnose / start:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
