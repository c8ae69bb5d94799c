"""Invoke's view of a task's flags, and the two things that its parser cannot do."""

import inspect
import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from invoke.parser.argument import Argument
from invoke.tasks import Task

from jaxwright.errors import InputError
from jaxwright.settings import Option
from jaxwright.settings.values import dashed

_BARE = "word"
# Invoke's own flags that take a value. They may stand after a task's name too.
_CORE_FLAGS = ("-c", "--collection", "-f", "--config", "-r", "--search-root", "-T", "--command-timeout", "--hide")


class FlagTask(Task[Any]):
    """A task whose values all arrive as lists of text, so that 3.10 stays 3.10."""

    def __init__(self, run: Callable[..., None], options: dict[str, Option], takes_bare_words: bool) -> None:
        defaults: dict[str, object] = {"context": inspect.Parameter.empty}
        for name, option in options.items():
            defaults[name] = False if option.kind is bool else None
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [inspect.Parameter(name, kind, default=default) for name, default in defaults.items()]
        # Invoke reads the flags from the signature.
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        super().__init__(
            run,
            help={name: option.help for name, option in options.items()},
            iterable=[name for name, option in options.items() if option.kind is not bool],
            auto_shortflags=False,
        )
        self._options = options
        self._takes_bare_words = takes_bare_words

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        """Invoke has no optional or repeated positional, so it is told of just as many as were typed."""
        arguments = super().get_arguments(ignore_unknown_help)
        count = self._count_bare_words() if self._takes_bare_words else 0
        return arguments + [Argument(f"{_BARE}{number}", positional=True) for number in range(count)]

    def _count_bare_words(self) -> int:
        from jaxwright.cli import namespace

        if self.name not in sys.argv:
            return 0
        with_value = {*_CORE_FLAGS, *_flags_with_value(self._options)}
        count = 0
        for before, word in pairwise(sys.argv[sys.argv.index(self.name) :]):
            if before in with_value:
                continue
            if word == "--" or word in namespace.task_names:
                break
            if not word.startswith("-"):
                count += 1
        return count


def typed_flags(flags: dict[str, Any], bare_name: str | None) -> dict[str, Any]:
    """Only what was typed. Bare words count as values of the flag `bare_name`."""
    bare = [value for name, value in flags.items() if name.startswith(_BARE)]
    typed = {name: value for name, value in flags.items() if value and not name.startswith(_BARE)}
    if bare and bare_name:
        typed[bare_name] = [*bare, *typed.get(bare_name, [])]
    return typed


def refuse_missing_values(options: dict[str, Option]) -> None:
    """Invoke drops a repeatable flag that has no value, so --cudnn $UNSET would start a CPU build."""
    all_flags = {f"--{dashed(name)}" for name in options}
    with_value = _flags_with_value(options)
    for word, following in pairwise([*sys.argv[1:], ""]):
        if word not in with_value:
            continue
        looks_like_flag = following.startswith("--") and word != "--bazel-option"
        if not following or following in all_flags or looks_like_flag:
            raise InputError(f"{word} has no value.", f"Give it one. {with_value[word].help}")


def _flags_with_value(options: dict[str, Option]) -> dict[str, Option]:
    return {f"--{dashed(name)}": option for name, option in options.items() if option.kind is not bool}
