# Bazel names it libcanary.so on Linux and canary.dll on Windows.
cc_binary(
    name = "canary",
    srcs = ["canary.cc"],
    linkshared = True,
)

config_setting(
    name = "compiles",
    define_values = {"compiles": "true"},
)

# Like jax's wheel rules, it runs a shell and a Python, and leaves the wheel in bazel-bin.
genrule(
    name = "wheel",
    srcs = glob(["jaxlib_canary/*.py"]) + select({
        ":compiles": [":canary"],
        "//conditions:default": [],
    }),
    outs = ["canary.zip"],
    cmd = '"$(python)" $(location pack.py) $@ $(release) $(tag) $(SRCS)',
    tools = ["pack.py"],
)
