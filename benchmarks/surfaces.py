"""Time `uavlai extract` on a simulated surface model of 2,000 plots, beside a plain script."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.extraction import HEADER, Bench, options, row
from benchmarks.flights import TRIALS, flight_files
from benchmarks.timing import ROOT, benchmark_parser, print_table
from uavlai.files import staged
from uavlai.simulation import write_surface


def surface_files(work: Path) -> dict[str, Path]:
    """The plots, the crop's surface at 4 cm, and the bare field as a flight 3 cm lower saw it."""
    field, flight, _ = TRIALS["2000-plots"]
    files, flight = flight_files(work, "2000-plots"), replace(flight, smear=0.04)
    bare = replace(field, lai=0), replace(flight, z_offset=-0.03, seed=1)
    for name, scene in (("dsm", (field, flight)), ("dtm", bare)):
        files[name] = files["plots"].with_name(f"{name}.tif")
        if not files[name].exists():
            with staged(files[name]) as draft:
                write_surface(*scene, draft)
    return files


def main() -> None:
    given = benchmark_parser(__doc__).parse_args()
    files = surface_files(given.work)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.work, Path(scratch), given.runs)
        script = ROOT / "benchmarks" / "plain_surface_script.py"
        plain = bench.time(sys.executable, script, *options(files), "--output=plain.gpkg")
        alone = {name: files[name] for name in ("plots", "dsm")}
        rows = [
            row("2,000 plots: 4 cm surface and terrain", bench.ours(files), "4x", ("plain script", plain)),
            row("2,000 plots: the surface alone", bench.ours(alone)),
        ]
    print_table(HEADER, rows)


if __name__ == "__main__":
    main()
