"""Makes an Invoke task of a function: typed values in, and an exit code out."""

import atexit
import gc
import inspect
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, get_args

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import Task

from jaxwright import INTERRUPTED
from jaxwright.cli.flags import FlagTask, refuse_missing_values, typed_flags
from jaxwright.cli.terminal import Terminal
from jaxwright.errors import FileError, InputError, JaxwrightError
from jaxwright.settings import OPTIONS, Option
from jaxwright.settings.loading import load
from jaxwright.settings.values import convert, dashed

Json = Annotated[bool, "Print JSON, and nothing else, on standard output."]

_SETTINGS_FILE = Option(Path | None, "The settings file. The default is the nearest jaxwright.toml, here or above.")
# More than a task's imports make, which leave no garbage to find.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
_Body = Callable[..., None]


def command(*shared: str, read_only: bool = False, bare: str | None = None) -> Callable[[_Body], "Task[Any]"]:
    """Declares a task.

    The function takes the settings, the terminal, and then its own flags, each `Annotated[kind, help]`.
    One without a default is required. The value of `bare`, or else of the first required one, may be typed
    without its flag, as in `inspect a.whl`.
    `shared` names the settings that it offers as flags as well.
    Invoke's --dry reaches a parameter `dry`; a task without one refuses it unless it is `read_only`.
    """

    def declare(body: _Body) -> "Task[Any]":
        parameters = dict(list(inspect.signature(body).parameters.items())[2:])
        takes_dry = parameters.pop("dry", None) is not None
        required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
        bare_name = bare or next(iter(required), None)
        own = {name: Option(*get_args(parameter.annotation)) for name, parameter in parameters.items()}
        options = own | {name: OPTIONS[name] for name in shared} | {"settings": _SETTINGS_FILE}

        def run(context: Context, **flags: Any) -> None:
            terminal = Terminal()
            with _exiting_with_a_code(terminal):
                refuse_missing_values(options)
                typed = typed_flags(flags, bare_name)
                arguments = _take(typed, own | {"settings": _SETTINGS_FILE})
                for name in required:
                    if name not in arguments:
                        raise InputError(f"--{dashed(name)} is required.", f"Add it. {own[name].help}")
                if takes_dry:
                    arguments["dry"] = context.config.run.dry
                elif context.config.run.dry and not read_only:
                    raise InputError(f"{body.__name__} has no dry run.", "Leave --dry out to run it for real.")
                settings = load(typed, arguments.pop("settings", None))
                body(settings, terminal, **arguments)

        run.__name__, run.__doc__ = body.__name__, body.__doc__
        return FlagTask(run, options, takes_bare_words=bool(bare_name))

    return declare


def _take(typed: dict[str, Any], options: dict[str, Option]) -> dict[str, Any]:
    """Removes these options from `typed`, and returns their values."""
    return {
        name: convert(typed.pop(name), option.kind, f"--{dashed(name)}", Path.cwd())
        for name, option in options.items()
        if name in typed
    }


@contextmanager
def _exiting_with_a_code(terminal: Terminal) -> Iterator[None]:
    _interrupt_on_termination()
    # Spares the collector a walk over Invoke's objects now, and over everything at exit.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        yield
    except BrokenPipeError:
        # The reader, such as head, has had enough. Keep Python's last flush quiet.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except OSError as error:
        terminal.error(FileError.of(error))
        raise Exit(code=FileError.exit_code) from error
    except JaxwrightError as error:
        terminal.error(error)
        raise Exit(code=error.exit_code) from error
    except KeyboardInterrupt:
        terminal.note("Stopped. The same command goes on from here.")
        raise Exit(code=INTERRUPTED) from None


def _interrupt_on_termination() -> None:
    """A cancelled job or a closed terminal cleans up as Ctrl-C does. nohup's choice stands."""
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
