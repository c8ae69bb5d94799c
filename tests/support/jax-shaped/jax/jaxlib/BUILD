load("@configured//:values.bzl", "GPU", "PYTHON")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "bindings",
    srcs = ["bindings.c"],
    linkstatic = True,
    local_defines = ["PYTHON=" + PYTHON],
    alwayslink = True,
)

cc_binary(
    name = "jaxlib.so",
    srcs = glob(["cpu/*.c"]),
    linkshared = True,
    deps = [":bindings", "@xla//:core", "@xla//:cpu"],
)

cc_binary(
    name = "plugin.so",
    srcs = glob(["gpu/*.c"]),
    linkshared = True,
    local_defines = ["'GPU=\"%s\"'" % GPU],
    deps = [":bindings"],
)

cc_binary(
    name = "pjrt.so",
    srcs = ["pjrt.c"],
    linkshared = True,
    deps = ["@xla//:core", "@xla//:gpu"],
)
