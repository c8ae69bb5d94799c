"""Assembles CUDA and cuDNN from NVIDIA's redistributable archives, with no installer."""

import re
import sys
import zipfile
from lzma import LZMAError
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Struct
from packaging.version import Version

from jaxwright.catalog.archives import cuda_archive, cudnn_archive
from jaxwright.catalog.facts import facts
from jaxwright.errors import DownloadError, InputError, UnsupportedError
from jaxwright.system import files
from jaxwright.system.address import Address
from jaxwright.system.download import Download, MissingFileError, download
from jaxwright.system.report import Reporter
from jaxwright.system.root import Root
from jaxwright.toolchain.nvidia_remedies import cuda_remedy, cudnn_remedy

# Debian 12's Python is 3.11.2, which has no extraction filters.
if sys.version_info >= (3, 11, 4):
    import tarfile
else:
    from backports import tarfile  # type: ignore[no-redef]

_MAX_MANIFEST_BYTES = 4 << 20
_LICENCES = "https://docs.nvidia.com/cuda/eula/ and https://docs.nvidia.com/deeplearning/cudnn/sla/"


class Fetched(NamedTuple):
    cuda: Path
    cudnn: Path


class _Product(NamedTuple):
    """One release of CUDA or cuDNN, for one CUDA line and platform."""

    name: str
    release: Version
    line: int
    platform: str
    folder_name: str
    required: list[str]
    optional: list[str]

    def __str__(self) -> str:
        return f"{self.name} {self.release}"


class _Archive(msgspec.Struct):
    """A file in one of NVIDIA's manifests."""

    relative_path: Annotated[str, msgspec.Meta(pattern=r"(^|/)\w[\w.+-]*\Z")]
    sha256: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]
    size: int

    @property
    def name(self) -> str:
        return self.relative_path.rpartition("/")[2]


class Fetcher(Struct, frozen=True):
    root: Root
    mirror: Address
    licence_accepted: bool
    reporter: Reporter

    def fetch(self, cuda: Version, cudnn: Version, platform: str) -> Fetched:
        """Downloads neither half of a pair whose other half has no archives."""
        toolkit_release = cuda_archive(cuda)
        if not toolkit_release:
            remedy = cuda_remedy(cuda, cudnn, self.root)
            raise UnsupportedError(f"No archives of CUDA {cuda} are known.", remedy)
        cudnn_release = cudnn_archive(cudnn)
        if not cudnn_release:
            remedy = cudnn_remedy(cuda, cudnn, self.root)
            raise UnsupportedError(f"No archive of cuDNN {cudnn} is known.", remedy)

        components = facts("cuda")["components"]
        toolkit = _Product(
            "CUDA",
            toolkit_release,
            cuda.major,
            platform,
            folder_name=f"cuda-{toolkit_release}-{platform}",
            required=components["required"],
            optional=components["optional"],
        )
        library = _Product(
            "cuDNN",
            cudnn_release,
            cuda.major,
            platform,
            folder_name=f"cudnn-{cudnn_release}-cuda{cuda.major}-{platform}",
            required=["cudnn"],
            optional=[],
        )
        self.root.claim()
        return Fetched(self._assemble(toolkit), self._assemble(library))

    def _assemble(self, product: _Product) -> Path:
        def fill(folder: Path) -> None:
            if not self.licence_accepted:
                raise InputError(
                    f"{product} comes under NVIDIA's licence, which has not been accepted.",
                    f"Read {_LICENCES}. To accept them, add --accept-nvidia-license.",
                )
            try:
                with self.reporter.step(f"Downloading {product}"):
                    archives = self._download(product)
            except MissingFileError as error:
                raise DownloadError(
                    f"The server does not have {product}. {error.cause}",
                    f"Check the version, and nvidia-mirror if it is set. Or get {_by_hand(product)}",
                ) from error
            with self.reporter.step(f"Unpacking {product}"):
                for archive in archives:
                    _unpack(archive, folder)

        return files.make_once(self.root.nvidia / product.folder_name, fill)

    def _download(self, product: _Product) -> list[Path]:
        site = self.mirror.below(f"compute/{product.name.lower()}/redist")
        folder = self.root.downloads / product.name.lower()
        manifest = folder / f"redistrib_{product.release}.json"
        manifest_job = Download(site.below(manifest.name), manifest, None, _MAX_MANIFEST_BYTES)
        download([manifest_job], self.reporter)
        jobs = []
        for archive in _read_manifest(manifest, product):
            address = site.below(archive.relative_path)
            jobs.append(Download(address, folder / archive.name, archive.sha256, archive.size))
        download(jobs, self.reporter)
        return [job.path for job in jobs]


def _read_manifest(manifest: Path, product: _Product) -> list[_Archive]:
    try:
        components = msgspec.json.decode(manifest.read_bytes(), type=dict[str, Any])
        wanted = product.required + product.optional
        archives = {name: _archive(components.get(name, {}), product) for name in wanted}
    except (msgspec.DecodeError, UnicodeError) as error:
        manifest.unlink()
        raise DownloadError(
            f"{manifest.name} is not a manifest of NVIDIA's: {error}.",
            "Check nvidia-mirror, and whether a proxy answered in its place.",
        ) from error
    if missing := [name for name in product.required if not archives[name]]:
        # A mirror may be mended, and a kept manifest would hide that.
        manifest.unlink()
        lacking = f"{product.platform.title()} archive of {', '.join(missing)}"
        cause = f"{product} has no {lacking} for CUDA {product.line}."
        raise UnsupportedError(cause, f"Get {_by_hand(product)}")
    return [archive for archive in archives.values() if archive]


def _archive(component: Any, product: _Product) -> _Archive | None:
    platforms = msgspec.convert(component, dict[str, Any])
    entry = msgspec.convert(platforms.get(f"{product.platform}-x86_64", {}), dict[str, Any])
    # One shape of manifest has a level for each CUDA line. The flat one has it only in the path.
    if "relative_path" not in entry:
        entry = entry.get(f"cuda{product.line}", {})
    if not entry:
        return None
    # NVIDIA writes the size as a string.
    archive = msgspec.convert(entry, _Archive, strict=False)
    if re.search(rf"_cuda(?!{product.line})\d+", archive.relative_path):
        return None
    return archive


def _by_hand(product: _Product) -> str:
    return f"{product} from NVIDIA by hand, and name its folder with --{product.name.lower()}-path."


def _unpack(archive: Path, folder: Path) -> None:
    """Unpacks what lies below the archive's one top folder, merging with the other components."""

    def inside(name: str) -> str:
        path = PureWindowsPath(name)
        if path.anchor or ".." in path.parts or ":" in name:
            raise tarfile.TarError(f"{name} lies outside its folder")
        return "/".join(path.parts[1:])

    def strip_top(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        if not (name := inside(member.name)):
            return None
        moved = member.replace(name=name, deep=False)
        if member.islnk():
            moved.linkname = inside(member.linkname)
        return tarfile.data_filter(moved, destination)

    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                for member in zipped.infolist():
                    if (name := inside(member.filename)) and not member.is_dir():
                        member.filename = name
                        zipped.extract(member, folder)
        else:
            with tarfile.open(archive, "r|*") as tarred:
                tarred.extractall(folder, filter=strip_top)
    except (tarfile.TarError, zipfile.BadZipFile, LZMAError, EOFError) as error:
        cause = f"{archive.name} cannot be unpacked: {error}."
        raise DownloadError(cause, "Check nvidia-mirror.") from error
