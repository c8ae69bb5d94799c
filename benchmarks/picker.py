"""The time to write the index's front page, and its size. Each run is the first in a new process.

python -m benchmarks.picker
"""

import statistics
import subprocess
import sys
import time

from jaxwright.index import pages, picker
from jaxwright.index.ledger import Addresses
from jaxwright.system.templates import render
from tests.support.entries import many

RUNS = 5


def write_once(count: int) -> tuple[float, int]:
    wheels = [(entry, pages.link(entry, Addresses())) for entry in many(count)]
    # The other pages are written first, and import Jinja.
    render("index/projects.html.j2", projects=[])
    started = time.process_time()
    page = picker.page(wheels, None)
    return time.process_time() - started, len(page.encode())


def main() -> None:
    print("| Wheels | CPU time | Page |\n|---|---|---|")
    for count in (40, 2000, 5000):
        command = [sys.executable, "-m", "benchmarks.picker", str(count)]
        runs = [subprocess.check_output(command, text=True).split() for _ in range(RUNS)]
        seconds = statistics.median(float(seconds) for seconds, _ in runs)
        print(f"| {count:,} | {seconds:.3f} s | {int(runs[0][1]) / 1000:.0f} KB |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(*write_once(int(sys.argv[1])))
    else:
        main()
