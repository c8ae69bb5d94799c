"""compat --requirements."""

import random
import shlex
import sys

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxwright.advice import projects
from jaxwright.catalog.machine import overlap
from jaxwright.errors import InputError
from tests.support.commands import run, write_files
from tests.test_choosing import compat, first_line  # noqa: F401 - compat is a fixture

REQUIREMENTS = """\
# From 2023.
--find-links https://storage.googleapis.com/jax-releases/jax_cuda_releases.html
-r more/base.txt
JAX[cuda11_pip] == 0.4.23  # GPU
jaxlib==0.4.23+cuda11.cudnn86 ; sys_platform == "linux"
jaxlib @ https://host.test/cuda111/jaxlib-0.3.25%2Bcuda11.cudnn82-cp310-cp310-win_amd64.whl ; os_name == "nt"
nvidia-cudnn-cu11==8.6.0.163
flax==0.7.5 \\
    --hash=sha256:00ff
colorama; sys_platform == "win32"
-e .
"""
PYPROJECT = """\
[project]
requires-python = ">=3.10.4,<3.11"
dependencies = ["jax[cuda12]>=0.4.1,<0.4.24", "flax==0.7.5", "numpy~=1.24.0"]
"""
POETRY = """\
[tool.poetry.dependencies]
python = "~3.10"
jax = { version = "^0.4.1", extras = ["cuda12"] }
flax = "0.7.5"
numpy = "^1.24"
wandb = { version = "*", optional = true }
"""
ENVIRONMENT = """\
name: jax
channels: [conda-forge, bioconda]
dependencies:
  - python=3.10.12=hd12c33a_0_cpython
  - conda-forge::numpy=1.24
  - cudatoolkit 11.2.*
  - hmmer>=3.3,<4
  - pip
  - pip:
      - jax==0.4.23
      - flax==0.7.5
"""


@pytest.fixture
def ask(compat, tmp_path):  # noqa: F811
    def ask(name, content, flags="--gpu A100", code=0):
        write_files(tmp_path, {name: content, "more/base.txt": "numpy==1.24.4\n-r ../requirements.txt\n"})
        (tmp_path / "requirements.txt").touch()
        return compat(f"--platform linux --requirements {name} {flags}", code=code)

    return ask


def words(outcome):
    return shlex.split(first_line(outcome))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_requirements_file(ask, encoding):
    outcome = ask("requirements.txt", REQUIREMENTS.replace("\n", "\r\n").encode(encoding))
    assert words(outcome)[2:4] == ["jax[cuda12]==0.4.23", "nvidia-cudnn-cu12<9"]
    assert words(outcome)[-5:] == ["numpy==1.24.4", "flax==0.7.5", "colorama; sys_platform == 'win32'", "-e", "."]
    assert "cu11" not in first_line(outcome)
    assert "nvidia-cudnn-cu11" in outcome.err


def test_markers_follow_the_machine_that_is_asked_about(tmp_path):
    write_files(tmp_path, {"r.txt": REQUIREMENTS.replace("JAX[", "#").replace("-r ", "#")})
    assert projects.read(tmp_path / "r.txt", "windows", None).releases == SpecifierSet("==0.3.25")


def test_pyproject(ask):
    outcome = ask("pyproject.toml", PYPROJECT)
    assert {"jax[cuda12]==0.4.23", "flax==0.7.5", "numpy~=1.24.0"} <= set(words(outcome))
    assert "Python 3.10," in outcome.out
    assert words(ask("pyproject.toml", POETRY))[2:] == ["jax[cuda12]==0.4.38", "flax==0.7.5", "numpy<2,>=1.24"]


