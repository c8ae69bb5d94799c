"""Which builds a request means, which are refused, and what each will be."""

import re
import shlex

import pytest
from packaging.version import Version

from jaxwright import builders
from jaxwright.catalog.accelerator import CPU, Cuda
from jaxwright.catalog.target import Request
from jaxwright.errors import UnsupportedError

WINDOWS = ("plan", "--json", "--platform", "windows")
# release: Bazel, the first digits of jax's and the compiler's commits, the oldest Python, and upstream's GPUs.
OLD, MIDDLE, NEW = (
    "sm_35,sm_52,sm_60,sm_70,compute_80",
    "sm_52,sm_60,sm_70,compute_80",
    "sm_52,sm_60,sm_70,sm_80,compute_90",
)
LAST = "sm_50,sm_60,sm_70,sm_80,compute_90"
UPSTREAM = {
    "0.3.20": ("5.1.1", "0282b4bf", "cfa43252", "3.7", OLD),
    "0.3.22": ("5.1.1", "41417eed", "cb946f22", "3.7", OLD),
    "0.3.24": ("5.1.1", "46368e4e", "84d24c8e", "3.7", OLD),
    "0.3.25": ("5.1.1", "a6831865", "f0fe8d4c", "3.7", OLD),
    "0.4.0": ("5.1.1", "b868cf7c", "f3cc5138", "3.8", OLD),
    "0.4.1": ("5.1.1", "c4d590b1", "48cedda6", "3.8", OLD),
    "0.4.2": ("5.1.1", "838bc454", "bbabe41b", "3.8", OLD),
    "0.4.3": ("5.1.1", "7783a5e1", "5e52982c", "3.8", OLD),
    "0.4.4": ("5.1.1", "58e46b48", "43e9d313", "3.8", MIDDLE),
    "0.4.6": ("5.1.1", "f1f4840a", "2aaeef25", "3.8", MIDDLE),
    "0.4.7": ("5.1.1", "ae4f1fcb", "79ca8d03", "3.8", MIDDLE),
    "0.4.9": ("5.1.1", "1b918016", "dad64948", "3.8", MIDDLE),
    "0.4.10": ("5.1.1", "21fc6e02", "c1e4a16e", "3.8", MIDDLE),
    "0.4.11": ("5.1.1", "48ad9a6f", "7a7cee6e", "3.8", MIDDLE),
    "0.4.12": ("6.1.2", "4c02f2c7", "34521d16", "3.8", NEW),
    "0.4.13": ("6.1.2", "c3e24270", "12de6ec9", "3.8", NEW),
    "0.4.14": ("6.1.2", "88a60b80", "9f26b939", "3.9", NEW),
    "0.4.15": ("6.1.2", "4268ed74", "61e12edc", "3.9", NEW),
    "0.4.16": ("6.1.2", "d477b921", "f089a922", "3.9", NEW),
    "0.4.17": ("6.1.2", "4cb5eeee", "7a32bc79", "3.9", NEW),
    "0.4.18": ("6.1.2", "e27af485", "fabb5521", "3.9", NEW),
    "0.4.19": ("6.1.2", "604dc24d", "ecb73da4", "3.9", NEW),
    "0.4.20": ("6.1.2", "e22b8bbc", "ca31652c", "3.9", NEW),
    "0.4.21": ("6.1.2", "5942e158", "96c964be", "3.9", LAST),
    "0.4.22": ("6.1.2", "b52bcc16", "a487d8ba", "3.9", LAST),
    "0.4.23": ("6.1.2", "1c68577d", "a487d8ba", "3.9", LAST),
    "0.4.24": ("6.1.2", "9e94e6ef", "12eee889", "3.9", LAST),
    "0.4.25": ("6.1.2", "f9e20d58", "4ccfe33c", "3.9", LAST),
    "0.4.26": ("6.1.2", "fed7efd7", "4e8e23f1", "3.9", LAST),
    "0.4.27": ("6.1.2", "500da57e", "873d0972", "3.9", LAST),
    "0.4.28": ("6.5.0", "9e62994b", "d60579f5", "3.9", LAST),
}


def options(plan):
    return [shlex.split(line)[1] for line in plan["bazelrc"].splitlines() if line.startswith("build ")]


