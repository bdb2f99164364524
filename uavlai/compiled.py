"""The one way hot loops are compiled: cached on disk, and free of the GIL."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys


class _QuickCache(caching.FunctionCache):
    """Numba's cache, which loads a kernel without first preparing to compile one.

    That would import all of Numba's implementations and SciPy, a quarter of a second in every run. Machine
    code needs only the memory runtime, and the compiler prepares itself when a kernel is not in the cache.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with Numba, as `@kernel` or `@kernel(inline="always")`. Division follows NumPy's rules.

    A kernel on the way of `extract` should make no arrays: loading it would import Numba's code for that.
    """
    if function is None:
        return partial(kernel, **options)
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    # Numba raises where no folder is writable, as in a locked container. There, every run compiles.
    with suppress(RuntimeError):
        compiled._cache = _QuickCache(function)
    return compiled


@cache
def _announce() -> None:
    logging.getLogger(__name__).info("Compiling for this machine. This takes some seconds, once.")


class _FirstCompilation(event.Listener):
    def on_start(self, compilation: event.Event) -> None:
        if str(compilation.data["dispatcher"].py_func.__module__).startswith("uavlai."):
            _announce()

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
