"""adopt beside pip download and change_wheel_version, from a server on 127.0.0.1. Needs the bench extra.

python -m benchmarks.adopt

The server has upstream's Windows wheels under cpu/, as the community's page does. Its CUDA wheels cannot be
compared, because pip refuses to download them. The peer makes no index, and jaxwright's time includes one.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import JAXWRIGHT, Timing, measure
from benchmarks.wheels import PEER_RETAG, row
from jaxwright.system import files
from tests.support import downloads
from tests.support.servers import static

RELEASES = ["0.4.13", "0.4.18", "0.4.19", "0.4.20"]


def peer(scratch: Path, address: str, releases: list[str]) -> Timing:
    files.remove(scratch / "peer")
    pip = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "download", "--dest", "peer"]
    pip += ["--no-deps", "--no-cache-dir", "--no-index", "--find-links", address, *downloads.for_platform("windows")]
    # pip takes one release of a project at a time.
    steps = [measure([*pip, f"jaxlib=={release}"], cwd=scratch, runs=1) for release in releases]
    for wheel in list((scratch / "peer").glob("*.whl")):
        steps.append(measure([PEER_RETAG, wheel, "--local-version", "cpu"], cwd=scratch, runs=1))
    return Timing(sum(step.seconds for step in steps), max(step.mebibytes for step in steps))


def compare(scratch: Path, address: str, wheels: dict[str, Path]) -> None:
    command = [JAXWRIGHT, "adopt", "--from", address, "--jaxlib", ",".join(wheels)]
    ours = measure(command, cwd=scratch, before=lambda: files.remove(scratch / "wheels"), runs=3)
    size = sum(wheel.stat().st_size for wheel in wheels.values()) / 1e6
    row(f"Adopt {len(wheels)}, {size:.0f} MB", ours, peer(scratch, address, list(wheels)))


def main() -> None:
    wheels = {release: downloads.wheel(f"jaxlib=={release}", "windows") for release in RELEASES}
    print("| Work | jaxwright | Peer | Faster by |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=downloads.CACHE) as folder:
        scratch = Path(folder)
        (scratch / "site/cpu").mkdir(parents=True)
        for wheel in wheels.values():
            os.link(wheel, scratch / "site/cpu" / wheel.name)
        page = "".join(f'<a href="./cpu/{wheel.name}">{wheel.name}</a>' for wheel in wheels.values())
        (scratch / "site/index.html").write_text(page)
        with static(scratch / "site") as address:
            compare(scratch, address, {RELEASES[0]: wheels[RELEASES[0]]})
            compare(scratch, address, wheels)


if __name__ == "__main__":
    main()