def test_the_headline_command(jaxwright, tmp_path):
    del jaxwright.env["JAXWRIGHT_ROOT"]
    outcome = jaxwright(*WINDOWS, "--jaxlib", "0.4.11", "--cudnn", "8.8", "--python", "3.11")
    (plan,) = outcome.json
    assert plan["wheel"] == "jaxlib-0.4.11+cuda11.cudnn88-cp311-cp311-win_amd64.whl"
    assert plan["wheels"] == [plan["wheel"]]
    assert (plan["bazel"], plan["cuda"]) == ("5.1.1", "11.8")
    assert "CUDA 11.8" in outcome.err
    assert plan["working_folder"] == "C:/jw/b/0411-cu118/jax/build"
    assert plan["command"] == (
        "bazel run --verbose_failures=true :build_wheel -- --output_path=C:/jw/b/0411-cu118/dist --cpu=AMD64"
    )
    assert {
        "--strategy=Genrule=standalone",
        "--repo_env=PYTHON_BIN_PATH=C:/jw/b/0411-cu118/py/Scripts/python.exe",
        "--python_path=C:/jw/b/0411-cu118/py/Scripts/python.exe",
        "--repo_env=TF_CUDA_VERSION=11.8",
        "--repo_env=TF_CUDNN_VERSION=8.8",
        "--distinct_host_configuration=false",
        "--config=mkl_open_source_only",
        "--config=cuda",
        "--override_repository=xla=C:/jw/b/0411-cu118/xla",
        "--features=compiler_param_file",
        "--copt=/d2ReducedOptimizeHugeFunctions",
        "--host_copt=/d2ReducedOptimizeHugeFunctions",
        "--copt=/DTF_COMPILE_LIBRARY",
        "--copt=/arch:AVX",
        "--action_env=JAXWRIGHT_COMPILER",
        "--host_action_env=JAXWRIGHT_COMPILER",
    } <= set(options(plan))
    assert not [option for option in options(plan) if "action_env" in option and "CUD" in option]
    assert "--copt=/arch:AVX2" not in options(plan)
    assert list(tmp_path.iterdir()) == []


def test_build_dry_is_plan_and_other_tasks_refuse_it(jaxwright, tmp_path):
    flags = ("--jaxlib", "0.4.11", "--cudnn", "8.8", "--platform", "windows")
    assert jaxwright("build", "--dry", *flags).out == jaxwright("plan", *flags).out
    assert "no dry run" in jaxwright("index", "--dry", code=2).err
    assert list(tmp_path.iterdir()) == []


def test_every_release_matches_upstream(jaxwright):
    plans = jaxwright("plan", "--json", "--platform", "linux", "--jaxlib", ",".join(UPSTREAM), "--cudnn", "8.9").json
    assert [plan["jaxlib"] for plan in plans] == list(UPSTREAM)
    for plan, (release, (bazel, jax, xla, _, gpus)) in zip(plans, UPSTREAM.items(), strict=True):
        number = tuple(map(int, release.split(".")))
        assert (plan["bazel"], plan["gpus"]) == (f"{bazel[0]}.*", gpus)
        assert [commit[:12] for commit in plan["commits"]] == [f"jax {jax}", f"xla {xla}"]
        assert plan["command"].split()[3] == (":build_wheel" if number < (0, 4, 14) else "//jaxlib/tools:build_wheel")
        assert ("--distinct_host_configuration=false" in options(plan)) == (number < (0, 4, 14))
        assert (plan["environment"] == ["JAXLIB_RELEASE=1"]) == (number >= (0, 4, 15))
        assert (f"--jaxlib_git_hash={jax}" in plan["command"]) == (number >= (0, 4, 24))
        assert "--config=avx_posix" in options(plan)


def test_windows_releases_have_upstreams_bazel_and_pythons(jaxwright):
    releases = list(UPSTREAM)[: list(UPSTREAM).index("0.4.17")]
    releases = [release for release in releases if release not in ("0.4.1", "0.4.2")]
    plans = jaxwright(*WINDOWS, "--jaxlib", ",".join(releases), "--python", "3.7,3.8,3.9").json
    for release in releases:
        mine = [plan for plan in plans if plan["jaxlib"] == release]
        assert (mine[0]["bazel"], mine[0]["python"]) == (UPSTREAM[release][0], UPSTREAM[release][3])
        assert ("--copt=/DTF_COMPILE_LIBRARY" in options(mine[0])) == (
            releases.index(release) >= releases.index("0.4.9")
        )
    assert plans[0]["wheel"] == "jaxlib-0.3.20+cpu-cp37-cp37m-win_amd64.whl"


