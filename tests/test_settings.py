"""jaxwright.toml, the environment and flags."""

from dataclasses import replace

import pytest

from jaxwright.settings.loading import load
from tests.support.commands import write_files

PLAN = ("plan", "--json", "--platform", "windows")
CLEAN = 'jaxlib = "0.4.11"\ncudnn = "8.8"\npython = ["3.10"]\n'
PATCH = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n"
MINE = 'fixes = [{ tree = "xla", why = "Mine.", patch = "mine.patch" }]'


def write(jaxwright, content):
    (jaxwright.folder / "jaxwright.toml").write_bytes(content.encode() if isinstance(content, str) else content)


def test_a_flag_beats_the_environment_which_beats_the_file(jaxwright):
    write(jaxwright, CLEAN)
    variable = {"JAXWRIGHT_CUDNN": "8.7"}
    assert jaxwright(*PLAN).json[0]["cudnn"] == "8.8"
    assert jaxwright(*PLAN, env=variable).json[0]["cudnn"] == "8.7"
    assert jaxwright(*PLAN, "--cudnn", "8.6", env=variable).json[0]["cudnn"] == "8.6"
    assert jaxwright(*PLAN, env={"JAXWRIGHT_CUDNN": ""}).json[0]["cudnn"] == "8.8"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        'Jaxlib = "v0.4.11"\ncudnn = 8.8\npython = 3.10',
    ],
)
def test_a_file_as_people_save_it(jaxwright, saved):
    write(jaxwright, CLEAN)
    expected = jaxwright(*PLAN).json
    write(jaxwright, saved)
    assert jaxwright(*PLAN).json == expected
    assert "cp310" in expected[0]["wheel"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('cudn = "8.8"', "Did you mean cudnn?"),
        ('[[matrix]]\npyton = "3.10"', "Did you mean python?"),
        ("jaxlib = 0.4.11", "in quotes"),
        (r'cuda-path = "C:\cuda"', "single quotes"),
        (r'cuda-path = "C:\new\bin"', "single quotes"),
        ("cuda-path = 'a'\ncuda_path = 'b'", "set twice"),
        ("jobs = 0", "not a count"),
        ("[wheels]", "neither text nor a number"),
        ("wheels = 'caf\xe9'".encode("cp1252"), "not UTF-8"),
        ("#" * (1 << 21), "larger than 1 MiB"),
        ('jaxlib = "0.4.11"\n[recipes."0.4.11"]\njax = "--upload-pack=x"', "a branch, a tag or a full commit hash"),
        ('jaxlib = "0.4.11"\n[recipes."0.4.11"]\njax-repo = "x"', "Did you mean jax-repository?"),
        ("[[matrix]]\njobs = 2", "unknown key jobs"),
        ('jaxlib = "0.4.11"\n[recipes."0.4.11"]\nbazel = "6.4.0"', "bazel-sha256"),
        ('jaxlib = "0.4.11"\n[recipes."0.4.11"]\nfixes = [{ tree = "jax" }]', "lacks why"),
        ('jaxlib = "0.4.11"\n[recipes."0.9.9"]', "like ="),
    ],
    ids=range(16),
)
def test_a_bad_file_names_the_cause(jaxwright, content, message):
    write(jaxwright, content)
    assert message in jaxwright(*PLAN, code=2).err


def test_matrix_rows_add_to_the_settings_above_them(jaxwright):
    rows = '[[matrix]]\ncudnn = ["8.6", "8.8"]\n[[matrix]]\ncuda = "12.1"\npython = "3.11"\n[[matrix]]\n'
    write(jaxwright, f'jaxlib = "0.4.11"\npython = "3.10"\ngpus = "8.6"\n{rows}')
    assert [plan["wheel"].removesuffix("-win_amd64.whl") for plan in jaxwright(*PLAN).json] == [
        "jaxlib-0.4.11+cpu-cp310-cp310",
        "jaxlib-0.4.11+cuda11.cudnn86.sm86-cp310-cp310",
        "jaxlib-0.4.11+cuda11.cudnn88.sm86-cp310-cp310",
        "jaxlib-0.4.11+cuda12.cudnn89.sm86-cp311-cp311",
    ]
    assert {plan["python"] for plan in jaxwright(*PLAN, "--python", "3.9").json} == {"3.9"}
    named = jaxwright(*PLAN, "--cudnn", "8.8")
    assert [plan["id"] for plan in named.json] == ["jaxlib-0.4.11-cuda11.8-cudnn8.8-cp310-windows-sm86"]
    assert jaxwright(*PLAN, "--only", "jaxlib-0.4.11-cuda11.8-cudnn8.8-cp310-windows").json == named.json
    assert "[[matrix]]" in named.err


