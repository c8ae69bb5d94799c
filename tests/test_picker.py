"""The index's front page: in Chromium, where it must agree with compat, and as pip and a plain browser read it."""

import random
import re
import shlex
import shutil
import sys
import tempfile
from urllib.parse import urlencode

import pytest
from bs4 import BeautifulSoup
from msgspec.structs import replace

from jaxwright.advice.answer import answer
from jaxwright.advice.compat import Question, machine_of
from jaxwright.catalog import commands, gpus
from jaxwright.catalog.candidate import Source
from jaxwright.catalog.choosing import choose
from jaxwright.catalog.machine import ARM
from jaxwright.index import candidates, pages, view
from tests.support.commands import Jaxwright, new_environment, run
from tests.support.entries import LINUX, entry, many, write_index, write_pages
from tests.support.servers import static
from tests.support.wheels import links, make_wheel

CUDA11 = "jaxlib-0.4.11+cuda11.cudnn88-cp311-cp311-win_amd64.whl"
CUDA12 = "jaxlib-0.4.14+cuda12.cudnn89-cp311-cp311-win_amd64.whl"
CPU = "jaxlib-0.4.13+cpu-cp311-cp311-win_amd64.whl"
MARKUP = "<img src=x onerror=alert(1)></script>\"'&amp; {{ 1 }}"
NEW_GPUS = ("sm_75", "sm_80", "sm_90", "sm_100", "compute_120")


def plugin(release, tag, project, gpus, python="312", **facts):
    version = f"{release}+{tag}"
    return [
        entry(version, python, LINUX, project=f"jax_{project}_plugin", gpus=gpus, **facts),
        entry(version, "", LINUX, project=f"jax_{project}_pjrt", gpus=gpus, **facts),
    ]


VARIED = [
    entry("0.3.25+cuda11.cudnn82", "39", cuda="11.1", gpus=None, extras=(), has_dll_finder=False),
    entry("0.4.11+cuda11.cudnn86", cuda="11.8", tested="cpu"),
    entry("0.4.11+cuda11.cudnn88", cuda="11.8", tested="cpu"),
    entry("0.4.11+cuda11.cudnn88", "310", cuda="11.8"),
    entry("0.4.11+cuda11.cudnn88", "310", cuda="11.8", build="1"),
    entry("0.4.11+cuda11.cudnn88.noavx", "310", cuda="11.8"),
    entry("0.4.11+cuda11.cudnn88.sm35", "39", cuda="11.8", gpus=("sm_35",)),
    entry("0.4.12+cuda11.cudnn88.myfix", cuda="11.8", tested="gpu"),
    entry("0.4.13+cpu", tested="cpu"),
    entry("0.4.13+cpu.avx2", tested="cpu"),
    entry("0.4.13+cpu.noavx", "310", tested="cpu"),
    entry("0.4.13", "38"),
    entry("0.4.14+cuda12.cudnn89", cuda="12.1", gpus=("sm_80", "sm_90", "compute_90"), tested="gpu"),
    entry("0.4.15+cuda12.cudnn89", cuda="12.1", tested="gpu", yanked=MARKUP),
    entry("0.4.16+cuda12.cudnn89", cuda="12.1", tested="gpu", removed=True),
    entry("0.4.6+cuda11.cudnn86", "310", LINUX, cuda="11.8"),
    entry("0.4.23+cuda12.cudnn89", "311", LINUX, cuda="12.2"),
    entry("0.4.25+cuda12.cudnn89", "311", LINUX, cuda="12.2"),
    entry("0.7.1+cpu", "312", LINUX),
    *plugin("0.4.34", "cuda12.cudnn91", "cuda12", NEW_GPUS, cuda="12.3"),
    *plugin("0.4.38", "cuda12.cudnn91", "cuda12", NEW_GPUS, cuda="12.3"),
    *plugin("0.7.1", "cuda12.cudnn98", "cuda12", NEW_GPUS, cuda="12.8"),
    *plugin("0.7.1", "cuda12.cudnn98.sm60", "cuda12", ("sm_60",), cuda="12.8"),
    *plugin("0.7.1", "cuda12.cudnn912.sm60", "cuda12", ("sm_60",), cuda="12.9"),
    *plugin("0.7.1", "cuda13.cudnn912", "cuda13", NEW_GPUS, cuda="13.0"),
    *plugin("0.7.1", "rocm7", "rocm7", ("gfx942", "gfx1100")),
    entry("1.0", "", "any", project="tool"),
]
CHOICES = {
    "platform": ["windows", "windows", "linux", "any"],
    "gpu": [
        "",
        "3060",
        "RTX 5080",
        "GTX 780",
        "GTX 1080 Ti",
        "H100",
        "8.9",
        "RX 7900 XTX",
        "gfx1030",
        "Jetson Orin Nano",
    ],
    "driver": ["", "", "", "451.48", "472.12", "526.1", "528.33", "575.51.03", "581.15", "31.0.15.1601"],
    "python": ["", "", "3.8", "3.9", "3.10", "3.11", "3.11", "3.12", "3.13"],
    "jaxlib": ["", "", "", "", "", "0.3.25", "0.4.11", "0.4.13", "0.4.25", "0.4.34", "0.7.1"],
    "processor": ["", "", "", "baseline", "avx", "avx2"],
    "cuda": [""] * 12 + ["11.2", "11.8", "12.7", "13.1"],
    "cudnn": [""] * 12 + ["8.6", "8.8", "8.9", "9.14"],
}

