"""retag and inspect, with the wheel library as the independent reader."""

import io
import os
import random
import shlex
import shutil
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import pytest

from jaxwright.errors import WheelError
from jaxwright.index import view
from jaxwright.system import files
from jaxwright.wheel.reader import open_wheel
from jaxwright.wheel.retag import Changes, new_name, retag
from tests.support import downloads
from tests.support.commands import PROJECT, new_environment, pip_install, run, uv_install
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


@pytest.mark.slow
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


@pytest.mark.slow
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
@pytest.mark.slow
def test_it_mends_a_renamed_wheel_even_inside_the_index(jaxwright, tmp_path, name):
    renamed = make_wheel(tmp_path / "wheels", tag=WINDOWS, gpu=True).rename(tmp_path / "wheels" / name.format(WINDOWS))
    before = renamed.read_bytes()
    assert "inside, it is jaxlib-0.4.11-cp311" in jaxwright("inspect", "--wheel", renamed, code=8).err
    result = retagged(jaxwright, renamed, *PAIR)
    assert "Version: 0.4.11+cuda11.cudnn88" in info_file(result, "METADATA")
    assert renamed.read_bytes() == before
    assert list(links(tmp_path / "wheels/simple/jaxlib/index.html")) == [result.name]


@pytest.mark.slow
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
@pytest.mark.slow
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
        ("--cuda 11.8 --cudnn 8.8 --rocm 7", 2, "not clear"),
        (f"--local {'x' * 222}", 2, "file name of over 200"),
        (f"--local {'x' * 190}", 2, "Shorten it by 21"),
        ("--local a/b", 2, "not a valid local label"),
        ("--cuda 12 --cudnn 8.6", 3, "no cuDNN 8.6 for CUDA 12"),
        ("--local cpu", 8, "holds GPU code"),
    ],
)
@pytest.mark.slow
def test_a_tag_that_is_unclear_or_untrue(jaxwright, tmp_path, flags, code, message):
    assert message in jaxwright("retag", "--wheel", make_wheel(tmp_path, gpu=True), *flags.split(), code=code).err


def retag_in_process(path, local):
    output = io.BytesIO()
    with open_wheel(path) as wheel:
        retag(wheel, Changes(local), output)
        result = path.with_name(str(new_name(wheel, Changes(local))))
    result.write_bytes(output.getvalue())
    return result


@pytest.mark.slow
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


@pytest.mark.slow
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
@pytest.mark.slow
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


def test_the_processor_that_someone_elses_wheel_needs_is_read_from_its_guard(jaxwright, tmp_path):
    wheel = make_wheel(tmp_path, members={"jaxlib/cpu_feature_guard.pyd": b"MZ\0AVX\0AVX2\0FMA\0"})
    assert jaxwright("inspect", "--json", wheel).json["cpu_features"] == "avx2"


def test_without_cuobjdump_the_capabilities_are_unknown(jaxwright, tmp_path):
    wheel = make_wheel(tmp_path, version="0.4.11+cuda11.cudnn86", tag=WINDOWS, gpu=True)
    described = jaxwright("inspect", "--json", "--wheel", wheel).json
    assert (described["gpus"], described["driver"]) == (None, "452.39")
    assert {"cudart64_110.dll", "cudnn64_8.dll", "cufft64_10.dll"} <= set(described["libraries"])
    assert "unknown" in jaxwright("inspect", "--wheel", wheel).out


@pytest.mark.needs("linux")
@pytest.mark.slow
def test_a_tag_that_claims_an_older_glibc_than_the_binaries_need(jaxwright, tmp_path):
    binary = {"jaxlib/x.so": (downloads.cudnn("8.8.1.3") / "lib/libcudnn.so.8").read_bytes()}
    binary["jaxlib/y.so"] = Path("/bin/ls").read_bytes()
    wheel = make_wheel(tmp_path, tag="cp311-cp311-manylinux2014_x86_64", members=binary)
    assert "claims to run on glibc 2.17" in jaxwright("inspect", "--wheel", wheel, code=8).err


