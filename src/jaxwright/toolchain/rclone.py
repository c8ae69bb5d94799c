"""Finds rclone, or gets conda-forge's."""

import re
import shutil
from pathlib import Path

from packaging.version import Version

from jaxwright.system import process
from jaxwright.system.address import Address
from jaxwright.system.root import Root
from jaxwright.toolchain import conda
from jaxwright.toolchain.host import EXE

# The oldest that publishing has been run with. It relies on --partial-suffix.
_OLDEST = Version("1.69")


def get_rclone(root: Root, channel: Address) -> Path:
    if on_path := shutil.which("rclone"):
        said = re.search(r"v(\d+\.\d+)", process.run([on_path, "version"], timeout=30).stdout)
        if said and Version(said[1]) >= _OLDEST:
            return Path(on_path)
    # The folder is named after the floor, so that one installed for an older floor is not taken.
    prefix = conda.install(f"rclone >={_OLDEST}", f"rclone-from-{_OLDEST}", root.claim(), channel)
    return next(prefix.rglob(f"bin/rclone{EXE}"))