WINDOWS_SMI = """\
+-----------------------------------------------------------------------------------------+
| NVIDIA-SMI 566.36                 Driver Version: 566.36         CUDA Version: 12.7     |
|-----------------------------------------+------------------------+----------------------+
| GPU  Name                  Driver-Model | Bus-Id          Disp.A | Volatile Uncorr. ECC |
| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |
|=========================================+========================+======================|
|   0  NVIDIA GeForce RTX 3060 ...  WDDM  |   00000000:01:00.0  On |                  N/A |
| N/A   45C    P8             11W /   95W |     512MiB /   6144MiB |      2%      Default |
+-----------------------------------------+------------------------+----------------------+
|  GPU   GI   CI        PID   Type   Process name                              GPU Memory |
|    0   N/A  N/A      1234    C+G   C:\\Windows\\explorer.exe                     N/A      |
"""


def smi_table(header, row):
    return f"| NVIDIA-SMI {header} |\n| GPU  Name  Persistence-M| Bus-Id |\n|   0  {row}  | 0000:00:04.0 Off |"


def in_chromium(test):
    return pytest.mark.slow(pytest.mark.needs("chromium")(test))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        quiet.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def new_page(browser):
    """Opens pages, and fails the test on an error in their script, or on any request but for a page."""
    contexts, faults = [], []

    def open_page(address, **options):
        contexts.append(browser.new_context(permissions=["clipboard-read"], **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.goto(address)
        if options.get("java_script_enabled", True):
            page.wait_for_selector("main")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """The folder, and its address."""
    folder = tmp_path_factory.mktemp("site") / "wheels"
    write_index(folder, VARIED)
    with static(folder.parent) as server:
        yield folder, f"{server}/wheels"


@pytest.fixture
def page(new_page, varied):
    return new_page(f"{varied[1]}/#platform=windows")


_SHOWN = """(selections) => {
    const texts = (selector) => [...document.querySelectorAll(selector)].map((found) => found.textContent);
    const wheels = (selector) => [...document.querySelectorAll(selector)].map((summary) => summary.title);
    const shown = [];
    for (const selection of selections) {
        history.replaceState(null, "", `#${selection}`);
        dispatchEvent(new Event("hashchange"));
        document.querySelector("#others > button").click();
        shown.push({
            verdict: texts("#verdict")[0], best: texts("#best h3")[0] ?? null, others: wheels("#others summary"),
            command: texts("#best pre")[0], cautions: texts("#best .cautions p"), reasons: texts("#reasons p"),
            changes: texts("#changes summary b"), changed: wheels("#changes summary"), gpu: texts("#gpu-note")[0],
        });
    }
    return shown;
}"""


def shown_for(page, *selections):
    return page.evaluate(_SHOWN, [urlencode({"platform": "windows"} | selection) for selection in selections])


def best(page):
    return page.inner_text("#best h3")


def machine_for(selection):
    flags = {name.replace("processor", "cpu_features"): value for name, value in selection.items()}
    del flags["installer"]
    machine = machine_of(Question(**flags | {"gpu": flags["gpu"] or "none"}), reporter=None)
    # compat always has a system: the one that it runs on.
    if selection["platform"] == "any" and machine.platform != ARM:
        return replace(machine, platform=None)
    return machine


def words(command):
    return [shlex.split(line) for line in command.split("\n")]


@in_chromium
def test_it_recommends_what_compat_does_over_a_grid_of_machines(page, varied):
    dice, offered = random.Random(14), candidates.listed(VARIED)
    choices = CHOICES | {"installer": commands.INSTALLERS}
    grid = [{name: dice.choice(options) for name, options in choices.items()} for _ in range(400)]
    recommended, verdicts = set(), set()
    for selection, shown in zip(grid, shown_for(page, *grid), strict=True):
        machine = machine_for(selection)
        choice = choose(machine, offered)
        verdicts.add(shown["verdict"])
        assert shown["best"] == (choice.best and choice.best.candidate.name), selection

        # compat may go on to upstream, but where it stays in the index it takes the same wheel.
        among_all = choice.best and answer(machine, VARIED).best
        if among_all and among_all.candidate.source is Source.INDEX:
            assert shown["best"] == among_all.candidate.name, selection

        # The page also offers the CPU where compat has other ways left.
        changes = [(fit.change.lower(), fit.candidate.name) for fit in choice.changes]
        titles = [title.lower().removeprefix("or ") for title in shown["changes"]]
        shown_changes = list(zip(titles, shown["changed"], strict=True))
        assert shown_changes[: len(changes)] == changes, selection
        assert all(title.startswith("run on the cpu") for title in titles[len(changes) :]), selection

        if choice.best:
            wheel = choice.best.candidate
            recommended.add(wheel.name)
            assert shown["others"] == [fit.candidate.name for fit in choice.fitting if fit is not choice.best]
            assert shown["cautions"] == [*(doubt.why for doubt in choice.best.doubts), *commands.caveats(wheel)]
            expected = commands.steps(wheel, varied[1], machine, selection["installer"])
            assert words(shown["command"]) == words("\n".join(expected))
            assert "-y" not in shown["command"].split()
    assert len(recommended) >= 15
    assert verdicts == {"Install this wheel", "This wheel may fit", "No wheel fits"}


@in_chromium
@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"gpu": "RTX 3060", "driver": "566.36"}, "jaxlib-0.4.14+cuda12.cudnn89-"),
        ({"gpu": "RTX 3060", "driver": "472.12"}, "jaxlib-0.4.11+cuda11.cudnn88-"),
        ({"gpu": "RTX 3060", "cpu-features": "baseline"}, "jaxlib-0.4.11+cuda11.cudnn88.noavx-"),
        ({"gpu": "RTX 5080", "platform": "linux", "driver": "581.15"}, "jax_cuda13_plugin-0.7.1+"),
        ({"gpu": "GTX 1080 Ti", "platform": "linux", "python": "3.12"}, "jax_cuda12_plugin-0.7.1+cuda12.cudnn98.sm60-"),
        ({"gpu": "RX 7900 XTX", "platform": "linux"}, "jax_rocm7_plugin-0.7.1+"),
    ],
)
def test_the_compat_command_prints_the_same_line(page, varied, jaxwright, selection, expected):
    selection = {"platform": "windows"} | selection
    flags = [f"--{name}={value}" for name, value in selection.items()]
    rows = jaxwright("compat", "--json", "--wheels", varied[0], "--index-url", varied[1], *flags).json
    (row,) = [row for row in rows if row["recommended"]]
    (shown,) = shown_for(page, selection | {"processor": selection.get("cpu-features", "")})
    assert shown["best"] == row["name"]
    assert shown["best"].startswith(expected)
    assert words(shown["command"]) == words(row["commands"]["pip"][0])


