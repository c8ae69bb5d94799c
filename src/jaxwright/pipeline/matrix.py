"""Runs a list of builds: skips those that the index has, and carries on past a failure."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby
from typing import NamedTuple

from jaxwright.catalog.matrix import expand
from jaxwright.catalog.target import Target
from jaxwright.errors import FileError, InputError, JaxwrightError, suggest
from jaxwright.index.folder import editing
from jaxwright.index.ledger import Entry
from jaxwright.pipeline.plan import Plan, Standing
from jaxwright.settings import Settings
from jaxwright.system.report import Reporter
from jaxwright.toolchain import host
from jaxwright.toolchain.python import version_of
from jaxwright.wheel.names import WheelName


class Outcome(NamedTuple):
    plan: Plan
    # built, skipped or failed
    result: str
    seconds: float
    entry: Entry | None = None
    error: JaxwrightError | None = None
    run: int = 0
    reused: int = 0


def make_plans(
    settings: Settings, reporter: Reporter, *, canary: bool, only: tuple[str, ...] = (), release_optional: bool = False
) -> list[Plan]:
    """`only` names builds by id or by group."""
    matrix = expand(settings, canary=canary, release_optional=canary or release_optional, python_version=version_of)
    known = list(dict.fromkeys(name for target in matrix.targets for name in (target.id, target.lane)))
    for name in only:
        if name not in known:
            raise InputError(f"No build or group here is called {name}.", suggest(name, known))
    targets = [target for target in matrix.targets if not only or {target.id, target.lane} & set(only)]
    for reason in matrix.left_out:
        reporter.note(f"Left out: {reason}")
    for note in dict.fromkeys(note for target in targets for note in target.notes):
        reporter.note(note)
    return [Plan(target, settings) for target in targets]


def refuse_shared_names(plans: list[Plan]) -> None:
    """The second of two such builds would be refused, but only after the hours of the first."""
    first_for: dict[WheelName, Target] = {}
    for plan in plans:
        if (first := first_for.setdefault(plan.wheel, plan.target)) is not plan.target:
            both = [f"{t.id} for {','.join(t.gpus) or 'the CPU'} with {t.cpu_features}" for t in (first, plan.target)]
            raise InputError(
                "\n".join([f"Two builds would both be called {plan.wheel}:", *both]),
                "Keep one, or build each into its own --wheels folder. With --rebuild the second gets a build tag.",
            )


def run_all(plans: list[Plan], rebuild: bool, reporter: Reporter) -> Iterator[Outcome]:
    for lane, members in groupby(plans, key=lambda plan: plan.lane):
        with ExitStack() as occupied:
            server = None
            for plan in members:
                started = time.monotonic()
                try:
                    standing = _standing(plan, rebuild, reporter)
                    if not standing.listed:
                        # Imported only now, so that finding the wheel already built stays quick.
                        from jaxwright.pipeline import bazel, build

                        host.refuse_other_machine(plan.target.platform)
                        host.claim_root(lane.root)
                        if plan.settings.remote_cache:
                            bazel.remote_cache(plan.settings.remote_cache.whole)
                        if not server:
                            server = occupied.enter_context(build.occupy(lane, reporter))
                            # Whoever held the lane may have built this very wheel.
                            standing = _standing(plan, rebuild, reporter)
                    if standing.listed:
                        yield Outcome(plan, "skipped", time.monotonic() - started, standing.listed)
                        continue
                    assert server
                    reporter.note(f"Building {plan.target.id}")
                    entry, run, reused = build.build(plan, standing.build, server, reporter)
                    yield Outcome(plan, "built", time.monotonic() - started, entry, run=run, reused=reused)
                except (JaxwrightError, OSError) as error:
                    failure = FileError.of(error) if isinstance(error, OSError) else error
                    yield Outcome(plan, "failed", time.monotonic() - started, error=failure)


def _standing(plan: Plan, rebuild: bool, reporter: Reporter) -> Standing:
    with editing(plan.settings, reporter) as index:
        standing = plan.standing(index.ledger, index.listed, rebuild)
        if not standing.listed:
            index.place_for(str(plan.wheel.with_build(standing.build)))
        return standing
