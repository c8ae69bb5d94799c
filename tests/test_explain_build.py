"""What a failed build shows, from logs that real Bazel wrote."""

import os
import re
import shutil
import subprocess
import time

import pytest

from jaxwright.failures.build import build_error
from tests.support import downloads
from tests.support.commands import PROJECT, write_files, write_program
from tests.support.windows import wine

RULES = """
def _repository(context):
    fail("the frobnicator is absent")
broken_repository = repository_rule(_repository)

def _patched(context):
    context.file("a.txt", "one\\n")
    context.file("a.patch", context.attr.patch)
    context.patch("a.patch")
patched_repository = repository_rule(_patched, attrs = {"patch": attr.string()})

def _step(context):
    out = context.actions.declare_file(context.label.name)
    arguments = ["a b", "it's", "two\\nlines"]
    context.actions.run(executable = context.attr.tool, arguments = arguments, outputs = [out], env = {"A": "b $c"})
    return DefaultInfo(files = depset([out]))
step = rule(_step, attrs = {"tool": attr.string()})
"""
WORKSPACE = """
load("//:rules.bzl", "broken_repository", "patched_repository")
local_repository(name = "rules_cc", path = "rules_cc")
local_repository(name = "rules_java", path = "rules_java")
"""


class Bazel:
    def __init__(self, major, folder):
        self.prefix = downloads.conda(f"bazel-{major}", f"bazel={major}")
        # Bazel takes its own files for tampered with unless they are dated years ahead.
        later = time.time() + 20 * 365 * 86400
        for path in (self.prefix / "share/bazel/install").rglob("*"):
            os.utime(path, (later, later), follow_symlinks=False)
        self.folder = folder
        self.options = ["--noenable_bzlmod"] * (major >= 7)
        for name in ("rules_cc", "rules_java"):
            shutil.copytree(PROJECT / "templates/canary" / name, folder / name)

    def run(self, *arguments):
        program = [self.prefix / "bin/bazel-real", f"--output_user_root={self.prefix}/share/bazel"]
        startup = [f"--output_base={self.folder}/out", "--ignore_all_rc_files", "--max_idle_secs=120"]
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "JAVA_HOME": str(self.prefix / "lib/jvm")}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run([*program, *startup, *arguments], cwd=self.folder, env=environment, **output)

    def failure(self, log, *options, workspace="", tool="true"):
        build = f'load(":rules.bzl", "step")\nstep(name = "step", tool = "{tool}")\nplatform(name = "here")\n'
        sources = {"WORKSPACE": WORKSPACE + workspace, "BUILD": build, "rules.bzl": RULES, "bad.bzl": "def a(:\n"}
        write_files(self.folder, sources)
        ours = ["--verbose_failures", "--curses=no", "--color=no", "--experimental_repository_disable_download"]
        platform = ["--host_platform=//:here", "--platforms=//:here"]
        done = self.run("build", *self.options, *ours, *platform, *options, ":step")
        assert done.returncode
        log.write_bytes(done.stdout)
        return build_error(log, done.returncode)


@pytest.fixture(scope="module", params=[pytest.param(major, marks=pytest.mark.slow) for major in (5, 7)])
def bazel(request, tmp_path_factory):
    if os.name == "nt":
        pytest.skip("needs Linux")
    real = Bazel(request.param, tmp_path_factory.mktemp("workspace"))
    yield real
    real.run("shutdown")


@pytest.fixture
def log(tmp_path):
    (tmp_path / "my logs").mkdir()
    return tmp_path / "my logs" / "build.log"


def printed_command(error):
    return re.search(r"^Run that one command again: (.*)", error.remedy, re.MULTILINE)[1]


@pytest.mark.parametrize(
    ("mistake", "shown"),
    [
        ('x = {}["k"]', ['WORKSPACE", line 5', 'x = {}["k"]', 'Error: key "k" not found']),
        ('broken_repository(name = "x")', ['rules.bzl", line 3', "Error in fail: the frobnicator is absent"]),
        ('load("//:bad.bzl", "a")', ["bad.bzl:1:7: syntax error"]),
        ('local_repository(name = "x", path = "nowhere")', ['path is "nowhere"']),
        ("", ["Failed to load Starlark extension", "before anything defines it"]),
    ],
)
def test_an_error_in_the_workspace_is_shown_and_not_what_follows_from_it(bazel, log, mistake, shown):
    error = bazel.failure(log, "--@y//:flag=1", workspace=f'{mistake}\nload("@x//:a.bzl", "b")\n')
    assert all(text in error.cause for text in shown), error.cause
    assert "Error loading option" not in error.cause
    assert "version" not in error.cause and "--verbose_failures" not in error.remedy


