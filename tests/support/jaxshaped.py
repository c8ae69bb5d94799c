"""Git repositories in the shape of today's jax and XLA, and a mirror of GitHub that has them and a real Bazel."""

import hashlib
import shutil
from contextlib import contextmanager
from pathlib import Path

from jaxwright.builders import hermetic_canary
from jaxwright.system import files
from jaxwright.toolchain.bazel import _date_ahead
from jaxwright.toolchain.layout import tree
from tests.support import downloads
from tests.support.commands import run, write_files
from tests.support.servers import static
from tests.support.upstream import Upstream
from tests.support.wheels import make_wheel

SHAPE = Path(__file__).with_name("jax-shaped")
# Newer than any that jaxwright knows.
RELEASE = "0.99.0"
BAZEL_RELEASE = "bazelbuild/bazel/releases/download/7.7.0/bazel-7.7.0-linux-x86_64"
# How many C files each part has.
XLA_PARTS = {"core": 6, "cpu": 4, "gpu": 5}
JAXLIB_PARTS = {"cpu": 3, "gpu": 2}


def c_file(name, value=0):
    return f"int {name}(void) {{ return {value}; }}\n"


def _contents(folder):
    return {name[1:]: path.read_bytes() for name, path in tree(folder, "") if "__pycache__" not in name}


def xla_files():
    sources = {f"{part}/{n}.c": c_file(f"xla_{part}_{n}") for part, count in XLA_PARTS.items() for n in range(count)}
    return _contents(SHAPE / "xla") | sources


def jax_files(release, xla_commit):
    contents = _contents(SHAPE / "jax")
    for part, count in JAXLIB_PARTS.items():
        contents |= {f"jaxlib/{part}/{n}.c": c_file(f"jaxlib_{part}_{n}") for n in range(count)}
    contents["jaxlib/gpu/0.c"] = "const char *built_for(void) { return GPU; }\n"
    contents["jaxlib/bindings.c"] = c_file("python", "PYTHON")
    contents["jaxlib/cpu/0.c"] = "#ifndef __AVX__\n#define __AVX__ 0\n#endif\n" + c_file("has_avx", "__AVX__")
    contents["jaxlib/pjrt.c"] = c_file("GetPjrtApi")
    contents["jax/version.py"] = f'_version = "{release}"\n'
    contents["third_party/xla/revision.bzl"] = f'XLA_COMMIT = "{xla_commit}"\n'
    contents[".gitignore"] = "*.egg-info\n__pycache__\n"

    canary = hermetic_canary.workspace()
    downloaded = {name: content for name, content in canary.items() if name.startswith(("rules_", "bazel_skylib"))}
    downloaded |= {f"xla/{name}": content for name, content in xla_files().items()}
    return contents | {f"downloaded/{name}": content for name, content in downloaded.items()}


class GitHub(Upstream):
    """With XLA, and with jax at the tag of one release."""

    def __init__(self, folder, release=RELEASE, changes=None):
        super().__init__(folder)
        self.jax, self.xla = folder / "jax-ml/jax", folder / "openxla/xla"
        self.xla_commit = self.commit("openxla/xla", xla_files())
        self.jax_commit = self.commit("jax-ml/jax", jax_files(release, self.xla_commit) | (changes or {}))
        run("git", "-C", self.jax, "tag", f"jax-v{release}")

    def publish_bazel(self, checksum=None):
        """The registries have no official binary, so its place is taken by a script that starts conda-forge's."""
        program = bazel_script().encode()
        published = f"{checksum or hashlib.sha256(program).hexdigest()}  {Path(BAZEL_RELEASE).name}\n"
        write_files(self.folder, {BAZEL_RELEASE: program, f"{BAZEL_RELEASE}.sha256": published})

    @contextmanager
    def serving(self):
        """Gives the variables for a build. Git reads the folder, since a plain web server has no shallow fetch."""
        with static(self.folder) as address:
            yield {
                "JAXWRIGHT_GITHUB_MIRROR": address,
                "GIT_CONFIG_COUNT": "1",
                "GIT_CONFIG_KEY_0": f"url.{self.folder.as_uri()}/.insteadOf",
                "GIT_CONFIG_VALUE_0": f"{address}/",
            }


def bazel_script():
    prefix = downloads.conda("bazel-7.7", "bazel=7.7")
    files.make_once(prefix / "dated", lambda _: _date_ahead(prefix))
    (unpacked,) = [folder for folder in (prefix / "share/bazel/install").iterdir() if folder.is_dir()]
    return (
        f"#!/bin/sh\nexport JAVA_HOME={prefix}/lib/jvm\n"
        f'[ "$1" = --version ] && exec {prefix}/bin/bazel-real --version\n'
        # The quick compiler alone halves the time of a server that lives for seconds.
        f'exec {prefix}/bin/bazel-real --install_base={unpacked} --host_jvm_args=-XX:TieredStopAtLevel=1 "$@"\n'
    )


def released_wheels(folder, release=RELEASE):
    """What the package index would have of that release: jax, and a jaxlib that says whose it is."""
    jax = {name: content for name, content in _contents(SHAPE / "jax").items() if name.startswith("jax/")}
    make_wheel(folder, "jax", release, members=jax, metadata="Requires-Dist: numpy\n")
    make_wheel(folder, "jaxlib", release, members={"jaxlib/__init__.py": "library = 'upstream'\n"})
    return folder


def clone(repository, folder):
    shutil.copytree(repository, folder)
    return folder