@in_chromium
def test_someone_who_knows_only_what_nvidia_smi_prints(page):
    page.fill("#smi", WINDOWS_SMI)
    assert [page.input_value(field) for field in ("#gpu", "#driver", "#cuda")] == [
        "NVIDIA GeForce RTX 3060",
        "566.36",
        "",
    ]
    assert (page.inner_text("#verdict"), best(page)) == ("Install this wheel", CUDA12)
    assert page.locator("pre:visible").count() == 1

    # The ceiling alone. Nothing is installed, so a wheel for CUDA 11.8 fits under 11.4.
    for ceiling, expected in {"12.7": CUDA12, "13.1": CUDA12, "CUDA Version: 11.4": CUDA11, "11,6": CUDA11}.items():
        page.fill("#driver", ceiling)
        assert best(page) == expected
    page.select_option("#jaxlib", "0.4.11")
    page.fill("#driver", "10.2")
    assert page.inner_text("#changes summary b >> nth=0") == "Update the driver to 452.39 or later"


@in_chromium
def test_each_form_of_nvidia_smis_output_is_read(page):
    linux, wsl = "470.82.01  Driver Version: 470.82.01  CUDA Version: 11.4", "535.54.06  Driver Version: 536.40"
    cases = {
        smi_table(linux, "Tesla T4            Off"): ["Tesla T4", "470.82.01", "linux"],
        smi_table(linux, "NVIDIA A100-SXM...  On "): ["NVIDIA A100-SXM", "470.82.01", "linux"],
        smi_table(linux, "GeForce GTX 166...  Off"): ["GTX 1660", "470.82.01", "linux"],
        smi_table(wsl, "NVIDIA GeForce RTX 4070 Ti     On "): ["NVIDIA GeForce RTX 4070 Ti", "536.40", "linux"],
        WINDOWS_SMI.replace("\n", "\r\n").replace(" ", "\u00a0"): ["NVIDIA GeForce RTX 3060", "566.36", "windows"],
        "GPU 0: Quadro RTX 4000 (UUID: GPU-1a2b)": ["Quadro RTX 4000", "566.36", "windows"],
        "name, driver_version\nNVIDIA L40S, 550.54.14": ["NVIDIA L40S", "550.54.14", "linux"],
        "Driver Version   : 531.14\nCUDA Version : 12.1\n  Product Name : NVIDIA A2": ["NVIDIA A2", "531.14", "linux"],
    }
    for text, expected in cases.items():
        page.fill("#smi", text)
        assert [page.input_value(field) for field in ("#gpu", "#driver", "#platform")] == expected

    page.fill("#smi", smi_table(linux, "NVIDIA GeForce ...  Off"))
    assert "nvidia-smi -L" in page.inner_text("#smi-note")
    assert page.inner_text("#verdict") == "This wheel may fit"
    page.fill("#smi", "'nvidia-smi' is not recognized as an internal or external command")
    assert "names no GPU" in page.inner_text("#smi-note")


