"""What every build of one command shares."""

from dataclasses import dataclass
from pathlib import Path

from jaxwright.pipeline.listing import Destination
from jaxwright.pipeline.options import BazelOptions
from jaxwright.pipeline.store import Remotes
from jaxwright.settings import Search


@dataclass(frozen=True)
class Setup:
    search: Search
    remotes: Remotes
    options: BazelOptions
    # Holds a folder for each build.
    work: Path
    destination: Destination
