"""Start the command as a process of its own."""

import gc
import io
import signal
import sys

from uavlai.cli import main


def run() -> None:
    # Importing the libraries makes a million objects that never die. Searching them for cycles, again and
    # again and once more on exit, would cost a third of a short run.
    gc.set_threshold(100_000)
    # Redirected output on Windows is in the local code page, which may lack a ² or a plot's name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Stopped by QGIS or a batch system, it removes its drafts as it does after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # On Windows click would expand even quoted patterns, and an option would get only the first match.
        main(prog_name="uavlai", windows_expand_args=False)
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
