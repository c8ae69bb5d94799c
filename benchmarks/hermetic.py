"""The Bazel actions that each saving of a hermetic build leaves out, on the tests' small repository of jax's shape."""

import tempfile
from pathlib import Path

from tests.support import jaxshaped
from tests.support.commands import Jaxwright, write_files


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        github = jaxshaped.GitHub(folder / "github")
        github.publish_bazel()
        jaxwright = Jaxwright(folder)
        jaxwright.env |= {"JAXWRIGHT_ROOT": str(folder / "root")}
        jaxwright.env |= {"PIP_FIND_LINKS": str(jaxshaped.released_wheels(folder / "released"))}

        def build(titles: list[str], *flags: object) -> None:
            outcomes = jaxwright("build", "--json", "--cuda", "13", *flags, env=variables).json
            for title, built in zip(titles, outcomes, strict=True):
                print(f"| {title} | {built['actions_run']} |", flush=True)

        print("| Build | Actions run |\n| --- | --- |")
        with github.serving() as variables:
            plugin = ["Plugin and pjrt, beside upstream's jaxlib", "Their second Python"]
            build(plugin, "--jaxlib", jaxshaped.RELEASE, "--python", "3.11,3.12")
            # Without AVX, it shares no compile with those.
            trees = ("--source", github.jax, "--xla-source", github.xla, "--cpu-features", "baseline")
            build(["All three wheels, from working trees"], *trees)
            write_files(github.xla, {"gpu/0.c": jaxshaped.c_file("xla_gpu_0", 1)})
            build(["The same, after an edit to one file of XLA's GPU compiler"], *trees)


if __name__ == "__main__":
    main()
