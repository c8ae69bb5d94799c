"""fetch, against a server that drops connections, ignores Range and sends wrong bytes."""

import random
import re
import threading
from pathlib import Path

import pytest
from packaging.version import Version

from jaxwright.catalog.cuda import cudnn_supports, toolkits
from jaxwright.system import files
from jaxwright.system.root import Root
from jaxwright.toolchain.nvidia_remedies import cuda_remedy, cudnn_remedy
from tests.support import downloads
from tests.support.nvidia import Site

BIG = random.Random(0).randbytes(400_000)
IMPATIENT = "import jaxwright.system.download as d; d.FIRST_WAIT_SECONDS = 0.01"


@pytest.fixture
def site():
    site = Site()
    site.offer("windows", "11.8.0", {"bin/nvcc.exe": BIG}, {"include/cudnn.h": b"8.8"})
    return site


@pytest.fixture
def fetch(jaxwright, site):
    with site.serve() as address:

        def run(*flags, cuda="11.8", platform="windows", accept=True, mirror=address, **options):
            flags = [*flags, "--cuda", cuda, "--cudnn", "8.8", "--platform", platform, "--nvidia-mirror", mirror]
            return jaxwright.patched(IMPATIENT)("fetch", *flags, *["--accept-nvidia-license"] * accept, **options)

        run.address = address
        yield run


@pytest.fixture
def nvcc(tmp_path):
    return tmp_path / "root/nvidia/cuda-11.8.0-windows/bin/nvcc.exe"


def test_nothing_is_requested_before_the_licence_is_accepted(fetch, site, tmp_path):
    assert "--accept-nvidia-license" in fetch(accept=False, code=2).err
    assert site.requests == []
    (tmp_path / "jaxwright.toml").write_text("accept-nvidia-license = true")
    fetch(accept=False)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.slow
def test_both_shapes_of_manifest_side_by_side_and_then_offline(fetch, site, nvcc, tmp_path, flat):
    site.offer("windows", "11.8.0", {"bin/nvcc.exe": BIG}, {"include/cudnn.h": b"8.8"}, flat)
    site.barrier = barrier = threading.Barrier(2)
    fetch()
    assert not barrier.broken
    assert nvcc.read_bytes() == BIG
    assert len(list(nvcc.parents[1].glob("share/*"))) == 9
    assert (tmp_path / "root/nvidia/cudnn-8.8.1-cuda11-windows/include/cudnn.h").is_file()
    site.requests.clear()
    files.remove(tmp_path / "root/nvidia")
    fetch()
    assert (nvcc.read_bytes(), site.requests) == (BIG, [])


def test_a_flat_manifest_of_the_other_cuda_line_is_not_taken(fetch, site):
    site.offer("windows", "12.0.1", {}, {}, flat=True)
    assert "no Windows archive of cudnn for CUDA 12" in fetch(cuda="12.0", code=3).err


def test_dropped_connections_resume(fetch, site, nvcc):
    site.drop_after = 70_000
    fetch()
    ranges = [wanted for path, wanted in site.requests if "cuda_nvcc" in path]
    assert nvcc.read_bytes() == BIG
    assert len(ranges) > 5
    assert ranges[0] is None
    assert all(ranges[1:])


@pytest.mark.slow
def test_a_server_that_ignores_range_is_given_up_on_and_then_started_over_with(fetch, site, nvcc):
    site.drop_after, site.ignores_range = 70_000, True
    assert "could not be downloaded" in fetch(code=5).err
    site.drop_after = 0
    fetch()
    assert nvcc.read_bytes() == BIG


@pytest.mark.slow
def test_wrong_bytes_are_never_used(fetch, site, nvcc, tmp_path):
    site.wrong_times = 999
    assert "its sha256 is" in fetch(code=5).err
    assert not nvcc.parents[1].exists()
    site.wrong_times = 2
    fetch()
    (archive,) = tmp_path.glob("root/downloads/cuda/cuda_nvcc*.zip")
    archive.write_bytes(b"rotted")
    files.remove(tmp_path / "root/nvidia")
    fetch()
    assert nvcc.read_bytes() == BIG


@pytest.mark.slow
def test_a_page_in_place_of_the_manifest_is_not_kept(fetch, site):
    path = "/compute/cuda/redist/redistrib_11.8.0.json"
    real, site.files[path] = site.files[path], b"<html>Sign in</html>"
    assert "not a manifest" in fetch(code=5).err
    del site.files[path]
    said = fetch(mirror=fetch.address.replace("://", "://me:hunter2@"), code=5).err
    assert "HTTP 404" in said
    assert "does not have CUDA 11.8.0" in said
    assert "--cuda-path" in said
    assert "network" not in said
    assert "hunter2" not in said
    site.files[path] = real
    fetch()