@pytest.mark.slow
def test_current_jaxlib(jaxwright):
    original = downloads.wheel("jaxlib==0.10.2", "windows")
    assert "it needs AVX" in jaxwright("retag", "--wheel", original, "--local", "cpu.noavx", code=8).err
    result = retagged(jaxwright, original, "--local", "cpu")
    assert "numpy<2" not in info_file(result, "METADATA")
    assert jaxwright("inspect", "--json", "--wheel", result).json["gpus"] == []


@pytest.mark.slow
def test_after_a_rebuild_the_printed_command_replaces_the_installed_wheel(jaxwright, tmp_path):
    first, second = (make_wheel(tmp_path / text, members={"which": text}) for text in "ab")
    python = new_environment(tmp_path / "env")
    pip_install(python, retagged(jaxwright, first, "--local", "cpu"))
    said = jaxwright("retag", second, "--local", "cpu", "--rebuild").err
    (line,) = (line for line in said.splitlines() if line.strip().startswith("pip install"))
    pip_install(python, *shlex.split(line)[2:])
    assert next((tmp_path / "env").rglob("which")).read_text() == "b"


@pytest.mark.slow
def test_several_wheels_are_listed_together_or_not_at_all(jaxwright, tmp_path):
    good = [make_wheel(tmp_path, version=version) for version in ("0.4.11", "0.4.12")]
    damaged = rewrite(make_wheel(tmp_path, version="0.4.13"), spoil_version_py)
    refusal = jaxwright("retag", good[0], damaged, good[1], "--local", "cpu", code=8).err
    assert f"{damaged.name} has a jaxlib/version.py whose hash" in refusal
    twin = make_wheel(tmp_path / "twin", members={"jaxlib/other": "bytes"})
    assert "Two of the wheels would be" in jaxwright("retag", good[0], twin, "--local", "cpu", code=2).err
    assert list(tmp_path.glob("wheels/*.whl")) == []

    answer = jaxwright("retag", "--wheel", good[0], "--wheel", good[1], "--local", "cpu", "--json").json
    names = [Path(result["wheel"]).name for result in answer["wheels"]]
    assert names == ["jaxlib-0.4.11+cpu-py3-none-any.whl", "jaxlib-0.4.12+cpu-py3-none-any.whl"]
    assert answer["sha256"] == files.sha256(Path(answer["wheel"]))
    assert sorted(links(tmp_path / "wheels/simple/jaxlib/index.html")) == names


def spoil_version_py(members):
    members["jaxlib/version.py"] = members["jaxlib/version.py"].upper()


@pytest.mark.slow
@pytest.mark.needs("linux")
def test_the_printed_remedy_for_a_renamed_wheel_runs_whatever_its_folder_is_called(jaxwright, tmp_path):
    folder = tmp_path / """a $(touch ran) `touch ran` "b" 'c"""
    renamed = make_wheel(folder).rename(folder / "jaxlib-0.4.11+cpu-py3-none-any.whl")
    remedy = jaxwright("inspect", renamed, code=8).err.partition("remedy: Run:")[2]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(remedy, shell=True, check=True, cwd=tmp_path, env=jaxwright.env | {"PATH": path})
    assert "Version: 0.4.11+cpu" in info_file(tmp_path / "wheels" / renamed.name, "METADATA")
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_wheels_that_are_not_what_they_claim_are_not_listed_as_that(jaxwright, tmp_path):
    folder = tmp_path / "wheels"
    future = make_wheel(folder, version="0.4.1", wheel_version="2.0")
    greedy = make_wheel(folder, version="0.4.2", tag=WINDOWS)
    greedy = greedy.rename(folder / "jaxlib-0.4.2-cp310.cp311-cp311-win_amd64.whl")
    make_wheel(folder, version="0.4.3+rocm60")
    make_wheel(folder, version="0.4.4", members={"jaxlib/rocm/_solver.so": "x"})

    told = jaxwright("index", code=9).text
    assert "has Wheel-Version 2.0" in told
    assert f"Name it jaxlib-0.4.2-{WINDOWS}.whl" in told
    assert not {future.name, greedy.name} & set(links(folder / "simple/jaxlib/index.html"))
    assert [str(entry.accelerator)[:4] for entry in view.read(folder).offered] == ["ROCm", "ROCm"]
    refused = subprocess.run([sys.executable, "-m", "pip", "install", "--dry-run", future], capture_output=True)
    assert b"Wheel-Version (2.0) is not compatible" in refused.stderr