@in_chromium
def test_a_driver_as_people_write_it(page):
    old = ["472,12", " 472.12 ", "R470", "470.82.01", "30.0.14.7212", "\uff14\uff17\uff12.12", "528.4"]
    shown = shown_for(page, *({"gpu": "3060", "driver": driver} for driver in [*old, "528,33"]))
    assert [each["best"] for each in shown] == [CUDA11] * len(old) + [CUDA12]
    page.fill("#driver", "newest")
    assert "Ignored" in page.inner_text("#driver-note")


@in_chromium
def test_the_list_of_gpus_is_searched(page):
    page.locator("#gpu").press_sequentially("3060")
    assert page.locator("#gpus li").all_inner_texts() == ["RTX 3060"]
    page.keyboard.press("Enter")
    assert (page.input_value("#gpu"), page.is_visible("#gpus")) == ("RTX 3060", False)

    page.fill("#gpu", "30")
    assert page.locator("#gpus li").all_inner_texts()[0] == "RTX 3050"
    page.fill("#gpu", "a10")
    assert page.locator("#gpus li").all_inner_texts()[:2] == ["A10", "A100"]
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert "sm_80" in page.inner_text("#gpu-note")
    page.fill("#gpu", "geforce 108")
    page.click("#gpus li")
    assert (page.input_value("#gpu"), best(page)) == ("GTX 1080", CUDA11)


