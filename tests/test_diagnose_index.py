"""diagnose on jaxwright's own wheels, and on those that were yanked, removed or replaced in its index."""

import pytest

from tests.support import downloads, servers
from tests.support.commands import write_files
from tests.support.environments import Environment
from tests.support.wheels import built_wheel, make_wheel

pytestmark = [pytest.mark.slow, pytest.mark.needs("linux", "gcc")]
TAG = "cp311-cp311-linux_x86_64"
COMPUTES = "import jax; assert jax.jit(lambda x: x * 2)(21) == 42"


@pytest.fixture
def environment(jaxwright):
    return Environment(jaxwright)


def from_index(environment, address, *requirements):
    bounds = ["numpy<2", "scipy<1.13", "ml_dtypes<0.6"]
    source = ["--extra-index-url", f"{address}/simple/", "--index-strategy", "unsafe-best-match"]
    environment.install("jax==0.4.13", *requirements, *bounds, *source)


@pytest.mark.parametrize(
    ("task", "fate"), [(["yank", "--reason", "miscompiled"], "yanked (miscompiled)"), (["remove"], "removed")]
)
def test_a_withdrawn_wheel_gives_way_to_upstreams(environment, jaxwright, tmp_path, task, fate):
    jaxwright("retag", "--wheel", downloads.wheel("jaxlib==0.4.13"), "--local", "cpu")
    (wheel,) = (tmp_path / "wheels").rglob("*.whl")
    from_index(environment, (tmp_path / "wheels").as_uri(), "jaxlib==0.4.13+cpu")
    jaxwright(*task, "--wheel", wheel.name)
    found = environment.diagnose()
    assert f"The installed {wheel.name} was {fate}." in found["causes"]

    environment.paste(found["command"])
    assert environment.versions()["jaxlib"] == "0.4.13"
    assert "Traceback" not in environment.complaint(COMPUTES)
    assert environment.diagnose()["subjects"] == ["GPU"]


@pytest.mark.parametrize("installers", [[], ["pip"]], ids=["uv", "pip"])
def test_a_replaced_wheel_is_noticed_from_the_published_index(environment, jaxwright, tmp_path, installers):
    def list_build(text, *flags):
        wheel = make_wheel(tmp_path / text, version="0.4.13", tag=TAG, members={"jaxlib/build": text})
        jaxwright("retag", "--wheel", wheel, "--local", "cpu", "--wheels", "site", *flags)

    list_build("first")
    with servers.static(tmp_path / "site") as address:
        from_index(environment, address, "jaxlib==0.4.13+cpu", *installers)
        assert "Index" not in environment.diagnose("--index-url", address)["subjects"]
        list_build("second", "--rebuild")
        found = environment.diagnose("--index-url", address)
        (problem,) = [problem for problem in found["problems"] if problem["subject"] == "Index"]
        assert f"was replaced by jaxlib-0.4.13+cpu-1-{TAG}.whl" in problem["cause"]
        environment.paste(problem["remedy"])
        assert (environment.site / "jaxlib/build").read_text() == "second"
        assert "Index" not in environment.diagnose("--index-url", address)["subjects"]
    assert environment.diagnose("--index-url", address)["found"]["Index"].startswith("not read")


def test_a_yank_is_a_warning_with_a_command_where_jax_works(environment, jaxwright, tmp_path):
    members = {"jaxlib/cuda/_prng.so": ""}
    yanked = built_wheel(tmp_path / "wheels", "11.8", "8.8.1", ("sm_86",), "0.4.13", TAG, members)
    built_wheel(tmp_path / "wheels", "11.8", "8.6.0", ("sm_86",), "0.4.13", TAG, members)
    built_wheel(tmp_path / "wheels", "12.1", "8.9.1", ("sm_75",), "0.4.13", TAG, members)
    jaxwright("index")
    from_index(environment.with_gpu(), (tmp_path / "wheels").as_uri(), "jaxlib==0.4.13+cuda11.cudnn88")
    (environment.site / "jax/__init__.py").unlink()
    works = """print('jaxwright:{"stage": "imported"}\\njaxwright:{"stage": "computed", "backend": "gpu"}'); exit()"""
    write_files(environment.site, {"jax/__init__.py": works})
    jaxwright("yank", "--wheel", yanked.name)
    last_line = jaxwright("diagnose", "--python", environment.python).out.splitlines()[-1]
    assert last_line.startswith("  remedy: uv pip install")
    assert "jaxlib[cuda]==0.4.13+cuda11.cudnn86" in last_line


def test_a_wheel_that_was_installed_from_a_file_stays_while_numpy_is_mended(environment, tmp_path):
    wheel = built_wheel(tmp_path / "files", "11.8", "8.8.1", ("sm_86",), "0.4.13", TAG, {"jaxlib/cuda/_prng.so": ""})
    environment.install("--no-deps", "jax==0.4.20", wheel, "numpy>=2")
    found = environment.diagnose()
    assert "jax 0.4.20 needs jaxlib 0.4.14 or later" in found["causes"]
    environment.paste(found["command"])
    wanted = {"jax": "0.4.13", "jaxlib": "0.4.13+cuda11.cudnn88", "numpy": "1.26.4"}
    assert environment.versions().items() >= wanted.items()


def test_a_built_wheel_is_held_to_the_real_libraries_the_driver_and_the_gpu(environment, tmp_path):
    members = {"jaxlib/cuda/_prng.so": ""}
    environment.install("--no-deps", built_wheel(tmp_path, "12.0", "8.9.1", ("sm_86",), tag=TAG, members=members))
    environment.with_gpu("NVIDIA GeForce GTX 1080", "470.82.01", "6.1")
    toolkit, cudnn = downloads.cuda_compiler(), downloads.cudnn("8.8.1.3") / "lib"
    environment.put_on_library_path(toolkit / "targets/x86_64-linux/lib")
    environment.put_on_library_path(cudnn)
    environment.variables["PATH"] += f":{toolkit}/bin"
    found = environment.diagnose()
    assert found["found"]["libcudnn.so.8"] == f"{cudnn}/libcudnn.so.8 (8.8.1)"
    assert found["found"]["ptxas"] == f"{toolkit}/bin/ptxas (12.0)"
    for cause in (
        "470.82.01 is too old: CUDA 12 needs driver 525.60.13",
        "no code for the NVIDIA GeForce GTX 1080",
        "8.8.1 would load, and the wheel was built with 8.9",
        "cannot be loaded: libcublas.so.12",
    ):
        assert cause in found["causes"]
    # The line that this driver runs.
    assert "jax[cuda11_pip]==0.4.11" in found["command"]
