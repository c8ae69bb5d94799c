"""Runs inside the environment under test, on any Python from 3.7: which libraries would XLA load?

Its arguments are folders to try first, as JSON, and then the libraries' names.
"""

import ctypes
import json
import os
import shutil
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any


def found(stage: str, **facts: object) -> None:
    print("jaxwright:" + json.dumps(dict(facts, stage=stage)), flush=True)


def load(name: str, folders: "list[str]") -> "tuple[Any, str]":
    if sys.platform == "win32":
        kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel32.SetErrorMode(1)  # No dialog box for a missing dependency.
        kernel32.LoadLibraryExW.restype = ctypes.c_void_p
        # XLA's own call. ctypes would not search PATH.
        handle = kernel32.LoadLibraryExW(name, None, 8)
        if not handle:
            raise ctypes.WinError(ctypes.get_last_error())
        path = ctypes.create_unicode_buffer(32768)
        kernel32.GetModuleFileNameW(ctypes.c_void_p(handle), path, len(path))
        return ctypes.CDLL(name, handle=handle), path.value
    library = ctypes.CDLL(next((str(Path(f, name)) for f in folders if Path(f, name).is_file()), name))
    link_map = ctypes.POINTER(ctypes.c_char_p)()
    ctypes.CDLL("libdl.so.2").dlinfo(ctypes.c_void_p(library._handle), 2, ctypes.byref(link_map))
    return library, os.path.realpath(os.fsdecode(link_map[1]))


def main() -> None:
    found("python", version="{}.{}".format(*sys.version_info), path=sys.path[1:])
    if len(sys.argv) == 1:
        return
    # Our wheels extend PATH here. The package itself holds no compiled code that could crash.
    with suppress(Exception):
        import_module("jaxlib")
    found("ptxas", path=shutil.which("ptxas"))
    for name in sys.argv[2:]:
        try:
            library, path = load(name, json.loads(sys.argv[1]))
        except OSError as error:
            found(name, error=str(error))
            continue
        found(name, path=path)
        for function, arguments in (("cudnnGetVersion", ()), ("cuInit", (0,))):
            if hasattr(library, function):
                found(name, path=path, answer=getattr(library, function)(*arguments))


if __name__ == "__main__":
    main()
