"""The command line: thin tasks, terminal output and exit codes. Nothing else prints."""

from importlib import import_module
from pathlib import Path

from invoke.collection import Collection
from invoke.program import Program
from invoke.tasks import Task

from jaxwright import __version__
from jaxwright.cli.overview import overview


def _collect() -> Collection:
    """Every task of every module in tasks/."""
    collection = Collection()
    for file in sorted(Path(__file__).with_name("tasks").glob("[!_]*.py")):
        for value in vars(import_module(f"{__name__}.tasks.{file.stem}")).values():
            if isinstance(value, Task):
                collection.add_task(value)
    return collection


namespace = _collect()


class _Program(Program):
    def print_help(self) -> None:
        """Invoke's own would open with its core options, none of which our users need."""
        print(overview(namespace))


def main() -> None:
    _Program(namespace=namespace, version=__version__, name="jaxwright", binary="jaxwright").run()
