"""Start the command as a process of its own."""

import io
import signal
import sys

from uavlai.cli import main
from uavlai.process import short_lived


def run() -> None:
    # Redirected output on Windows is in the local code page, which may lack a ² or a plot's name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Stopped by QGIS or a batch system, it removes its drafts as it does after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with short_lived():
        # On Windows click would expand even quoted patterns, and an option would get only the first match.
        main(prog_name="uavlai", windows_expand_args=False)


if __name__ == "__main__":
    run()
