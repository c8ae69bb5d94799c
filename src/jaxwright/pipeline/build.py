"""One build, from a plan to a wheel in the index."""

import dataclasses
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from jaxwright import __version__
from jaxwright.catalog.gpus import compiled_code
from jaxwright.catalog.support import known_faults, recipe_evidence
from jaxwright.errors import BuildError, JaxwrightError, ProofError, WheelError
from jaxwright.index.adding import add_copy
from jaxwright.index.folder import editing
from jaxwright.index.ledger import Entry
from jaxwright.pipeline.bazel import Server, kill_server
from jaxwright.pipeline.lane import Lane
from jaxwright.pipeline.plan import Plan
from jaxwright.pipeline.smoke import prove
from jaxwright.pipeline.sources import get_sources
from jaxwright.system import files
from jaxwright.system.report import Reporter, duration
from jaxwright.toolchain.cuda import find_cuobjdump
from jaxwright.toolchain.python import link_python
from jaxwright.toolchain.survey import Toolchain, prepare, survey
from jaxwright.wheel.binaries import gpu_code
from jaxwright.wheel.provenance import Provenance
from jaxwright.wheel.reader import open_wheel
from jaxwright.wheel.retag import Changes, new_name, retag


class Built(NamedTuple):
    entry: Entry
    run: int
    reused: int


@contextmanager
def occupy(lane: Lane, reporter: Reporter) -> Iterator[Server]:
    """Holds the lane against other builds, and stops its Bazel at the end, however that comes."""
    with files.lock(lane.lock, reporter):
        server = Server(lane)
        try:
            yield server
            server.shut_down()
        finally:
            # After Ctrl-C, Bazel would first wait for its compilers. What they finished is in the cache.
            kill_server(lane)


def build(plan: Plan, build_tag: int, server: Server, reporter: Reporter) -> Built:
    target, settings = plan.target, plan.settings
    if not target.canary:
        evidence = recipe_evidence(target.recipe, target.platform, bool(target.cuda))
        reporter.note(f"This recipe is {evidence.status}: {evidence.why}.")
        reporter.note("A first build takes an hour or more. Ctrl-C is safe: the same command goes on where it stopped.")
        for fault in known_faults(target.recipe.version, target.platform):
            reporter.warn(fault)
    with reporter.step("Checking this machine"):
        found = survey(target, settings)
        for problem in found.problems:
            if not problem.fatal:
                reporter.warn(f"{problem.subject}: {problem.cause} {problem.remedy}")
        toolchain = prepare(found, target, settings, reporter)

    provenance = Provenance(plan.inputs, toolchain.versions | {"jaxwright": __version__}, plan.bazelrc)
    changes = Changes(target.pair.tag, build=build_tag, platform=plan.wheel.platform, provenance=provenance)
    wheel = plan.work / str(plan.wheel.with_build(build_tag))
    run = reused = 0
    if _was_built_with(wheel, provenance):
        reporter.note(f"Going on with {wheel}, which an earlier run built.")
    else:
        if not target.canary:
            _prove_toolchain(plan, toolchain, reporter)
        run, reused = _compile(plan, toolchain, server, reporter)
        _retag(plan, changes)
    try:
        tested = _verify(plan, wheel, toolchain, reporter)
        with reporter.step("Listing the wheel"), editing(settings, reporter) as index:
            entry = add_copy(index, wheel, tested)
    except JaxwrightError as error:
        error.remedy += f"\nThe wheel is kept as {wheel}, and the same command goes on from there."
        raise
    wheel.unlink()
    return Built(entry, run, reused)


def _was_built_with(wheel: Path, provenance: Provenance) -> bool:
    with suppress(WheelError), open_wheel(wheel) as kept:
        return kept.provenance == provenance
    return False