def test_condas_environment_file(ask):
    create, _, pip = ask("environment.yml", ENVIRONMENT).out.splitlines()[:3]
    kept = ["conda-forge::numpy=1.24", "hmmer>=3.3,<4", "-c", "bioconda"]
    assert shlex.split(create)[3:] == [
        "jax-0.4.23-cuda12.cudnn89-py310",
        "--override-channels",
        "-c",
        "conda-forge",
        "python=3.10",
        "pip",
        *kept,
    ]
    assert {"jax[cuda12]==0.4.23", "flax==0.7.5"} <= set(shlex.split(pip))
    assert "conda packages" in ask("environment.yml", ENVIRONMENT, "--gpu A100 --installer uv").err


def test_an_empty_file_is_not_passed_over_in_silence(ask):
    assert "pins no release" in ask("pins.txt", "").err


@pytest.mark.parametrize(
    ("pins", "expected"),
    [
        ("jax\nnumpy==1.23.5", {"jax==0.4.30", "numpy==1.23.5"}),
        ("jax>=0.8\nflax>=0.12.0", {"jax==0.12.2", "flax>=0.12.0"}),
        # Flax 0.7.0 is of July 2023, between jax 0.4.13 and 0.4.14. Optax 0.1.5 is older.
        ("jax>=0.4.1\nFlax==0.7.0\noptax==0.1.5", {"jax==0.4.13", "jaxlib==0.4.13"}),
        ("flax<0.7.1", {"jax==0.4.13"}),
        ("jax>=0.4.20\nflax==0.7.0", {"jax==0.4.20"}),
        ("jax<0.4.24\nflax==0.7.0", {"jax==0.4.23"}),
        ("jax\nflax==99", {"jax==0.12.2"}),
        ("jax==0.4.8", {"jax==0.4.8", "jaxlib==0.4.7"}),
        ("jax==0.4.14\njaxlib==0.4.13", {"jax==0.4.14", "jaxlib==0.4.13"}),
        ("jaxlib===0.4.30", {"jax==0.4.30", "jaxlib==0.4.30"}),
        ("jax==0.5.*\ngit+https://host.test/a.git@v1#egg=a", {"jax==0.5.3", "git+https://host.test/a.git@v1#egg=a"}),
    ],
)
def test_the_pins_choose_the_release(ask, pins, expected):
    assert expected <= set(words(ask("pins.txt", pins, "--gpu none")))


def test_a_named_release_beats_the_age_of_a_library(ask):
    assert "flax 0.7.0, so none after 0.4.13" in ask("pins.txt", "flax==0.7.0", "--gpu none").err
    outcome = ask("pins.txt", "flax==0.7.0", "--gpu none --jaxlib 0.4.23")
    assert "jax==0.4.23" in words(outcome)
    assert "0.4.13" not in outcome.text


@pytest.mark.parametrize("table", ["project.optional-dependencies", "dependency-groups"])
def test_jax_may_be_pinned_in_an_extra_or_a_group(ask, table):
    extras = 'cpu = ["jax==0.6.2", "jaxtyping==0.2.20"]\ngpu = ["jax[cuda12]==0.6.2", "pytest"]\n'
    project = f'[project]\ndependencies = ["jax", "flax"]\n[{table}]\n{extras}'
    assert words(ask("pyproject.toml", project))[2:] == ["jax[cuda12]==0.6.2", "flax"]
    assert "no release is" in ask("pyproject.toml", project + 'old = ["jax==0.4.13"]', code=2).err


@pytest.mark.slow
def test_the_export_that_a_lock_file_is_refused_with_gives_its_pins(ask, tmp_path):
    pins = '["jax==0.4.30", "jaxlib==0.4.30"]'
    project = f'[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.11,<3.13"\ndependencies = {pins}'
    write_files(tmp_path, {"pyproject.toml": project})
    uv = [sys.executable, "-m", "uv"]
    run(*uv, "lock")
    refusal = ask("uv.lock", (tmp_path / "uv.lock").read_text(encoding="utf-8"), code=2).err
    exported = run(*uv, *refusal.partition("that file: uv ")[2].split())
    installed = words(ask("locked.txt", exported, "--gpu none --python 3.11"))
    assert installed[2:4] == ["jax==0.4.30", "jaxlib==0.4.30"]
    assert any(word.startswith("opt-einsum==") for word in installed)


