"""The manual's part on serving a lab, with real nginx, pip and uv."""

import json
import os
import re
import sys

import pytest

from jaxwright.catalog.commands import index_arguments
from jaxwright.index.folder import editing
from jaxwright.system.report import Reporter
from tests.support import servers
from tests.support.commands import PROJECT, new_environment, run
from tests.support.wheels import make_wheel

pytestmark = [pytest.mark.slow, pytest.mark.needs("linux", "nginx")]
LAB = "http://wheels.lab.example/jax"
OURS = "0.4.11+cuda11.cudnn88"


def from_the_manual(language):
    [block] = re.findall(f"(?s)```{language}\n(.*?)```", (PROJECT / "docs/index.md").read_text())
    return block


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The environment of a user in the lab. pip trusts 127.0.0.1 as it is, so nginx answers as a proxy, by name."""
    folder = tmp_path_factory.mktemp("lab")
    make_wheel(folder / "wheels", version=OURS, metadata="Provides-Extra: cuda\n")
    make_wheel(folder / "wheels", version="0.4.29+cpu")
    for project, version in [("jax", "0.4.11"), ("jaxlib", "0.4.29"), ("jaxlib", "0.4.30")]:
        make_wheel(folder / "upstream", project, version)
    for index in ("wheels", "upstream"):
        with editing(folder / index, Reporter()):
            pass

    port = servers.free_port()
    site = from_the_manual("nginx").replace("listen 80", f"listen 127.0.0.1:{port}")
    site = site.replace("/srv/wheels", str(folder / "wheels"))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{kind}_temp_path {folder}/temp;" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; user root; pid {folder}/pid; events {{}} "
        f"http {{ access_log off; {temporary} {site} }}"
    )
    nginx = ["nginx", "-e", folder / "errors", "-c", folder / "nginx.conf"]
    with servers._listening(nginx, port) as proxy:
        upstream = (folder / "upstream/simple").as_uri()
        yield {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "http_proxy": proxy,
            "PIP_INDEX_URL": upstream,
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "UV_DEFAULT_INDEX": upstream,
            "UV_NO_SYSTEM_CONFIG": "1",
            "UV_PYTHON_DOWNLOADS": "never",
        }


def pip_takes(env, *arguments):
    flags = ["--dry-run", "--quiet", "--report=-", "--ignore-installed"]
    report = json.loads(run(sys.executable, "-m", "pip", "install", *flags, *arguments, env=env))
    return [row["metadata"]["version"] for row in report["install"]]


def test_pip_takes_from_an_intranet_address_with_the_printed_options(lab):
    with pytest.raises(AssertionError, match="not a trusted or secure host"):
        pip_takes(lab, f"jaxlib=={OURS}", "--extra-index-url", f"{LAB}/simple/")
    assert pip_takes(lab, f"jaxlib=={OURS}", *index_arguments(LAB, "pip")) == [OURS]


def test_the_pip_ini(lab, tmp_path):
    (tmp_path / "pip.ini").write_text(from_the_manual("ini"))
    env = lab | {"PIP_CONFIG_FILE": str(tmp_path / "pip.ini")}
    assert pip_takes(env, "jaxlib==0.4.29") == ["0.4.29+cpu"]
    assert pip_takes(env, "jaxlib===0.4.29") == ["0.4.29"]


def test_uv_still_finds_upstreams_releases_with_the_printed_options(lab, tmp_path):
    python = new_environment(tmp_path / "env")

    def uv_takes(pin, *options):
        run(sys.executable, "-m", "uv", "pip", "install", "--python", python, pin, *options, env=lab, cwd=tmp_path)
        return run(python, "-c", "import jaxlib.version as v; print(v.__version__)")

    with pytest.raises(AssertionError, match="was found on"):
        uv_takes("jaxlib==0.4.30", "--extra-index-url", f"{LAB}/simple/")
    for version in (OURS, "0.4.30"):
        assert uv_takes(f"jaxlib=={version}", *index_arguments(LAB, "uv")) == version


def test_the_pyproject_toml(lab, tmp_path):
    (tmp_path / "pyproject.toml").write_text(from_the_manual("toml"))
    python = new_environment(tmp_path / ".venv")
    run(sys.executable, "-m", "uv", "sync", env=lab, cwd=tmp_path)
    assert run(python, "-c", "import jax, jaxlib.version as v; print(v.__version__)") == OURS


def test_a_network_share_as_the_address(jaxwright, wheels):
    make_wheel(wheels, version="0.4.11+cpu")
    jaxwright("index", "--index-url", r"\\server\share\jax")
    assert "file://server/share/jax/simple/" in (wheels / "index.html").read_text()
