"""Helps the C library's allocator with work that streams many pieces."""

import functools

# Above all the pieces that wait between two threads, and below the 32 MiB past which glibc ignores a block.
_BLOCK_BYTES = 16 << 20


@functools.cache
def keep_freed() -> None:
    """Without it, freed pieces go back to the system again and again, and each new one costs page faults."""
    # glibc keeps up to twice the largest block that it has freed. This one is never touched, and so costs nothing.
    bytes(_BLOCK_BYTES)
