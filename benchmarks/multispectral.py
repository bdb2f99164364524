"""Time `uavlai extract` on a simulated five-band mosaic of 2,000 plots, beside a plain script.

Both are whole processes. The mosaic has 4 cm pixels, in the compressed tiles that processing programs write.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.flights import band_files, five_band_mosaic, flight_files
from benchmarks.timing import ROOT, UAVLAI, benchmark_parser, print_table, time_process

TRIAL = "2000-plots"
HEADER = ["Five bands, 2,000 plots", "uavlai s", "CPU s", "MB", "Plain script s", "CPU s", "MB", "Ratio"]


def rows(work: Path, scratch: Path, runs: int) -> Iterator[list[str]]:
    plots, mosaic = flight_files(work, TRIAL)["plots"], five_band_mosaic(work, TRIAL)
    plain = [sys.executable, ROOT / "benchmarks" / "plain_multispectral.py", "--output=plain.gpkg"]
    ours = [*UAVLAI, "extract", "-o", "features.gpkg", "--overwrite"]
    for title, files in (
        ("One file of 16-bit numbers", [mosaic]),
        ("A float file per band", band_files(mosaic)),
    ):
        inputs = [f"--plots={plots}", *(f"--cube={file}" for file in files)]
        own, theirs = (time_process([*command, *inputs], runs=runs, cwd=scratch) for command in (ours, plain))
        cells = [(f"{t.seconds:.2f}", f"{t.cpu_seconds:.2f}", f"{t.peak_mb:.0f}") for t in (own, theirs)]
        yield [title, *cells[0], *cells[1], f"{theirs.seconds / own.seconds:.1f}x as fast"]


def main() -> None:
    given = benchmark_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory(dir=given.work) as scratch:
        print_table(HEADER, rows(given.work, Path(scratch), given.runs))


if __name__ == "__main__":
    main()
