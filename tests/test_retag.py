"""retag and inspect, with the wheel library as the independent reader."""

import io
import random
import shutil
import zipfile
from pathlib import Path

import pytest

from jaxwright.errors import WheelError
from jaxwright.system import files
from jaxwright.wheel.reader import open_wheel
from jaxwright.wheel.retag import Changes, new_name, retag
from tests.support import downloads
from tests.support.wheels import info_file, links, make_wheel, read_checked, rewrite

PAIR = ("--cuda", "11.8", "--cudnn", "8.8")
WINDOWS = "cp311-cp311-win_amd64"


def retagged(jaxwright, wheel, *flags):
    return jaxwright.folder / jaxwright("retag", "--wheel", wheel, *flags).out.strip()


def stored(path):
    with zipfile.ZipFile(path) as archive:
        return {
            i.filename: (i.CRC, i.compress_size, i.external_attr)
            for i in archive.infolist()
            if ".dist-info" not in i.filename
        }


def test_the_real_jaxlib(jaxwright):
    original = downloads.wheel("jaxlib==0.4.13", "windows")
    before = files.sha256(original)
    result = retagged(jaxwright, original, "--local", "cpu")
    assert result == jaxwright.folder / f"wheels/jaxlib-0.4.13+cpu-{WINDOWS}.whl"
    assert stored(result) == stored(original)
    assert files.sha256(original) == before
    metadata = info_file(result, "METADATA")
    for line in ("Version: 0.4.13+cpu", "numpy<2,>=1.21", "scipy<1.13,>=1.7", "nvidia-cudnn-cu11<9,>=8.8"):
        assert line in metadata
    assert files.sha256(retagged(jaxwright, original, "--local", "cpu", "--wheels", "again")) == files.sha256(result)
    assert "holds no GPU code" in jaxwright("retag", "--wheel", original, *PAIR, code=8).err
    assert sorted(path.name for path in result.parent.glob("*.whl*")) == [result.name, f"{result.name}.metadata"]

    described = jaxwright("inspect", "--json", "--wheel", result).json
    assert (described["version"], described["gpus"], described["driver"]) == ("0.4.13+cpu", [], None)
    assert {"msvcp140.dll", "python311.dll"} <= set(described["libraries"])


def test_it_replaces_a_tag_bounds_the_extras_and_leaves_version_py(jaxwright, tmp_path):
    requires = [
        "ml-dtypes (>=0.1.0)",
        "nvidia-cudnn-cu11 (>=8.9) ; extra == 'cuda11_pip'",
        "nvidia-cublas-cu11; extra == 'x'",
    ]
    metadata = "".join(f"Requires-Dist: {line}\n" for line in requires)
    wheel = make_wheel(tmp_path, version="0.4.11+cuda118.cudnn880", tag=WINDOWS, gpu=True, metadata=metadata)
    result = retagged(jaxwright, wheel, *PAIR)
    assert result.name == f"jaxlib-0.4.11+cuda11.cudnn88-{WINDOWS}.whl"
    assert read_checked(result)["jaxlib/version.py"] == read_checked(wheel)["jaxlib/version.py"]
    for line in ("ml-dtypes<0.3,>=0.1.0", 'nvidia-cudnn-cu11<9,>=8.8; extra == "cuda11', "nvidia-cublas-cu11==11.11.*"):
        assert line in info_file(result, "METADATA")
    assert retagged(jaxwright, result, *PAIR) == result


@pytest.mark.parametrize("name", ["jaxlib-0.4.11+cuda11.cudnn88-{}.whl", "jaxlib-0.4.11%2Bcuda.cudnn89-{} (1).whl"])
def test_it_mends_a_renamed_wheel_even_inside_the_index(jaxwright, tmp_path, name):
    renamed = make_wheel(tmp_path / "wheels", tag=WINDOWS, gpu=True).rename(tmp_path / "wheels" / name.format(WINDOWS))
    before = renamed.read_bytes()
    assert "inside, it is jaxlib-0.4.11-cp311" in jaxwright("inspect", "--wheel", renamed, code=8).err
    result = retagged(jaxwright, renamed, *PAIR)
    assert "Version: 0.4.11+cuda11.cudnn88" in info_file(result, "METADATA")
    assert renamed.read_bytes() == before
    assert list(links(tmp_path / "wheels/simple/jaxlib/index.html")) == [result.name]


