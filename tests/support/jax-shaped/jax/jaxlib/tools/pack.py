"""Packs one library as the wheel whose name it is given."""

import base64
import hashlib
import sys
import zipfile
from pathlib import Path

library, output = map(Path, sys.argv[1:])
project, version, tag = output.stem.split("-", 2)
loader = b"import ctypes, os\nlibrary = ctypes.CDLL(os.path.join(os.path.dirname(__file__), 'library.so'))\n"
metadata = f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n"
if project == "jaxlib":
    members = {"jaxlib/__init__.py": loader, "jaxlib/library.so": library.read_bytes()}
elif project.endswith("plugin"):
    members = {f"{project}/_linalg.py": loader, f"{project}/library.so": library.read_bytes()}
    metadata += f"Requires-Dist: {project.replace('plugin', 'pjrt')}=={version}\nProvides-Extra: with-cuda\n"
else:
    members = {"jax_plugins/xla_cuda/xla_cuda_plugin.so": library.read_bytes()}

info = f"{project}-{version}.dist-info"
members[f"{info}/METADATA"] = metadata.encode()
members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
with zipfile.ZipFile(output, "w") as wheel:
    record = f"{info}/RECORD,,\n"
    for name, content in members.items():
        wheel.writestr(zipfile.ZipInfo(name), content)
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(content)}\n"
    wheel.writestr(zipfile.ZipInfo(f"{info}/RECORD"), record)
