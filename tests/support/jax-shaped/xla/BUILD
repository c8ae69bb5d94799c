[
    cc_library(
        name = part,
        srcs = glob([part + "/*.c"]),
        linkstatic = True,
        visibility = ["//visibility:public"],
        alwayslink = True,
    )
    for part in ("core", "cpu", "gpu")
]