@pytest.mark.parametrize("strategy", ["local", "sandboxed"])
def test_a_silent_tool_is_named_and_can_be_run_again(bazel, log, tmp_path, strategy):
    seen = tmp_path / "seen"
    tool = write_program(tmp_path / "nvcc.exe", f'[ -e {seen} ] && printf "%s|" "$PWD" "$A" "$@" > {seen}\nexit 49')
    error = bazel.failure(log, f"--spawn_strategy={strategy}", tool=tool)
    assert "nvcc.exe stopped with exit code 49, and printed nothing." in error.cause
    assert len(error.cause.splitlines()) == 3
    assert "--verbose_failures" not in error.remedy and "2>&1" not in error.remedy

    seen.touch()
    assert subprocess.run(printed_command(error), shell=True, cwd="/").returncode == 49
    assert seen.read_text() == f"{bazel.folder}/out/execroot/__main__|b $c|a b|it's|two\nlines|"


def test_a_crash_is_shown_with_what_the_tool_printed(bazel, log, tmp_path):
    tool = write_program(tmp_path / "cicc", "echo last words\nkill -SEGV $$")
    error = bazel.failure(log, "--spawn_strategy=local", tool=tool)
    assert error.cause.splitlines()[2] == "last words"
    assert "cicc was ended by a signal (Segmentation fault)" in error.cause


def test_an_unknown_error_is_quoted_with_its_notes_alone(bazel, log, tmp_path):
    tool = write_program(tmp_path / "cc", "echo 'a.cc:1:2: error: odd'; echo 'a.h:3:4: note: here'; exit 1")
    error = bazel.failure(log, tool=tool)
    assert error.cause.splitlines()[1:-1] == ["a.cc:1:2: error: odd", "a.h:3:4: note: here"]
    assert "error: odd" in subprocess.run(printed_command(error), shell=True, capture_output=True, text=True).stdout


def windows_log(folder, tool, command):
    """In the form of Bazel's WindowsScriptEmitter, which quotes nothing."""
    return (
        f"ERROR: C:/jw/BUILD:9:8: Compiling kernel.cu failed: (Exit 49): {tool} failed: error executing command \n"
        f"  cd /d {folder}\n  SET A=C:\\Program Files (x86)\\a&b;100%;%OS%\n    SET PWD=/proc/self/cwd\n  {command}\n"
        "# Configuration: 0ee2\n# Execution platform: @local_config_platform//:host\n"
        "Target //:build_wheel failed to build\nFAILED: Build did NOT complete successfully\n"
    )


def test_a_step_for_bash_on_windows_keeps_its_lines(log):
    script = "source setup.sh; \ncp 'a b' c && \\\n  exit 49"
    log.write_text(windows_log("C:/jw/o", "bash.exe", f"C:\\my msys\\usr\\bin\\bash.exe -c {script}"))
    error = build_error(log, 1)
    assert "bash.exe stopped with exit code 49" in error.cause and "SET" not in error.cause
    assert (log.parent / "rerun.sh").read_text() == script + "\n"
    last_line = (log.parent / "rerun.cmd").read_text().splitlines()[-1]
    assert last_line == f'"C:\\my msys\\usr\\bin\\bash.exe" ^"{log.parent.as_posix()}/rerun.sh^"'


@pytest.mark.slow
@pytest.mark.needs("linux", "wine")
def test_the_printed_command_runs_on_windows(log, tmp_path):
    wine.start()
    (tmp_path / "Program Files (x86)").symlink_to(wine.python_home())
    tools = wine.windows_path(tmp_path / "Program Files (x86)")
    report = "import os, sys; print([os.getcwd(), os.environ['A'], *sys.argv[1:]])"
    write_files(tmp_path / "exec root", {"report.py": report})
    folder = wine.windows_path(tmp_path / "exec root")
    command = f'{tools}\\python.exe report.py -I{tools}\\include /DX="a|b" -c'
    log.write_text(windows_log(folder.replace("\\", "/"), "python.exe", command))
    code = """
import pathlib, subprocess
from jaxwright.failures.build import build_error
printed = build_error(pathlib.Path(sys.argv[1]), 1).remedy.splitlines()[0].partition("again: ")[2]
subprocess.run(printed, shell=True)
"""
    said = wine.WineJaxwright(tmp_path).run_python(code, log, ours=True)
    expected = [folder, "C:\\Program Files (x86)\\a&b;100%;%OS%", f"-I{tools}\\include", '/DX="a|b"', "-c"]
    assert said == str(expected)


def test_a_likely_cause_comes_with_what_the_tool_printed(log):
    failed = windows_log("C:/jw/o", "clang", "clang -c kernel.cu.cc").replace("kernel.cu f", "kernel.cu.cc f")
    log.write_text(failed.replace("Target //", "last words\nTarget //"))
    quoted, cause = build_error(log, 1).cause.splitlines()[2:]
    assert quoted == "last words"
    assert cause.startswith("A GPU kernel did not compile")


def test_half_a_command_is_not_offered(log):
    log.write_text(windows_log("C:/jw/o", "rm.exe", "rm.exe -r C:/").partition("# Conf")[0])
    assert "Run that" not in build_error(log, 1).remedy
    assert list(log.parent.iterdir()) == [log]


def test_a_log_with_no_error(log):
    log.write_text("INFO: Found 1 target...\n")
    assert "exit code 37" in build_error(log, 37).cause
