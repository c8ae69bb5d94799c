"""The ledger's file: edited, damaged, cut and lost."""

import json
import random
import shutil

import pytest

from jaxwright.errors import ListingError
from jaxwright.index import storage, view
from jaxwright.index.adding import add_copies
from jaxwright.index.folder import editing
from jaxwright.index.ledger import Entry, merged
from jaxwright.system import files
from jaxwright.system.report import Reporter
from tests.support.commands import PROJECT
from tests.support.stress import snapshot
from tests.support.wheels import links, make_wheel

TESTED, DELETED, YANKED, REMOVED = (f"pkg-{number}-py3-none-any.whl" for number in "1234")


class Warnings(Reporter):
    def __init__(self):
        self.said = []

    def warn(self, text):
        self.said.append(text)


@pytest.fixture
def ledger(wheels, tmp_path):
    with editing(wheels, Reporter(), index_url="https://wheels.test") as index:
        add_copies(index, [make_wheel(tmp_path / "made", "pkg", number) for number in "1234"], "gpu")
        index.yank(YANKED, "<bad> & wrong")
        index.remove(REMOVED)
    (wheels / DELETED).unlink()
    return wheels / "ledger.jsonl"


def reopened(wheels, reporter=None):
    with editing(wheels, reporter or Reporter()) as index:
        return index


def keep_lines(file, count):
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:count]))


def edit(ledger, name, **fields):
    rows = [json.loads(line) for line in ledger.read_text().splitlines()]
    rows = [row | fields if row.get("path") == name else row for row in rows]
    ledger.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("lines", [None, 0, 1, 3])
def test_a_lost_or_cut_ledger_is_recovered_whole(wheels, ledger, lines):
    before, reporter = ledger.read_bytes(), Warnings()
    ledger.unlink() if lines is None else keep_lines(ledger, lines)
    assert [entry.file_name for entry in view.read(wheels).offered] == [TESTED]
    reopened(wheels, reporter)
    assert ledger.read_bytes() == before
    assert "recovered" in reporter.said[0]


def test_an_old_backup_does_not_undo_a_later_yank(wheels, ledger):
    backup = ledger.read_bytes()
    with editing(wheels, Reporter()) as index:
        index.yank(TESTED, "later")
    ledger.write_bytes(backup)
    assert reopened(wheels).ledger[TESTED].yanked == "later"


@pytest.mark.parametrize("also_lost", ["simple/ledger-copy.jsonl", "simple"])
def test_the_pages_alone_keep_yanks_and_hashes(wheels, ledger, also_lost):
    ledger.unlink()
    files.remove(wheels / also_lost)
    make_wheel(wheels, "pkg", "1", members={"pkg/other": ""})
    index = reopened(wheels)
    assert [problem.subject for problem in index.rejected] == [TESTED]
    assert links(wheels / "simple/pkg/index.html")[YANKED]["data-yanked"] == "<bad> & wrong"
    assert index.ledger[YANKED].size == (wheels / YANKED).stat().st_size


@pytest.mark.parametrize("lines", [0, 1, 3])
def test_a_cut_ledger_of_format_1_is_recovered_from_its_pages(wheels, lines):
    shutil.copytree(PROJECT / "tests/data/format-1-host", wheels, ignore=shutil.ignore_patterns("records"))
    keep_lines(wheels / "ledger.jsonl", lines)
    index = reopened(wheels)
    assert {name: entry.yanked for name, entry in index.listed.items() if entry.is_withdrawn} == {
        "pkg-2.0-py3-none-any.whl": "wrong results"
    }
    assert index.addresses.index_url == "https://wheels.test/jax"


@pytest.mark.parametrize(("lines", "message"), [(0, "To start anew, delete .seen.json"), (2, '"wheels": 1 in line 1')])
def test_with_nothing_to_recover_from_it_stops(wheels, ledger, lines, message):
    keep_lines(ledger, lines)
    files.remove(wheels / "simple")
    files.remove(wheels / "index.html")
    before = snapshot(wheels)
    with pytest.raises(ListingError) as refusal:
        reopened(wheels)
    assert message in refusal.value.remedy
    assert snapshot(wheels) == before


