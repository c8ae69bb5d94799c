"""A Markdown table of wheels, for a release's notes."""

from collections.abc import Iterable
from typing import NamedTuple

from jaxwright.catalog.accelerator import CPU, Cuda, Rocm
from jaxwright.index import candidates
from jaxwright.index.ledger import TESTED, Entry
from jaxwright.system.templates import render


class _Row(NamedTuple):
    wheel: str
    python: str
    tested: str
    is_yanked: bool
    toolkit: str = "unknown"
    cudnn: str = "unknown"
    gpus: str = "unknown"
    cpu_features: str = "unknown"


def release_notes(entries: Iterable[Entry]) -> str:
    return render("index/notes.md.j2", rows=sorted(map(_row, entries)))


def _row(entry: Entry) -> _Row:
    pythons = ", ".join(map(str, candidates.of_entry(entry).pythons))
    row = _Row(entry.file_name, pythons or "any", TESTED[entry.tested], entry.yanked is not None)
    if entry.gpus:
        row = row._replace(gpus=", ".join(entry.gpus))
    if entry.inputs or entry.cpu_features:
        row = row._replace(cpu_features=entry.needed_cpu_features)

    accelerator = entry.accelerator
    if isinstance(accelerator, Cuda):
        return row._replace(toolkit=str(accelerator.version or row.toolkit), cudnn=str(accelerator.cudnn or row.cudnn))
    if isinstance(accelerator, Rocm):
        return row._replace(toolkit=str(accelerator), cudnn="none")
    if accelerator == CPU:
        return row._replace(toolkit="none", cudnn="none", gpus="none")
    return row
