"""Running a program: an argument list, no shell, no terminal to wait on, and no process left behind."""

import functools
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

Command = Sequence[str | Path]
NOT_STARTED = 127
TIMED_OUT = 124


class Result(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.code == 0

    def last_words(self, lines: int = 6) -> str:
        """The end of what a failed program said, fit to quote in an error."""
        said = (self.stderr.strip() or self.stdout.strip()).splitlines()[-lines:]
        return without_credentials("\n".join(said)) or f"exit code {self.code}"


def without_credentials(text: str) -> str:
    """Drops the user and password from every address in `text`."""
    return re.sub(r"(?<=://)[^/\s]+@", "", text)


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    stdin: BinaryIO | None = None,
) -> Result:
    """Runs to the end and keeps the output. A program that cannot start or that hangs is a failed result."""
    try:
        with _started(command, cwd, env, subprocess.PIPE, stdin) as child:
            stdout, stderr = child.communicate(timeout=timeout)
    except OSError as error:
        return Result(NOT_STARTED, "", f"{command[0]} cannot be started: {error.strerror}")
    except subprocess.TimeoutExpired:
        return Result(TIMED_OUT, "", f"{command[0]} did not finish within {timeout} s")
    return Result(child.returncode, stdout, stderr)


def stream(command: Command, on_line: Callable[[str], None], *, cwd: Path, env: Mapping[str, str]) -> int:
    """Hands over each line of output as it comes, and returns the exit code."""
    with _started(command, cwd, env, subprocess.STDOUT) as child:
        assert child.stdout
        for line in child.stdout:
            on_line(line)
        return child.wait()


def kill_tree(pid: int, if_mentions: str = "") -> None:
    """`if_mentions` is text that its command line must hold."""
    import psutil

    with suppress(psutil.Error):
        top = psutil.Process(pid)
        if if_mentions and if_mentions not in " ".join(top.cmdline()):
            return
        # Stopped first, it cannot start a child that the list would miss.
        top.suspend()
        for member in [top, *top.children(recursive=True)]:
            with suppress(psutil.Error):
                member.kill()


@contextmanager
def _started(
    command: Command, cwd: Path | None, env: Mapping[str, str] | None, stderr: int, stdin: BinaryIO | None = None
) -> Iterator["subprocess.Popen[str]"]:
    _tie_children_to_this_process()
    program, *arguments = map(str, command)
    # Windows would search our PATH, not the child's.
    program = shutil.which(program, path=(env or os.environ).get("PATH")) or program
    with subprocess.Popen(
        [program, *arguments],
        cwd=cwd,
        env=env,
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=stderr,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as child:
        try:
            yield child
        except BaseException:
            kill_tree(child.pid)
            if sys.platform != "win32":
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            raise


@functools.cache
def _tie_children_to_this_process() -> None:
    """On Windows, joins a job object that ends every descendant when this process ends, however it ends."""
    if sys.platform == "win32":
        import ctypes

        extended_limit_information, kill_on_job_close = 9, 0x2000
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION is 144 bytes; LimitFlags is its fifth 32-bit word.
        limits = (ctypes.c_uint32 * 36)(0, 0, 0, 0, kill_on_job_close)
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel32.CreateJobObjectW(None, None))
        kernel32.SetInformationJobObject(job, extended_limit_information, limits, ctypes.sizeof(limits))
        kernel32.AssignProcessToJobObject(job, ctypes.c_void_p(-1))
