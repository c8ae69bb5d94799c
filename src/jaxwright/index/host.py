"""The host of a published index, as rclone reaches it."""

import functools
import json
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from jaxwright.errors import InputError, PublishError
from jaxwright.index import ledger, pages, recovery
from jaxwright.index.ledger import Entry
from jaxwright.system import files, process
from jaxwright.system.address import Address

# rclone gets the address from its environment, so that no list of processes shows a key in it.
_REMOTE = "jaxwright_host:"
_FOLDER_NOT_FOUND = 3
_PARTIAL_MARK = ".jw-"
_PARTIAL_PATTERN = f"*{_PARTIAL_MARK}{'[0-9a-f]' * 8}"
# A file that is being uploaded is written to all the time.
_ABANDONED_AFTER = timedelta(days=1)


class HostedFile(NamedTuple):
    size: int
    # Of the kind that `Host.free_hash` names.
    checksum: str | None


class Listing(NamedTuple):
    # By path.
    files: dict[str, HostedFile]
    # Halves of files, from publishers that were killed.
    abandoned: list[str]


class Host:
    def __init__(self, rclone: Path, address: Address, scratch: Path) -> None:
        self.rclone, self.address, self.scratch = rclone, address, scratch
        # Holds the ledger, records and pages as `read` last found them.
        self.copy = scratch / "published"
        # With the same temporary name, as by default, two uploads of one file spoil each other.
        self._partial_suffix = _PARTIAL_MARK + os.urandom(4).hex()

    def read(self) -> recovery.Loaded:
        """What has been published, by anyone."""
        wanted = [recovery.RECORD_PATTERN, ledger.FILE_NAME]
        wanted += [pages.HOME, pages.PROJECTS, pages.EACH_PROJECT]
        filters = [f"--include=/{pattern}" for pattern in wanted]
        self._run("copy", "--checksum", *filters, _REMOTE, self.copy, may_be_absent=True)
        return recovery.load(self.copy, "the host")

    @functools.cached_property
    def free_hash(self) -> str | None:
        """The kind of hash that the host states without reading the file, as object stores do."""
        described = json.loads(self._run("backend", "features", _REMOTE))
        if described["Features"].get("SlowHash") or not described["Hashes"]:
            return None
        kind: str = described["Hashes"][0]
        return kind

    def list_wheels(self) -> Listing:
        """And the METADATA beside them."""
        patterns = ("*.whl", "*.whl.metadata", _PARTIAL_PATTERN)
        options = [f"--include={pattern}" for pattern in patterns]
        options += ["--ignore-case", "--recursive", "--files-only"]
        # On an object store, each of these two saves a request for every file.
        options += ["--no-mimetype", "--use-server-modtime"]
        if self.free_hash:
            options += ["--hash", f"--hash-type={self.free_hash}"]
        rows = json.loads(self._run("lsjson", *options, _REMOTE, may_be_absent=True) or "[]")

        listing = Listing({}, [])
        for row in rows:
            if not Path(row["Name"]).match(_PARTIAL_PATTERN):
                checksum = row.get("Hashes", {}).get(self.free_hash)
                listing.files[row["Path"]] = HostedFile(row["Size"], checksum or None)
            elif _age(row["ModTime"]) > _ABANDONED_AFTER:
                listing.abandoned.append(row["Path"])
        return listing

    def names_in(self, folder: str) -> list[str]:
        return self._run("lsf", "--files-only", _REMOTE + folder, may_be_absent=True).splitlines()

    def read_back(self, paths: Collection[str]) -> dict[str, str]:
        """The sha256 of each of those that are there."""
        return self._hashes(["sha256", "--download", _REMOTE], paths)

    def checksums_of(self, folder: Path, paths: Collection[str]) -> dict[str, str]:
        """What the host's free hash must be for each of these files of ours."""
        assert self.free_hash
        return self._hashes([self.free_hash, folder], paths)

    def send(self, folder: Path, paths: Collection[str]) -> None:
        """Each to the same path, in place of whatever is there."""
        if paths:
            self._upload("copy", self._only(paths), folder, _REMOTE)

    def send_as(self, file: Path, path: str) -> None:
        self._upload("copyto", file, _REMOTE + path)

    def fetch(self, path: str, file: Path) -> None:
        self._run("copyto", _REMOTE + path, file)

    def send_texts(self, texts: dict[str, str]) -> None:
        folder = self.scratch / "texts"
        for path, text in texts.items():
            files.write(folder / path, text, durable=False)
        self.send(folder, texts)

    def delete(self, paths: Collection[str]) -> None:
        if not paths:
            return
        try:
            self._run("delete", self._only(paths), _REMOTE)
        except PublishError:
            # Another publisher may have deleted one meanwhile, which a second try passes over.
            self._run("delete", self._only(paths), _REMOTE)

    def _hashes(self, arguments: list[str | Path], paths: Collection[str]) -> dict[str, str]:
        if not paths:
            return {}
        lines = self._run("hashsum", self._only(paths), *arguments).splitlines()
        rows = (line.partition("  ") for line in lines)
        return {path: digest for digest, _, path in rows}

    def _upload(self, *arguments: str | Path) -> None:
        try:
            self._run(*arguments, "--ignore-times", f"--partial-suffix={self._partial_suffix}")
        except (KeyboardInterrupt, PublishError):
            with suppress(PublishError):
                self._run("delete", f"--include=*{self._partial_suffix}", _REMOTE, timeout=10)
            raise

    def _only(self, paths: Collection[str]) -> str:
        """The option that limits a command to these files."""
        file = self.scratch / "list"
        files.write(file, b"".join(os.fsencode(path) + b"\n" for path in paths), durable=False)
        return f"--files-from-raw={file}"

    def _run(self, *arguments: str | Path, may_be_absent: bool = False, timeout: float | None = None) -> str:
        variable = f"RCLONE_CONFIG_{_REMOTE.rstrip(':').upper()}"
        env = os.environ | {f"{variable}_TYPE": "alias", f"{variable}_REMOTE": self.address.whole}
        command = [self.rclone, "--ask-password=false", "--copy-links", *arguments]
        answer = process.run(command, env=env, timeout=timeout)
        if answer.ok:
            return answer.stdout
        if may_be_absent and answer.code == _FOLDER_NOT_FOUND:
            return ""
        said = answer._replace(stdout="", stderr=self._without_secrets(answer.stderr)).last_words(3)
        raise PublishError(
            f"rclone failed: {said}", "Check --to, and the remote in rclone config. Then run this again."
        )

    def _without_secrets(self, text: str) -> str:
        # rclone quotes with backslashes, after which the text is no longer the one that was typed.
        unquoted = text.replace('\\"', '"')
        escaped_whole = self.address.whole.replace("\\", "\\\\")
        return self.address.hide_in(unquoted.replace(escaped_whole, self.address.whole))


@contextmanager
def reaching(rclone: Path, address: Address) -> Iterator[Host]:
    if address.scheme:
        raise InputError(
            f"The host {address} is a web address, and jaxwright cannot write to one.",
            "Name the folder that is served there, or a remote of rclone's such as azure:container/jax.",
        )
    with tempfile.TemporaryDirectory() as scratch:
        yield Host(rclone, address, Path(scratch))


def published(rclone: Path, address: Address) -> dict[str, Entry]:
    """By file name, removed wheels included. A host that does not exist yet has none."""
    with reaching(rclone, address) as host:
        return host.read().ledger.entries


def fetch(rclone: Path, address: Address, path: str, file: Path) -> None:
    """Downloads one published file. The caller compares its hash with the entry's."""
    with reaching(rclone, address) as host:
        host.fetch(path, file)


def _age(modified: str) -> timedelta:
    if not modified:
        return timedelta()
    return datetime.now(UTC) - datetime.fromisoformat(modified)
