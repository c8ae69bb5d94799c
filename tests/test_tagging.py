"""Which local tag a retag gives, and which it refuses."""

import io
from contextlib import ExitStack, nullcontext

import pytest

from jaxwright.errors import JaxwrightError
from jaxwright.wheel.provenance import Inputs, Provenance
from jaxwright.wheel.reader import open_wheel
from jaxwright.wheel.retag import Changes, new_name, retag
from jaxwright.wheel.tagging import Wanted, changes_for
from tests.support.wheels import built_wheel, info_file, make_wheel, read_checked

WINDOWS = "cp311-cp311-win_amd64"


def written(path, choose):
    with ExitStack() as stack:
        wheel, output = stack.enter_context(open_wheel(path)), io.BytesIO()
        changes = choose(wheel)
        retag(wheel, changes, output)
        result = path.parent / "out" / str(new_name(wheel, changes))
    result.parent.mkdir(exist_ok=True)
    result.write_bytes(output.getvalue())
    return result


def retagged(path, cuda=None, cudnn=None, rocm=None, local=None):
    return written(path, lambda wheel: changes_for([wheel], Wanted.typed(cuda, cudnn, rocm, local))[0])


def as_built(path, local, cuda=None, cudnn=None, cpu_features="avx"):
    provenance = Provenance(Inputs(("jax 48ad9a6f",), (), cuda, cudnn, (), cpu_features, ()))
    return written(path, lambda _wheel: Changes(local, provenance=provenance))


def tagged(folder, local):
    members = {"jaxlib/rocm/_solver.so": "x"} if local.startswith("rocm") else None
    return make_wheel(folder, version=f"0.4.11+{local}".rstrip("+"), gpu=local.startswith("cu"), members=members)


@pytest.mark.parametrize(
    ("own", "flags", "expected"),
    [
        ("", {"local": "Mine"}, "mine"),
        ("", {"local": "+cpu.noavx"}, "cpu.noavx"),
        ("cpu.noavx", {"local": "cpu"}, "cpu.noavx"),
        ("cpu.avx2.patched", {"local": "mine"}, "cpu.avx2.mine"),
        ("mine", {"local": "cpu"}, "cpu.mine"),
        ("cuda11.cudnn88.noavx.sm86.patched", {"cuda": "11.8", "cudnn": "8.8"}, "cuda11.cudnn88.noavx.sm86.patched"),
        ("cuda11.cudnn88.sm86", {"local": "mine"}, "cuda11.cudnn88.sm86.mine"),
        ("cuda11", {"cuda": "11.8", "cudnn": "8.6", "local": "sm86.x"}, "cuda11.cudnn86.sm86.x"),
        ("cuda11", {"local": "cuda118.cudnn880"}, "cuda118.cudnn880"),
        ("rocm60", {"rocm": "6"}, "rocm60"),
    ],
)
def test_a_variants_parts_are_kept(tmp_path, own, flags, expected):
    assert retagged(tagged(tmp_path, own), **flags).name == f"jaxlib-0.4.11+{expected}-py3-none-any.whl"


@pytest.mark.parametrize(
    ("own", "flags", "why"),
    [
        ("cpu.avx2", {"local": "cpu.noavx"}, "built with --cpu-features avx2"),
        ("cuda11.cudnn88.sm86", {"local": "sm75"}, "its GPUs are sm86"),
        ("cuda11.cudnn88", {"local": "gfx1100"}, "gfx1100 is no GPU for CUDA"),
        ("cpu", {"local": "sm86"}, "sm86 is no GPU for the CPU"),
        ("cuda11.cudnn86", {"cuda": "11.8", "cudnn": "8.8"}, "built for CUDA 11 and cuDNN 8.6"),
        ("cuda11.cudnn89", {"cuda": "12.1", "cudnn": "8.9"}, "built for CUDA 11 and cuDNN 8.9"),
        ("cuda11", {"local": "cuda12.cudnn86"}, "no cuDNN 8.6 for CUDA 12"),
        ("rocm60", {"local": "cpu"}, "built for ROCm 6.0"),
        ("rocm60", {"rocm": "6.1"}, "built for ROCm 6.0"),
        ("rocm60", {"local": "2"}, "would be read as part of a version"),
        ("", {"rocm": "6.0"}, "holds no GPU code"),
    ],
)
def test_a_tag_that_contradicts_the_wheels_own(tmp_path, own, flags, why):
    with pytest.raises(JaxwrightError, match=why):
        retagged(tagged(tmp_path, own), **flags)


@pytest.mark.parametrize(
    ("members", "local", "why"),
    [
        ({"jaxlib/x.so": b"\x7fELF\0.hip_fatbin\0"}, "cpu", "holds GPU code for ROCm"),
        ({"jaxlib/x.so": b"\x7fELF\0.hip_fatbin\0"}, "cuda11.cudnn88", "holds GPU code for ROCm"),
        ({"jaxlib/x.so": b"\x7fELF\0.nv_fatbin\0"}, "rocm60", "holds GPU code for CUDA"),
        ({"jaxlib/cpu_feature_guard.so": b"\x7fELF\0AVX\0"}, "cpu.noavx", "it needs AVX"),
    ],
)
def test_a_tag_that_contradicts_the_binaries(tmp_path, members, local, why):
    with pytest.raises(JaxwrightError, match=why):
        retagged(make_wheel(tmp_path, members=members), local=local)


