load("@configured//:values.bzl", "CUDA", "PYTHON", "RELEASE", "SUFFIX")

_FOR_PYTHON = "cp%s-cp%s" % (PYTHON, PYTHON)

[
    genrule(
        name = role,
        srcs = ["//jaxlib:%s.so" % role],
        outs = ["dist/%s-%s%s-%s-manylinux_2_27_x86_64.whl" % (project, RELEASE, SUFFIX, python)],
        cmd = "/usr/bin/env python3 $(location pack.py) $< $@",
        tools = ["pack.py"],
    )
    for role, project, python in [
        ("jaxlib", "jaxlib", _FOR_PYTHON),
        ("plugin", "jax_cuda%s_plugin" % CUDA, _FOR_PYTHON),
        ("pjrt", "jax_cuda%s_pjrt" % CUDA, "py3-none"),
    ]
]
