"""Ledger entries with no wheel behind them, for pages of more wheels, and of more kinds, than a test could make."""

import hashlib
import itertools

from packaging.version import Version

from jaxwright.catalog.accelerator import Cuda
from jaxwright.index import pages, storage
from jaxwright.index.ledger import FILE_NAME, Addresses, Entry, Ledger, StoredAccelerator
from jaxwright.wheel.names import parse_name

WINDOWS, LINUX = "win_amd64", "manylinux2014_x86_64"
USUAL_GPUS = ("sm_52", "sm_60", "sm_70", "sm_80", "compute_80")


def entry(version, python="311", platform=WINDOWS, *, project="jaxlib", build="", cuda=None, cudnn=None, **facts):
    """`cuda` and `cudnn` are the exact versions, where the tag gives less."""
    tags = f"cp{python}-cp{python}" if python else "py3-none"
    name = "-".join(filter(None, [project, version, build, tags, platform])) + ".whl"
    accelerator = parse_name(name).accelerator
    if cuda:
        accelerator = Cuda(Version(cuda), accelerator.cudnn)
    if cudnn:
        accelerator = Cuda(accelerator.version, Version(cudnn))
    if isinstance(accelerator, Cuda):
        facts = {"gpus": USUAL_GPUS, "extras": ("cuda",), "has_dll_finder": platform == WINDOWS} | facts
    usual = {"size": 1, "requires_python": ">=3.8", "computes_on": StoredAccelerator.of(accelerator)}
    return Entry(name, sha256=_sha256(name), metadata_sha256=_sha256(f"{name}.metadata"), **(usual | facts))


def many(count, platforms=(WINDOWS, LINUX)):
    """A large lab's index: 29 releases, each for 8 accelerators and 4 Pythons, and then again under a label."""
    cudas = {"cuda11.cudnn86": "11.8", "cuda11.cudnn88": "11.8", "cuda11.cudnn89": "11.8", "cuda12.cudnn88": "12.0"}
    cudas |= {"cuda12.cudnn89": "12.1", "cuda12.cudnn89.noavx": "12.2", "cuda11.cudnn82": "11.4", "cpu": None}
    labels = ["", *(f".fix{number}" for number in range(count // 900))]
    all_of_them = itertools.product(labels, range(29), cudas, platforms, ("39", "310", "311", "312"))
    return [
        entry(f"0.4.{patch}+{tag}{label}", python, platform, cuda=cudas[tag], size=90_000_000 + patch)
        for label, patch, tag, platform, python in itertools.islice(all_of_them, count)
    ]


def write_pages(folder, entries, **addresses):
    pages.write(folder, [entry for entry in entries if not entry.removed], (), Addresses(**addresses))
    return folder / pages.HOME


def write_index(folder, entries, **addresses):
    """With a ledger, and a file of the right size for each entry, which is all that compat reads."""
    write_pages(folder, entries, **addresses)
    ledger = Ledger({entry.file_name: entry for entry in entries}, Addresses(**addresses))
    (folder / FILE_NAME).write_text(storage.to_text(ledger), encoding="utf-8")
    for entry in entries:
        (folder / entry.path).write_bytes(bytes(entry.size))


def _sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()
