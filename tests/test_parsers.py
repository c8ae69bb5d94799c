"""Seeded properties of the parsers."""

import email
import random
import string
from collections import Counter

import pytest
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from jaxwright.catalog import cuda, gpus, versions
from jaxwright.catalog.accelerator import Cuda, of_tag
from jaxwright.errors import InputError
from jaxwright.toolchain import headers
from jaxwright.wheel.metadata import set_header
from jaxwright.wheel.names import parse_name

PARSERS = [
    versions.parse_jaxlib,
    versions.parse_cuda,
    versions.parse_cudnn,
    versions.parse_python,
    versions.parse_driver,
    gpus.parse_gpu,
]


@pytest.fixture
def rng():
    return random.Random(20230531)


@pytest.mark.parametrize("parse", PARSERS)
def test_any_text_gives_a_value_or_an_input_error_and_values_read_back(parse, rng):
    pieces = [*"0123456789....v-_ +,", "cu", "cp", "sm_", "jaxlib", "cudnn", "RTX ", "\u0663", "\n"]
    accepted = 0
    for _ in range(3000):
        try:
            value = parse("".join(rng.choices(pieces, k=rng.randint(0, 7))))
        except InputError:
            continue
        accepted += 1
        assert parse(str(value)) == value
    assert accepted


def test_a_python_keeps_its_last_zero(rng):
    for minor in range(7, 30):
        for spelling in ("3.{}", "cp3{}", "python3.{}", "3.{}.4", "py3{}"):
            assert versions.parse_python(spelling.format(minor)).release == (3, minor)


def test_a_tag_and_a_cudnn_number_read_back():
    for version in [Version(f"{major}.{minor}") for major, minors in ((8, 10), (9, 30)) for minor in range(minors)]:
        for line in (11, 12, 13):
            assert of_tag(Cuda(Version(str(line)), version).tag) == Cuda(Version(str(line)), version)
        assert cuda.cudnn_of_number(cuda.cudnn_number(Version(f"{version}.7"))) == Version(f"{version}.7")


@pytest.mark.parametrize(
    ("tag", "line", "cudnn"),
    [
        ("cuda11.cudnn805", 11, "8.0.5"),
        ("cuda118.cudnn880", 11, "8.8.0"),
        ("cuda.cudnn89", None, "8.9"),
        ("cuda111", 11, None),
    ],
)
def test_other_peoples_tags(tag, line, cudnn):
    assert (of_tag(tag).line, of_tag(tag).cudnn) == (line, cudnn and Version(cudnn))
    assert of_tag("custom") is None


def test_a_list_of_gpus_does_not_depend_on_order_or_spelling(rng):
    for _ in range(300):
        chosen = rng.sample([52, 60, 70, 75, 80, 86, 89, 90], rng.randint(1, 5))
        typed = [rng.choice([f"sm_{n}", f"{n // 10}.{n % 10}", str(n), f"SM{n}"]) for n in chosen]
        parsed = gpus.parse_gpus([rng.choice([",", ";", " ", ", "]).join(typed)])
        assert parsed == tuple(f"sm_{n}" for n in sorted(chosen)) == gpus.parse_gpus(parsed)
    assert gpus.parse_gpus(["7.5 8.6+PTX", "sm_86"]) == ("sm_75", "compute_86")


def test_every_gpu_name_finds_itself_as_nvidia_smi_prints_it():
    for name, capability in gpus.names().items():
        assert gpus.parse_gpu(f"NVIDIA {name.upper()}-16GB").capability == capability
    assert gpus.parse_gpu("4090").capability == 89
    with pytest.raises(InputError, match="neither"):
        gpus.parse_gpu("6000")


def test_wheel_names_agree_with_packaging(rng):
    for _ in range(500):
        version = f"0.{rng.randint(0, 12)}.{rng.randint(0, 40)}{rng.choice(['', '+cpu', '+cuda11.cudnn88', '.dev1'])}"
        text = f"{rng.choice(['jaxlib', 'jax_cuda12_plugin'])}-{version}{rng.choice(['', '-2'])}-"
        text += f"{rng.choice(['cp311-cp311', 'py2.py3-none'])}-{rng.choice(['win_amd64', 'a_x86_64.b_x86_64'])}.whl"
        name, (_, expected_version, _, tags) = parse_name(text), parse_wheel_filename(text)
        assert (str(name), name.version, set(name.tags)) == (text, expected_version, set(map(str, tags)))


def test_a_mistyped_project_version_or_build_is_read_as_packaging_reads_it(rng):
    outcomes = Counter()
    for _ in range(3000):
        letters = list(rng.choice(["jaxlib-0.4.11+cuda11.cudnn88", "Jax_cuda12.plugin-1!0.5.0rc1-2b"]))
        for _ in range(rng.randint(1, 2)):
            place = rng.randrange(1, len(letters))
            letters[place : place + rng.randint(0, 1)] = rng.choice(["", *"aZ1_.+!-"])
        text = f"{''.join(letters)}-cp311-cp311-win_amd64.whl"
        name = parse_name(text)
        outcomes[bool(name)] += 1
        try:
            project, version, build, _ = parse_wheel_filename(text)
        except InvalidWheelFilename:
            assert not name, text
        else:
            assert (name.project, name.version) == (project.replace("-", "_"), version), text
            assert name.build_number == next(iter(build), 0), text
    assert min(outcomes[True], outcomes[False]) > 500


@pytest.mark.parametrize(
    "tags", ["py2..py3-none-any", "311-none-any", "py3+a-none-any", "py3-none.-any", "py3-none-any."]
)
def test_a_name_with_a_malformed_tag_is_refused(tags):
    assert parse_name(f"jaxlib-0.4.11-{tags}.whl") is None


def test_setting_a_header_changes_nothing_else(rng):
    for _ in range(300):
        end = rng.choice(["\n", "\r\n"])
        names = rng.choices(["Version", "Requires-Dist", "Summary", "X-Version"], k=rng.randint(1, 6))
        words = [
            "".join(rng.choices(string.ascii_letters, k=5)) + rng.choice(["", f"{end} Version: more"]) for _ in names
        ]
        body = rng.choice(["", f"{end}Version: in the description{end}"])
        before = "".join(f"{name}: {word}{end}" for name, word in zip(names, words, strict=True)) + body
        old, new = map(email.message_from_bytes, (before.encode(), set_header(before.encode(), "Version", ["1+a"])))
        assert new.get_all("Version") == ["1+a"]
        assert [item for item in new.items() if item[0] != "Version"] == [i for i in old.items() if i[0] != "Version"]
        assert new.get_payload() == old.get_payload()


def test_nvidias_guard_is_read_from_its_if_line_alone(rng, tmp_path):
    for _ in range(100):
        low, high, gap = rng.randint(1900, 1925), rng.randint(1930, 1960), " " * rng.randint(1, 3)
        inclusive = rng.random() < 0.5
        guard = f"#if{gap}_MSC_VER < {low} ||{gap}_MSC_VER {f'> {high - 1}' if inclusive else f'>= {high}'}"
        stale = "/* _MSC_VER < 1800 || _MSC_VER >= 1999 */", "#elif _MSC_VER >= 1910 && _MSC_VER < 1910"
        (tmp_path / "h").write_bytes(rng.choice(["\n", "\r\n"]).join([stale[0], guard, stale[1]]).encode())
        assert headers.accepted_msvc(tmp_path / "h") == range(low, high)
