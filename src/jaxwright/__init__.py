"""Gets, builds and indexes JAX wheels for Windows, Linux and WSL2."""

__version__ = "0.2.0"
# The exit code after Ctrl-C.
INTERRUPTED = 130
