"""The explain command, as a user runs it."""

import pytest

from jaxwright.failures.logtext import MAX_LOG_BYTES

HEAP = "hlo.cc(88): fatal error C1060: compiler is out of heap space"
FAILED = f"INFO: Found 1 target...\n{HEAP}\nFAILED: Build did NOT complete successfully\n"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "build.log"


def test_names_the_line_the_cause_and_the_remedy(jaxwright, log):
    log.write_text(FAILED)
    line, cause, remedy = jaxwright("explain", "--log", log).out.splitlines()
    assert line == f"line 2: {HEAP}"
    assert cause.startswith("  cause: ") and "out of memory" in cause
    assert remedy.startswith("  remedy: ") and "--jobs" in remedy


def test_json_from_a_log_that_powershell_saved(jaxwright, log):
    log.write_text(FAILED, encoding="utf-16", newline="\r\n")
    [finding] = jaxwright("explain", "--log", log, "--json").json
    assert (finding["line"], finding["number"], finding["known"]) == (HEAP, 2, True)
    assert "memory" in finding["cause"] and "--jobs" in finding["remedy"]


def test_says_that_it_does_not_know(jaxwright, log):
    log.write_text("a.cc(1): error C2440: first\na.cc(2): error C2440: second\n")
    out = jaxwright("explain", "--log", log).out
    assert "first" in out.splitlines()[0] and "second" not in out
    assert "does not know the cause" in out


@pytest.mark.parametrize("text", ["", "INFO: Build completed successfully, 9 total actions\n"])
def test_a_healthy_log(jaxwright, log, text):
    log.write_text(text)
    assert jaxwright("explain", "--log", log, "--json").json == []
    assert "No failure found" in jaxwright("explain", "--log", log).out


def test_a_log_cannot_steer_the_terminal(jaxwright, log):
    log.write_text(f"{HEAP} \x1b]0;title\x07\n")
    assert "\x1b" not in jaxwright("explain", "--log", log).out


def make_too_large(log):
    with log.open("wb") as file:
        file.truncate(MAX_LOG_BYTES + 1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda log: None, "There is no log file"),
        (lambda log: log.mkdir(), "is a folder"),
        (lambda log: log.write_bytes(bytes(range(256)) * 4), "is not text"),
        (lambda log: log.write_bytes(b"MZ" + bytes(200)), "is not text"),
        (make_too_large, "larger than 2 GiB"),
    ],
)
def test_bad_input_gets_a_cause_and_a_remedy(jaxwright, log, make, cause):
    make(log)
    outcome = jaxwright("explain", "--log", log, "--json", code=2)
    assert cause in outcome.err and "remedy:" in outcome.err
    assert outcome.out == ""


def test_an_empty_log_is_not_passed_off_as_healthy(jaxwright, tmp_path):
    (tmp_path / "build.log").touch()
    outcome = jaxwright("explain", "--json", "--log", "build.log")
    assert outcome.json == []
    assert "2>&1" in outcome.err