@in_chromium
def test_every_gpus_name_is_read_as_compat_reads_it(page):
    names = [*gpus.names(), *gpus.amd_names(), "rtx3080ti", "NVIDIA A100-SXM4-40GB", "rx7900xtx", "T4", "sm_86", "12.0"]
    for name, shown in zip(names, shown_for(page, *({"gpu": name} for name in names)), strict=True):
        gpu = gpus.parse_gpu(name)
        if isinstance(gpu, gpus.AmdGpu):
            assert f"({gpu.target})" in shown["gpu"]
        else:
            assert ("not x86" if gpu.is_on_arm else f"(sm_{gpu.capability})") in shown["gpu"]


@in_chromium
def test_no_wheel_fits_says_what_to_change(page):
    python, driver, too_new = shown_for(
        page,
        {"gpu": "RTX 4070", "python": "3.13"},
        {"gpu": "RTX 3060", "driver": "472.12", "jaxlib": "0.4.14"},
        {"gpu": "RTX 5080", "python": "3.12"},
    )
    assert {shown["verdict"] for shown in (python, driver, too_new)} == {"No wheel fits"}
    assert python["changes"][0] == "Use Python 3.11"
    assert driver["changes"][:2] == ["Update the driver to 528.33 or later", "Or take release 0.4.12"]
    assert driver["reasons"] == ["CUDA 12 needs driver 528.33 or later."]
    assert too_new["changes"][0] == "Use WSL2"


@in_chromium
def test_back_reload_and_a_shared_link_keep_the_selection(page, new_page, varied):
    def state(page):
        page.wait_for_selector("main")
        values = [page.input_value(field) for field in ("#gpu", "#driver", "#python", "#platform", "#cudnn")]
        return values, best(page), page.text_content("#best pre")

    page.fill("#gpu", "GTX 1080")
    page.fill("#driver", "531,14")
    page.select_option("#python", "3.10")
    page.select_option("#platform", "")
    page.click("#installed summary")
    page.select_option("#cudnn", "8.8")
    page.click("#best [role=tab]:text('conda')")
    before = state(page)
    assert before[0] == ["GTX 1080", "531,14", "3.10", "", "8.8"]
    assert before[2].startswith("conda create -n ")

    page.goto(f"{varied[1]}/simple/")
    page.go_back()
    assert state(page) == before
    page.reload()
    assert state(page) == before
    shared = new_page(page.url)
    assert state(shared) == before
    assert shared.is_visible("#cudnn")
    assert "0.4.16, which is not offered" in new_page(f"{varied[1]}/#jaxlib=0.4.16").inner_text("#jaxlib-note")


