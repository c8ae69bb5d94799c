"""The index's writers under Windows' rules for open files."""

import pytest

from tests.support import stress
from tests.support.commands import wait_until
from tests.support.wheels import links, make_wheel

pytestmark = pytest.mark.slow


def test_killed_at_every_step(jaxwright):
    stress.kill_at_every_step(jaxwright)


def test_killed_in_mid_write(jaxwright):
    stress.kill_in_mid_write(jaxwright)


def test_several_writers_at_once(jaxwright):
    stress.race(jaxwright, writers=3)


def test_a_web_server_that_holds_a_page_open(jaxwright, folder):
    first = make_wheel(folder / "wheels", version="0.4.1")
    jaxwright("index")
    hold = "import time\npage = open('wheels/simple/jaxlib/index.html')\nopen('held', 'w').close()\n"
    server = jaxwright.python(hold + "while os.path.exists('held'): time.sleep(0.05)")
    wait_until((folder / "held").exists)
    second = make_wheel(folder / "wheels", version="0.4.2")

    jaxwright.patched("import jaxwright.system.files as f; f._BUSY_SECONDS = 0.2")("index", code=13)
    assert list(links(folder / "wheels/simple/jaxlib/index.html")) == [first.name]

    patient = jaxwright.start("index")
    wait_until(lambda: any((folder / "wheels/simple/jaxlib").glob(".*.partial")))
    (folder / "held").unlink()
    assert [(process.communicate()[1], process.returncode)[1] for process in (server, patient)] == [0, 0]
    assert stress.assert_readable(folder / "wheels") == {first.name, second.name}
