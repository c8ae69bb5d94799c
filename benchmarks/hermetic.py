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

        def build(title: str, *flags: object) -> None:
            (built,) = jaxwright("build", "--json", "--cuda", "13", *flags, env=variables).json
            print(f"| {title} | {built['actions_run']} |", flush=True)

        print("| Build | Actions run |\n| --- | --- |")
        with github.serving() as variables:
            trees = ("--source", github.jax, "--xla-source", github.xla)
            build("All three wheels, from working trees", *trees)
            write_files(github.xla, {"gpu/0.c": jaxshaped.c_file("xla_gpu_0", 1)})
            build("The same, after an edit to one file of XLA's GPU compiler", *trees)

            release = ("--jaxlib", jaxshaped.RELEASE)
            jaxwright("clean")
            build("Plugin and pjrt beside upstream's jaxlib, with no cache", *release, "--python", "3.11")
            jaxwright("clean")
            build("Their second Python, with no cache", *release, "--python", "3.12")


if __name__ == "__main__":
    main()
