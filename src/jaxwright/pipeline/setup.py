"""What every build of one command shares."""

from pathlib import Path

from msgspec import Struct

from jaxwright.pipeline.listing import Destination
from jaxwright.pipeline.options import BazelOptions
from jaxwright.pipeline.store import Remotes
from jaxwright.settings import Search


class Setup(Struct, frozen=True):
    search: Search
    remotes: Remotes
    options: BazelOptions
    # Holds a folder for each build.
    work: Path
    destination: Destination
