"""Tune the process for speed and memory. Only the command changes its settings, never a user's Python."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

# glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD (malloc.h), in bytes. The last is at its limit.
_ALLOCATOR = {-1: 2**28, -2: 2**26, -3: 2**25}


@contextmanager
def short_lived() -> Iterator[None]:
    """Spare a process the upkeep that only a long life repays, and end it without taking it apart."""
    # Importing the libraries makes half a million objects that never die. Searching them for cycles, again
    # and again, would cost a third of a short run.
    gc.set_threshold(100_000)
    exit_codes: list[int] = []
    # Registered before the libraries' own handlers, so that it runs after them.
    atexit.register(_leave, exit_codes)
    try:
        yield
    except SystemExit as stop:
        if isinstance(stop.code, int):
            exit_codes.append(stop.code)
        raise


def _leave(exit_codes: list[int]) -> None:
    """Every file is closed by now. Freeing each object in turn would take a twentieth of a short run."""
    if exit_codes:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(exit_codes[0])


def tune_for_measuring() -> None:
    """Leave the cores to our own threads, and let each tile reuse the last one's memory. Call before imports.

    OpenBLAS's threads would spin beside ours, and glibc would hand freed memory back to the system, which
    then clears it again. Each costs about a tenth of a run.
    """
    # One flight ends before any search for cycles would repay its time. A season does not.
    gc.set_threshold(1_000_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for parameter, size in _ALLOCATOR.items():
        _glibc("mallopt", parameter, size)


def import_without(module: str, optional: str) -> None:
    """Import a library as if an optional one were missing, which others may still import afterwards."""
    if optional not in sys.modules:
        sys.modules[optional] = None  # type: ignore[assignment]
        try:
            import_module(module)
        finally:
            del sys.modules[optional]


def return_freed_memory() -> None:
    """Hand back what one sensor has left, which the next would not reuse."""
    _glibc("malloc_trim", 0)


def _glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