def test_the_series_mends_wrong_results_and_older_releases_name_the_fault(jaxwright):
    plans = jaxwright(*WINDOWS, "--jaxlib", "0.3.25,0.4.11,0.4.12,0.4.14,0.4.16", "--cudnn", "8.6").json
    fixes = {plan["jaxlib"]: " ".join(plan["fixes"]) for plan in plans}
    assert [release for release, text in fixes.items() if "b0448b39" in text] == ["0.4.11", "0.4.12"]
    assert [release for release, text in fixes.items() if "cb732a92" in text] == ["0.4.11", "0.4.12", "0.4.14"]
    assert [plan["jaxlib"] for plan in plans if plan["known_faults"]] == ["0.3.25"]
    assert "override_repository" not in plans[-1]["bazelrc"]


@pytest.mark.parametrize(
    ("flags", "cuda", "cudnn"),
    [
        ("--cudnn 8.2", "11.4", "8.2"),
        ("--cudnn 8.9", "11.8", "8.9"),
        ("--cuda 12 --cudnn 8.8", "12.0", "8.8"),
        ("--cuda 12.1", "12.1", "8.9"),
        ("--cuda 11.8", "11.8", "8.6"),
        ("--cuda 11.7 --cudnn 8.5", "11.7", "8.5"),
    ],
)
def test_half_a_pair_is_completed(jaxwright, flags, cuda, cudnn):
    (plan,) = jaxwright(*WINDOWS, "--jaxlib", "0.4.11", *flags.split()).json
    assert (plan["cuda"], plan["cudnn"]) == (cuda, cudnn)


@pytest.mark.parametrize(
    ("flags", "cause", "remedy"),
    [
        ("--jaxlib 0.4.7 --cudnn 8.8", "does not compile", "--jaxlib 0.4.11"),
        ("--jaxlib 0.4.20 --cudnn 8.8", "ends at 0.4.16", "WSL2"),
        ("--jaxlib 0.11.0 --cuda 13", "ends at 0.4.16", "inside WSL2, with the same command"),
        ("--jaxlib 0.4.17", "published CPU wheels itself", "pip install jax==0.4.17 jaxlib==0.4.17"),
        ("--jaxlib 0.4.8", "only jax had", "jaxlib 0.4.7"),
        ("--jaxlib 0.4.99", "no jaxlib 0.4.99", "--jaxlib 0.5.0"),
        ("--jaxlib 0.3.15", "no recipe", "--jaxlib 0.3.20"),
        ("--jaxlib 0.4.11 --cuda 12.0 --cudnn 8.6", "no CUDA 12 build", "--cudnn 8.8, or --cuda 11.8"),
        ("--jaxlib 0.4.11 --cuda 11.8 --cudnn 8.2", "only up to 11.4", "--cudnn 8.6"),
        ("--jaxlib 0.3.25 --cuda 12.0", "does not build with CUDA 12.0", "--jaxlib 0.4.11"),
        ("--jaxlib 0.4.11 --cudnn 9.1", "does not build with cuDNN 9", "8.1 to 8.9"),
        ("--jaxlib 0.4.11 --cudnn 8.10", "no cuDNN 8.10", "8.1 to 8.9"),
        ("--jaxlib 0.4.11 --cuda 11.9", "no CUDA 11.9", "--cuda 11.8"),
        ("--jaxlib 0.4.14 --python 3.8", "Python 3.8", "--jaxlib 0.4.13"),
        ("--jaxlib 0.4.11 --cuda 11.7 --gpus 8.9", "sm_89", "compute_87"),
        ("--jaxlib 0.4.11 --gpus 8.6", "CPU build", "--cudnn"),
    ],
)
def test_refusals_name_the_nearest_thing_that_works(jaxwright, flags, cause, remedy):
    outcome = jaxwright(*WINDOWS, *flags.split(), code=3)
    said_cause, said_remedy = outcome.err.split("remedy:")
    assert cause in said_cause
    assert remedy in said_remedy
    assert outcome.out == ""


@pytest.mark.parametrize("platform", ["windows", "linux"])
@pytest.mark.parametrize("accelerator", [CPU, Cuda()], ids=["cpu", "cuda"])
def test_no_release_is_left_without_a_next_step(platform, accelerator):
    def resolve(release):
        request = Request(Version(release), platform, Version("3.11"), accelerator)
        return builders.resolve(request, builders.shipped_recipes())

    for release in [*UPSTREAM, "0.3.14", "0.4.29", "0.4.35", "0.4.38", "0.7.2", "0.11.0"]:
        try:
            assert str(resolve(release).recipe.version) == release
        except UnsupportedError as refusal:
            assert resolve(re.search(r"--jaxlib ([\d.]+\d),", refusal.remedy)[1])


