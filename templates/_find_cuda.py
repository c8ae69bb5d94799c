"""Added by jaxwright: lets XLA find CUDA, cuDNN and ptxas, with no edit of the user's PATH.

XLA opens the DLLs by bare name, and cuDNN opens its own parts so too. That search reads PATH and
ignores os.add_dll_directory, so this process's PATH becomes, in order:

1. what was installed beside this wheel: NVIDIA's pip packages, then this conda environment;
2. PATH as it was;
3. the conda environment that this virtual environment was made from, which may hold any cuDNN.
"""

import os
import sys
from pathlib import Path


def _pip_folders():
    sites = [Path(__file__).parent.parent, *(Path(entry) for entry in sys.path if entry)]
    return [str(folder) for site in sites for folder in sorted(site.glob("nvidia/*/bin"))]


def _conda_folders(prefix):
    if not Path(prefix, "conda-meta").is_dir():
        return []
    folders = [Path(prefix, "Library", "bin"), Path(prefix, "bin")]
    return [str(folder) for folder in folders if folder.is_dir()]


def _extend_path():
    before = [entry for entry in os.environ.get("PATH", "").split(os.pathsep) if entry]
    own = _pip_folders() + _conda_folders(sys.prefix)
    folders = own + before + _conda_folders(sys.base_prefix)
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys(folders))


_extend_path()
