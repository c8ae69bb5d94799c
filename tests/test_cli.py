"""The first minute."""

import signal
import subprocess
import sys

import pytest

from jaxwright.cli import namespace
from tests.support.commands import PROJECT, Jaxwright
from tests.support.wheels import make_wheel


def test_with_no_task_it_shows_ours_and_none_of_invokes_options(jaxwright):
    shown = jaxwright().out
    assert [name for name in namespace.task_names if f"\n  {name} " not in shown] == []
    assert "sudo" not in shown
    assert "jaxwright build --jaxlib 0.4.11 --cudnn 8.8" in shown


@pytest.mark.parametrize("program", [("-m", "jaxwright"), ("-m", "invoke", "--search-root", PROJECT)])
def test_a_file_is_taken_where_people_type_one(jaxwright, tmp_path, program):
    typed = Jaxwright(tmp_path, jaxwright.env, (sys.executable, *program))
    first, second = (make_wheel(tmp_path / "in", version=version) for version in ("0.4.11", "0.4.13"))
    assert typed("inspect", "--json", first).json["version"] == "0.4.11"
    # Another task may follow, as Invoke allows.
    typed("retag", first, "--local", "cpu", second, "index")
    assert len(list((tmp_path / "wheels").glob("*+cpu-*.whl"))) == 2
    (tmp_path / "pins.txt").write_text("jax==0.4.30")
    assert "==0.4.30" in typed("compat", "pins.txt", "--gpu", "none").out


@pytest.mark.needs("linux")
def test_ctrl_c_during_the_imports_prints_no_traceback():
    interrupt_at_invoke = (
        "import os, runpy, sys\n"
        "def hook(event, arguments):\n"
        f"    if event == 'import' and arguments[0] == 'invoke.parser': os.kill(os.getpid(), {signal.SIGINT:d})\n"
        "sys.addaudithook(hook)\n"
        "runpy.run_module('jaxwright', run_name='__main__')"
    )
    done = subprocess.run([sys.executable, "-c", interrupt_at_invoke], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
