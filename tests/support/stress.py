"""Kills and races the index's writers. Both Linux and Wine run these."""

import hashlib
import random
from urllib.parse import unquote

from tests.support.commands import wait_until
from tests.support.wheels import links, make_wheel


def assert_readable(folder):
    """Every page is whole, and every link leads to the bytes that it names."""
    names = set()
    for page in [*folder.glob("simple/*/index.html"), *folder.glob("index.html")]:
        for name, link in links(page).items():
            path, _, digest = link["href"].partition("#sha256=")
            wheel = page.parent / unquote(path)
            assert hashlib.sha256(wheel.read_bytes()).hexdigest() == digest
            metadata = wheel.with_name(f"{name}.metadata").read_bytes()
            assert link["data-core-metadata"] == f"sha256={hashlib.sha256(metadata).hexdigest()}"
            names.add(name)
    return names


# Dies, with no clean-up of any kind, just before the numbered rename.
DIE_AT_RENAME = """
import itertools, os, pathlib
count, rename = itertools.count(1), pathlib.Path.replace
pathlib.Path.replace = lambda *paths: os._exit(99) if next(count) == {} else rename(*paths)
"""


def kill_at_every_step(jaxwright):
    folder, wheel = jaxwright.folder / "wheels", make_wheel(jaxwright.folder)
    jaxwright("retag", "--wheel", wheel.name, "--local", "first")
    jaxwright("yank", "--wheel", "jaxlib-0.4.11+first-py3-none-any.whl", "--reason", "kept")
    for step in range(1, 30):
        before = assert_readable(folder)
        dying = jaxwright.patched(DIE_AT_RENAME.format(step))
        outcome = dying("retag", "--wheel", wheel.name, "--local", f"step{step}", code=None)
        assert before <= assert_readable(folder)
        if outcome.code == 0:
            break
        assert outcome.code == 99, outcome.text
        jaxwright("retag", "--wheel", wheel.name, "--local", f"step{step}")
    assert step > 6
    assert len(assert_readable(folder)) == step + 1
    assert links(folder / "index.html")["jaxlib-0.4.11+first-py3-none-any.whl"]["data-yanked"] == "kept"
    assert list(folder.rglob("*.partial")) == []


def kill_in_mid_write(jaxwright):
    folder = jaxwright.folder / "wheels"
    wheel = make_wheel(jaxwright.folder, members={"jaxlib/big": random.Random(0).randbytes(1 << 20) * 80})
    running = jaxwright.start("retag", "--wheel", wheel.name, "--local", "cpu")
    wait_until(lambda: running.poll() is not None or any(folder.glob(".*.partial")))
    running.kill()
    running.communicate()
    assert_readable(folder)
    jaxwright("retag", "--wheel", wheel.name, "--local", "cpu")
    assert len(assert_readable(folder)) == 1
    assert list(folder.rglob("*.partial")) == []


def race(jaxwright, writers=6):
    folder, wheel = jaxwright.folder / "wheels", make_wheel(jaxwright.folder)
    rival = make_wheel(jaxwright.folder / "rival", members={"jaxlib/other": ""})
    running = [jaxwright.start("retag", "--wheel", wheel.name, "--local", f"n{n}") for n in range(writers)]
    running += [jaxwright.start("retag", "--wheel", f"rival/{rival.name}", "--local", "n0"), jaxwright.start("index")]
    while any(process.poll() is None for process in running):
        assert_readable(folder)
    said = [process.communicate() for process in running]
    assert sorted(process.returncode for process in running) == [0] * (writers + 1) + [9], said
    assert len(assert_readable(folder)) == writers


def snapshot(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
