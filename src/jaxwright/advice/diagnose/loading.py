"""Which libraries and which ptxas XLA would load in an environment, and what is wrong with them."""

import json
import os
import re
from collections.abc import Iterator

from packaging.version import Version

from jaxwright.advice.diagnose.installation import Installation
from jaxwright.advice.diagnose.remedies import WINDOWS, Remedies, new_driver
from jaxwright.catalog import cuda as nvidia
from jaxwright.catalog import install
from jaxwright.catalog.versions import Pair
from jaxwright.errors import Problem
from jaxwright.settings import HOST_PLATFORM
from jaxwright.system import process
from jaxwright.toolchain import host
from jaxwright.toolchain.probing import Probed, probe

_CUDA_ERROR_STUB_LIBRARY = 34
_CXX_RUNTIME = "msvcp140.dll" if WINDOWS else "libstdc++.so.6"


def check_loading(installed: Installation, mend: Remedies, found: dict[str, str]) -> Iterator[Problem]:
    """Also notes in `found` where each would come from."""
    pair = _likely_pair(installed, mend.release)
    names = nvidia.runtime_libraries(pair, HOST_PLATFORM) if pair else {}
    driver = nvidia.driver_library(HOST_PLATFORM)
    if pair and pair.cudnn:
        # cuDNN ends the process if it is asked its version and cannot load this, so this is tried first.
        names = {part: part for part in nvidia.cudnn_first_part(pair.cudnn.major, HOST_PLATFORM)} | names
    asked = [
        _CXX_RUNTIME,
        *([driver, *names.values()] if pair else []),
        *(["zlibwapi.dll"] if pair and WINDOWS else []),
    ]
    probed = _load(installed, asked)
    loaded = {name: probed.stages.get(name, {}) for name in asked}
    found |= {name: answer.get("path", "not found") for name, answer in loaded.items()}

    if "path" not in loaded[_CXX_RUNTIME]:
        remedy = "winget install Microsoft.VCRedist.2015+.x64" if WINDOWS else "sudo apt install libstdc++6"
        yield Problem("C++ runtime", f"{_CXX_RUNTIME} cannot be loaded.", remedy)
    if not (pair and pair.cudnn):
        return
    if "path" not in loaded[driver]:
        yield Problem("Driver", f"{driver} cannot be loaded, so no NVIDIA driver is installed.", new_driver())
    elif "/stubs/" in loaded[driver]["path"] or loaded[driver].get("answer") == _CUDA_ERROR_STUB_LIBRARY:
        real = "/usr/lib/wsl/lib" if host.is_wsl() else "/usr/lib/x86_64-linux-gnu"
        cause = f"{loaded[driver]['path']} is the toolkit's stub, not the driver."
        yield Problem("Driver", cause, f"export LD_LIBRARY_PATH={real}:$LD_LIBRARY_PATH")

    remedy = mend.nvidia_libraries(pair)
    if missing := [name for name in names.values() if "path" not in loaded[name]]:
        yield Problem("CUDA", f"These cannot be loaded: {', '.join(missing)}.", remedy)
    if number := loaded[names["cudnn"]].get("answer"):
        version = nvidia.cudnn_of_number(number)
        found[names["cudnn"]] += f" ({version})"
        if not nvidia.cudnn_runs(pair.cudnn, version):
            yield Problem("cuDNN", f"{version} would load, and the wheel was built with {pair.cudnn}.", remedy)
        elif WINDOWS and nvidia.needs_zlibwapi(version) and "path" not in loaded["zlibwapi.dll"]:
            yield Problem(
                "cuDNN",
                f"{version} needs zlibwapi.dll, which cannot be loaded.",
                "conda install -c conda-forge libzlib-wapi",
            )
    yield from _check_ptxas(installed, mend, found, probed, remedy)


def _likely_pair(installed: Installation, release: Version) -> Pair | None:
    """Fills in what the wheel's tag leaves out, from its release and from the runtime that loads."""
    if not (pair := installed.pair):
        return None
    runtimes = {line: nvidia.runtime_libraries(Pair(line, None), HOST_PLATFORM)["cudart"] for line in (11, 12)}
    line = pair.line
    if not line:
        stages = _load(installed, list(runtimes.values())).stages
        line = next((line for line, name in runtimes.items() if "path" in stages.get(name, {})), 11)
    return Pair(line, pair.cudnn or Version("9.0" if release > install.LAST_WITH_CUDNN_8 else "8.0"))


def _load(installed: Installation, names: list[str]) -> Probed:
    folders = installed.library_folders
    environment = host.with_libraries(os.environ, folders) if WINDOWS else os.environ
    return probe(installed.executable, "libraries", json.dumps(list(map(str, folders))), *names, env=environment)


def _check_ptxas(
    installed: Installation, mend: Remedies, found: dict[str, str], probed: Probed, remedy: str
) -> Iterator[Problem]:
    from_pip = installed.find(f"nvidia/*/bin/ptxas{host.EXE}")
    on_path = [probed.stages.get("ptxas", {}).get("path")]
    ptxas = next(filter(None, [*from_pip, *on_path] if installed.plugins else [*on_path, *from_pip]), None)
    said = re.search(r"release (\d+\.\d+)", process.run([ptxas, "--version"], timeout=60).stdout) if ptxas else None
    found["ptxas"] = f"{ptxas} ({said[1] if said else 'does not run'})" if ptxas else "not found"
    if not said:
        line = installed.pair.line if installed.pair else None
        only_ptxas = remedy if installed.plugins else mend.pip(f"nvidia-cuda-nvcc-cu{line or 11}")
        yield Problem("ptxas", "XLA needs it to compile, and none runs. conda's cudatoolkit lacks it.", only_ptxas)
    elif host.gpus() and host.gpus()[0].driver < Version(
        nvidia.matching_driver(Version(said[1]), HOST_PLATFORM) or "0"
    ):
        cause = f"It is older than ptxas {said[1]}. XLA then compiles serially, and jaxlib 0.3 fails."
        yield Problem("Driver", cause, new_driver(), fatal=False)
