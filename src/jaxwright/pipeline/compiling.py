"""From the sources to Bazel's wheels, in the group's folder."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from jaxwright.errors import BuildError
from jaxwright.pipeline import sources
from jaxwright.pipeline.bazel import Server
from jaxwright.pipeline.history import History
from jaxwright.pipeline.options import BazelOptions
from jaxwright.pipeline.plan import Plan
from jaxwright.pipeline.store import Remotes
from jaxwright.system import files
from jaxwright.system.report import Reporter, duration
from jaxwright.toolchain.prepare import Prepared
from jaxwright.toolchain.python import link_python
from jaxwright.wheel.names import WheelName


class Effort(NamedTuple):
    """In Bazel's actions."""

    run: int = 0
    reused: int = 0


def lay_out(plan: Plan, remotes: Remotes, reporter: Reporter) -> None:
    """Puts the sources, the Python and the rc where Bazel expects them."""
    group = plan.group
    with reporter.step("Getting the sources"):
        sources.check_out(plan.target.sources, group, remotes, reporter)
        if plan.job.files:
            sources.write_workspace(plan.job.files, group.workspace)
        plan.builder.check_sources(plan.target, group)
        link_python(plan.toolchain.python, group.python)
        # Bazel reads the group's copy, whose path is sure to be one that it can open.
        files.write(group.bazelrc, plan.bazelrc)
        files.write(plan.work / ".bazelrc", plan.bazelrc)
        files.remove(group.dist)


def compile_wheels(
    plan: Plan,
    wheels: Sequence[WheelName],
    prepared: Prepared,
    server: Server,
    options: BazelOptions,
    reporter: Reporter,
) -> Effort:
    group, job = plan.group, plan.job
    bazel = server.use(prepared.bazel, {**prepared.environment(group.python), **job.environment})
    *first_steps, compile_step = plan.builder.steps(plan.target, plan.toolchain, group, bazel, wheels)
    history = History.read(group)
    title = compile_step.title
    if estimate := history.estimate(plan.target.id):
        title += f" (the last such build took {duration(estimate)})"

    with _naming_refusals(plan), plan.log.open("w", encoding="utf-8", buffering=1) as log:
        for step in first_steps:
            with reporter.step(step.title):
                server.run(step, job.working_folder, options, log, reporter)
        with reporter.step(title):
            started = time.monotonic()
            actions = server.run(compile_step, job.working_folder, options, log, reporter)

    history.note(plan.target.id, time.monotonic() - started, actions.total)
    history.write(group)
    # Bazel does not count the actions that were already up to date, so the group's largest total stands in.
    return Effort(actions.run, history.most_actions - actions.run - actions.internal)


@contextmanager
def _naming_refusals(plan: Plan) -> Iterator[None]:
    """Only Bazel can tell some of what upstream takes. It then fails at once, and the request is at fault."""
    try:
        yield
    except BuildError as error:
        with plan.log.open(encoding="utf-8") as log:
            for line in log:
                if refusal := plan.builder.refusal_in(line, plan.target):
                    raise refusal from error
        raise