@pytest.mark.parametrize(
    ("inside", "named", "is_true"),
    [
        ("cp311-cp311-win_amd64", "cp311-cp311-win_amd64.win32", False),
        ("cp311-cp311-linux_x86_64", "cp311-cp311-manylinux2014_x86_64", False),
        ("cp311-cp311-manylinux2014_x86_64", "cp311-cp311-manylinux_2_17_x86_64.manylinux2014_x86_64", True),
        ("py2.py3-none-any", "py3-none-any", True),
    ],
)
def test_a_name_may_claim_only_the_tags_of_its_wheel_file(tmp_path, inside, named, is_true):
    path = make_wheel(tmp_path, tag=inside).rename(tmp_path / f"jaxlib-0.4.11-{named}.whl")
    with open_wheel(path) as wheel:
        assert str(wheel.true_name) == f"jaxlib-0.4.11-{named if is_true else inside}.whl"


@pytest.mark.parametrize("damaged", ["large.dll", "small.dll"])
def test_damage_is_found_on_either_thread(tmp_path, damaged):
    rng = random.Random(3)
    members = {"jaxlib/large.dll": rng.randbytes(4 << 20), "jaxlib/small.dll": rng.randbytes(1 << 10)}
    wheel = make_wheel(tmp_path, members=members)
    data = bytearray(wheel.read_bytes())
    data[data.index(members[f"jaxlib/{damaged}"][500:516])] ^= 1
    wheel.write_bytes(data)
    with pytest.raises(WheelError, match=f"corrupt inside jaxlib/{damaged}"):
        retag_in_process(wheel, "cpu")


def test_a_wrong_hash_and_an_unknown_wheel_version_are_refused(tmp_path):
    with pytest.raises(WheelError, match="hash is not the one"):
        retag_in_process(rewrite(make_wheel(tmp_path), spoil_version_py), "cpu")
    for version in ("2.0", "", "one"):
        with pytest.raises(WheelError, match="Wheel-Version"):
            retag_in_process(make_wheel(tmp_path, wheel_version=version), "cpu")
    assert retag_in_process(make_wheel(tmp_path, wheel_version="1.9"), "cpu").is_file()


def test_a_file_that_changes_while_it_is_read_is_refused(tmp_path):
    path = make_wheel(tmp_path)
    with open_wheel(path) as wheel, pytest.raises(WheelError, match="changed while it was read"):
        wheel.verify(lambda *_: os.utime(path, (1, 1)))


@pytest.mark.slow
@pytest.mark.needs("linux")
def test_the_zip_writer_gives_the_same_sound_zip_on_every_supported_python(tmp_path):
    """It is the one place that leans on undocumented parts of zipfile."""
    script = """
import runpy, sys, zipfile, zlib
content = b"content " * 99
for limit in (zipfile.ZIP64_LIMIT, 10):
    zipfile.ZIP64_LIMIT = limit
    like = zipfile.ZipInfo("old", (2023, 5, 31, 0, 0, 0))
    stored = bytes.fromhex(sys.argv[2])
    like.compress_type, like.CRC = zipfile.ZIP_DEFLATED, zlib.crc32(content)
    like.file_size, like.compress_size = len(content), len(stored)
    with open("made.zip", "wb") as file:
        writer = runpy.run_path(sys.argv[1])["Writer"](file)
        writer.start(like, "copied \\u00e9")
        writer.write(stored)
        writer.add(like, "added", b"new")
        writer.finish()
    with zipfile.ZipFile("made.zip") as made:
        assert {name: made.read(name) for name in made.namelist()} == {"copied \\u00e9": content, "added": b"new"}
    print(writer.digest.hexdigest())
"""
    writer, stored = PROJECT / "src/jaxwright/wheel/zipwriter.py", zlib.compress(b"content " * 99, wbits=-15)
    outputs = set()
    for version in ("3.11", "3.12", "3.13", "3.14"):
        python = downloads.conda(f"python-{version}", f"python={version}") / "bin/python"
        outputs.add(run(python, "-c", script, writer, stored.hex(), cwd=tmp_path))
    assert len(outputs) == 1
    assert outputs.pop().endswith(files.sha256(tmp_path / "made.zip"))


