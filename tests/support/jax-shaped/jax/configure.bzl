"""Reads the variables that upstream's repository rules read."""

_TABLE = {"CUDA": ["12.8.1", "12.9.1", "13.1.0"], "CUDNN": ["9.10.2", "9.14.0"]}
_VARIABLES = ["HERMETIC_CUDA_VERSION", "HERMETIC_CUDNN_VERSION", "HERMETIC_CUDA_COMPUTE_CAPABILITIES"]

def _configure(repository_ctx):
    variables = repository_ctx.os.environ
    for name, versions in _TABLE.items():
        asked = variables.get("HERMETIC_%s_VERSION" % name)
        if asked and asked not in versions:
            fail("The supported %s versions are %s. Please provide a supported version." % (name, versions))
    values = {
        "PYTHON": variables["HERMETIC_PYTHON_VERSION"].replace(".", ""),
        "SUFFIX": "" if variables.get("ML_WHEEL_TYPE") == "release" else ".dev0+selfbuilt",
        "CUDA": variables.get("HERMETIC_CUDA_VERSION", "0").split(".")[0],
        "GPU": " ".join([variables.get(name, "") for name in _VARIABLES]),
        "RELEASE": repository_ctx.read(Label("//:jax/version.py")).split('"')[1],
    }
    repository_ctx.file("values.bzl", "".join(["%s = %r\n" % pair for pair in values.items()]))
    repository_ctx.file("BUILD")

configure = repository_rule(_configure, environ = _VARIABLES + ["HERMETIC_PYTHON_VERSION", "ML_WHEEL_TYPE"])