def _prove_toolchain(plan: Plan, toolchain: Toolchain, reporter: Reporter) -> None:
    """Builds and tries the canary, once for each toolchain. Its wheel is not listed."""
    # The user's options may name targets and configs that only jax has.
    canary = Plan(
        dataclasses.replace(plan.target, canary=True, fixes=()), structs.replace(plan.settings, bazel_option=())
    )
    proof = f"proved {toolchain.digest}"
    if canary.lane.recall().get(proof):
        return
    reporter.note("This toolchain is new, so the canary goes first.")
    with occupy(canary.lane, reporter) as server:
        _compile(canary, toolchain, server, reporter)
        provenance = Provenance(canary.inputs, toolchain.versions, canary.bazelrc)
        wheel = _retag(canary, Changes(canary.target.pair.tag, platform=canary.wheel.platform, provenance=provenance))
        _verify(canary, wheel, toolchain, reporter)
        wheel.unlink()
        canary.lane.remember({proof: True})


def _compile(plan: Plan, toolchain: Toolchain, server: Server, reporter: Reporter) -> tuple[int, int]:
    """Leaves Bazel's wheel in the lane, and returns how many actions were run and how many reused."""
    lane, target = plan.lane, plan.target
    with reporter.step("Getting the sources"):
        get_sources(target, lane, plan.settings, reporter)
        link_python(toolchain.python, lane.python)
        # Bazel reads the lane's copy, whose path is sure to be one that it can open.
        for rc in (lane.bazelrc, plan.work / ".bazelrc"):
            files.write(rc, plan.bazelrc)
        files.remove(lane.dist)

    history = lane.recall()
    with (plan.work / "build.log").open("w", encoding="utf-8", buffering=1) as log:
        if not target.canary:
            with reporter.step("Fetching and analysing, before any compile"):
                server.run(plan, toolchain, ["build", "--nobuild", plan.label], log, reporter)
        seconds = history.get(target.id) or history.get("last")
        with reporter.step("Compiling" + (f" (the last such build took {duration(seconds)})" if seconds else "")):
            started = time.monotonic()
            actions = server.run(plan, toolchain, plan.run_command, log, reporter)
    # Bazel does not count the actions that were already up to date, so the lane's largest total stands in.
    total, seconds = max(actions.total, history.get("actions", 0)), time.monotonic() - started
    lane.remember({"actions": total, target.id: seconds, "last": seconds})
    return actions.run, total - actions.run - actions.internal


def _retag(plan: Plan, changes: Changes) -> Path:
    made = list(plan.lane.dist.glob("*.whl"))
    if len(made) != 1:
        raise BuildError(f"Bazel left {len(made)} wheels in {plan.lane.dist}.", f"See {plan.work / 'build.log'}.")
    with open_wheel(made[0]) as wheel:
        name = new_name(wheel, changes)
        if name.with_build(0) != plan.wheel:
            raise BuildError(
                f"Bazel made {made[0]}, not {plan.wheel}.", "Check that the recipe's commit is of that release."
            )
        with files.writing(plan.work / str(name)) as output:
            retag(wheel, changes, output)
    return plan.work / str(name)


def _verify(plan: Plan, wheel: Path, toolchain: Toolchain, reporter: Reporter) -> str:
    """Returns how far the wheel was tested."""
    with reporter.step("Trying the wheel in a fresh environment"):
        if toolchain.cuda:
            own = toolchain.cuda.program("cuobjdump")
            _check_gpu_code(plan, wheel, own if own.is_file() else find_cuobjdump(plan.settings), reporter)
        return prove(wheel, plan.target, toolchain, reporter)


def _check_gpu_code(plan: Plan, wheel: Path, cuobjdump: Path | None, reporter: Reporter) -> None:
    if not cuobjdump:
        # The doctor requires it for jaxlib, so this is the canary.
        reporter.warn("This toolkit has no cuobjdump, so the canary's GPU code was not read back.")
        return
    with open_wheel(wheel) as opened, tempfile.TemporaryDirectory(dir=plan.lane.root / "tmp") as folder:
        found = gpu_code(opened.verify(unpack_to=Path(folder)), cuobjdump)
    if found != (wanted := compiled_code(plan.target.gpus)):
        raise ProofError(
            f"cuobjdump finds code for {', '.join(found or ['no GPU'])} in the wheel, not for {', '.join(wanted)}.",
            "Look for a Bazel option or a patch that sets TF_CUDA_COMPUTE_CAPABILITIES.",
        )
