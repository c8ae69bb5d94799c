"""Bazel 7's built-in Java toolchains declare one of these, and nothing here uses it."""

def bzl_library(name, **_attributes):
    native.filegroup(name = name)
