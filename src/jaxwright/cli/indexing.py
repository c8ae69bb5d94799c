"""Opens the index and its host as the settings say."""

from contextlib import AbstractContextManager
from pathlib import Path

from jaxwright.index.folder import Index, editing
from jaxwright.settings import Settings
from jaxwright.system.report import Reporter


def editing_index(settings: Settings, reporter: Reporter, recheck: bool = False) -> AbstractContextManager[Index]:
    def find_cuobjdump() -> Path | None:
        from jaxwright.toolchain import cuda

        return cuda.find_cuobjdump(settings.search)

    return editing(
        settings.wheels, reporter, index_url=settings.index_url, find_cuobjdump=find_cuobjdump, recheck=recheck
    )


def rclone_for(settings: Settings) -> Path:
    from jaxwright.toolchain.rclone import get_rclone

    return get_rclone(settings.search.root, settings.mirrors.conda)
