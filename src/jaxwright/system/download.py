"""Downloading: side by side, resumed, retried, and never used before the checksum is right."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from jaxwright.errors import DownloadError
from jaxwright.system import files
from jaxwright.system.address import Address
from jaxwright.system.report import Reporter

if TYPE_CHECKING:
    from requests import Response

PARALLEL = 4
ATTEMPTS_WITHOUT_PROGRESS = 4
FIRST_WAIT_SECONDS = 0.5
TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_PARTIAL_CONTENT, _NOTHING_LEFT = 206, 416
_WORTH_RETRYING = (408, _NOTHING_LEFT, 429)
_MISSING = (404, 410)
_FORBIDDEN = (401, 403)
# Sizes and offsets must count the file's own bytes.
_AS_STORED = {"Accept-Encoding": "identity"}
_CHECK_THE_NETWORK = "Check the network, HTTPS_PROXY and the mirror settings, then run this again; it resumes."

_Result = TypeVar("_Result")


class Download(NamedTuple):
    address: Address
    path: Path
    sha256: str | None
    max_bytes: int
    # The server's name for this state of the file. With it, a file without a checksum resumes too.
    validator: str | None = None

    @property
    def partial(self) -> Path:
        return self.path.with_name(self.path.name + files.PARTIAL_SUFFIX)

    @property
    def bytes_to_resume_from(self) -> int:
        """With no checksum and no validator, nothing would show that two halves belong together."""
        if self.partial.exists() and (self.sha256 or self.validator):
            return self.partial.stat().st_size
        return 0


class RemoteFile(NamedTuple):
    """Each is None where the server does not say."""

    size: int | None = None
    validator: str | None = None


class Page(NamedTuple):
    # After any redirects. It is as secret as the address.
    url: str
    text: str


class MissingFileError(DownloadError):
    """The server answered that it has no such file."""


class _RetryableError(Exception):
    pass


def download(jobs: Sequence[Download], reporter: Reporter) -> None:
    """Stops at the first failure. A file that is already there and right costs no request."""
    with downloading(jobs, reporter) as started:
        for finished in as_completed(started):
            finished.result()


@contextmanager
def downloading(jobs: Sequence[Download], reporter: Reporter) -> Iterator[list[Future[None]]]:
    """Starts the jobs in their order. Those that are unfinished when the block ends stop, ready to resume."""
    stop = threading.Event()
    with ThreadPoolExecutor(PARALLEL) as pool:
        try:
            yield [pool.submit(_download, job, reporter, stop) for job in jobs]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def describe(addresses: Sequence[Address]) -> list[RemoteFile]:
    """Asks after each file without fetching it. A failure is left for the download to report."""
    with ThreadPoolExecutor(PARALLEL) as pool:
        return list(pool.map(_describe, addresses))


def read_page(address: Address, max_bytes: int) -> Page:
    def attempt() -> Page:
        with _request("GET", address, {"Accept": "text/html"}) as response:
            _check_status(response, address)
            content = bytearray()
            for chunk in response.iter_content(_CHUNK_BYTES):
                content += chunk
                if len(content) > max_bytes:
                    raise _failure(address, f"it is over {max_bytes >> 20} MiB", "Name a page of links, or a wheel.")
            return Page(response.url, content.decode(errors="replace"))

    return _retrying(attempt, address, lambda: 0, threading.Event())


def _describe(address: Address) -> RemoteFile:
    try:
        with _request("HEAD", address, _AS_STORED) as response:
            if not response.ok:
                return RemoteFile()
            validator = response.headers.get("ETag")
            # If-Range takes no weak tag.
            if not validator or validator.startswith("W/"):
                validator = response.headers.get("Last-Modified")
            # Some servers give 0 for any HEAD.
            return RemoteFile(_length(response) or None, validator)
    except (_RetryableError, DownloadError):
        return RemoteFile()


def _download(job: Download, reporter: Reporter, stop: threading.Event) -> None:
    def attempt() -> None:
        if not stop.is_set():
            _transfer(job, reporter, stop)
        if stop.is_set():
            return
        if job.sha256 and (found := files.sha256(job.partial)) != job.sha256:
            job.partial.unlink()
            raise _RetryableError(f"its sha256 is {found}, not {job.sha256}")
        files.replace(job.partial, job.path)

    with files.lock(job.path.with_name(f"{job.path.name}.lock"), reporter):
        is_there = job.path.is_file() and (not job.sha256 or files.sha256(job.path) == job.sha256)
        if not is_there:
            _retrying(attempt, job.address, lambda: job.bytes_to_resume_from, stop)


def _retrying(
    attempt: Callable[[], _Result], address: Address, bytes_so_far: Callable[[], int], stop: threading.Event
) -> _Result:
    """An attempt that got further than any before it starts the count again."""
    failures = furthest = 0
    while True:
        try:
            return attempt()
        except _RetryableError as error:
            if bytes_so_far() > furthest:
                failures, furthest = 0, bytes_so_far()
            failures += 1
            if failures >= ATTEMPTS_WITHOUT_PROGRESS:
                raise _failure(address, str(error)) from error
            stop.wait(FIRST_WAIT_SECONDS * 2 ** (failures - 1))


def _transfer(job: Download, reporter: Reporter, stop: threading.Event) -> None:
    done = job.bytes_to_resume_from
    headers = dict(_AS_STORED)
    if done:
        headers["Range"] = f"bytes={done}-"
    if done and job.validator:
        headers["If-Range"] = job.validator

    with _request("GET", job.address, headers) as response:
        if done and response.status_code == _NOTHING_LEFT:
            return
        _check_status(response, job.address)
        if response.status_code != _PARTIAL_CONTENT:
            # The server ignores Range, or the file has changed, so the whole of it follows.
            done = 0
        length = _length(response)
        total = job.max_bytes if length is None else done + length
        with job.partial.open("ab") as file:
            file.truncate(done)
            for chunk in response.iter_content(_CHUNK_BYTES):
                done += file.write(chunk)
                reporter.progress(job.path.name, done, total)
                if stop.is_set() or done > job.max_bytes:
                    break
    if done > job.max_bytes:
        job.partial.unlink()
        raise _failure(job.address, f"it is larger than the expected {job.max_bytes:,} bytes")


@contextmanager
def _request(method: str, address: Address, headers: dict[str, str]) -> Iterator["Response"]:
    import requests

    try:
        with requests.request(method, address.whole, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            yield response
    except requests.RequestException as error:
        if isinstance(error, ValueError):
            raise _failure(address, "that is not an http or https address") from None
        raise _RetryableError(str(_first_cause(error))) from None


def _first_cause(error: BaseException) -> BaseException:
    """The system's own words. Those wrapped around them quote the address, or a signed one that it led to."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def _check_status(response: "Response", address: Address) -> None:
    status = response.status_code
    answer = f"HTTP {status} {response.reason}"
    if status >= 500 or status in _WORTH_RETRYING:
        raise _RetryableError(f"HTTP {status}")
    if status in _MISSING:
        remedy = "The server has no such file. Check the address, and any mirror setting."
        raise MissingFileError(_cause(address, answer), remedy)
    if status in _FORBIDDEN:
        raise _failure(address, answer, "Check the credentials, in the address or in your .netrc file.")
    if not response.ok:
        raise _failure(address, answer)


def _length(response: "Response") -> int | None:
    text = response.headers.get("Content-Length", "")
    return int(text) if text.isdecimal() else None


def _failure(address: Address, why: str, remedy: str = _CHECK_THE_NETWORK) -> DownloadError:
    return DownloadError(_cause(address, why), remedy)


def _cause(address: Address, why: str) -> str:
    return f"{address} could not be downloaded: {address.hide_in(why)}."
