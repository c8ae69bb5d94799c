"""publish, through real rclone."""

import os
import random
import shutil
import signal
import time

import pytest

from jaxwright.index import storage
from jaxwright.index.adding import add_copies
from jaxwright.index.folder import editing
from jaxwright.index.host import fetch, published
from jaxwright.index.ledger import Entry, Ledger
from jaxwright.system.address import Address
from jaxwright.system.report import Reporter
from tests.support import downloads, stress
from tests.support.commands import new_environment, pip_install, uv_install, wait_until, write_files, write_program
from tests.support.servers import static
from tests.support.wheels import built_wheel, links, make_wheel

pytestmark = [pytest.mark.needs("linux"), pytest.mark.slow]


@pytest.fixture(params=["folder", "s3"])
def host(request, tmp_path):
    """The destination, and the folder that holds it."""
    if request.param == "s3":
        return request.getfixturevalue("s3")
    return str(tmp_path / "site"), tmp_path / "site"


def test_runners_add_to_each_others_wheels_and_replace_none(publisher, host, tmp_path):
    address, folder = host
    first = make_wheel(tmp_path / "a", version="0.4.11+cpu")
    second = make_wheel(tmp_path / "b/sub folder", version="0.4.12+cpu")
    make_wheel(tmp_path / "b", version="0.4.11+cpu", members={"jaxlib/other": ""})
    publisher("publish", "--wheels", "a", "--to", address)
    assert first.name in publisher("publish", "--wheels", "b", "--to", address, code=11).err
    assert stress.assert_readable(folder) == {first.name, second.name}
    assert (folder / first.name).read_bytes() == first.read_bytes()

    shutil.copytree(tmp_path / "a", tmp_path / "stale")
    publisher("yank", "--wheels", "a", "--wheel", first.name, "--reason", "slow")
    for runner in ("a", "stale"):
        assert "0 new, 2 in all" in publisher("publish", "--wheels", runner, "--to", address).out
        assert links(folder / "simple/jaxlib/index.html")[first.name]["data-yanked"] == "slow"
    publisher("yank", "--wheels", "stale", "--wheel", first.name, "--undo")
    publisher("publish", "--wheels", "stale", "--to", address)
    assert "data-yanked" not in links(folder / "index.html")[first.name]


def test_publishers_at_once_drop_nothing(publisher, tmp_path):
    names = {make_wheel(tmp_path / f"runner{n}", version=f"0.4.{n}").name for n in range(4)}
    running = [publisher.start("publish", "--wheels", f"runner{n}", "--to", "site") for n in range(4)]
    said = [process.communicate() for process in running]
    assert [process.returncode for process in running] == [0] * 4, said
    assert set(links(tmp_path / "site/index.html")) == set(links(tmp_path / "site/simple/jaxlib/index.html")) == names


def wrapping(tmp_path, script):
    """An environment whose rclone runs `script` first."""
    program = write_program(tmp_path / "wrapped/rclone", f'{script}\nexec {downloads.rclone()} "$@"')
    return {"PATH": f"{program.parent}:/usr/bin:/bin"}


def test_a_run_that_is_cut_short_at_any_call_leaves_good_pages_and_goes_on(publisher, tmp_path):
    make_wheel(tmp_path / "wheels", version="0.4.1")
    publisher("publish", "--to", "site")
    count = tmp_path / "count"
    for calls in range(2, 30):
        before = stress.assert_readable(tmp_path / "site")
        make_wheel(tmp_path / "wheels", version=f"0.4.{calls}")
        count.write_text("")
        failing = wrapping(tmp_path, f"echo >> {count}; [ $(wc -l < {count}) = {calls} ] && exit 1")
        outcome = publisher("publish", "--to", "site", env=failing, code=None)
        assert before <= stress.assert_readable(tmp_path / "site")
        if outcome.code == 0:
            break
        assert outcome.code == 11
    assert len(stress.assert_readable(tmp_path / "site")) == calls > 9


def uploading(site):
    return [
        path for path in site.glob("*.whl.*") if not path.name.endswith(".metadata") and ".metadata." not in path.name
    ]


def start_slowly(publisher, *flags):
    return publisher.start("publish", "--to", "site", *flags, env={"RCLONE_BWLIMIT": "1k"})


def test_an_interrupted_publisher_does_not_spoil_anothers_upload(publisher, tmp_path):
    wheel = make_wheel(tmp_path / "wheels", members={"jaxlib/big": random.Random(0).randbytes(12 << 20)})
    site = tmp_path / "site"
    stalled = start_slowly(publisher)
    try:
        wait_until(lambda: uploading(site))
        [partial] = uploading(site)
        publisher("publish", "--to", "site")
        # Had the two shared a temporary name, the stalled one would now be writing into the hosted wheel.
        assert not partial.samefile(site / wheel.name)
    finally:
        stalled.send_signal(signal.SIGINT)
        stalled.communicate()
    assert stalled.returncode == 130
    assert stress.assert_readable(site) == {wheel.name}
    assert uploading(site) == []


