"""Which line decides, and by which rule."""

import tomllib
from pathlib import Path

import pytest

from jaxwright.failures.explain import MAX_FINDINGS, explain
from jaxwright.failures.rules import rule_book

DATA = Path(__file__).parent / "data" / "explain"
EXAMPLES = tomllib.loads((DATA / "examples.toml").read_text(encoding="utf-8"))
HEALTHY = (DATA / "healthy.log").read_text(encoding="utf-8")
SUCCESS = "INFO: Build completed successfully, 9100 total actions"
BEFORE = "ERROR: C:/jw/BUILD:3:11: Compiling a.cc failed: (Exit 2): cl.exe failed: error executing command"
AFTER = """Target //build:build_wheel failed to build
FAILED: Build did NOT complete successfully
ERROR: Build failed. Not running target
Traceback (most recent call last):
  File "build.py", line 53, in shell
    raise CalledProcessError(retcode, process.args,
subprocess.CalledProcessError: Command '['bazel', 'run']' returned non-zero exit status 1.
##[error]Process completed with exit code 1."""
UNKNOWN = "a.cc(7): error C2440: 'initializing': cannot convert"


@pytest.fixture
def findings(tmp_path):
    def of(*lines):
        log = tmp_path / "build.log"
        log.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return explain(log)

    return of


def test_every_rule_has_an_example():
    assert set(EXAMPLES) == {rule.name for rule in rule_book().rules}


@pytest.mark.parametrize("name", EXAMPLES)
def test_rule_decides_among_noise_and_consequences(findings, name):
    lines = EXAMPLES[name].splitlines()
    [finding] = findings(HEALTHY + BEFORE, *lines, AFTER)
    assert (finding.rule, finding.known, finding.line) == (name, True, lines[-1])
    assert finding.number == HEALTHY.count("\n") + 1 + len(lines)


def test_a_warning_behind_powershells_prefix(findings):
    assert findings(f"python : {EXAMPLES['fell-back-to-cpu']}")[0].rule == "fell-back-to-cpu"


def test_an_absent_version_is_not_taken_for_a_conflict(findings):
    said = ("No solution found when resolving dependencies:", "Because there is no version of jaxlib==0.4.11+cpu and")
    assert findings(*said)[0].rule == "local-tag-unavailable"


def test_noise_alone_is_healthy_even_in_an_unfinished_log(findings):
    assert findings(HEALTHY) == []


@pytest.mark.parametrize(
    "line",
    [
        UNKNOWN,
        "a.cc(7): Fehler C2440: keine Konvertierung",
        "a.cc(7): 错误 C2440: 无法转换",
        "a.cc:7:3: error: no member named 'x'",
        "a.cu.cc(7): error #20011-D: calling a host function",
        "nvcc fatal   : Something new",
        "ERROR: C:/jw/BUILD:3:1: something new",
        "Error in fail: something new",
        "ZeroDivisionError: division by zero",
        "AssertionError",
        "java.lang.IllegalStateException: something new",
        "2024-01-02 10:00:00.100000: F external/xla/a.cc:12] something new",
        "E0102 10:00:00.100000 1402 a.cc:12] something new",
        "/usr/bin/bash: line 1: frobnicate: command not found",
    ],
)
def test_the_first_real_error_of_an_unknown_failure(findings, line):
    [finding] = findings(HEALTHY + BEFORE, line, "b.cc(1): error C2059: a later one", AFTER)
    assert (finding.line, finding.known) == (line, False)
    assert "does not know" in finding.cause


def test_consequences_alone_still_show_that_it_failed(findings):
    [finding] = findings(HEALTHY + BEFORE, AFTER)
    assert (finding.line, finding.known) == (BEFORE, False)
    assert finding.cause.startswith("cl.exe stopped with exit code 2")
    assert "2>&1" in findings(AFTER)[0].remedy


def test_a_warning_does_not_outrank_an_error(findings):
    assert [found.line for found in findings(EXAMPLES["checksum-mismatch"], UNKNOWN)] == [UNKNOWN]
    [finding] = findings(EXAMPLES["checksum-mismatch"], EXAMPLES["cuda-detection"])
    assert finding.rule == "cuda-detection"


def test_a_rule_prefers_the_error_to_its_earlier_warning(findings):
    error = "java.io.IOException: Error downloading [a] to b: Checksum was 0a but wanted 1b"
    [finding] = findings(EXAMPLES["checksum-mismatch"], error)
    assert (finding.rule, finding.number) == ("checksum-mismatch", 2)


def test_a_cause_hides_its_symptoms(findings):
    lines = [EXAMPLES[name] for name in ("cuda-library-init", "cudnn-too-old", "fell-back-to-cpu")]
    assert [found.rule for found in findings(*lines)] == ["cudnn-too-old"]


def test_an_unknown_error_comes_before_a_hint_and_stays_beside_a_later_symptom(findings):
    assert [found.rule for found in findings(EXAMPLES["cuda-detection"], UNKNOWN)] == [None, "cuda-detection"]
    assert [found.rule for found in findings(UNKNOWN, EXAMPLES["access-denied"])] == ["access-denied", None]
    assert [found.rule for found in findings(EXAMPLES["access-denied"], UNKNOWN)] == ["access-denied"]


def test_findings_are_few_in_order_and_not_repeated(findings):
    names = ["posix-header", "disk-full", "gnu-link", "compiler-crash"]
    found = findings(*(EXAMPLES[name] for name in names for _ in range(5)))
    assert [finding.rule for finding in found] == names[:MAX_FINDINGS]


def test_success_clears_what_came_before_it_but_not_a_failed_build_or_what_follows(findings):
    assert findings(EXAMPLES["checksum-mismatch"], EXAMPLES["access-denied"], SUCCESS) == []
    assert [found.number for found in findings(UNKNOWN, SUCCESS, UNKNOWN, AFTER)] == [3]
    assert [found.number for found in findings(BEFORE, UNKNOWN, AFTER, SUCCESS)] == [2]


def test_a_real_error_is_found_after_very_many_lines_that_were_turned_down(findings):
    [finding] = findings(*[BEFORE] * 11_000, UNKNOWN, AFTER)
    assert (finding.line, finding.number) == (UNKNOWN, 11_001)


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        ("fatal error C1083: no 'DLFCN.H'", True),
        ("C1083 dlfcn.h", True),
        ("XC1083 dlfcn.h", False),
        ("C10830 dlfcn.h", False),
        ("C1083 my_dlfcn.h", False),
        ("dlfcn.h C1083", True),
        ("C1083\ndlfcn.h", False),
    ],
)
def test_a_phrase_is_whole_words_on_one_line(findings, text, fits):
    assert ("posix-header" in [found.rule for found in findings(text)]) is fits