@in_chromium
def test_withdrawn_and_replaced_wheels_are_not_offered_and_the_unknown_is_no_fit(page):
    everything, no_code, no_name = shown_for(
        page, {"platform": "any"}, {"gpu": "3060", "jaxlib": "0.3.25"}, {"gpu": "RTX 9999"}
    )
    offered = " ".join([everything["best"], *everything["others"]])
    assert not re.search(r"0\.4\.1[56]|pjrt|cudnn88-cp310", offered)
    assert "cudnn88-1-cp310" in offered
    assert no_code["verdict"] == no_name["verdict"] == "This wheel may fit"
    assert no_code["cautions"][0] == "Which GPUs it has code for is not known."
    assert no_code["command"].startswith("conda create")

    page.click("#files summary")
    assert page.locator(".replaced a").all_inner_texts() == ["jaxlib-0.4.11+cuda11.cudnn88-cp310-cp310-win_amd64.whl"]
    assert page.inner_text(".yanked p") == MARKUP
    assert "0.4.16" not in page.inner_text("body")


@in_chromium
def test_no_pin_is_given_where_it_could_install_a_yanked_sibling(new_page, tmp_path):
    home = write_pages(tmp_path, [entry("0.4.13+cpu"), entry("0.4.13+cpu", "310", yanked="wrong results")])
    page = new_page(home.as_uri())
    not_said, yanked, good = shown_for(page, {}, {"python": "3.10"}, {"python": "3.11"})
    assert (not_said["best"], not_said["command"]) == (CPU, "")
    assert "jaxlib==0.4.13+cpu" in good["command"]
    assert (yanked["verdict"], yanked["changes"]) == ("No wheel fits", ["Use Python 3.11"])
    page.select_option("#python", "3.10")
    assert "pip install" not in page.text_content("body")


@in_chromium
def test_what_a_link_says_stays_text(page):
    (shown,) = shown_for(page, {"gpu": MARKUP + " $& <wheel>", "python": MARKUP, "installer": "__proto__"})
    assert shown["cautions"] == [f"The compute capability of the {MARKUP} $& <wheel> is not known."]
    assert page.locator("img").count() == 0


@in_chromium
@pytest.mark.needs("linux")
@pytest.mark.parametrize("scheme", ["http", "file"])
def test_the_copied_command_installs_from_wherever_the_page_is(new_page, jaxwright, tmp_path, scheme):
    folder = tmp_path / "R&D's $HOME `id` 100% wh\u00e9els!"
    for project in ("numpy", "scipy", "ml_dtypes"):
        make_wheel(tmp_path / "others", project, "0.1")
    make_wheel(tmp_path / "others", "jax", "0.4.13")
    make_wheel(folder, version="0.4.13+cpu", tag="cp311-cp311-linux_x86_64")
    jaxwright("index", "--wheels", folder)
    (tmp_path / "empty").mkdir()

    with static(tmp_path) as server:
        address = (folder / "index.html").as_uri()
        page = new_page(address.replace(tmp_path.as_uri(), server) if scheme == "http" else address)
        for installer in ("pip", "uv"):
            page.click(f"#best [role=tab]:text('{installer}')")
            page.click("#best .copy")
            page.focus("#smi")
            page.keyboard.press("Control+V")
            command = page.input_value("#smi")
            assert ("--trusted-host 127.0.0.1:" in command) == ((scheme, installer) == ("http", "pip"))

            python = new_environment(tmp_path / installer)
            places = {"INDEX_URL": f"{server}/empty", "FIND_LINKS": f"{server}/others/", "PYTHON": str(python)}
            env = {f"{tool}_{name}": value for tool in ("PIP", "UV") for name, value in places.items()}
            env["UV_DEFAULT_INDEX"] = places["INDEX_URL"]
            Jaxwright(tmp_path, jaxwright.env | env, ("sh", "-c"))(f"{shlex.quote(sys.executable)} -m {command}")
            assert run(python, "-c", "import jaxlib.version as v; print(v.__version__)") == "0.4.13+cpu"


