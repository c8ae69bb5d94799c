"""Programs from conda-forge, each in a folder of its own."""

from collections.abc import Callable
from pathlib import Path

from jaxwright.errors import DownloadError
from jaxwright.settings import HOST_PLATFORM, Settings
from jaxwright.system import files


def install(spec: str, prefix: Path, settings: Settings, finish: Callable[[Path], None] = lambda _: None) -> Path:
    """Installs `spec` unless `prefix` exists. `finish` may change the files before they count as installed."""

    def fill(folder: Path) -> None:
        import asyncio

        asyncio.run(_install(spec, folder, prefix, settings))
        finish(folder)

    return files.make_once(prefix, fill)


async def _install(spec: str, folder: Path, prefix: Path, settings: Settings) -> None:
    import rattler

    cache = settings.short_root(HOST_PLATFORM) / "downloads" / "conda"
    try:
        records = await rattler.solve(
            [settings.conda_mirror.whole],
            [spec],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder, cache_dir=cache, show_progress=False, alternative_target_prefix=prefix)
    except Exception as error:  # rattler's errors have no base class of their own.
        raise DownloadError(
            settings.conda_mirror.hide_in(f"{spec} could not be installed from {settings.conda_mirror}: {error}"),
            "Check the network and conda-mirror, or name a program that you have with --bazel or --python.",
        ) from error
