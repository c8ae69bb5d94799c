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

_RTLD_DI_LINKMAP = 2
_LOAD_WITH_ALTERED_SEARCH_PATH = 8
_SEM_FAILCRITICALERRORS = 1


def found(stage: str, **facts: object) -> None:
    print("jaxwright:" + json.dumps(dict(facts, stage=stage)), flush=True)


if sys.platform == "win32":

    def load(name: str, folders: "list[str]") -> "tuple[ctypes.CDLL, str]":
        kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
        # No dialog box for a missing dependency.
        kernel32.SetErrorMode(_SEM_FAILCRITICALERRORS)
        kernel32.LoadLibraryExW.restype = ctypes.c_void_p
        # XLA's own call. ctypes would not search PATH.
        handle = kernel32.LoadLibraryExW(name, None, _LOAD_WITH_ALTERED_SEARCH_PATH)
        if not handle:
            raise ctypes.WinError(ctypes.get_last_error())
        path = ctypes.create_unicode_buffer(32768)
        kernel32.GetModuleFileNameW(ctypes.c_void_p(handle), path, len(path))
        return ctypes.CDLL(name, handle=handle), path.value

else:

    def load(name: str, folders: "list[str]") -> "tuple[ctypes.CDLL, str]":
        try:
            # The loader never looks for a name that an earlier library has brought in.
            library = ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
        except OSError:
            copies = (Path(folder, name) for folder in folders)
            first = next((copy for copy in copies if copy.is_file()), name)
            library = ctypes.CDLL(str(first))
        # A link map starts with the library's address, and then its path.
        link_map = ctypes.POINTER(ctypes.c_char_p)()
        handle = ctypes.c_void_p(library._handle)
        ctypes.CDLL("libdl.so.2").dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(link_map))
        return library, os.path.realpath(os.fsdecode(link_map[1]))


def main() -> None:
    folders, names = json.loads(sys.argv[1]), sys.argv[2:]
    # Our wheels extend PATH here. The package itself holds no compiled code that could crash.
    with suppress(Exception):
        import_module("jaxlib")
    found("ptxas", path=shutil.which("ptxas"))
    for name in names:
        try:
            library, path = load(name, folders)
        except OSError as error:
            found(name, error=str(error))
            continue
        found(name, path=path)
        if name.startswith(("libcuda.", "nvcuda.")) and hasattr(library, "cuInit"):
            found(name, path=path, answer=library.cuInit(0))
        if name.startswith(("libcudnn.", "cudnn64_")) and hasattr(library, "cudnnGetVersion"):
            found(name, path=path, answer=library.cudnnGetVersion())


if __name__ == "__main__":
    main()
