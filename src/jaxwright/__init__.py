"""Builds jaxlib wheels for a chosen CUDA and cuDNN pair, and publishes them as a pip index."""

__version__ = "0.1.0"
# The exit code after Ctrl-C.
INTERRUPTED = 130