@in_chromium
@pytest.mark.parametrize(
    ("address", "windows", "linux"),
    [
        ("https://HOST/jax/", "https://HOST/jax/simple/", None),
        ("http://me:secret@HOST/index.html?key=1", "http://HOST/simple/ --trusted-host HOST", None),
        ("file://127.0.0.1/share/my wheels/index.html", "file://127.0.0.1/share/my%20wheels/simple/", None),
        ("file:///D:/wheels/index.html", "file:///D:/wheels/simple/", "file:///mnt/d/wheels/simple/"),
    ],
)
def test_the_commands_name_the_address_that_the_page_was_opened_at(browser, varied, address, windows, linux):
    """The browser is handed the page, and connects to nothing."""
    host = varied[1].split("/")[2]
    page = browser.new_page(offline=True)
    page.route("**/*", lambda route: route.fulfill(path=varied[0] / "index.html"))
    page.goto(address.replace("HOST", host))
    page.wait_for_selector("main")
    shown = shown_for(page, {"platform": "windows"}, {"platform": "linux"})
    page.close()
    for each, expected in zip(shown, [windows, linux or windows], strict=True):
        assert shlex.split(each["command"].partition("--extra-index-url")[2]) == expected.replace("HOST", host).split()


@in_chromium
def test_a_stated_address_comes_before_the_pages_own(new_page, tmp_path):
    home = write_pages(tmp_path, VARIED, index_url="http://lab.test/jax")
    ending = "--extra-index-url http://lab.test/jax/simple/ --trusted-host lab.test"
    assert new_page(home.as_uri()).text_content("#best pre").endswith(ending)
    assert pages.addresses_in(tmp_path).index_url == "http://lab.test/jax"


def luminance(colour):
    channels = [int(number) / 255 for number in re.findall(r"\d+", colour)[:3]]
    linear = [value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@in_chromium
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_on_a_phone(new_page, varied, theme):
    """The sizes and the contrast are WCAG's."""
    phone = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}
    page = new_page(f"{varied[1]}/#gpu=3060&cuda=12.7&platform=linux", color_scheme=theme, **phone)
    page.tap("#files summary")
    page.tap("#gpu")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    boxes = [
        each.bounding_box() for each in page.locator(":is(input, select, button, summary, #gpus li):visible").all()
    ]
    assert len(boxes) > 12
    assert min(min(box["width"], box["height"]) for box in boxes) >= 44

    colours = "field => [getComputedStyle(field, '::placeholder').color, getComputedStyle(field).backgroundColor]"
    darker, lighter = sorted(map(luminance, page.eval_on_selector("#driver", colours)))
    assert (lighter + 0.05) / (darker + 0.05) >= 4.5


@in_chromium
def test_without_javascript_each_wheel_has_its_link_and_command(new_page, varied):
    page = new_page(f"{varied[1]}/", java_script_enabled=False)
    assert not page.is_visible("form")
    assert page.locator("a:visible").count() == len(VARIED) - 1
    wheel = page.locator("li", has_text=CUDA12).inner_text()
    assert "ran on a GPU · driver 528.33 or later" in wheel
    assert 'pip install jax==0.4.14 "jaxlib[cuda]==0.4.14+cuda12.cudnn89"' in wheel
    assert "--extra-index-url INDEX_ADDRESS/simple/" in wheel


@pytest.mark.parametrize(
    ("tag", "code", "is_held_back"),
    [
        ("cuda12.cudnn98.sm70", ("sm_70",), True),
        ("cuda12.cudnn98", ("sm_50", "sm_100", "compute_120"), True),
        ("cuda12.cudnn98", NEW_GPUS, False),
        ("cuda12.cudnn912", ("sm_50", "sm_100", "compute_120"), False),
    ],
)
def test_the_plain_lists_command_serves_the_wheels_oldest_gpu(tmp_path, tag, code, is_held_back):
    home = write_pages(tmp_path, plugin("0.6.2", tag, "cuda12", code))
    (command,) = BeautifulSoup(home.read_text(encoding="utf-8"), "html.parser").select("#files pre")
    assert ("nvidia-cudnn-cu12<9.11" in shlex.split(command.text)) == is_held_back


