"""What earlier builds of a group noted. Losing it costs only an estimate, and one more trial build."""

from contextlib import suppress

import msgspec

from jaxwright.system import files
from jaxwright.system.group import Group


class History(msgspec.Struct):
    # How long each build's compile took, by its id, the latest last.
    seconds: dict[str, float] = {}
    # The most actions that a build has had.
    most_actions: int = 0
    # The digest of each toolchain that has passed.
    checked_toolchains: set[str] = set()

    @classmethod
    def read(cls, group: Group) -> "History":
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(group.history.read_bytes(), type=cls)
        return cls()

    def write(self, group: Group) -> None:
        files.write(group.history, msgspec.json.encode(self))

    def estimate(self, build_id: str) -> float | None:
        latest = next(reversed(self.seconds.values()), None)
        return self.seconds.get(build_id, latest)

    def note(self, build_id: str, seconds: float, actions: int) -> None:
        self.seconds.pop(build_id, None)
        self.seconds[build_id] = seconds
        self.most_actions = max(self.most_actions, actions)
