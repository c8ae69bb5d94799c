"""Runs inside the environment under test, on any Python from 3.7: its version, and where it imports from."""

import json
import sys
import sysconfig
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    facts = {
        "stage": "python",
        "version": "{}.{}.{}".format(*sys.version_info),
        "path": [folder for folder in sys.path if Path(folder).resolve() != here],
        "site": sysconfig.get_path("platlib"),
        "prefix": sys.prefix,
    }
    print("jaxwright:" + json.dumps(facts))