def test_the_name_of_a_wheel_that_was_only_renamed_gives_its_parts_too(tmp_path):
    renamed = make_wheel(tmp_path).rename(tmp_path / "jaxlib-0.4.11%2Bcpu.avx2.patched-py3-none-any (1).whl")
    assert retagged(renamed, local="cpu").name == "jaxlib-0.4.11+cpu.avx2.patched-py3-none-any.whl"


def test_provenance_refuses_a_false_cudnn_or_gpu_even_where_the_tag_is_silent(tmp_path):
    built = built_wheel(tmp_path, "11.8", "8.6.0", ("sm_86",))
    silent = written(built, lambda _wheel: Changes("mine"))
    with pytest.raises(JaxwrightError, match=r"built for CUDA 11\.8 and cuDNN 8\.6\.0"):
        retagged(silent, "11.8", "8.8")
    with pytest.raises(JaxwrightError, match="its GPUs are sm86"):
        retagged(silent, local="sm75")
    with pytest.raises(JaxwrightError, match=r"built for CUDA 11\.8 and cuDNN 8\.6\.0"):
        as_built(make_wheel(tmp_path, gpu=True), "cuda11.cudnn88", "11.8", "8.6.0")


@pytest.mark.parametrize(("cudnn", "is_true"), [("8.9", False), ("9.8", False), ("9.10", True)])
def test_a_plugins_cudnn_must_be_one_that_it_requires(tmp_path, cudnn, is_true):
    requires = 'Requires-Dist: nvidia-cudnn-cu12<10.0,>=9.10.2.21; extra == "with-cuda"\n'
    plugin = make_wheel(tmp_path, "jax_cuda12_plugin", "0.12.2", metadata=requires)
    with nullcontext() if is_true else pytest.raises(JaxwrightError, match="it requires cuDNN"):
        assert "+cuda12.cudnn910-" in retagged(plugin, "12.3", cudnn).name


def test_a_variant_that_was_built_under_a_plain_tag_gets_its_part(tmp_path):
    built = as_built(make_wheel(tmp_path), "cpu", cpu_features="baseline")
    assert "+cpu.noavx-" in retagged(built, local="cpu").name


def test_a_retagged_windows_cuda_wheel_gets_what_a_built_one_gets_and_only_once(tmp_path):
    raw = make_wheel(tmp_path, tag=WINDOWS, gpu=True, metadata="Requires-Dist: numpy>=1.21\n")
    mended = retagged(retagged(raw, "11.8", "8.8"), local="mine")
    built = as_built(raw, "cuda11.cudnn88.mine", "11.8", "8.8.1").rename(tmp_path / mended.name)
    ours, theirs = read_checked(mended), read_checked(built)
    differing = {name for name in ours | theirs if ours.get(name) != theirs.get(name)}
    assert {name.rpartition("/")[2] for name in differing} == {"jaxwright.json", "RECORD"}
    assert ours["jaxlib/__init__.py"].count(b"import _find_cuda") == 1
    assert info_file(mended, "METADATA").count("Provides-Extra: cuda\n") == 1


def test_a_build_of_todays_jax_leaves_cuda_to_upstreams_own_way(tmp_path):
    requires = 'Requires-Dist: jax-cuda12-pjrt==0.6.2\nRequires-Dist: nvidia-cudnn-cu12<10.0,>=9.8; extra == "x"\n'
    wheels = [
        make_wheel(tmp_path, "jaxlib", "0.6.2", WINDOWS),
        make_wheel(tmp_path, "jax_cuda12_plugin", "0.6.2", "cp311-cp311-linux_x86_64", metadata=requires, gpu=True),
        make_wheel(tmp_path, "jax_cuda12_pjrt", "0.6.2", "py3-none-linux_x86_64"),
    ]
    results = [as_built(wheel, "cuda12.cudnn910.noavx", "12.9.1", "9.10.2", "baseline") for wheel in wheels]
    for result in results:
        assert "Provides-Extra" not in info_file(result, "METADATA")
        assert not any("_find_cuda" in name for name in read_checked(result))
    assert "jax-cuda12-pjrt==0.6.2+cuda12.cudnn910.noavx\n" in info_file(results[1], "METADATA")
    # XLA refuses a cuDNN older than the one that it was built with, and runs with one older than upstream's.
    assert ">=9.10" in info_file(results[1], "METADATA")
    older = as_built(wheels[1], "cuda12.cudnn91", "12.3.2", "9.1.1")
    assert 'nvidia-cudnn-cu12<10,>=9.1; extra == "x"' in info_file(older, "METADATA")