def test_false_and_true_mean_what_they_say(wheels, ledger):
    published = view.read(wheels).entries
    edit(ledger, YANKED, yanked=False)
    edit(ledger, TESTED, yanked=True)
    ledger.write_bytes(ledger.read_text().replace("\n", "\r\n").encode("utf-16"))
    entries = reopened(wheels).ledger
    assert [merged(published[name], entries[name]).yanked for name in (YANKED, TESTED)] == [None, ""]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"yanked": 1}, "yanked is not a reason"),
        ({"size": "12"}, "size is not"),
        ({"yank_time": None}, "yank_time is not"),
        ({"listed_time": 1e99}, "listed_time is not"),
        ({"sha256": '"><script>'}, "sha256 is not"),
        ({"gpus": "sm_86"}, "gpus is not"),
        ({"tested": "yes"}, "tested is none of"),
        ({"yank": "bad"}, "unknown key yank"),
        ({"path": f"../{TESTED}"}, "path is not"),
        ({"path": f"a\\..\\..\\b/{TESTED}"}, "path is not"),
        ({"path": YANKED}, "second line"),
    ],
)
def test_a_wrong_value_is_named_and_the_file_left(wheels, ledger, fields, message):
    edit(ledger, TESTED, **fields)
    before = ledger.read_bytes()
    with pytest.raises(ListingError, match=rf"Line [24] of ledger.jsonl .*{message}"):
        reopened(wheels)
    assert ledger.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 3}', "reads up to 2"), ('{"format": 1}\n<<<<<<< HEAD', "Line 2"), ("[]", "Line 1")],
)
def test_what_is_no_ledger_of_ours(text, message):
    with pytest.raises(ListingError, match=message):
        storage.parse(text, "it")


def test_a_reason_that_format_1_took_in_error_opens(wheels):
    shutil.copytree(PROJECT / "tests/data/format-1/wheels", wheels)
    ledger = wheels / "ledger.jsonl"
    ledger.write_text(ledger.read_text().replace("wrong results", "caf\\udce9"))
    assert [entry.yanked for entry in reopened(wheels).listed.values()] == [None, "caf?"]


def test_a_yank_that_was_written_into_format_1_by_hand_stands(wheels):
    shutil.copytree(PROJECT / "tests/data/format-1/wheels", wheels)
    ledger = wheels / "ledger.jsonl"
    ledger.write_text(ledger.read_text().replace('"yanked": null', '"yanked": "by hand"'))
    assert [entry.yanked for entry in reopened(wheels).listed.values()] == ["by hand", "wrong results"]


def test_any_value_in_any_field_is_taken_or_refused_in_words():
    header, *lines = (PROJECT / "tests/data/format-2/wheels/ledger.jsonl").read_text().splitlines()
    values = [None, True, -1, 1.5, 10**30, float("nan"), "", "x", "\udce9", [], [None], ["x"], {}, {"kind": 1}]
    chance, refused = random.Random(0), 0
    for _ in range(400):
        rows = [json.loads(header), json.loads(chance.choice(lines))]
        row = chance.choice([*rows, *(value for value in rows[1].values() if value and isinstance(value, dict))])
        row[chance.choice(list(row))] = chance.choice(values)
        try:
            entries = storage.parse("\n".join(map(json.dumps, rows)), "it").entries
        except ListingError:
            refused += 1
        else:
            assert [entry.how for entry in entries.values()]
    assert 200 < refused < 400


def test_two_accounts_merge_to_the_same_decisions_in_either_order():
    def account(**fields):
        return Entry(TESTED, 1, "a" * 64, "b" * 64, **fields)

    one = account(tested="gpu", yanked="bad", yank_time=2, removed=True, removal_time=1, listed_time=9)
    other = account(tested="imported", yank_time=1, removal_time=2, listed_time=5)
    expected = account(tested="gpu", yanked="bad", yank_time=2, removal_time=2, listed_time=5)
    assert merged(one, other) == merged(other, one) == expected
    assert merged(other, Entry(TESTED, 1, "c" * 64, "b" * 64, yanked="", yank_time=3)) == other