def test_a_pin_that_the_release_cannot_work_with_is_named(ask):
    said = ask("pins.txt", "jax==0.4.23\nnumpy==2.1.0\n", "--gpu none").out
    assert "needs numpy<2, and the project pins numpy==2.1.0" in said
    assert "take release 0.4.26" in said
    # No command asks for both.
    assert not any("numpy<2" in line and "numpy==2.1.0" in line for line in said.splitlines() if "pip install" in line)


def test_no_secret_is_printed(ask):
    lines = [
        "--extra-index-url https://me:hunter2@host.test/simple",
        "-i https://me:hun/ter2hunter2@host.test/simple",
        "private @ https://host.test/p.whl?sig=hunter2",
        "git+https://hunter2@host.test/p.git",
        "--extra-index-url=https://host.test:8443/simple",
    ]
    outcome = ask("pins.txt", "\n".join(lines))
    assert "hunter2" not in outcome.text
    assert outcome.err.count("may hold a secret") == 4
    assert words(outcome)[-2:] == ["--extra-index-url", "https://host.test:8443/simple"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("pins.txt", "flax\n\njax=0.4.13\n", "line 3 of"),
        ("pins.txt", "-r absent.txt", "absent.txt is not a file"),
        ("pins.txt", "jax==0.4.13\njaxlib==0.4.23", "newer than itself"),
        ("pins.txt", "jax==0.4.13\njax==0.4.23", "no release is"),
        ("pins.txt", "jax===latest", "not a release"),
        ("pins.txt", "jax @ git+https://host.test/jax.git", "not a release"),
        ("pins.txt", "#" * (1 << 20) + "\n", "larger than 1 MiB"),
        ("pyproject.toml", "[project", "not valid TOML"),
        ("pyproject.toml", "[project]\ndependencies = 'jax'", "a list"),
        ("pyproject.toml", "[project]\ndynamic = ['dependencies']", "no dependencies"),
        ("environment.yml", "dependencies:\n  - a\n b: [", "line 3"),
        ("environment.yml", "name: x", "lacks dependencies"),
    ],
    ids=lambda value: value[:24],
)
def test_a_file_that_cannot_be_read_is_refused(ask, name, content, cause):
    assert cause in ask(name, content, code=2).err


def test_damaged_files_are_read_or_refused(tmp_path):
    chance = random.Random(1)
    samples = {"r.txt": REQUIREMENTS, "p.toml": PYPROJECT, "q.toml": POETRY, "e.yml": ENVIRONMENT}
    write_files(tmp_path, {"more/base.txt": ""})
    read = 0
    for name, text in list(samples.items()) * 60:
        place = chance.randrange(len(text))
        damaged = text[:place] + chance.choice([*"=*;@-[\"'\\~^\0, 9", "\n", ""]) + text[place + chance.randrange(3) :]
        write_files(tmp_path, {name: damaged})
        try:
            projects.read(tmp_path / name, "linux", Version("3.11"))
            read += 1
        except InputError:
            pass
    assert 60 < read < 240


def test_overlap_agrees_with_trying_every_version():
    chance = random.Random(2)
    versions = [Version(f"{a}.{b}.{c}") for a in range(4) for b in range(4) for c in range(3)]

    def specifiers():
        bound = f"{chance.randrange(1, 3)}.{chance.randrange(3)}"
        return chance.choice(["<", "<=", ">", ">=", "~=", "!=", "=="]) + bound, f"=={bound}.*"

    for _ in range(200):
        first, second = (SpecifierSet(chance.choice(specifiers())) for _ in range(2))
        assert overlap(first, second) == any(v in first and v in second for v in versions), (first, second)