@pytest.mark.slow
@pytest.mark.needs("linux")
def test_the_real_plugins_are_held_to_the_cudnn_that_they_require(jaxwright, tmp_path):
    def both(line):
        pjrt = make_wheel(tmp_path, f"jax_cuda{line}_pjrt", "0.12.2", "py3-none-manylinux_2_27_x86_64")
        return downloads.wheel(f"jax-cuda{line}-plugin==0.12.2", "linux", "3.13"), pjrt

    for cudnn in ("8.8", "9.8"):
        refusal = jaxwright("retag", *both(12), "--cuda", "12.0", "--cudnn", cudnn, code=8).err
        assert "it requires cuDNN <10.0,>=9.10.2.21" in refusal
    assert "built for CUDA 12" in jaxwright("retag", *both(12), "--cuda", "13.0", "--cudnn", "9.12", code=8).err
    jaxwright("retag", *both(12), "--cuda", "12.9", "--cudnn", "9.10")
    assert {str(entry.accelerator) for entry in view.read(tmp_path / "wheels").offered} == {"CUDA 12.9 and cuDNN 9.10"}

    flags = ("--cuda", "13.0", "--cudnn", "9.12")
    assert "without its jax_cuda13_pjrt" in jaxwright("retag", both(13)[0], *flags, code=2).err
    plugin = jaxwright("retag", *both(13), *flags, "--json").json["wheel"]
    assert "Requires-Dist: jax-cuda13-pjrt==0.12.2+cuda13.cudnn912\n" in info_file(plugin, "METADATA")
    assert "Provides-Extra: cuda\n" not in info_file(plugin, "METADATA")


@pytest.mark.slow
@pytest.mark.needs("linux")
def test_the_real_rocm_plugin(jaxwright, tmp_path):
    plugin = downloads.wheel("jax-rocm7-plugin==0.10.2", "linux", "3.13")
    pjrt = make_wheel(tmp_path, "jax_rocm7_pjrt", "0.10.2", "py3-none-manylinux_2_27_x86_64")
    with open_wheel(plugin) as wheel:
        assert any(binary.has_rocm_code for binary in wheel.verify())
    described = jaxwright("inspect", "--json", plugin).json
    assert (described["accelerator"], described["rocm"], described["gpus"]) == ("rocm", "7", None)
    assert "built for ROCm 7" in jaxwright("retag", plugin, pjrt, "--local", "cpu", code=8).err
    result = jaxwright("retag", plugin, pjrt, "--rocm", "7", "--local", "gfx1100", "--json").json["wheel"]
    assert "Requires-Dist: jax-rocm7-pjrt==0.10.2+rocm7.gfx1100\n" in info_file(result, "METADATA")


@pytest.mark.slow
@pytest.mark.needs("linux")
@pytest.mark.parametrize("install", [pip_install, uv_install])
def test_each_variant_of_a_plugin_installs_with_its_own_pjrt(jaxwright, tmp_path, install):
    def plugin(folder, python):
        requires = "Requires-Dist: jax-cuda12-pjrt==0.6.2\n"
        return make_wheel(folder, "jax_cuda12_plugin", "0.6.2", f"{python}-{python}-linux_x86_64", metadata=requires)

    flags = ("--cuda", "12.8", "--cudnn", "9.8", "--local")
    for label in ("first", "second"):
        folder = tmp_path / label
        pjrt = make_wheel(folder, "jax_cuda12_pjrt", "0.6.2", "py3-none-linux_x86_64", {"which": label})
        jaxwright("retag", plugin(folder, "cp312"), pjrt, make_wheel(folder, version="0.6.2"), *flags, label)
        # A second Python needs no second pjrt.
        jaxwright("retag", plugin(folder, "cp311"), *flags, label)
    assert "jaxlib-0.6.2+cpu.first-py3-none-any.whl" in links(tmp_path / "wheels/simple/jaxlib/index.html")

    python = new_environment(tmp_path / "env")
    index = (tmp_path / "wheels/simple").as_uri()
    install(python, "--extra-index-url", index, "jax-cuda12-plugin==0.6.2+cuda12.cudnn98.first")
    assert next((tmp_path / "env").rglob("which")).read_text() == "first"
