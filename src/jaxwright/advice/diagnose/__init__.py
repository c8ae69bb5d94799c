"""Why JAX does not see the GPU in an environment, and what mends it."""