def test_two_builds_with_one_name_are_refused_before_the_first_starts(jaxwright):
    flags = ["--jaxlib", "0.4.11", "--cuda", "11.2,11.8", "--cudnn", "8.6"]
    assert "would both be called jaxlib-0.4.11+cuda11.cudnn86" in jaxwright("build", *flags, code=2).err
    # CUDA 11.8's would take the place of 11.2's, and not run where that one does.
    assert "label of its own" in jaxwright(*PLAN, *flags, "--rebuild", code=2).err
    write(jaxwright, 'jaxlib = "0.4.11"\ncudnn = "8.6"\n[[matrix]]\ncuda = "11.2"\nlocal = "old"\n[[matrix]]\n')
    assert [plan["wheel"].split("-")[1] for plan in jaxwright(*PLAN).json] == [
        "0.4.11+cuda11.cudnn86.old",
        "0.4.11+cuda11.cudnn86",
    ]


def test_paths_in_the_file_start_beside_it(jaxwright, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/mine.toml").write_text("wheels = 'out'")
    jaxwright("index", "--settings", "elsewhere/mine.toml")
    assert (tmp_path / "elsewhere/out/index.html").is_file()
    assert "no settings file" in jaxwright("index", "--settings", "absent.toml", code=2).err


@pytest.mark.parametrize("typed", ['"my wheels"', "my wheels\\", 'my wheels"', "my wheels/"])
def test_a_path_in_quotes_or_with_a_trailing_backslash(jaxwright, tmp_path, typed):
    jaxwright("index", "--wheels", typed)
    assert [path.name for path in tmp_path.iterdir()] == ["my wheels"]


def test_a_folder_to_publish_to_starts_beside_the_file_and_a_remote_stays_as_it_is(tmp_path):
    (tmp_path / "mine.toml").write_text("publish-to = 'site'")
    assert load({}, tmp_path / "mine.toml").publish_to.whole == str(tmp_path / "site")
    assert load({"publish_to": "s3:site"}, tmp_path / "mine.toml").publish_to.whole == "s3:site"


def test_a_backslash_that_hid_the_closing_quote_is_named(jaxwright):
    assert "swallowed" in jaxwright("index", "--wheels", 'my wheels" --json', code=2).err


def test_a_users_recipe_lifts_a_refusal_and_says_that_it_is_untried(jaxwright):
    write(jaxwright, f'[recipes."0.4.7"]\nxla-repository = "https://example.invalid/fork"\nxla = "{"a" * 40}"')
    (plan,) = jaxwright(*PLAN, "--jaxlib", "0.4.7", "--cudnn", "8.6").json
    assert plan["evidence"].startswith("untried")
    assert f"xla {'a' * 40}" in plan["commits"]
    assert "--override_repository=xla=" in plan["bazelrc"]
    assert "xla from https://example.invalid/fork" in plan["sources"]
    assert "+cuda11.cudnn86.patched-" in plan["wheel"]


def test_the_file_is_found_from_a_subfolder_with_the_patches_beside_it(jaxwright, tmp_path):
    write(jaxwright, CLEAN)
    write_files(tmp_path, {"local-patches/0.4.11/jax/a.patch": PATCH, "notes/deep/a.txt": ""})
    (plan,) = replace(jaxwright, folder=tmp_path / "notes/deep")(*PLAN).json
    assert "+cuda11.cudnn88.patched-" in plan["wheel"]
    assert plan["evidence"] == "untried: the sources hold changes of your own"


@pytest.mark.parametrize(
    ("lines", "keeps_shipped"),
    [(MINE, True), (f"{MINE}\nshipped-fixes = false", False), ("fixes = []", False), (f"{MINE}\nxla = 'main'", False)],
)
def test_a_recipes_fixes_come_after_the_shipped_ones_and_none_is_dropped_in_silence(jaxwright, lines, keeps_shipped):
    write_files(jaxwright.folder, {"mine.patch": PATCH})
    write(jaxwright, f'{CLEAN}[recipes."0.4.11"]\n{lines}')
    outcome = jaxwright(*PLAN)
    fixes = outcome.json[0]["fixes"]
    # Upstream's fix for wrong bitcast results.
    assert ("b0448b39" in " ".join(fixes)) == keeps_shipped
    assert ("b0448b39" in outcome.err) != keeps_shipped
    assert ("mine.patch" in " ".join(fixes[-1:])) == (MINE in lines)