@in_chromium
def test_a_large_index_gives_the_same_answer_and_whole_links(new_page, tmp_path):
    entries = many(2000)
    home = write_pages(tmp_path, entries, wheels_url="https://files.test/jax")
    page = new_page(f"{home.as_uri()}#gpu=3060&driver=472.12&python=3.10&platform=windows")
    name = "jaxlib-0.4.28+cuda11.cudnn89-cp310-cp310-win_amd64.whl"
    assert best(page) == name
    assert page.get_attribute("#best a", "href").startswith(
        f"https://files.test/jax/{name.replace('+', '%2B')}#sha256="
    )
    page.select_option("#python", "3.9")
    assert page.url.startswith(home.as_uri())
    assert new_page(home.as_uri(), java_script_enabled=False).locator("a:visible").count() == 2000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entries", "wheels_url"),
    [
        (lambda: many(2000), None),
        (lambda: many(2000, [LINUX]), "https://github.com/some-laboratory/jax-wheels/releases/download/wheels"),
        (lambda: [entry(f"0.4.11+cuda11.cudnn88.try{number}", cuda="11.8") for number in range(2000)], None),
        (lambda: [entry(f"0.{number // 50}.{number % 50}+cuda12.cudnn89") for number in range(2000)], None),
        (lambda: many(250, [LINUX]), None),
    ],
    ids=["a lab's", "hosted apart", "all labels", "all releases", "the most in full"],
)
def test_two_thousand_wheels_take_under_500_kb(tmp_path, entries, wheels_url):
    entries = entries()
    home = write_pages(tmp_path, entries, wheels_url=wheels_url)
    assert home.stat().st_size < 500_000
    hashes = {name: link["href"].partition("#sha256=")[2] for name, link in links(home).items()}
    assert hashes == {each.file_name: each.sha256 for each in entries}


@pytest.mark.slow
@pytest.mark.parametrize("filler", [0, 300])
def test_pip_reads_hashes_yanks_and_pythons_from_it(jaxwright, tmp_path, filler):
    good = make_wheel(tmp_path / "wheels", version="0.4.11+cpu")
    yanked = make_wheel(tmp_path / "wheels", version="0.4.12+cpu")
    make_wheel(tmp_path / "wheels", version="0.4.13+cpu", metadata="Requires-Python: >=4\n")
    jaxwright("index")
    jaxwright("yank", "--wheel", yanked.name, "--reason", MARKUP)
    listed = view.read(tmp_path / "wheels").entries.values()
    home = write_pages(tmp_path / "wheels", [*listed, *many(filler, ["macosx_11_0_ppc"])])

    def pip(requirement, code=0):
        flags = ["--dest", tempfile.mkdtemp(dir=tmp_path), "--no-index", "-f", home]
        return Jaxwright(tmp_path, program=(sys.executable, "-m", "pip"))("download", *flags, requirement, code=code)

    pip("jaxlib")
    assert [file.name for file in tmp_path.glob("tmp*/*.whl")] == [good.name]
    assert MARKUP in pip("jaxlib==0.4.12+cpu").err
    good.write_bytes(good.read_bytes() + b"\0")
    assert "DO NOT MATCH THE HASHES" in pip("jaxlib", code=1).err


@pytest.mark.parametrize("filler", [0, 300])
def test_the_page_alone_gives_back_names_hashes_and_yanks(tmp_path, filler):
    entries = [each for each in VARIED if not each.removed] + many(filler, ["linux_x86_64"])
    write_pages(tmp_path, entries)
    shutil.rmtree(tmp_path / "simple")
    recovered = {each.file_name: (each.sha256, each.yanked) for each in pages.entries_in(tmp_path)}
    assert recovered == {each.file_name: (each.sha256, each.yanked) for each in entries}


def test_an_index_without_jaxlib_has_no_form(tmp_path):
    assert "no wheels yet" in write_pages(tmp_path, []).read_text(encoding="utf-8")
    text = write_pages(tmp_path, [entry("1.0", "", "any", project="tool")]).read_text(encoding="utf-8")
    assert "pip install tool===1.0" in text
    assert "<form" not in text
