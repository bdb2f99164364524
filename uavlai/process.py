"""Tune a process that is the `uavlai` program's own. A user's Python is never touched."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD (malloc.h), in bytes. The last is at its limit.
_ALLOCATOR = {-1: 2**28, -2: 2**26, -3: 2**25}


@contextmanager
def short_lived() -> Iterator[None]:
    """Spare a process the upkeep that only a long life repays, and end it without taking it apart."""
    # Importing the libraries makes a million objects that never die. Searching them for cycles, again and
    # again, would cost a third of a short run.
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


def keep_freed_memory() -> None:
    """Let the next tile reuse the memory of the last.

    glibc would hand it back to the system, which then clears it again: a tenth of a large run.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for parameter, size in _ALLOCATOR.items():
            mallopt(parameter, size)
