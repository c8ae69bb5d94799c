"""What one build will be: its inputs, its wheel's name, its rc and Bazel's arguments. Nothing is written."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from jaxwright.catalog.target import Target
from jaxwright.catalog.versions import shorten
from jaxwright.errors import InputError, ListingError, ToolchainError
from jaxwright.index.folder import versions_of
from jaxwright.index.ledger import Entry
from jaxwright.pipeline.lane import Lane
from jaxwright.pipeline.sources import canary_files, trees_of
from jaxwright.settings import HOST_PLATFORM, Settings
from jaxwright.system import files
from jaxwright.system.templates import render
from jaxwright.toolchain import host
from jaxwright.toolchain.cuda import Cuda, find_cuda
from jaxwright.toolchain.cudnn import Cudnn, find_cudnn
from jaxwright.toolchain.python import choose_python, interpreter_in, site_packages
from jaxwright.wheel.names import WheelName, parse_name
from jaxwright.wheel.provenance import Inputs

_SECRET = re.compile(r"^--\w*_header\b|://[^/\s]*@|(token|secret|password|api_?key)\w*=", re.IGNORECASE)


class _Located(NamedTuple):
    folder: str
    version: str


class Standing(NamedTuple):
    """Whether the index has this wheel already, and if not, the build tag that it will get."""

    listed: Entry | None
    build: int = 0


@dataclass(frozen=True)
class Plan:
    target: Target
    settings: Settings

    @property
    def lane(self) -> Lane:
        return Lane.of(self.target, self.settings)

    @property
    def work(self) -> Path:
        return self.settings.work / self.target.id

    @property
    def wheel(self) -> WheelName:
        name = parse_name(self.target.wheel_name(host.platform_tag(self.target.platform)))
        assert name
        return name

    @property
    def working_folder(self) -> Path:
        return self.lane.workspace / ("" if self.target.canary else "build")

    @property
    def label(self) -> str:
        return "//:build_wheel" if self.target.canary else self.target.recipe.target

    @property
    def run_command(self) -> list[str]:
        recipe = self.target.recipe
        return [
            *("run", "--verbose_failures=true", self.label, "--"),
            f"--output_path={self.lane.dist.as_posix()}",
            f"--cpu={'AMD64' if self.target.platform == 'windows' else 'x86_64'}",
            *([f"--release={recipe.version}"] if self.target.canary else recipe.arguments),
        ]

    @cached_property
    def _cuda(self) -> Cuda | None:
        with suppress(ToolchainError):
            return find_cuda(self.target, self.settings) if self._can_look else None
        return None

    @cached_property
    def _cudnn(self) -> Cudnn | None:
        with suppress(ToolchainError):
            return find_cudnn(self.target, self.settings) if self._can_look else None
        return None

    @property
    def _can_look(self) -> bool:
        return bool(self.target.cuda) and self.target.platform == HOST_PLATFORM

    @cached_property
    def inputs(self) -> Inputs:
        target = self.target
        for option in self.settings.bazel_option:
            _check_option(option)
        if target.canary:
            commits = [f"canary {files.short_digest(*map(files.read_text, canary_files().values()))}"]
        else:
            commits = [f"{name} {pin.commit}" for name, pin in target.recipe.pins.items()]
        cudnn = self._cudnn.version if self._cudnn else target.cudnn
        return Inputs(
            commits=tuple(commits),
            fixes=tuple(fix.name for fix in target.fixes),
            cuda=str(target.cuda) if target.cuda else None,
            cudnn=str(cudnn) if cudnn else None,
            gpus=target.gpus,
            cpu_features=target.cpu_features,
            bazel_options=self.settings.bazel_option,
        )

    @cached_property
    def bazelrc(self) -> str:
        """A toolchain that is not on this machine shows under its folder's name without the digest."""
        target, lane = self.target, self.lane
        host.check_root_name(lane.root)

        def located(name: str, found: Cuda | Cudnn | None, version: Version | None) -> _Located | None:
            folder = found.layout.folder(lane.root) if found else lane.root / "tools" / f"{name}-{version}"
            return _Located(folder.as_posix(), str(version)) if version else None

        packages = choose_python(target, self.settings).packages
        return render(
            "bazelrc.j2",
            id=target.id,
            platform=target.platform,
            root=lane.root.as_posix(),
            python=interpreter_in(lane.python, target.platform).as_posix(),
            site_packages=site_packages(packages, target.python, target.platform).as_posix(),
            cuda=located("cuda", self._cuda, target.cuda),
            cudnn=located("cudnn", self._cudnn, target.cudnn),
            gpus=target.gpus,
            cpu_features=target.cpu_features,
            recipe_options=target.recipe.options,
            user_options=self.settings.bazel_option,
            xla=(lane.folder / "xla").as_posix() if "xla" in trees_of(target) else None,
            xla_name=target.recipe.xla_name,
            release_from=lambda release: (target.recipe.like or target.recipe.version) >= Version(release),
            quote=_quote,
        )

    def standing(self, ledger: dict[str, Entry], listed: dict[str, Entry], rebuild: bool) -> Standing:
        """Refuses a build whose wheel could not enter the index."""
        if not (earlier := versions_of(self.wheel, ledger.values())):
            return Standing(None)
        latest = earlier[-1]
        reasons = ["it is no longer in the folder, or has been changed"] if latest.file_name not in listed else []
        reasons += ["it is yanked"] if latest.yanked is not None else []
        reasons += self._differences(latest.inputs) if latest.inputs else ["jaxwright did not build it"]
        if not reasons:
            return Standing(latest)
        if rebuild:
            return Standing(None, latest.name.build_number + 1)
        raise ListingError(
            "\n".join(
                [f"The index has listed {latest.file_name}, and a name never comes to mean other bytes.", *reasons]
            ),
            "Add --rebuild to list this build under the next build tag, or give --wheels another folder.",
        )

    def _differences(self, listed: Inputs) -> list[str]:
        differences = [f"{k}: it has {v}" for k, v in vars(listed).items() if v != getattr(self.inputs, k)]
        # With no cuDNN here, any patch release of the one that was asked for will do.
        asked = self.target.cudnn
        if asked and listed.cudnn and not self._cudnn and shorten(Version(listed.cudnn), len(asked.release)) == asked:
            return [difference for difference in differences if not difference.startswith("cudnn:")]
        return differences


def _quote(text: str) -> str:
    """Bazel drops a lone backslash even inside quotes, and ends an unquoted word at a space or a #."""
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _check_option(option: str) -> None:
    if _SECRET.search(option):
        raise InputError(
            f"The Bazel option {option.partition('=')[0]} seems to hold a secret, and options are kept in the wheel.",
            "For a remote cache, put the credentials in its address: JAXWRIGHT_REMOTE_CACHE=https://user:token@host",
        )
    if not option.startswith("--"):
        raise InputError(f"{option} is not a Bazel option.", "Write each as one word: --bazel-option=--name=value")
