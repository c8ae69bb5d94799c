"""Why JAX does not see the GPU in an environment, and the one command that mends it."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from jaxwright.toolchain.probing import probe

if TYPE_CHECKING:
    from jaxwright.advice.diagnose.choosing import Builds
    from jaxwright.advice.diagnose.conclusion import Diagnosis
    from jaxwright.advice.diagnose.examination import Examination
    from jaxwright.advice.diagnose.installed_wheel import FindCuobjdump


def diagnose(
    executable: Path, index_folder: Path, index_url: str | None, find_cuobjdump: "FindCuobjdump", builds: "Builds"
) -> "Diagnosis":
    """JAX takes longer to start than all else together, so all else, our imports too, happens meanwhile."""

    def examine() -> "Examination":
        from jaxwright.advice.diagnose import examination
        from jaxwright.index import listing

        import_module("jaxwright.advice.diagnose.conclusion")
        return examination.examine(executable, listing.read_if_possible(index_folder, index_url), find_cuobjdump)

    with ThreadPoolExecutor(1) as pool:
        examining = pool.submit(examine)
        started = probe(executable, "start", env=os.environ)
        examined = examining.result()

    from jaxwright.advice.diagnose.conclusion import conclude

    return conclude(examined, started, builds)
