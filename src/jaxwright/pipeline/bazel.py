"""Runs Bazel in a lane, with progress, a log, and no process left behind."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO
from urllib.parse import unquote, urlsplit

from jaxwright.errors import BuildError, InputError
from jaxwright.failures.explain import explain
from jaxwright.pipeline.lane import Lane
from jaxwright.pipeline.plan import Plan
from jaxwright.settings import GITHUB, Settings
from jaxwright.system import files, process
from jaxwright.system.report import Reporter
from jaxwright.toolchain import host
from jaxwright.toolchain.survey import Toolchain

_PROGRESS = re.compile(r"\[([\d,]+) / ([\d,]+)\]")
_PROCESSES = re.compile(r"INFO: \d+ process(?:es)?: (.*)")
_SHUTDOWN_SECONDS = 20


@dataclass
class Actions:
    """Bazel's own counts. Internal actions, such as making a link, are neither run nor reused."""

    total: int = 0
    run: int = 0
    internal: int = 0

    def read(self, line: str, reporter: Reporter) -> None:
        if progress := _PROGRESS.match(line):
            done, total = (int(number.replace(",", "")) for number in progress.groups())
            self.total = max(self.total, total)
            reporter.progress("actions", done, total)
        elif processes := _PROCESSES.match(line):
            counts = {kind: int(count) for count, kind in re.findall(r"(\d+) ([a-z][a-z -]*)", processes[1])}
            self.total = max(self.total, sum(counts.values()))
            self.internal = counts.pop("internal", 0)
            self.run = sum(count for kind, count in counts.items() if "cache hit" not in kind)


class Server:
    """Bazel's server for one lane. It stays up between the lane's builds, which then skip most analysis."""

    def __init__(self, lane: Lane) -> None:
        self.lane = lane
        self._started: tuple[list[str], dict[str, str]] | None = None

    def run(self, plan: Plan, toolchain: Toolchain, arguments: list[str], log: TextIO, reporter: Reporter) -> Actions:
        startup = [
            *toolchain.bazel.command,
            "--nosystem_rc",
            "--nohome_rc",
            f"--bazelrc={self.lane.bazelrc.as_posix()}",
            f"--output_base={self.lane.output_base.as_posix()}",
            # In case we are killed before we can stop it.
            "--max_idle_secs=600",
        ]
        environment = toolchain.environment(self.lane.python) | dict(plan.target.recipe.environment)
        self._started = startup, environment
        actions = Actions()

        def on_line(line: str) -> None:
            log.write(process.without_credentials(line))
            actions.read(line, reporter)

        with _machine_options(plan.settings, self.lane) as (options, variables):
            command = [*startup, arguments[0], *options, *arguments[1:]]
            on_line(f"Running in {plan.working_folder}: {' '.join(command)}\n")
            code = process.stream(command, on_line, cwd=plan.working_folder, env=environment | variables)
        if code:
            raise _failure(Path(log.name), code)
        return actions

    def shut_down(self) -> None:
        if self._started:
            startup, environment = self._started
            process.run([*startup, "shutdown"], cwd=self.lane.workspace, env=environment, timeout=_SHUTDOWN_SECONDS)


def kill_server(lane: Lane) -> None:
    """Bazel removes the file when it stops in good order. After a reboot the number may be anyone's."""
    with suppress(OSError, ValueError):
        pid = int((lane.output_base / "server" / "server.pid.txt").read_bytes())
        process.kill_tree(pid, if_mentions=lane.name)


@contextmanager
def _machine_options(settings: Settings, lane: Lane) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Options and variables that do not change the wheel, and so are kept out of the rc that it carries."""
    options = [
        f"--jobs={settings.jobs or host.fitting_jobs()}",
        "--curses=no",
        "--color=no",
        "--show_progress_rate_limit=1",
    ]
    variables = {}
    netrc, rewrites = lane.folder / "netrc", lane.folder / "rewrites"
    try:
        if settings.github_mirror.whole != GITHUB and settings.github_mirror.whole.startswith("http"):
            files.write(rewrites, f"rewrite github.com/(.*) {settings.github_mirror.below('$1').whole}\n")
            options.append(f"--experimental_downloader_config={rewrites.as_posix()}")
        if settings.remote_cache:
            address, login = remote_cache(settings.remote_cache.whole)
            options.append(f"--remote_cache={address}")
            if login:
                # Bazel writes its options into its own logs, but not what it reads from here.
                netrc.touch(mode=0o600)
                netrc.write_text(login, encoding="utf-8")
                variables["NETRC"] = str(netrc)
        yield options, variables
    finally:
        netrc.unlink(missing_ok=True)
        rewrites.unlink(missing_ok=True)


def remote_cache(address: str) -> tuple[str, str | None]:
    """The address without its credentials, and those as a line of .netrc."""
    remedy = "Write it like https://user:token@host:port/path, with / # ? and @ in the token percent-encoded."
    try:
        parts = urlsplit(address)
        _ = parts.port
    except ValueError:
        parts = urlsplit("")
    # The address is never quoted back, since a misread one would show its token.
    if (
        parts.scheme not in ("http", "https", "grpc", "grpcs")
        or not parts.hostname
        or "@" in address.partition(parts.netloc)[2]
    ):
        raise InputError("The remote cache's address cannot be read.", remedy)
    if parts.username is None:
        return address, None
    user, password = unquote(parts.username), unquote(parts.password or "")
    if not re.fullmatch(r"\S+ \S+", f"{user} {password}"):
        raise InputError("The remote cache's credentials need a user and a token, with no space in either.", remedy)
    return process.without_credentials(address), f"machine {parts.hostname} login {user} password {password}\n"


def _failure(log: Path, code: int) -> BuildError:
    where = f"The whole log is {log}. What was compiled is kept."
    if not (findings := explain(log)):
        return BuildError(f"Bazel stopped with exit code {code}, and its log shows no error.", where)
    first = findings[0]
    lines = [first.line]
    if not first.known:
        # With no cause to give, what follows the error is the next best thing.
        with log.open(encoding="utf-8") as text:
            lines += [line.rstrip()[:300] for line in islice(text, first.number, first.number + 5)]
    cause = "\n".join([f"Bazel failed at line {first.number} of its log:", *lines, first.cause])
    return BuildError(cause, f"{first.remedy}\n{where}")
