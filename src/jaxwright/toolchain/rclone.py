"""Finds rclone, or gets conda-forge's."""

import re
import shutil
from pathlib import Path

from packaging.version import Version

from jaxwright.settings import HOST_PLATFORM, Settings
from jaxwright.system import process
from jaxwright.toolchain import conda
from jaxwright.toolchain.host import EXE, claim_root

# Older ones cannot give each upload a temporary name of its own.
_OLDEST = Version("1.65")


def get_rclone(settings: Settings) -> Path:
    if on_path := shutil.which("rclone"):
        said = re.search(r"v(\d+\.\d+)", process.run([on_path, "version"], timeout=30).stdout)
        if said and Version(said[1]) >= _OLDEST:
            return Path(on_path)
    prefix = conda.install(
        f"rclone >={_OLDEST}", claim_root(settings.short_root(HOST_PLATFORM)) / "tools" / "rclone", settings
    )
    return next(prefix.rglob(f"bin/rclone{EXE}"))
