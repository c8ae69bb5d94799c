"""What is installed in another Python, read from its files so that nothing there has to import."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import unquote

from packaging.version import InvalidVersion, Version

from jaxwright.catalog.versions import Pair
from jaxwright.errors import InputError, WheelError
from jaxwright.system import files
from jaxwright.toolchain.probing import probe
from jaxwright.wheel import provenance
from jaxwright.wheel.binaries import search_path
from jaxwright.wheel.names import normalized

_PLUGIN = re.compile(r"(?:win)?jax_cuda(\d+)_(?:plugin|pjrt)")


@dataclass(frozen=True)
class Installation:
    executable: Path
    python: Version
    path: list[Path]

    @classmethod
    def of(cls, executable: Path) -> "Installation":
        probed = probe(executable, "libraries", env=os.environ)
        if not (found := probed.stages.get("python")):
            raise InputError(f"{executable} does not run as Python 3.7 or later: {probed.ending}", "Check --python.")
        return cls(executable, Version(found["version"]), [Path(folder) for folder in found["path"]])

    @cached_property
    def packages(self) -> dict[str, Distribution]:
        """By name. Of two with one name, the one that would be imported."""
        listed = list(distributions(path=list(map(str, self.path))))
        return {normalized(name): package for package in reversed(listed) if (name := _name(package))}

    def version(self, name: str) -> Version | None:
        with suppress(KeyError, InvalidVersion, TypeError):
            return Version(self.packages[name].version)
        return None

    @property
    def release(self) -> Version | None:
        """jaxlib's, without its local tag, or else jax's."""
        version = self.version("jaxlib") or self.version("jax")
        return Version(version.base_version) if version else None

    def find(self, pattern: str) -> list[Path]:
        return [match for folder in self.path for match in sorted(folder.glob(pattern))]

    @property
    def plugins(self) -> list[str]:
        return sorted(filter(_PLUGIN.fullmatch, self.packages))

    @cached_property
    def gpu_binaries(self) -> list[Path]:
        """The compiled modules that only a CUDA build has."""
        found = [*self.find("jaxlib/cuda/_*"), *self.find("jax_cuda*_plugin/_*"), *self.find("jax_plugins/*cuda*/*")]
        return [path for path in found if path.suffix in (".pyd", ".so", ".dll")]

    @cached_property
    def inputs(self) -> provenance.Inputs | None:
        with suppress(WheelError):
            text = self.packages["jaxlib"].read_text(provenance.FILE_NAME)
            return provenance.Provenance.from_json(text).inputs if text else None
        return None

    @cached_property
    def pair(self) -> Pair | None:
        """None for a CPU build. Either half may be unknown."""
        if self.plugins:
            line = _PLUGIN.fullmatch(self.plugins[-1])
            return Pair(int(line[1]) if line else None, None)
        if not self.gpu_binaries:
            return None
        # A wheel that was only renamed has its tag nowhere but in the address that it came from.
        origin = re.search(
            r"jaxlib-[\d.]+\+([\w.]+)-", unquote(self.packages["jaxlib"].read_text("direct_url.json") or "")
        )
        version = self.version("jaxlib")
        return Pair.of_tag((version and version.local) or (origin[1] if origin else None)) or Pair(None, None)

    @property
    def oldest_jaxlib(self) -> Version | None:
        """The oldest that the installed jax takes."""
        texts = map(files.read_text, self.find("jax/version.py")[:1])
        match = re.search(r"_minimum_jaxlib_version = .([\d.]+)", "".join(texts))
        return Version(match[1]) if match else None

    @property
    def library_folders(self) -> list[Path]:
        """Where XLA looks before the system does: a plugin in NVIDIA's pip packages, jaxlib along its run path."""
        if self.plugins:
            return [*self.find("nvidia/*/lib"), *self.find("nvidia/*/bin"), *self.find("nvidia/*/bin/x86_64")]
        return [folder for binary in self.find("jaxlib/xla_extension.so")[:1] for folder in search_path(binary)]


def _name(package: Distribution) -> str | None:
    """A folder that an interrupted pip left behind has none."""
    return package.name if package.read_text("METADATA") or package.read_text("PKG-INFO") else None
