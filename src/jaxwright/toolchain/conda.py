"""Programs from conda-forge, each in a folder of its own."""

from collections.abc import Callable
from pathlib import Path

from jaxwright.errors import DownloadError
from jaxwright.system import files
from jaxwright.system.address import Address
from jaxwright.system.root import Root


def install(spec: str, name: str, root: Root, channel: Address, finish: Callable[[Path], None] | None = None) -> Path:
    """Installs `spec` as the tool `name`, once. `finish` may change the files before they count as installed."""
    prefix = root.tools / name

    def fill(folder: Path) -> None:
        import asyncio

        asyncio.run(_install(spec, channel, folder, prefix, root.downloads / "conda"))
        _forget_address(folder, channel)
        if finish:
            finish(folder)

    return files.make_once(prefix, fill)


async def _install(spec: str, channel: Address, folder: Path, prefix: Path, cache: Path) -> None:
    import rattler

    # rattler notes in its cache which address each file came from.
    files.make_private(cache)
    try:
        gateway = rattler.Gateway(cache_dir=cache / "index")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve([channel.whole], [spec], gateway=gateway, virtual_packages=machine)
        await rattler.install(records, folder, cache_dir=cache, show_progress=False, alternative_target_prefix=prefix)
    except Exception as error:  # rattler's errors have no base class of their own.
        raise DownloadError(
            f"{spec} could not be installed from {channel}: {channel.hide_in(str(error))}",
            "Check the network and conda-mirror, or name a program that you have with --bazel or --python.",
        ) from None
    finally:
        if channel.whole != str(channel):
            files.remove(cache / "index")


def _forget_address(folder: Path, channel: Address) -> None:
    """Each package's record holds the address that it came from."""
    for record in folder.glob("conda-meta/*.json"):
        files.write(record, channel.hide_in(record.read_text(encoding="utf-8")), durable=False)
