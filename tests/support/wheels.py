"""Small wheels made with the wheel library, which is also the independent reader."""

import html
import re
import zipfile
from pathlib import Path
from urllib.parse import unquote

from packaging.version import Version
from wheel.wheelfile import WheelFile

from jaxwright.catalog.accelerator import Cuda
from jaxwright.wheel.provenance import Inputs, Provenance
from jaxwright.wheel.reader import open_wheel
from jaxwright.wheel.retag import Changes, new_name, retag

# As much of a Windows library with GPU code as shows that it has some.
GPU_LIBRARY = b"MZ" + bytes(400) + b".nv_fatb"


def make_wheel(
    folder,
    project="jaxlib",
    version="0.4.11",
    tag="py3-none-any",
    members=None,
    metadata="",
    gpu=False,
    wheel_version="1.0",
):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{project}-{version}-{tag}.whl"
    info = f"{project}-{version}.dist-info"
    contents = {f"{project}/__init__.py": "", f"{project}/version.py": f'__version__ = "{version}"\n'}
    contents |= {f"{project}/kernels.dll": GPU_LIBRARY} if gpu else {}
    contents |= members or {}
    contents[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n{metadata}"
    contents[f"{info}/WHEEL"] = (
        f"Wheel-Version: {wheel_version}\nGenerator: tests\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    with WheelFile(path, "w") as wheel:
        for name, content in contents.items():
            member = zipfile.ZipInfo(name, (2023, 5, 31, 0, 0, 0))
            member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
            wheel.writestr(member, content)
    return path


def read_checked(path):
    """Every member, as the wheel library reads it while checking RECORD."""
    with WheelFile(path) as wheel:
        return {name: wheel.read(name) for name in wheel.namelist() if not name.endswith("/")}


def info_file(path, name):
    return next(data for member, data in read_checked(path).items() if member.endswith(f".dist-info/{name}")).decode()


def rewrite(path, change):
    """Packs the zip again from `change(members)`, leaving RECORD as that says."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def links(page):
    """The attributes of each link to a wheel, by its file name."""
    text = page.read_text(encoding="utf-8")
    assert text.rstrip().endswith("</html>")
    found = [dict(re.findall(r'([\w-]+)="([^"]*)"', anchor)) for anchor in re.findall(r"<a ([^>]*)>", text)]
    found = [{name: html.unescape(value) for name, value in attributes.items()} for attributes in found]
    return {unquote(link["href"].partition("#")[0].rpartition("/")[2]): link for link in found}


def built_wheel(folder, cuda, cudnn, gpus, release="0.4.11", tag="cp311-cp311-win_amd64", members=None):
    """A small wheel, finished the way a build finishes one."""
    inputs = Inputs(("jax 48ad9a6f",), (), cuda, cudnn, gpus, "avx", ())
    changes = Changes(Cuda(Version(cuda), Version(cudnn)).tag, provenance=Provenance(inputs, {}, ""))
    raw = make_wheel(folder, version=release, tag=tag, gpu=True, members=members)
    with open_wheel(raw) as wheel, (folder / str(new_name(wheel, changes))).open("wb") as output:
        retag(wheel, changes, output)
    raw.unlink()
    return Path(output.name)


def sample_index(folder):
    built_wheel(folder, "11.8", "8.6.0", ("sm_52", "sm_60", "sm_70", "compute_80"))
    built_wheel(folder, "11.8", "8.8.1", ("sm_86",), tag="cp310-cp310-win_amd64")
    built_wheel(folder, "12.1", "8.9.1", ("sm_80", "compute_90"), release="0.4.14")
    make_wheel(folder, version="0.4.13+cpu", tag="cp311-cp311-win_amd64")
