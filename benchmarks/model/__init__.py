"""Generates a workspace of XLA's proportions around the canary. docs/benchmarks.md says how they were counted."""

import math
import shutil
from pathlib import Path

from jaxwright.system.files import shipped

_SOURCE = """#include <algorithm>
#include <map>
#include <string>
#include <vector>
{include}
long part_{number}(const std::vector<std::string>& names) {{
  std::map<std::string, long> counts;
  for (const auto& name : names) counts[name] += {value};
  std::vector<long> values;
  for (const auto& entry : counts) values.push_back(entry.second);
  std::sort(values.begin(), values.end());
  return values.empty() ? {number} : values.back();
}}
"""
# The source files of the XLA of jaxlib 0.4.11, and those of them that another cuDNN or Python reaches.
XLA_FILES, XLA_WITH_CUDNN, XLA_WITH_PYTHON = 1218, 6, 38
_KINDS = {
    "cudnn": ('#include "cudnn.h"', "CUDNN_VERSION", ["@model_toolchain//:cudnn"]),
    "python": ("#include <Python.h>", "PY_MINOR_VERSION", ["@local_config_python//:headers"]),
    "plain": ("", "1", []),
}


def generate(workspace: Path, count: int) -> None:
    shutil.copytree(shipped("templates") / "canary", workspace)
    model = workspace / "model"
    model.mkdir()
    shutil.copy(Path(__file__).with_name("toolchain.bzl"), model)
    rules = ['package(default_visibility = ["//visibility:public"])']
    kinds = ["cudnn"] * math.ceil(count * XLA_WITH_CUDNN / XLA_FILES)
    kinds += ["python"] * math.ceil(count * XLA_WITH_PYTHON / XLA_FILES)
    kinds += ["plain"] * (count - len(kinds))
    for number, kind in enumerate(kinds):
        include, value, deps = _KINDS[kind]
        (model / f"part_{number}.cc").write_text(_SOURCE.format(include=include, number=number, value=value))
        rules.append(f'cc_library(name = "part_{number}", srcs = ["part_{number}.cc"], deps = {deps}, alwayslink = 1)')
    rules.append(f'cc_library(name = "model", deps = {[f":part_{number}" for number in range(count)]})')
    (model / "BUILD").write_text("\n".join(rules) + "\n")

    build = workspace / "BUILD"
    build.write_text(build.read_text().replace('([":gpu"] if', '([":gpu", "//model"] if'))
    with (workspace / "WORKSPACE").open("a") as file:
        file.write('load("//model:toolchain.bzl", "model_toolchain")\nmodel_toolchain(name = "model_toolchain")\n')
    with (workspace / ".bazelrc").open("a") as file:
        file.write("build:cuda --crosstool_top=@model_toolchain//:suite\n")
