"""Packs the canary, with nothing but Python's own library."""

import base64
import hashlib
import sys
import zipfile
from pathlib import Path

output, release, tag, *sources = sys.argv[1:]
info = f"jaxlib_canary-{release}.dist-info"
files = [Path(source) for source in sources if source.endswith((".py", ".so", ".dll"))]
members = {f"jaxlib_canary/{file.name}": file.read_bytes() for file in files}
members[f"{info}/METADATA"] = (
    f"Metadata-Version: 2.1\nName: jaxlib_canary\nVersion: {release}\nSummary: Checks a toolchain for jaxlib\n"
).encode()
members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: jaxwright\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()

rows = []
for name, content in members.items():
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    rows.append(f"{name},sha256={digest},{len(content)}\n")
members[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"]).encode()

with zipfile.ZipFile(output, "w") as wheel:
    for name, content in members.items():
        wheel.writestr(zipfile.ZipInfo(name), content)
