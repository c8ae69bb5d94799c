"""Makes a checked toolchain ready: gets Bazel and the target Python, and copies CUDA and cuDNN under the root."""

import os
import shutil
from pathlib import Path

from msgspec import Struct

from jaxwright.errors import ToolchainError
from jaxwright.settings import HOST_PLATFORM, Mirrors
from jaxwright.system import files
from jaxwright.system.report import Reporter
from jaxwright.system.root import Root
from jaxwright.toolchain.bazel import Bazel, as_named, get_bazel
from jaxwright.toolchain.doctor import Checkup
from jaxwright.toolchain.layout import Layout
from jaxwright.toolchain.locate import Toolchain
from jaxwright.toolchain.needs import HostTools, Needs
from jaxwright.toolchain.python import install_python, interpreter_in

# All that Bazel inherits. Anything else could steer the build, or make two machines' cache keys differ.
_INHERITED = (
    "HOME USER LOGNAME JAVA_HOME HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR "
    "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA NUMBER_OF_PROCESSORS OS PATHEXT PROCESSOR_ARCHITECTURE "
    "PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR"
)
# The earliest date that a zip can hold, so that the same files make the same wheel.
_ZIP_EPOCH = "315532800"


class Prepared(Struct, frozen=True):
    toolchain: Toolchain
    tools: HostTools
    bazel: Bazel
    root: Root

    @property
    def versions(self) -> dict[str, str]:
        return {"compiler": self.tools.compiler, "bazel": str(self.bazel.version)}

    @property
    def digest(self) -> str:
        """Changes when the compiler, CUDA, cuDNN or Bazel does."""
        copies = [layout.digest for layout in _nvidia_layouts(self.toolchain)]
        return files.short_digest(*self.versions.values(), *self.tools.variables.values(), *copies)

    def environment(self, python_link: Path) -> dict[str, str]:
        """Bazel's whole environment. `python_link` is the target Python's fixed folder."""
        path = [interpreter_in(python_link).parent, *self.tools.path]
        # Bazel fetches some repositories with Git. On Linux PATH is part of every key, and Git is on it already.
        if HOST_PLATFORM == "windows" and (git := shutil.which("git")):
            path.append(Path(git).parent)
        inherited = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED.split()}
        return {
            **inherited,
            **self.bazel.variables,
            **self.tools.variables,
            **dict.fromkeys(("TMP", "TEMP", "TMPDIR"), str(self.root.tmp)),
            "PATH": os.pathsep.join(map(str, path)),
            "JAXWRIGHT_COMPILER": self.tools.compiler,
            "SOURCE_DATE_EPOCH": _ZIP_EPOCH,
        }


def prepare(
    needs: Needs, toolchain: Toolchain, checkup: Checkup, root: Root, mirrors: Mirrors, reporter: Reporter
) -> Prepared:
    if fatal := [problem for problem in checkup.problems if problem.fatal]:
        causes = [f"{problem.subject}: {problem.cause}" for problem in fatal]
        remedies = dict.fromkeys(f"{problem.subject}: {problem.remedy}" for problem in fatal)
        raise ToolchainError("\n".join(["This machine is not ready for the build.", *causes]), "\n".join(remedies))
    assert checkup.tools

    root.tmp.mkdir(exist_ok=True)
    # Bazel keeps each command there, with the variables that a user's option gave it.
    files.make_private(root.cache)
    bazel = as_named(root, checkup.bazel) if checkup.bazel else get_bazel(needs.bazel, root, mirrors, reporter)
    install_python(toolchain.python, needs.packages, root, mirrors.conda)
    for layout in (*checkup.tools.layouts, *_nvidia_layouts(toolchain)):
        layout.assemble(root)
    return Prepared(toolchain, checkup.tools, bazel, root)


def _nvidia_layouts(toolchain: Toolchain) -> list[Layout]:
    return [found.layout for found in (toolchain.cuda, toolchain.cudnn) if found]
