import os
import shutil
import signal

import pytest

from tests.support import downloads
from tests.support.commands import Jaxwright
from tests.support.upstream import Upstream

# Or each of the suite's processes would compile every module that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A run that was started in the background would hand down an ignored SIGINT, and no Ctrl-C could be tested.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a skip there would hide a broken install."""
    report = yield
    if report.skipped and os.environ.get("CI") and not os.environ.get("JAXWRIGHT_TEST_MAY_SKIP"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        for program in mark.args:
            if program == "linux" and os.name == "nt":
                pytest.skip("needs Linux")
            if program != "linux" and not shutil.which(program):
                pytest.skip(f"needs {program}")


@pytest.fixture
def jaxwright(tmp_path):
    command = Jaxwright(tmp_path)
    command.env["JAXWRIGHT_ROOT"] = str(tmp_path / "root")
    return command


@pytest.fixture(scope="session")
def shared_root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture
def builder(jaxwright, shared_root):
    """jaxwright with a root that outlives the test, so that Bazel and the Pythons are installed once."""
    jaxwright.env["JAXWRIGHT_ROOT"] = str(shared_root)
    return jaxwright


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path / "github")


@pytest.fixture(scope="session")
def cuda_flags():
    """Real nvcc 12.0 and real cuDNN 8.8.1."""
    return ["--cuda", "12.0", "--cuda-path", downloads.cuda_compiler(), "--cudnn-path", downloads.cudnn("8.8.1.3")]


@pytest.fixture
def with_cuobjdump(jaxwright):
    jaxwright.env["PATH"] = f"{downloads.cuobjdump().parent}{os.pathsep}{jaxwright.env['PATH']}"