def test_other_bytes_under_a_listed_name_are_refused_or_get_the_next_build_tag(jaxwright, tmp_path):
    first, second, third = (make_wheel(tmp_path / text, members={"jaxlib/x": text}) for text in "abc")
    listed = retagged(jaxwright, first, "--local", "cpu")
    before = listed.read_bytes()
    assert "--rebuild" in jaxwright("retag", "--wheel", second, "--local", "cpu", code=9).err
    results = [retagged(jaxwright, wheel, "--local", "cpu", "--rebuild") for wheel in (second, second, third)]
    assert [path.name.split("-")[2] for path in results] == ["1", "1", "2"]
    assert "Build: 2" in info_file(results[2], "WHEEL")
    assert listed.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: members.pop("jaxlib/version.py"), "lacks jaxlib/version.py"),
        (lambda members: members.update({"jaxlib/extra.py": b""}), "RECORD does not list"),
        (lambda members: members.update({"jaxlib/version.py": b'__version__ = "9.9.99"\n'}), "hash is not the one"),
        (lambda members: members.update({"../outside.py": b""}), "lies outside"),
        (lambda members: members.pop("jaxlib-0.4.11.dist-info/RECORD"), "has no jaxlib-0.4.11.dist-info/RECORD"),
        (lambda members: members.update({"jaxlib-0.4.11.dist-info/METADATA": bytes(5 << 20)}), "past the limit"),
        (lambda members: members.update({f"m/{n}": b"" for n in range(100_001)}), "more than 100,000 members"),
    ],
)
def test_a_damaged_wheel_is_refused_and_nothing_is_left(jaxwright, tmp_path, change, message):
    wheel = rewrite(make_wheel(tmp_path), change)
    assert message in jaxwright("retag", "--wheel", wheel, "--local", "cpu", code=8).err
    assert [path for path in tmp_path.glob("wheels/*") if path.suffix in (".whl", ".partial")] == []


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("", 2, "not clear"),
        ("--cudnn 8.8", 2, "not clear"),
        ("--cuda 11.8 --cudnn 8.8 --local cpu", 2, "not clear"),
        ("--local a/b", 2, "not a valid local label"),
        ("--cuda 12 --cudnn 8.6", 3, "no cuDNN 8.6 for CUDA 12"),
        ("--local cpu", 8, "holds GPU code"),
    ],
)
def test_a_tag_that_is_unclear_or_untrue(jaxwright, tmp_path, flags, code, message):
    assert message in jaxwright("retag", "--wheel", make_wheel(tmp_path, gpu=True), *flags.split(), code=code).err


def retag_in_process(path, local):
    output = io.BytesIO()
    with open_wheel(path) as wheel:
        retag(wheel, Changes(local), output)
        result = path.with_name(str(new_name(wheel, Changes(local))))
    result.write_bytes(output.getvalue())
    return result


def test_property_any_wheel_keeps_its_members_and_retags_the_same_by_any_route(tmp_path):
    rng = random.Random(1)
    names = ["a.py", "with space.txt", 'q"uote,comma', "\u00e9\u4e2d.py", "deep/er/x.so", "empty"]
    for number in range(60):
        members = {
            f"pkg/{name}": rng.randbytes(rng.choice([0, 1, 5000])) * rng.choice([1, 300])
            for name in rng.sample(names, 4)
        }
        members["pkg-1.0.data/scripts/tool"] = b"#!python"
        wheel = make_wheel(tmp_path / str(number), "pkg", "1.0", members=members, metadata="\nVersion: in the body\n")
        result = retag_in_process(wheel, "x.1")
        after = {name.replace("1.0+x.1", "1.0"): data for name, data in read_checked(result).items()}
        assert after.keys() == read_checked(wheel).keys()
        assert {name: after[name] for name in members} == members
        assert after["pkg-1.0.dist-info/METADATA"].endswith(b"Version: 1.0+x.1\n\nVersion: in the body\n")
        direct = result.read_bytes()
        assert retag_in_process(retag_in_process(wheel, "other"), "x.1").read_bytes() == direct