@pytest.mark.parametrize(
    "typed",
    [
        "--jaxlib v0.4.11 --cuda 11.8.0 --cudnn 8.8 --python cp310 --gpus 8.6",
        "--jaxlib jaxlib-v0.4.11 --cuda cu118 --cudnn cudnn88 --python python3.10 --gpus RTX3080",
        "--jaxlib jaxlib==0.4.11 --cuda 11 --cudnn '8.8' --python 3.10.11 --gpus 86",
    ],
)
def test_versions_as_people_type_them(jaxwright, typed):
    clean = "--jaxlib 0.4.11 --cuda 11.8 --cudnn 8.8 --python 3.10 --gpus sm_86"
    assert jaxwright(*WINDOWS, *typed.split()).json == jaxwright(*WINDOWS, *clean.split()).json


def test_a_cudnn_with_four_numbers_is_cut_to_the_three_that_xla_reads(jaxwright):
    (plan,) = jaxwright(*WINDOWS, "--jaxlib", "0.4.11", "--cudnn", "8.8.1.3", "--python", "3.10").json
    assert plan["wheel"] == "jaxlib-0.4.11+cuda11.cudnn88-cp310-cp310-win_amd64.whl"
    assert "--repo_env=TF_CUDNN_VERSION=8.8.1" in options(plan)


def test_the_default_gpus_shrink_to_what_this_cuda_has(jaxwright):
    outcome = jaxwright(*WINDOWS, "--jaxlib", "0.4.12", "--cuda", "11.7")
    assert outcome.json[0]["gpus"] == "sm_52,sm_60,sm_70,compute_80"
    assert "lacks some of upstream's GPUs" in outcome.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "No jaxlib release"),
        ("--jaxlib --cudnn 8.8", "--jaxlib has no value"),
        ("--jaxlib 0.4.11 --cudnn --json", "--cudnn has no value"),
        ("--jaxlib 0.4.11 --cudnn", "--cudnn has no value"),
        ("--jaxlib 0.4.11 --cudnn ,", "empty value"),
        ("--jaxlib 0.4.11+cuda11.cudnn88", "local tag"),
        ("--jaxlib 0.4.11 --cudnn eight", "not a cuDNN version"),
        ("--jaxlib 0.4.11 --cpu-features avx3", "Did you mean"),
        ("--jaxlib 0.4.11 --jobs 2 --jobs 3", "one value"),
        ("--jaxlib 0.4.11 --bazel-option=copt", "not an option"),
        ("--jaxlib 0.4.11 --bazel-option=--copt=-mavx512f", "--local"),
        ("--jaxlib 0.4.11 --cuda 11 --rocm 7", "both CUDA and ROCm"),
        ("--jaxlib 0.4.11 --local noavx", "would be read as"),
        ("--jaxlib 0.4.11 --local a/b", "not a valid label"),
        (f"--jaxlib 0.4.11 --local {'a' * 222}", "222 characters"),
        ("--jaxlib 0.4.11 --only nothing", "No build or group"),
    ],
)
def test_bad_flags(jaxwright, flags, message):
    assert message in jaxwright("plan", *flags.split(), code=2).err


@pytest.mark.parametrize(("root", "named"), [("my root", "a space"), ("a#b", "#"), ("it's", "'"), ("a,b", ",")])
def test_a_root_that_xla_cannot_take_is_refused_by_name(jaxwright, root, named):
    outcome = jaxwright("plan", "--jaxlib", "0.4.11", "--root", root, code=4)
    assert root in outcome.err
    assert named in outcome.err.partition("holds")[2]


def test_a_matrix_is_ordered_for_reuse_and_leaves_out_impossible_pairs(jaxwright):
    flags = ["--jaxlib", "0.4.11", "--cuda", "12.1", "--cuda", "11.8", "--cudnn", "8.9,8.6", "--python", "3.11,3.10"]
    outcome = jaxwright(*WINDOWS, *flags)
    assert [(plan["cuda"], plan["python"], plan["cudnn"]) for plan in outcome.json] == [
        *(("11.8", python, cudnn) for python in ("3.10", "3.11") for cudnn in ("8.6", "8.9")),
        *(("12.1", python, "8.9") for python in ("3.10", "3.11")),
    ]
    assert "Left out: cuDNN 8.6 has no CUDA 12 build" in outcome.err
    assert len(jaxwright(*WINDOWS, *flags, "--only", outcome.json[-1]["group"]).json) == 2
    assert "no cuDNN 8.12" in jaxwright(*WINDOWS, *flags, "--cudnn", "8.12", code=3).err
