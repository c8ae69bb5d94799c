"""Runs a build's steps in its group, with progress, a log, and no process left behind."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from msgspec import Struct

from jaxwright.builders.base import Step
from jaxwright.pipeline.options import BazelOptions
from jaxwright.system import files, process
from jaxwright.system.group import Group
from jaxwright.system.report import Reporter
from jaxwright.toolchain.bazel import Bazel

_PROGRESS = re.compile(r"\[(?P<done>[\d,]+) / (?P<total>[\d,]+)\]")
_SUMMARY = re.compile(r"INFO: \d+ process(?:es)?: (?P<counts>.*)")
_COUNT = re.compile(r"(\d+) ([a-z][a-z -]*)")
_SHUTDOWN_SECONDS = 20
# They repeat Bazel's options, and our own log holds the rest.
_BAZEL_LOGS = ("command.log", "java.log*", "command*.profile.gz", "server/jvm.out")


class Actions(Struct):
    """Bazel's own counts, summed over its commands. An internal action, such as a link, is neither run nor reused."""

    total: int = 0
    run: int = 0
    internal: int = 0
    _total_of_command: int = 0

    def read(self, line: str, reporter: Reporter) -> None:
        if progress := _PROGRESS.match(line):
            done, total = (int(number.replace(",", "")) for number in progress.groups())
            self._total_of_command = max(self._total_of_command, total)
            reporter.progress("actions", done, total)
        elif summary := _SUMMARY.match(line):
            counts = {kind: int(count) for count, kind in _COUNT.findall(summary["counts"])}
            self.total += max(self._total_of_command, sum(counts.values()))
            self._total_of_command = 0
            self.internal += counts.pop("internal", 0)
            self.run += sum(count for kind, count in counts.items() if "cache hit" not in kind)


def in_group(bazel: Bazel, group: Group) -> Bazel:
    return bazel.with_startup_options(
        "--nosystem_rc",
        "--nohome_rc",
        f"--bazelrc={group.bazelrc.as_posix()}",
        f"--output_base={group.output_base.as_posix()}",
        # In case we are killed before we can stop it.
        "--max_idle_secs=600",
    )


class Server:
    """Bazel's server for one group. It stays up between the group's builds, which then skip most analysis."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self._bazel: Bazel | None = None
        self._environment: Mapping[str, str] = {}

    def use(self, bazel: Bazel, environment: Mapping[str, str]) -> Bazel:
        """Returns the Bazel that steps are to call."""
        self._bazel, self._environment = in_group(bazel, self.group), environment
        return self._bazel

    def run(self, step: Step, folder: Path, options: BazelOptions, log: TextIO, reporter: Reporter) -> Actions:
        actions = Actions()

        def on_line(line: str) -> None:
            log.write(options.hide_in(line))
            actions.read(line, reporter)

        on_line(f"Running in {folder}: {' '.join(step.command)}\n")
        with options.written(self.group) as variables:
            code = process.stream(step.command, on_line, cwd=folder, env={**self._environment, **variables})
        if code:
            from jaxwright.failures.build import build_error

            log.flush()
            raise build_error(Path(log.name), code)
        return actions

    def shut_down(self) -> None:
        if self._bazel:
            command = [*self._bazel.command, "shutdown"]
            process.run(command, cwd=self.group.workspace, env=self._environment, timeout=_SHUTDOWN_SECONDS)


@contextmanager
def occupy(group: Group, reporter: Reporter) -> Iterator[Server]:
    """Holds the group against other builds, and stops its Bazel at the end, however that comes."""
    with files.lock(group.lock, reporter):
        # Bazel's own files there hold its options until it has stopped.
        files.make_private(group.folder)
        server = Server(group)
        try:
            yield server
            server.shut_down()
        finally:
            # After Ctrl-C, Bazel would first wait for its compilers. What they finished is in the cache.
            kill_server(group)


def kill_server(group: Group) -> None:
    # Bazel removes the file when it stops in good order. After a reboot the number may be anyone's.
    with suppress(OSError, ValueError):
        pid = int((group.output_base / "server" / "server.pid.txt").read_bytes())
        process.kill_tree(pid, if_mentions=group.name)
    for pattern in _BAZEL_LOGS:
        for log in group.output_base.glob(pattern):
            with suppress(OSError):
                log.unlink()
