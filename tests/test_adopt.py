"""adopt, from a server that is laid out like the community's page of Windows wheels."""

import base64
import hashlib
import json
import random
import re
import shutil
import sys
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

import pytest

from jaxwright.errors import InputError
from jaxwright.index.adopting_choice import Narrowing, narrow, one_of_each_name
from jaxwright.index.adopting_places import find_wheels
from jaxwright.system import files
from jaxwright.system.address import Address
from tests.support import downloads
from tests.support.commands import new_environment, pip_install, run, write_files
from tests.support.servers import QuietHandler, serving, static
from tests.support.wheels import built_wheel, info_file, links, make_wheel, read_checked, rewrite

WINDOWS = "cp311-cp311-win_amd64"
CUDA = f"jaxlib-0.4.11+cuda11.cudnn86-{WINDOWS}.whl"
CPU = f"jaxlib-0.4.11+cpu-{WINDOWS}.whl"
IMPATIENT = "import jaxwright.system.download as d; d.FIRST_WAIT_SECONDS = 0.01"


class Site:
    """Serves a folder with ETag and Range. `/` is a flat page of links."""

    def __init__(self, folder):
        self.folder, self.fetched = folder, []
        self.bytes_until_outage = None
        self.admits = lambda request: True

    def add(self, subfolder, local="", release="0.4.11", tag=WINDOWS, **options):
        """A wheel that was only renamed."""
        raw = make_wheel(self.folder / subfolder, version=release, tag=tag, gpu=subfolder != "cpu", **options)
        return raw.rename(raw.with_name(f"jaxlib-{release}{local}-{tag}.whl"))

    def page(self):
        paths = sorted(path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*.whl"))
        return "".join(f'<a href="./{path}">{path}</a><br>\n' for path in paths).encode()

    def answer(self, request):
        path = unquote(urlsplit(request.path).path)[1:]
        if not self.admits(request):
            return request.send_error(403)
        if self.bytes_until_outage == 0:
            return request.send_error(503)
        data = (self.folder / path).read_bytes() if path else self.page()
        etag = f'"{hashlib.sha256(data).hexdigest()}"'
        resumes = request.headers["Range"] and request.headers["If-Range"] == etag
        start = int(re.findall(r"\d+", request.headers["Range"])[0]) if resumes else 0
        request.send_response(206 if start else 200)
        request.send_header("Content-Length", str(len(data) - start))
        request.send_header("ETag", etag)
        request.send_header("Content-Type", "application/octet-stream" if path else "text/html")
        request.end_headers()
        if request.command == "HEAD":
            return None
        if path:
            self.fetched.append((path, start))
        if path and self.bytes_until_outage:
            data, self.bytes_until_outage = data[: self.bytes_until_outage], 0
        return request.wfile.write(data[start:])


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")

    class Handler(QuietHandler):
        def do_GET(self):
            site.answer(self)

        do_HEAD = do_GET

    with serving(Handler) as address:
        site.address = f"{address}/"
        yield site


def adopt(jaxwright, *arguments, code=0):
    """The state of each wheel, by the name that it is listed under, or else by its own."""
    outcome = jaxwright("adopt", "--json", "--from", *arguments, code=code)
    rows = outcome.json["wheels"]
    return {re.split(r"[/\\]", row["wheel"] or row["original"])[-1]: row["state"] for row in rows}, outcome.err


def listed(tmp_path):
    return sorted(links(tmp_path / "wheels/simple/jaxlib/index.html"))


@pytest.mark.slow
def test_the_communitys_page_becomes_an_index_that_pip_accepts(jaxwright, site, tmp_path):
    members = {"jaxlib/__init__.py": f"open({str(tmp_path / 'ran')!r}, 'w')"}
    original = site.add("cuda118", "+cuda11.cudnn86", members=members, metadata="Requires-Dist: numpy (>=1.21)\n")
    site.add("cpu")
    site.add("cpu", release="0.4.10")
    site.add("cpu", tag="cp310-cp310-win_amd64")
    flags = (site.address, "--jaxlib", "0.4.11", "--python", "3.11", "--platform", "windows")

    planned, said = adopt(jaxwright, *flags, "--dry")
    assert list(planned.values()) == ["to adopt"] * 2
    assert "Wheels to download: 2" in said
    assert not (tmp_path / "wheels").exists()
    assert not site.fetched

    assert adopt(jaxwright, *flags)[0] == {CPU: "adopted", CUDA: "adopted"}
    assert listed(tmp_path) == [CPU, CUDA]
    assert not (tmp_path / "ran").exists()
    assert not list((tmp_path / "wheels/.downloads").rglob("*.whl*"))
    (row,) = (line for line in jaxwright("index").out.splitlines() if CUDA in line)
    assert "adopted" in row
    assert "not tested" in row

    mended = tmp_path / "wheels" / CUDA
    origin = json.loads(info_file(mended, "jaxwright.json"))["origin"]
    assert (origin["file_name"], origin["sha256"], origin["cuda"]) == (CUDA, files.sha256(original), "11.8")
    assert origin["source"] == site.address.rstrip("/") + "/..."
    assert origin["sha256"] in jaxwright("inspect", mended).out
    assert 'nvidia-cuda-runtime-cu11==11.8.*; extra == "cuda"' in info_file(mended, "METADATA")
    assert "jaxlib/_find_cuda.py" not in read_checked(tmp_path / "wheels" / CPU)

    install = ["install", "--no-compile", "--target", tmp_path / "env", *downloads.for_platform("windows")]
    with pytest.raises(AssertionError, match="inconsistent version"):
        run(sys.executable, "-m", "pip", *install, "--no-index", "-f", site.address, "jaxlib==0.4.11+cuda11.cudnn86")
    downloads.pip(*install, "--extra-index-url", (tmp_path / "wheels/simple").as_uri(), "jaxlib==0.4.11+cuda11.cudnn86")
    assert (tmp_path / "env/jaxlib/_find_cuda.py").is_file()
    assert "import _find_cuda" in (tmp_path / "env/jaxlib/__init__.py").read_text()
    assert list((tmp_path / "env").glob("numpy-1.*.dist-info"))

    site.fetched.clear()
    jaxwright("yank", "--wheel", CPU)
    states, said = adopt(jaxwright, *flags)
    assert states == {CPU: "yanked", CUDA: "already listed"}
    assert "Nothing to download" in said
    assert not site.fetched


@pytest.mark.slow
@pytest.mark.needs("linux")
def test_the_real_jaxlib_renamed_is_adopted_installed_and_imported(jaxwright, tmp_path):
    real = downloads.wheel("jaxlib==0.4.13")
    (tmp_path / "site").mkdir()
    renamed = shutil.copy(real, tmp_path / "site" / real.name.replace("0.4.13", "0.4.13+theirs"))
    with static(tmp_path / "site") as address:
        states, said = adopt(jaxwright, f"{address}/{quote(renamed.name)}")
    assert states == {real.name.replace("0.4.13", "0.4.13+cpu.theirs"): "adopted"}
    assert "71.6 MB" in said
    python = new_environment(tmp_path / "env")
    pip_install(python, "--extra-index-url", (tmp_path / "wheels/simple").as_uri(), "jaxlib==0.4.13+cpu.theirs")
    assert run(python, "-c", "from jaxlib import xla_client; print(xla_client.make_cpu_client().platform)") == "cpu"


@pytest.mark.slow
def test_a_damaged_wheel_is_named_and_fetched_again_only_once_it_has_changed(jaxwright, site, tmp_path):
    damaged = site.add("cpu", release="0.4.10")
    whole = damaged.read_bytes()
    rewrite(damaged, lambda members: members.pop("jaxlib/version.py"))
    site.add("cpu", release="0.4.12").rename(site.folder / f"cpu/jaxlib-0.4.9-{WINDOWS}.whl")
    site.add("cpu", "+cuda11.cudnn88")
    site.add("cuda118", "+cuda11.cudnn86")

    for _ in range(2):
        said = adopt(jaxwright, site.address, code=8)[1]
        assert f"{damaged.name} lacks jaxlib/version.py" in said
        assert f"jaxlib-0.4.9-{WINDOWS}.whl is not what its name says" in said
        assert "holds no GPU code" in said
        assert listed(tmp_path) == [CUDA]
        assert len(site.fetched) == 4
    damaged.write_bytes(whole)
    adopt(jaxwright, site.address, "--jaxlib", "0.4.10")
    assert listed(tmp_path) == [f"jaxlib-0.4.10+cpu-{WINDOWS}.whl", CUDA]


@pytest.mark.slow
@pytest.mark.parametrize("changes_meanwhile", [False, True])
def test_a_download_resumes_in_the_next_run_unless_the_file_has_changed(jaxwright, site, tmp_path, changes_meanwhile):
    rng = random.Random(1)
    original = site.add("cpu", members={"jaxlib/data": rng.randbytes(1_000_000)})
    site.bytes_until_outage = 1 << 19
    assert "HTTP 503" in adopt(jaxwright.patched(IMPATIENT), site.address, code=5)[1]

    site.bytes_until_outage = None
    if changes_meanwhile:
        site.add("cpu", members={"jaxlib/data": rng.randbytes(1_000_000)})
    said = adopt(jaxwright, site.address)[1]
    assert ("1.0 MB" if changes_meanwhile else "0.5 MB") in said
    assert [start for _, start in site.fetched] == [0, 0 if changes_meanwhile else 1 << 19]
    assert read_checked(tmp_path / "wheels" / CPU)["jaxlib/data"] == read_checked(original)["jaxlib/data"]


@pytest.mark.slow
def test_credentials_reach_their_own_server_and_nothing_else(jaxwright, site, tmp_path):
    site.add("cpu")
    login = "Basic " + base64.b64encode(b"me:MARKER/1").decode()
    site.admits = lambda request: request.headers["Authorization"] == login and "sig=MARKER2" in request.path
    others_saw = []

    class Other(QuietHandler):
        def do_GET(self):
            others_saw.append(f"{self.path} {self.headers['Authorization']}")
            self.send_error(404)

    with serving(Other) as other:
        page = site.page() + f'<a href="{other}/{CUDA}">x</a>'.encode()
        site.page = lambda: page
        secret = site.address.replace("//", "//me:MARKER%2F1@") + "?sig=MARKER2"
        said = jaxwright("adopt", "--from", secret, code=5).text
    assert listed(tmp_path) == [CPU]
    assert others_saw == [f"/{CUDA} None"]
    said += jaxwright("adopt", "--from", secret.replace("MARKER2", "MARKER3"), code=5).text
    closed = secret.replace(urlsplit(site.address).netloc, urlsplit(other).netloc)
    said += jaxwright.patched(IMPATIENT)("adopt", "--from", closed, code=5).text
    assert "Check the credentials" in said
    assert "refused" in said
    written = [f"{path} {path.read_bytes()}" for path in (tmp_path / "wheels").rglob("*") if path.is_file()]
    assert "MARKER" not in said + "".join(written)


@pytest.mark.slow
def test_from_another_index_a_built_wheel_keeps_its_bytes_and_a_yanked_one_stays_behind(jaxwright, tmp_path):
    theirs = tmp_path / "theirs"
    built = built_wheel(theirs, "11.8", "8.6.0", ("sm_86",))
    make_wheel(theirs, "numpy", "1.0")
    jaxwright("yank", "--wheels", theirs, "--wheel", make_wheel(theirs, version="0.4.10+cpu").name)
    with static(theirs) as address:
        assert adopt(jaxwright, f"{address}/simple/")[0] == {CUDA: "adopted"}
    assert (tmp_path / "wheels" / CUDA).read_bytes() == built.read_bytes()
    assert "adopted" in jaxwright("index").out
    assert adopt(jaxwright, (theirs / "simple").as_uri())[0] == {CUDA: "already listed"}


@pytest.mark.slow
def test_from_disk_the_originals_stay_and_their_paths_are_not_recorded(jaxwright, tmp_path):
    private = Site(tmp_path / "PRIVATE folder")
    original = private.add("cuda121", "%2Bcuda.cudnn89")
    before = original.read_bytes()
    name = f"jaxlib-0.4.11+cuda12.cudnn89-{WINDOWS}.whl"
    assert adopt(jaxwright, original)[0] == {name: "adopted"}
    assert "nvidia-cuda-runtime-cu12==12.1.*" in info_file(tmp_path / "wheels" / name, "METADATA")
    private.add("cpu")
    private.add("cuda118")
    untagged = f"jaxlib-0.4.11+cuda11-{WINDOWS}.whl"
    assert adopt(jaxwright, "PRIVATE folder")[0] == {name: "already listed", CPU: "adopted", untagged: "adopted"}
    assert original.read_bytes() == before
    assert not any(b"PRIVATE" in path.read_bytes() for path in (tmp_path / "wheels").rglob("*") if path.is_file())

    private.add("cpu", members={"jaxlib/other": "bytes"})
    assert "listed with other bytes" in adopt(jaxwright, "PRIVATE folder/cpu", code=9)[1]


@pytest.mark.slow
def test_a_plugin_and_its_pjrt_are_adopted_together_or_not_at_all(jaxwright, site, tmp_path):
    for python in ("cp311", "cp312"):
        make_wheel(site.folder, "jax_cuda12_plugin", "0.6.2", f"{python}-{python}-linux_x86_64")
    assert "without its jax_cuda12_pjrt" in adopt(jaxwright, site.address, code=2)[1]
    pjrt = make_wheel(site.folder, "jax_cuda12_pjrt", "0.6.2", "py3-none-linux_x86_64")
    whole = pjrt.read_bytes()
    pjrt.write_bytes(whole[:-30])
    adopt(jaxwright, site.address, code=8)
    assert not list(tmp_path.glob("wheels/*.whl"))

    pjrt.write_bytes(whole)
    assert list(adopt(jaxwright, site.address)[0].values()) == ["adopted"] * 3
    plugin = tmp_path / "wheels/jax_cuda12_plugin-0.6.2+cuda12-cp312-cp312-linux_x86_64.whl"
    assert "Requires-Dist: jax-cuda12-pjrt==0.6.2+cuda12\n" in info_file(plugin, "METADATA")


@pytest.mark.slow
def test_a_place_without_what_was_asked_for_says_what_it_has(jaxwright, site, tmp_path):
    site.folder.mkdir()
    assert "No wheel of jaxlib" in jaxwright("adopt", site.address, code=3).err
    wheel = site.add("cpu")
    assert "It has 0.4.11, for cp311 on windows" in jaxwright("adopt", site.address, "--python", "3.9", code=3).err
    assert "no file or folder" in jaxwright("adopt", "missing", code=2).err
    write_files(site.folder, {"page.html": f'<a href="cpu/{wheel.name}#sha256={"0" * 64}">', "huge": bytes(17 << 20)})
    assert "over 16 MiB" in jaxwright("adopt", site.address + "huge", code=5).err
    assert "its sha256 is" in jaxwright.patched(IMPATIENT)("adopt", site.address + "page.html", code=5).err
    assert "not the sha256" in jaxwright("adopt", site.folder / "page.html", code=8).err
    assert not list(tmp_path.glob("wheels/*.whl"))


def test_links_as_pages_write_them(site, tmp_path):
    site.page = lambda: (
        f"""<BASE href="/deep/"><A HREF = ' cuda118/{quote(CUDA)}?a=1&amp;b=2#sha256={"A" * 64} '>
        <a href=../cpu/jaxlib-0.4.10-{WINDOWS}.whl>\xe9</a><a name=top><a href="http://[">
        <a href="{tmp_path.as_uri()}/{CPU}"><a href="{CPU}" data-yanked><a href="numpy-1-py3-none-any.whl">"""
    ).encode("cp1252")
    first, second = find_wheels(Address.parse(site.address, "--from"))
    assert first.place.whole == f"{site.address}deep/cuda118/{quote(CUDA)}?a=1&b=2"
    assert (str(first.name), str(first.cuda), first.sha256) == (CUDA, "11.8", "a" * 64)
    assert (second.place.whole, second.cuda) == (f"{site.address}cpu/jaxlib-0.4.10-{WINDOWS}.whl", None)


@pytest.mark.parametrize(
    ("jaxlib", "python", "platform", "expected"),
    [
        (["0.3.5"], [], [], [1]),
        ([], ["3.9"], [], [1]),
        (["latest"], [], ["windows"], [2, 3]),
        (["0.4.11,0.6.2"], ["3.10"], [], [3]),
        ([], ["3.12"], ["wsl"], [4, 5]),
    ],
)
def test_narrowing(tmp_path, jaxlib, python, platform, expected):
    paths = [
        "cuda111/jaxlib-0.3.5+cuda11.cudnn82-cp39-none-win_amd64.whl",
        "cuda112/jaxlib-0.3.5+cuda11.cudnn82-cp39-none-win_amd64.whl",
        f"cuda118/{CUDA}",
        "cpu/jaxlib-0.4.11-cp310-cp310-win_amd64.whl",
        "jax_cuda12_plugin-0.6.2-cp312-cp312-manylinux2014_x86_64.whl",
        "jax_cuda12_pjrt-0.6.2-py3-none-manylinux2014_x86_64.whl",
    ]
    found = find_wheels(write_files(tmp_path, dict.fromkeys(paths, "")))
    chosen, _ = one_of_each_name(narrow(found, Narrowing.typed(jaxlib, python, platform)))
    assert {wheel.place for wheel in chosen} == {tmp_path / paths[number] for number in expected}


def test_property_a_garbled_page_gives_only_links_to_the_web(site):
    rng = random.Random(4)
    noise = [*"<>\"'&#%?@:[]\\/ \x00\u00e9", "<a href=", "<base href=", "<![", "<![x]>", "file:///", "%2F", "../"]
    found = []
    for _ in range(100):
        page = list(f'<a href="./cuda118/{CUDA}#sha256={"a" * 64}">x</a>' * 3)
        for _ in range(6):
            page.insert(rng.randrange(len(page)), rng.choice(noise))
        site.page = "".join(page).encode
        with suppress(InputError):
            found += find_wheels(Address.parse(site.address, "--from"))
    assert len(found) > 50
    assert all(wheel.place.scheme == "http" and "/" not in str(wheel.name) for wheel in found)
