"""One marker goes into every setting, in every form that a secret takes. It must come out nowhere."""

import contextlib
import io
import os
import random
import signal
import stat
import string
import zipfile
from urllib.parse import quote

import psutil
import pytest

from jaxwright.errors import InputError
from jaxwright.settings import OPTIONS
from jaxwright.settings.loading import load
from jaxwright.system.address import Address
from tests.support import downloads
from tests.support.commands import wait_until
from tests.support.servers import free_port, static, webdav

MARKER = "Zq9marker7Xv"
FORMS = {
    "password": "http://user:{marker}@{host}/simple",
    "token as the user": "http://{marker}@{host}",
    "password with a slash": "http://user:{marker}/{marker}@{host}/x",
    "password of digits before a slash": "http://user:12/{marker}@{host}/x",
    "query": "http://{host}/x?sig={marker}",
    "conda token": "http://{host}/t/{marker}/conda-forge",
    "connection string": ":webdav,url='http://{host}',bearer_token='{marker}':x",
}
PUBLIC_BY_PURPOSE = {("index_url", "conda token")}


def holding_marker(*folders, marker=MARKER):
    """Every file that holds it, in its name, its bytes or, for a wheel, any member."""
    found = []
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file() and not path.is_symlink()):
        data = path.name.encode() + path.read_bytes()
        if path.suffix == ".whl":
            with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as wheel:
                data += b"".join(map(wheel.read, wheel.namelist()))
        if marker.encode() in data:
            found.append(path)
    return found


@pytest.mark.parametrize("form", FORMS)
def test_no_setting_can_be_printed_with_its_secret(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value = FORMS[form].format(marker=MARKER, host="127.0.0.1:9")
    for name in set(OPTIONS) - {"bazel_option"}:
        if (name, form) in PUBLIC_BY_PURPOSE:
            continue
        (tmp_path / "mine.toml").write_text(f'{name} = "{value}"')
        for way in ("flag", "variable", "file"):
            with monkeypatch.context() as patched:
                if way == "variable":
                    patched.setenv(f"JAXWRIGHT_{name.upper()}", value)
                try:
                    shown = repr(
                        load(
                            {name: [value]} if way == "flag" else {}, (way == "file" and tmp_path / "mine.toml") or None
                        )
                    )
                except InputError as error:
                    shown = error.cause + error.remedy
            assert MARKER not in shown, (name, way)


def test_an_address_hides_any_password_or_is_refused():
    chance = random.Random(5)
    for _ in range(2000):
        noise = "".join(chance.choices(string.punctuation + "a1 ", k=chance.randrange(4)))
        password = chance.choice([MARKER + noise, noise + MARKER, MARKER + noise + MARKER])
        for spelling in (password, quote(password, safe="")):
            text = f"https://user:{spelling}@example.invalid/path"
            with contextlib.suppress(InputError):
                address = Address.parse(text, "a test")
                assert MARKER not in f"{address} {address!r} {address.below('x')} {address.hide_in(text)}"
        assert Address.parse(text, "a test").parts.hostname == "example.invalid"


@pytest.mark.slow
@pytest.mark.needs("linux", "git")
@pytest.mark.parametrize("form", FORMS)
def test_no_failure_shows_it(jaxwright, tmp_path, form):
    jaxwright.env["PATH"] = f"{downloads.rclone().parent}{os.pathsep}{jaxwright.env['PATH']}"
    jaxwright.env |= {"RCLONE_RETRIES": "1", "RCLONE_LOW_LEVEL_RETRIES": "1"}
    (tmp_path / "empty").mkdir()
    with static(tmp_path / "empty") as server:
        value = FORMS[form].format(marker=MARKER, host=server.removeprefix("http://"))
        (tmp_path / "fork.toml").write_text(f'[recipes."0.4.11"]\njax = "main"\njax-repository = "{value}"')
        commands = [
            ["fetch", "--cudnn", "8.8", "--accept-nvidia-license", "--nvidia-mirror", value],
            ["build", "--canary", "--conda-mirror", value],
            ["build", "--canary", "--publish-to", value],
            ["adopt", "--from", value],
            ["publish", "--to", value],
        ]
        if form != "conda token":
            commands += [["build", "--jaxlib", "0.4.11", "--settings", "fork.toml"], ["index", "--index-url", value]]
            commands += [["publish", "--to", "host", "--wheels-url", value]]
        jaxwright("index")
        for command in commands:
            outcome = jaxwright(*command, code=None)
            assert outcome.code > 1, command
            assert MARKER not in outcome.text, command
    assert holding_marker(tmp_path) == [tmp_path / "fork.toml"]


@pytest.mark.slow
@pytest.mark.needs("linux", "gcc", "nginx")
def test_a_build_and_its_publication_hold_no_secret_and_no_private_path(builder, shared_root, tmp_path):
    builder.env["PATH"] = f"{downloads.rclone().parent}{os.pathsep}{builder.env['PATH']}"
    project, options = tmp_path / "project", [f"--action_env=AWS_ACCESS_KEY={MARKER}", f"--remote_header=key={MARKER}"]
    flags = [f"--bazel-option={option}" for option in [*options, "--announce_rc", "--subcommands"]]
    flags += ["--wheels", project / "wheels", "--work", project / "build"]
    with webdav(tmp_path / "server", f"runner:{MARKER}") as cache:
        flags += ["--remote-cache", cache.replace("://", f"://runner:{MARKER}@") + f"/cache?token={MARKER}"]
        flags += ["--github-mirror", f"http://user:{MARKER}@127.0.0.1:{free_port()}/t/{MARKER}/github"]
        said = builder("plan", "--canary", *flags).text
        said += builder("build", "--canary", *flags, "--bazel-option=--copt=--no-such-option", code=7).text
        said += builder("build", "--canary", *flags).text
    said += builder("publish", "--wheels", project / "wheels", "--to", project / "host").text
    said += builder("inspect", *(project / "wheels").glob("*.whl")).text

    assert MARKER not in said
    assert holding_marker(project) == []
    assert holding_marker(project / "host", marker=str(shared_root)) == []
    assert holding_marker(project / "host", marker=str(tmp_path)) == []
    # Bazel's own record of a command has that command's variables. Nobody else can reach it.
    for path in holding_marker(shared_root / "b/c0411-cpu", shared_root / "cache"):
        assert path.is_relative_to(shared_root / "cache")
    assert stat.S_IMODE((shared_root / "cache").stat().st_mode) == 0o700


@pytest.mark.slow
@pytest.mark.needs("linux", "gcc")
def test_after_kill_9_only_its_owner_can_read_the_password_and_the_next_build_removes_it(builder, shared_root):
    group = shared_root / "b/c0411-cpu"
    running = builder.start("build", "--canary", "--github-mirror", f"http://user:{MARKER}@127.0.0.1:9")
    wait_until((group / "private/bazelrc").exists)
    children = psutil.Process(running.pid).children(recursive=True)
    running.send_signal(signal.SIGKILL)
    for child in children:
        with contextlib.suppress(psutil.Error):
            child.kill()
    running.communicate()

    (left,) = holding_marker(group)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (left, left.parent)] == [0o600, 0o700]
    builder("build", "--canary")
    assert holding_marker(group) == []
