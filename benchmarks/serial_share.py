"""How much of a large extraction more cores cannot shorten: the work outside the threads, or under the GIL.

It samples two runs on one worker with py-spy, which must be on the PATH, and needs a quiet machine.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.extraction import SENSORS, Files, extract_command
from benchmarks.flights import flight_files, repeated_cloud
from benchmarks.timing import benchmark_parser, print_table

RATE = 100  # Samples a second.


def sampled(files: Files, scratch: Path, *options: str) -> tuple[float, float]:
    """The seconds of the whole run, and of its part that threads would share."""
    stacks = scratch / "stacks.txt"
    spy = [
        "py-spy",
        "record",
        "--nonblocking",
        "--format=raw",
        f"--rate={RATE}",
        f"--output={stacks}",
        *options,
    ]
    subprocess.run([*spy, "--", *extract_command(files), "--workers=1"], cwd=scratch, capture_output=True)
    lines = [line.rpartition(" ") for line in stacks.read_text().splitlines()]
    shared = sum(int(count) for stack, _, count in lines if "thread_map" in stack)
    return sum(int(count) for _, _, count in lines) / RATE, shared / RATE


def rows(work: Path, scratch: Path) -> Iterator[list[str]]:
    flight = flight_files(work, "2000-plots", *SENSORS)
    for name, files in (
        ("2,000 plots, all three", flight),
        ("8,000 plots, 38 million points", repeated_cloud(flight, 4, ".las")),
    ):
        (whole, shared), (_, held) = sampled(files, scratch), sampled(files, scratch, "--gil")
        shares = (whole - shared) / whole, held / whole
        yield [name, f"{whole:.1f}", *(f"{share:.0%}" for share in (*shares, sum(shares)))]


def main() -> None:
    given = benchmark_parser(__doc__).parse_args()
    if not shutil.which("py-spy"):
        print("Skipping: py-spy is not on PATH.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory(dir=given.work) as scratch:
        header = ["Work", "Seconds on one worker", "Outside the threads", "In them, with the GIL", "Together"]
        print_table(header, rows(given.work, Path(scratch)))


if __name__ == "__main__":
    main()
