"""Loads the compiled libraries through cffi."""

from functools import cache
from importlib.resources import files
from typing import Any

import cffi

from evrt.errors import MissingError

ffi = cffi.FFI()


def _installed(name: str) -> Any:
    return files("evrt") / "lib" / name


@cache
def _declare(header: str) -> None:
    ffi.cdef(_installed(f"{header}.h").read_text(encoding="utf-8"))


@cache
def instruction_set() -> str:
    """The widest build that this processor runs: base, avx2 or avx512."""
    ffi.cdef("const char* evrt_instruction_set(void);")
    probe: Any = ffi.dlopen(str(_installed("libevrt_probe.so")))
    return bytes(ffi.string(probe.evrt_instruction_set())).decode()


@cache
def library(name: str, build: str | None = None, header: str | None = None) -> Any:
    """The library `name`, with what `header` declares (by default the header of the same name).

    `build` is "cuda" or an instruction set, and defaults to the best one for this processor.
    """
    path = _installed(f"libevrt_{name}_{build or instruction_set()}.so")
    if not path.is_file():
        raise MissingError(f"This install of evrt has no {path.name}. Run `evrt doctor` to see why.")
    _declare(header or name)
    return ffi.dlopen(str(path))