def test_property_a_flipped_byte_is_refused_or_changes_no_member(tmp_path):
    rng = random.Random(2)
    wheel = make_wheel(tmp_path, members={"jaxlib/data": rng.randbytes(300) * 5})
    whole, expected, refused = wheel.read_bytes(), read_checked(retag_in_process(wheel, "cpu")), 0
    for _ in range(1000):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        wheel.write_bytes(damaged[: rng.choice([len(whole)] * 9 + [rng.randrange(len(whole))])])
        try:
            assert read_checked(retag_in_process(wheel, "cpu")) == expected
        except WheelError:
            refused += 1
    assert refused > 500


def test_zip64_and_data_descriptors(tmp_path, monkeypatch):
    class Unseekable(io.BytesIO):
        def seek(self, *_):
            raise OSError

    # With the limit lowered, zipfile and so our writer use zip64 for every size and offset.
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    wheel, streamed = make_wheel(tmp_path, members={"jaxlib/big": "x" * 5000}), Unseekable()
    with zipfile.ZipFile(streamed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in read_checked(wheel).items():
            archive.writestr(name, data)
    wheel.write_bytes(streamed.getvalue())
    result = retag_in_process(wheel, "cpu")
    assert b"PK\x06\x06" in result.read_bytes()
    assert read_checked(result)["jaxlib/big"] == b"x" * 5000


@pytest.mark.needs("linux")
@pytest.mark.parametrize(
    ("requirement", "platform", "python", "line", "library"),
    [
        ("jax-cuda12-plugin==0.4.38", "linux", "3.11", "12", "libcuda.so.1"),
        ("winjax-cuda13-plugin==0.11.0", "windows", "3.13", "13", "nvcuda.dll"),
    ],
)
def test_capabilities_are_read_from_real_plugin_wheels(jaxwright, requirement, platform, python, line, library):
    wheel = downloads.wheel(requirement, platform, python)
    jaxwright.env["PATH"] = f"{downloads.cuobjdump('13.0').parent}:{jaxwright.env['PATH']}"
    described = jaxwright("inspect", "--json", "--wheel", wheel).json
    assert described["gpus"][-1] == ("compute_90" if platform == "linux" else "sm_120")
    assert (described["cuda"], described["libraries"][0]) == (line, library)
    assert "built for CUDA" in jaxwright("retag", "--wheel", wheel, *PAIR, code=8).err
    (jaxwright.folder / "wheels").mkdir(exist_ok=True)
    shutil.copy(wheel, jaxwright.folder / "wheels")
    jaxwright("index")
    assert (jaxwright.folder / "wheels/index.html").read_text().count("GPUs: " + ", ".join(described["gpus"])) == 1


def test_without_cuobjdump_the_capabilities_are_unknown(jaxwright, tmp_path):
    wheel = make_wheel(tmp_path, version="0.4.11+cuda11.cudnn86", tag=WINDOWS, gpu=True)
    described = jaxwright("inspect", "--json", "--wheel", wheel).json
    assert (described["gpus"], described["driver"]) == (None, "452.39")
    assert {"cudart64_110.dll", "cudnn64_8.dll", "cufft64_10.dll"} <= set(described["libraries"])
    assert "unknown" in jaxwright("inspect", "--wheel", wheel).out


@pytest.mark.needs("linux")
def test_a_tag_that_claims_an_older_glibc_than_the_binaries_need(jaxwright, tmp_path):
    binary = {"jaxlib/x.so": (downloads.cudnn("8.8.1.3") / "lib/libcudnn.so.8").read_bytes()}
    binary["jaxlib/y.so"] = Path("/bin/ls").read_bytes()
    wheel = make_wheel(tmp_path, tag="cp311-cp311-manylinux2014_x86_64", members=binary)
    assert "claims to run on glibc 2.17" in jaxwright("inspect", "--wheel", wheel, code=8).err


def test_current_jaxlib(jaxwright):
    result = retagged(jaxwright, downloads.wheel("jaxlib==0.10.2", "windows"), "--local", "cpu")
    assert "numpy<2" not in info_file(result, "METADATA")
    assert jaxwright("inspect", "--json", "--wheel", result).json["gpus"] == []