def test_of_two_uploads_of_one_name_at_once_the_second_gives_way(publisher, tmp_path):
    for runner in ("first", "second"):
        make_wheel(tmp_path / runner, members={"jaxlib/big": random.Random(runner).randbytes(12 << 20)})
    stalled = start_slowly(publisher, "--wheels", "first")
    try:
        wait_until(lambda: uploading(tmp_path / "site"))
        assert "began to send" in publisher("publish", "--wheels", "second", "--to", "site", code=11).err
    finally:
        stalled.send_signal(signal.SIGINT)
        stalled.communicate()
    publisher("publish", "--wheels", "first", "--to", "site")
    [name] = stress.assert_readable(tmp_path / "site")
    assert (tmp_path / "site" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()


def test_what_a_killed_publisher_left_is_swept_up_after_a_day(publisher, tmp_path):
    wheel = make_wheel(tmp_path / "wheels")
    old, fresh, theirs = (f"{wheel.name}.0123abcd.{end}" for end in ("jw-0123abcd", "jw-4567abcd", "partial"))
    site = write_files(tmp_path / "site", {old: "", fresh: "", theirs: ""})
    for name in (old, theirs):
        os.utime(site / name, (0, time.time() - 25 * 3600))
    publisher("publish", "--to", site)
    assert {path.name for path in uploading(site)} == {fresh, theirs}


def flip_a_byte(file):
    content = bytearray(file.read_bytes())
    content[20] ^= 1
    file.write_bytes(content)


def test_damage_on_the_host_is_found_and_mended(publisher, host, tmp_path):
    address, folder = host
    cut, flipped, lost = (make_wheel(tmp_path / "wheels", version=f"0.4.{number}") for number in "123")
    publisher("publish", "--to", address)
    os.truncate(folder / cut.name, 500)
    os.truncate(folder / f"{cut.name}.metadata", 5)
    flip_a_byte(folder / flipped.name)
    (folder / lost.name).unlink()
    # Mending must not depend on where the file lies here.
    (tmp_path / "wheels/moved").mkdir()
    lost.rename(tmp_path / "wheels/moved" / lost.name)

    # An object store states a hash, where a folder would have to be read.
    is_free = address != str(folder)
    (tmp_path / "another").mkdir()
    seen = publisher("publish", "--wheels", "another", "--to", address, "--json", code=11).json["damaged"]
    assert seen == [cut.name, f"{cut.name}.metadata", *[flipped.name] * is_free, lost.name]
    assert publisher("publish", "--to", address, "--json").json["mended"] == seen
    assert publisher("publish", "--to", address, "--json", "--verify").json["mended"] == [flipped.name] * (not is_free)
    assert stress.assert_readable(folder) == {cut.name, flipped.name, lost.name}


def test_a_wheel_that_nobody_has_is_given_up_by_the_printed_line(publisher, tmp_path, paste):
    lost, deleted = (make_wheel(tmp_path / "gone runner", version=version) for version in ("0.4.1", "0.4.2"))
    site = tmp_path / "the site"
    assert "no index" in publisher("publish", "--to", site, code=2).err
    publisher("publish", "--wheels", lost.parent, "--to", site)
    (site / lost.name).unlink()
    ours = make_wheel(tmp_path / "wheels", version="0.4.3")

    paste(publisher("publish", "--to", site, code=11).err, "jaxwright remove")
    publisher.env["JAXWRIGHT_PUBLISH_TO"] = str(site)
    publisher("yank", deleted.name, "--reason", "bad")
    publisher("publish")
    assert stress.assert_readable(site) == {deleted.name, ours.name}
    assert links(site / "index.html")[deleted.name]["data-yanked"] == "bad"


def test_a_removed_wheel_leaves_the_host_and_no_runner_brings_it_back(publisher, s3, tmp_path):
    address, folder = s3
    bad, good = (make_wheel(tmp_path / "wheels", project) for project in ("bad", "good"))
    publisher("publish", "--to", address)
    shutil.copytree(tmp_path / "wheels", tmp_path / "stale")
    publisher("remove", bad.name)
    publisher("publish", "--to", address)
    assert "removed on the host" in publisher("publish", "--wheels", "stale", "--to", address).err
    assert stress.assert_readable(folder) == {good.name}
    assert list(folder.glob("bad*")) == []

    make_wheel(tmp_path / "rival", "bad", members={"bad/other": ""})
    publisher("publish", "--wheels", "rival", "--to", address, code=11)
    publisher("remove", "--undo", bad.name)
    publisher("publish", "--to", address)
    assert stress.assert_readable(folder) == {bad.name, good.name}


def test_dry_names_what_would_be_done_and_writes_nothing(publisher, tmp_path):
    cut, removed, yanked = (make_wheel(tmp_path / "wheels", version=f"0.4.{number}") for number in "123")
    publisher("publish", "--to", "site")
    publisher("remove", removed.name)
    publisher("yank", yanked.name)
    size = cut.stat().st_size
    os.truncate(tmp_path / "site" / cut.name, 500)
    new = make_wheel(tmp_path / "wheels", version="0.4.4")
    before = stress.snapshot(tmp_path)
    assert publisher("publish", "--to", "site", "--dry").out.splitlines() == [
        f"Would send {new.name} (0.0 MB)",
        f"Would mend {cut.name}, which has 500 bytes in place of {size:,}",
        f"Would mark {removed.name} as removed",
        f"Would mark {yanked.name} as yanked",
        f"Would delete {removed.name}",
        f"Would delete {removed.name}.metadata",
        "Wheels to publish: 1 new, 3 in all. Nothing was changed.",
    ]
    assert "3 new" in publisher("publish", "--to", "nowhere yet", "--dry").out
    assert stress.snapshot(tmp_path) == before


def test_a_wheel_that_is_a_link_is_copied(publisher, tmp_path):
    wheel = make_wheel(tmp_path / "store")
    (tmp_path / "wheels").mkdir()
    (tmp_path / "wheels" / wheel.name).symlink_to(wheel)
    publisher("publish", "--to", "site")
    assert stress.assert_readable(tmp_path / "site") == {wheel.name}
    assert not (tmp_path / "site" / wheel.name).is_symlink()


def test_a_wheel_that_rclone_passes_over_is_not_listed(publisher, tmp_path):
    skipped, sent = (make_wheel(tmp_path / "wheels", version=version) for version in ("0.4.1", "0.4.2"))
    vanishing = wrapping(tmp_path, f'case "$*" in *lsjson*) rm -f {skipped} ;; esac')
    assert f"{skipped.name} is missing" in publisher("publish", "--to", "site", env=vanishing, code=11).err
    assert stress.assert_readable(tmp_path / "site") == {sent.name}


@pytest.mark.parametrize(("remedy", "installed"), [("jaxwright remove", "theirs"), ("jaxwright retag", "ours")])
def test_a_clash_is_settled_by_either_printed_line(publisher, tmp_path, paste, remedy, installed):
    for runner in ("theirs", "ours"):
        raw = tmp_path / runner
        wheel = built_wheel(raw, "11.8", "8.8.1", ("sm_86",), tag="py3-none-any", members={"jaxlib/by": runner})
    publisher("publish", "--wheels", "theirs", "--to", "site")
    paste(publisher("publish", "--wheels", "ours", "--to", "site", code=11).err, remedy)
    publisher("publish", "--wheels", "ours", "--to", "site")

    assert (tmp_path / "site" / wheel.name).read_bytes() == (tmp_path / "theirs" / wheel.name).read_bytes()
    python, index = new_environment(tmp_path / "env"), (tmp_path / "site/simple").as_uri()
    for install in (pip_install, uv_install):
        target = tmp_path / install.__name__
        install(python, "--no-deps", "--target", target, "--index-url", index, "jaxlib==0.4.11+cuda11.cudnn88")
        assert (target / "jaxlib/by").read_text() == installed


def test_the_furthest_test_and_the_address_outlast_other_publishers(publisher, tmp_path):
    wheel = make_wheel(tmp_path)
    for runner, tested, flags in [
        ("a", "cpu", ["--index-url", "https://wheels.test"]),
        ("b", "gpu", []),
        ("c", "cpu", []),
    ]:
        with editing(tmp_path / runner, Reporter()) as index:
            add_copies(index, [wheel], tested)
        publisher("publish", "--wheels", runner, "--to", "site", *flags)
    site = Address.parse(str(tmp_path / "site"), "it")
    assert published(downloads.rclone(), site)[wheel.name].tested == "gpu"
    fetch(downloads.rclone(), site, wheel.name, tmp_path / "fetched")
    assert (tmp_path / "fetched").read_bytes() == wheel.read_bytes()
    assert "https://wheels.test" in (tmp_path / "site/index.html").read_text()


def test_many_records_become_one_that_holds_them_all(publisher, tmp_path):
    site = tmp_path / "site"
    names = {f"pkg-{number}-py3-none-any.whl" for number in range(51)}
    for number, name in enumerate(names):
        entry = Entry(name, 1, "a" * 64, "b" * 64, removed=True, removal_time=1)
        write_files(site, {f"records/{number:010}.jsonl": storage.to_text(Ledger({name: entry}))})
    write_files(site, {"records/theirs.jsonl": "someone else's"})
    wheel = make_wheel(tmp_path / "wheels")
    publisher("publish", "--to", site)
    [joined, theirs] = sorted(site.glob("records/*.jsonl"))
    assert set(storage.parse(joined.read_text(), "it").entries) == names | {wheel.name}
    assert theirs.read_text() == "someone else's"


def test_a_file_that_someone_else_put_there_is_not_replaced(publisher, tmp_path):
    theirs = make_wheel(tmp_path / "site", members={"jaxlib/theirs": ""})
    before = theirs.read_bytes()
    make_wheel(tmp_path / "wheels")
    publisher("publish", "--to", "site", code=11)
    assert (theirs.read_bytes(), links(tmp_path / "site/index.html")) == (before, {})


@pytest.mark.parametrize("page", ["index.html", "simple/jaxlib/index.html"])
def test_someone_elses_page_on_the_host_is_not_replaced(publisher, tmp_path, page):
    make_wheel(tmp_path / "wheels", "pkg")
    publisher("publish", "--to", "site")
    make_wheel(tmp_path / "wheels")
    before = stress.snapshot(write_files(tmp_path / "site", {page: "<h1>Our lab</h1>"}))
    assert "did not write" in publisher("publish", "--to", "site", code=9).err
    assert stress.snapshot(tmp_path / "site") == before


def test_wheels_hosted_apart_from_the_pages(publisher, tmp_path):
    wheel = built_wheel(tmp_path / "wheels", "11.8", "8.8.1", ("compute_86",))
    with static(tmp_path / "wheels") as release:
        flags = ["--to", "site", "--wheels-url", release]
        publisher("publish", *flags, "--notes", "notes.md", "--verify")
        href = links(tmp_path / "site/simple/jaxlib/index.html")[wheel.name]["href"]
        assert href.startswith(f"{release}/jaxlib-0.4.11%2Bcuda11.cudnn88-")
        assert list((tmp_path / "site").rglob("*.whl")) == []
        assert "| 3.11 | 11.8 | 8.8.1 | sm_86, compute_86 | avx |" in (tmp_path / "notes.md").read_text()
        assert f"Add --wheels-url {release}," in publisher("publish", "--to", "site", code=11).err
        assert links(tmp_path / "site/simple/jaxlib/index.html")[wheel.name]["href"] == href
        flip_a_byte(wheel)
        assert f"{wheel.name} has other bytes" in publisher("publish", *flags, "--verify", code=11).err


MARKER = "hunter2marker"


@pytest.mark.parametrize(
    "flags",
    [
        ["--to", f":nosuch,key={MARKER}:x"],
        ["--to", f':nosuch,key="a/{MARKER},:\\b":x'],
        ["--to", f"nosuch,key='{MARKER}''s':x"],
        ["--to", f':local,case_sensitive="{MARKER} x":site'],
        ["--to", f':local,key="{MARKER}:site'],
        ["--to", f"https://user:{MARKER}@127.0.0.1/x"],
        ["--to", "site", "--wheels-url", f"https://wheels.test/x?sig={MARKER}"],
        ["--to", "site", "--wheels-url", f"https://user:a/{MARKER}@wheels.test"],
        ["--to", "site", "--index-url", f"https://wheels.test/x?sig={MARKER}"],
        ["--to", "site", "--index-url", f"https://user:a/{MARKER}@wheels.test"],
    ],
)
def test_no_secret_in_an_address_is_printed_written_or_shown_in_a_list_of_processes(publisher, tmp_path, flags):
    make_wheel(tmp_path / "wheels")
    spying = wrapping(tmp_path, f'echo "$@" >> {tmp_path}/command-lines')
    outcome = publisher("publish", *flags, env=spying, code=None)
    assert outcome.code in (2, 11)
    assert MARKER not in outcome.text
    assert [path for path, content in stress.snapshot(tmp_path).items() if MARKER.encode() in content] == []


def test_a_wheel_that_runs_on_fewer_gpus_never_replaces_another_runners(publisher, tmp_path):
    built_wheel(tmp_path / "theirs", "11.8", "8.8.1", ("sm_75", "sm_86"))
    ours = built_wheel(tmp_path / "wheels", "11.8", "8.8.1", ("sm_86",))
    mended = built_wheel(tmp_path, "11.8", "8.8.1", ("sm_86",), members={"jaxlib/mended": ""})
    publisher("publish", "--wheels", "theirs", "--to", "site")
    publisher("retag", mended, "--local", "cuda11.cudnn88", "--rebuild")
    refusal = publisher("publish", "--to", "site", code=11).err
    assert "does not run wherever that does" in refusal
    assert "--rebuild" not in refusal
    assert stress.assert_readable(tmp_path / "site") == {ours.name}
