"""Makes a task of a function: typed values in, and an exit code out."""

import atexit
import gc
import inspect
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, get_args

from jaxwright import INTERRUPTED
from jaxwright.cli.flags import Typed, refuse_missing_values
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


def command(*shared: str, read_only: bool = False, bare: str | None = None) -> Callable[[_Body], "Command"]:
    """Declares a task.

    The function takes the settings, the terminal, and then its own flags, each `Annotated[kind, help]`.
    One without a default is required. The value of `bare`, or else of the first required one, may be typed
    without its flag, as in `inspect a.whl`.
    `shared` names the settings that it offers as flags as well.
    Invoke's --dry reaches a parameter `dry`; a task without one refuses it unless it is `read_only`.
    """
    return lambda body: Command(body, shared, read_only, bare)


class Command:
    def __init__(self, body: _Body, shared: tuple[str, ...], read_only: bool, bare: str | None) -> None:
        self.name = body.__name__
        self.help = body.__doc__ or ""
        self._body = body
        self._read_only = read_only

        parameters = dict(list(inspect.signature(body).parameters.items())[2:])
        self._takes_dry = parameters.pop("dry", None) is not None
        self._required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
        self.bare_name = bare or next(iter(self._required), None)
        self._own = {name: Option(*get_args(parameter.annotation)) for name, parameter in parameters.items()}
        self.options = self._own | {name: OPTIONS[name] for name in shared} | {"settings": _SETTINGS_FILE}

    def run(self, typed: Typed, dry: bool = False) -> None:
        terminal = Terminal()
        with _exiting_with_a_code(terminal):
            refuse_missing_values(self.options)
            flags = dict(typed.flags)
            if typed.bare and self.bare_name:
                flags[self.bare_name] = [*typed.bare, *flags.get(self.bare_name, [])]
            arguments = _take(flags, self._own | {"settings": _SETTINGS_FILE})
            for name in self._required:
                if name not in arguments:
                    raise InputError(f"--{dashed(name)} is required.", f"Add it. {self._own[name].help}")
            if self._takes_dry:
                arguments["dry"] = dry
            elif dry and not self._read_only:
                raise InputError(f"{self.name} has no dry run.", "Leave --dry out to run it for real.")
            settings = load(flags, arguments.pop("settings", None))
            self._body(settings, terminal, **arguments)


@cache
def all_commands() -> dict[str, Command]:
    """Every task of every module in tasks/, by name."""
    files = sorted(Path(__file__).with_name("tasks").glob("[!_]*.py"))
    modules = [import_module(f"jaxwright.cli.tasks.{file.stem}") for file in files]
    values = [value for module in modules for value in vars(module).values()]
    return {value.name: value for value in values if isinstance(value, Command)}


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
    # Spares the collector a walk over the imports' objects now, and over everything at exit.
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
        raise SystemExit(FileError.exit_code) from error
    except JaxwrightError as error:
        terminal.error(error)
        raise SystemExit(error.exit_code) from error
    except KeyboardInterrupt:
        terminal.note("Stopped. The same command goes on from here.")
        raise SystemExit(INTERRUPTED) from None


def _interrupt_on_termination() -> None:
    """A cancelled job or a closed terminal cleans up as Ctrl-C does. nohup's choice stands."""
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
