"""Runs a list of builds: skips those that the index has, and carries on past a failure."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from jaxwright.errors import FileError, InputError, JaxwrightError
from jaxwright.index.ledger import Entry
from jaxwright.index.reach import Reach, shortfalls
from jaxwright.pipeline.plan import Plan
from jaxwright.pipeline.setup import Setup
from jaxwright.system.report import Reporter
from jaxwright.toolchain import host
from jaxwright.wheel.names import WheelName

if TYPE_CHECKING:
    from jaxwright.pipeline.bazel import Server


class Outcome(Struct, frozen=True):
    plan: Plan
    result: Literal["built", "skipped", "failed"]
    # In the order of the plan's wheels.
    entries: tuple[Entry, ...] = ()
    # The wheels whose place they took, which people may have installed.
    replaces: tuple[Entry, ...] = ()
    error: JaxwrightError | None = None
    actions_run: int = 0
    actions_reused: int = 0
    seconds: float = 0


def refuse_shared_names(plans: Sequence[Plan], rebuild: bool) -> None:
    """The second of two such builds would be refused, but only after the hours of the first."""
    earlier_plans: dict[WheelName, Plan] = {}
    for plan in plans:
        for name in plan.job.wheels:
            earlier = earlier_plans.get(name, plan)
            earlier_plans[name] = plan
            ours, theirs = plan.inputs_of(name), earlier.inputs_of(name)
            if ours == theirs:
                continue
            if rebuild and not shortfalls(Reach.of_inputs(ours), Reach.of_inputs(theirs)):
                continue
            raise InputError(
                "\n".join([f"Two builds would both be called {name}:", earlier.target.id, plan.target.id]),
                "Keep one, or give each a [[matrix]] row with a label of its own as local.",
            )


def run_all(plans: Sequence[Plan], setup: Setup, rebuild: bool, reporter: Reporter) -> Iterator[Outcome]:
    for _, members in groupby(plans, key=lambda plan: plan.group):
        with ExitStack() as held:
            runner = _GroupRunner(held, setup, rebuild, reporter)
            for plan in members:
                started = time.monotonic()
                try:
                    outcome = runner.run(plan)
                except JaxwrightError as error:
                    outcome = Outcome(plan, "failed", error=error)
                except OSError as error:
                    outcome = Outcome(plan, "failed", error=FileError.of(error))
                yield replace(outcome, seconds=time.monotonic() - started)


class _GroupRunner(Struct):
    """Takes the group only when a build needs it, and then keeps it for the group's other builds."""

    held: ExitStack
    setup: Setup
    rebuild: bool
    reporter: Reporter
    server: "Server | None" = None

    def run(self, plan: Plan) -> Outcome:
        decisions = self.setup.destination.decide(plan.wanted, self.rebuild, self.reporter)
        listed = [decision.listed for decision in decisions if decision.listed]
        if len(listed) == len(decisions):
            return Outcome(plan, "skipped", tuple(listed))

        # Imported only now, so that finding the wheels already built stays quick.
        from jaxwright.pipeline.bazel import occupy
        from jaxwright.pipeline.build import build

        if not self.server:
            host.refuse_other_machine(plan.target.platform)
            plan.group.root.claim()
            self.server = self.held.enter_context(occupy(plan.group, self.reporter))
            # Whoever held the group may have built these very wheels.
            return self.run(plan)

        self.reporter.note(f"Building {plan.target.id}")
        built, effort = build(plan, decisions, self.server, self.setup, self.reporter)
        by_name = {entry.name: entry for entry in (*listed, *built)}
        return Outcome(
            plan,
            "built",
            entries=tuple(by_name[decision.name] for decision in decisions),
            replaces=tuple(decision.replaces for decision in decisions if decision.replaces),
            actions_run=effort.run,
            actions_reused=effort.reused,
        )
