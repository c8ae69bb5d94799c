"""Runs inside the environment under test, on any Python from 3.7: real JAX work, checked against NumPy.

Each stage prints a line as it passes, so that a crash still shows how far things got.
"""

import json
from importlib import import_module


def passed(stage: str, **facts: object) -> None:
    print("jaxwright:" + json.dumps(dict(facts, stage=stage)), flush=True)


def main() -> None:
    np, jax = import_module("numpy"), import_module("jax")
    jnp, linalg = import_module("jax.numpy"), import_module("jax.scipy.linalg")
    passed("imported")

    def check(result: object, expected: object) -> None:
        # Loose enough for TF32, which GPUs use for products by default.
        np.testing.assert_allclose(np.asarray(result), expected, rtol=1e-2, atol=1e-2)

    random = np.random.RandomState(0)
    vector = random.rand(16).astype("float32")
    matrix = (random.rand(16, 16) + 16 * np.eye(16)).astype("float32")
    check(jax.jit(lambda x: jnp.sin(x) @ matrix)(vector), np.sin(vector) @ matrix)
    check(jax.grad(lambda x: jnp.sum(jnp.tanh(x)))(vector), 1 - np.tanh(vector) ** 2)
    check(jnp.convolve(vector, vector[:3]), np.convolve(vector, vector[:3]))
    check(linalg.solve(matrix, vector), np.linalg.solve(matrix, vector))
    passed("computed", backend=jax.default_backend())


if __name__ == "__main__":
    main()