@pytest.mark.parametrize("remedy", [cuda_remedy, cudnn_remedy])
def test_every_remedy_names_only_a_pair_that_nvidia_has_archives_of(remedy):
    # From the listing of NVIDIA's site that nixpkgs keeps.
    cudnn_listed = {"8.5", "8.6", "8.7", "8.8", "8.8.0", "8.9", "8.9.4", "9.0", "9.1", "9.5"}
    cudnn_absent = {"8.0", "8.1", "8.2", "8.3", "8.4", "8.4.1", "8.8.2"}
    pairs = [
        (cuda, cudnn)
        for cuda in toolkits()
        for cudnn in map(Version, cudnn_listed | cudnn_absent)
        if cudnn_supports(cudnn, cuda)
    ]
    assert len(pairs) > 100
    for cuda, cudnn in pairs:
        said = remedy(cuda, cudnn, Root(Path("/r")))
        named_cuda, named_cudnn = re.search(r"jaxwright fetch --cuda (\S+) --cudnn (\S+)", said).groups()
        assert Version(named_cuda) >= Version("11.4")
        assert named_cudnn in cudnn_listed
        assert cudnn_supports(Version(named_cudnn), Version(named_cuda))
        if cuda >= Version("11.4") and str(cudnn) in cudnn_listed:
            assert said.startswith(f"Run jaxwright fetch --cuda {cuda} --cudnn {cudnn} ")


@pytest.mark.slow
@pytest.mark.needs("linux")
@pytest.mark.parametrize("task", ["doctor", "fetch"])
def test_the_remedy_for_a_cudnn_without_archives_runs(jaxwright, site, tmp_path, task):
    site.offer("linux", "11.7.1", {}, {})
    manifests = "/compute/cudnn/redist/redistrib_{}.json"
    site.files[manifests.format("8.5.0")] = site.files[manifests.format("8.8.1")]
    with site.serve() as address:
        jaxwright.env["JAXWRIGHT_NVIDIA_MIRROR"] = address
        said = jaxwright(task, "--cudnn", "8.4", "--root", tmp_path / "elsewhere", code=None).text
        assert "cuDNN 8.4 for CUDA 11.x from https://developer.nvidia.com/cudnn-archive" in said
        assert site.requests == []
        (printed,) = set(re.findall(r"jaxwright (fetch .*)", said))
        jaxwright(*printed.split())
    assert (tmp_path / "elsewhere/nvidia/cudnn-8.5.0-cuda11-linux").is_dir()


def test_a_proxy_is_used(fetch, site):
    fetch(mirror="http://127.0.0.1:9", env={"http_proxy": fetch.address, "no_proxy": ""})
    assert all(path.startswith("http://127.0.0.1:9/") for path, _ in site.requests)


@pytest.mark.parametrize(
    ("platform", "contents"),
    [
        ("windows", {"../../escaped": b""}),
        ("windows", {"..\\..\\escaped": b""}),
        ("linux", {"../../escaped": b""}),
        ("linux", {"link": ("../..",), "link/escaped": b""}),
    ],
)
@pytest.mark.slow
def test_an_archive_cannot_write_outside_its_folder(fetch, site, tmp_path, platform, contents):
    site.offer(platform, "11.8.0", contents, {})
    assert "cannot be unpacked" in fetch(platform=platform, code=5).err
    assert list(tmp_path.rglob("escaped")) == []


@pytest.mark.needs("linux", "g++")
@pytest.mark.slow
def test_build_then_finds_what_was_fetched(fetch, site, builder, shared_root):
    def contents(root, *folders):
        found = [path for folder in folders for path in (root / folder).rglob("*") if path.is_file()]
        return {str(path.relative_to(root)).removeprefix("targets/x86_64-linux/"): path.read_bytes() for path in found}

    toolkit = contents(downloads.cuda_compiler(), "bin", "nvvm/bin", "nvvm/libdevice", "targets/x86_64-linux/include")
    runtime = (downloads.cuda_compiler() / "targets/x86_64-linux/lib/libcudart_static.a").read_bytes()
    cudnn = contents(downloads.cudnn("8.8.1.3"), "include", "lib")
    cudnn["lib/libcudnn.so.8.8.1"] = cudnn.pop("lib/libcudnn.so.8")
    site.offer(
        "linux",
        "12.0.1",
        toolkit | {"lib/libcudart_static.a": runtime},
        cudnn | {"lib/libcudnn.so.8": ("libcudnn.so.8.8.1",)},
    )
    fetch(cuda="12.0", platform="linux")
    try:
        assert (
            "cudnn compiled: 8801, cudnn loaded: 8801"
            in builder("build", "--canary", "--cuda", "12", "--cudnn", "8.8").err
        )
    finally:
        files.remove(shared_root / "nvidia")
